"""Running the search for a list, and checking its rules on rows set aside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fidex_core import Reference, Rule
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import scored_rules
from fidex_plugins.search.kernels.boxes import Array, joined
from fidex_plugins.search.summary.fitting import BoxFitter, rows_in
from fidex_plugins.search.summary.lists import Rows, RuleList
from fidex_plugins.search.summary.rounding import with_round_bounds
from fidex_plugins.search.summary.search import Limits, ListSearch, Style
from fidex_plugins.search.summary.training import TrainingRows

# For a list from the reference rows alone: the price of a condition times the rules allowed, and
# the least price in rows.
_PRICE, _LEAST_PRICE = 0.015, 0.6
_DRAWN, _EXCHANGES = 8, 10
# Only rules that hold by themselves keep such a list from fitting noise, and a long one needs most.
_FINE, _REWARD, _LONG = 0.5, 0.2, 30
_ASIDE_ONE_IN = 5
# The most often that pure noise may get a rule.
_RISK = 0.05


class Sides(NamedTuple):
    """The classes that may get rules, and those that may be the default, the commonest first."""

    classes: Sequence[int]
    defaults: Sequence[int]

    @classmethod
    def of(cls, reference: Reference, wanted: Sequence[int] | None) -> "Sides":
        sizes = np.bincount(reference.labels)
        present = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        others = [k for k in present if wanted is not None and k not in wanted]
        return cls([k for k in present if k not in others], others[:1] or present)

    def merged(self, labels: Array) -> Array:
        """The labels, with the default in the place of every class that is not wanted."""
        if self.defaults[0] in self.classes:
            return labels
        return np.where(np.isin(labels, self.classes), labels, self.defaults[0])


def best_list(
    reference: Reference, binned: Binned, sides: Sides, limits: Limits
) -> tuple[list[Rule], int]:
    """The most faithful list for the binned rows, and its default class."""
    is_real = binned.order < len(reference.rows)
    rows = _rows(binned, sides, np.ones(len(is_real)), is_real)
    fitter = BoxFitter(binned, limits.length, np.random.default_rng(reference.random_state))
    alone = -_FINE * min(limits.rules / _LONG, 1), _REWARD * min(limits.rules / _LONG, 1) ** 0.5
    search = ListSearch(
        fitter,
        rows,
        *sides,
        limits,
        Style(_PRICE / limits.rules, _LEAST_PRICE, alone, _DRAWN, _EXCHANGES),
    )
    with reference.progress(100, "Searching") as advance:
        found = search.best(advance)
    return as_rules(reference, binned, found), found.default


def checked_list(
    reference: Reference,
    binned: Binned,
    training: TrainingRows,
    sides: Sides,
    limits: Limits,
    style: Style,
    rng: np.random.Generator,
) -> RuleList:
    """A list that is found on most rows, cut to the rules that help on the rest, and tuned on all.

    A made-up row is set aside with the real one that it comes from.
    """
    # Every fifth row of each class, so that a rare class is on both sides.
    order = np.lexsort((rng.random(len(reference.rows)), reference.labels))
    is_aside = (order.argsort() % _ASIDE_ONE_IN == _ASIDE_ONE_IN // 2)[training.origins]
    is_aside, is_real = is_aside[binned.order], binned.order < training.n_real
    weights = np.where(is_real, training.real_weight, 1)
    fitter = BoxFitter(binned, 2 * limits.length, rng)
    rows = _rows(binned, sides, weights * ~is_aside, is_real)
    with reference.progress(100, "Summarizing") as advance:
        search = ListSearch(fitter, rows, *sides, limits, style)
        found = search.best(advance)
    found = _confirmed(found.on(weights * is_aside)).on(weights)
    if not _beats_chance(found, int(binned.grid.tops.sum())):
        return RuleList(found.rows, [], sides.defaults[0])
    search = ListSearch(fitter, found.rows, *sides, limits, style)
    found = search.within_limits(search.tuned(search.tuned(found)))
    found = search.sharpened(found) if style.is_grouped else found
    found = with_round_bounds(reference, binned, fitter, found, search.prices)
    found = _confirmed(found.on(weights * is_aside))
    return _confirmed(found.on(is_real), limits.covering * style.is_grouped).on(weights)


def as_rules(reference: Reference, binned: Binned, found: RuleList) -> list[Rule]:
    boxes = joined([entry.box.tests[None] for entry in found.entries])
    return scored_rules(reference, binned, boxes, found.labels.tolist())


def _rows(binned: Binned, sides: Sides, weights: Array, is_real: Array) -> Rows:
    labels = sides.merged(binned.grid.labels).astype(np.int16)
    return Rows(binned.grid.columns, labels, weights.astype(np.float32), is_real)


def _confirmed(rules: RuleList, fewest: int = 0) -> RuleList:
    """Drop the rules that gain nothing on these rows, the worst first.

    With `fewest`, a rule must also change so many answers, and be right on most that it decides.
    """
    while len(rules) and rules.rows.weights.any():
        mended, spoilt, _, majority = rules.worths
        surplus = mended - spoilt
        if fewest:
            surplus = np.minimum.reduce([surplus, majority, mended + spoilt - fewest + 1])
        if surplus.min() > 0:
            break
        rules = rules.without(int(surplus.argmin()))
    return rules


def _beats_chance(rules: RuleList, n_cuts: int) -> bool:
    """Whether some rule tells more of its class than the luckiest of all such rules would in noise.

    The chance of a 2 × 2 table is at most about e to the minus its log likelihood ratio.
    """
    for box, label in rules.entries:
        is_own = rules.rows.labels == label
        inside = np.bincount(is_own[rows_in(box.cover)], minlength=2)
        table = np.array([inside, np.bincount(is_own, minlength=2) - inside])
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        evidence = (table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum()
        if evidence > min(box.complexity, 2 * box.length) * np.log(2 * n_cuts) - np.log(_RISK):
            return True
    return False
