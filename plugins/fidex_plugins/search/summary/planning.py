"""Running the search for a list, and checking its rules on rows set aside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fidex_core import Reference, Rule, percent
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import scored_rules
from fidex_plugins.search.kernels.bitsets import as_mask
from fidex_plugins.search.kernels.boxes import Array, joined
from fidex_plugins.search.summary.fitting import BoxFitter, rows_in
from fidex_plugins.search.summary.holdout import Holdout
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
# For recorded answers: the share searched, and a condition's price by the root of the errors.
_NOT_HELD, _LUCK = 0.75, 0.4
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

    A made-up row is set aside with the real one that it comes from. Recorded answers have no model
    to be tested on later, so some rows are held out for good, and `training` gets a note on them.
    """
    # Every fifth row of each class, so that a rare class is on both sides.
    order = np.lexsort((rng.random(len(reference.rows)), reference.labels))
    is_aside = (order.argsort() % _ASIDE_ONE_IN == _ASIDE_ONE_IN // 2)[training.origins]
    is_aside, is_real = is_aside[binned.order], binned.order < training.n_real
    weights, holdout = np.where(is_real, training.real_weight, 1), None
    if not reference.predictor.is_live:
        shuffled = training.rows.take(binned.order)
        holdout = Holdout(shuffled, binned.grid.labels, _NOT_HELD, reference.random_state)
        weights, is_real = weights * ~holdout.is_held, ~holdout.is_held
    fitter = BoxFitter(binned, 2 * limits.length, rng)
    rows = _rows(binned, sides, weights * ~is_aside, is_real)
    with reference.progress(100, "Summarizing") as advance:
        search = ListSearch(fitter, rows, *sides, limits, style)
        found = search.best(advance)
    found = _confirmed(found.on(weights * is_aside)).on(weights)
    if not _beats_chance(found, int(binned.grid.tops.sum())):
        return RuleList(found.rows, [], sides.defaults[0])
    if holdout is not None:  # such answers may be noisy, and then some condition always gains
        style = style._replace(least_price=max(style.least_price, _LUCK * found.errors**0.5))
    search = ListSearch(fitter, found.rows, *sides, limits, style)
    found = search.within_limits(search.tuned(search.tuned(found)))
    found = search.sharpened(found) if style.is_grouped else found
    found = with_round_bounds(reference, binned, fitter, found, search.prices)
    found = _confirmed(found.on(weights * is_aside))
    found = _confirmed(found.on(is_real), limits.covering * style.is_grouped).on(weights)
    return found if holdout is None else _tested(found, holdout, sides.defaults[0], training.notes)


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


def _tested(rules: RuleList, holdout: Holdout, default: int, notes: list[str]) -> RuleList:
    """The list, if the held-out rows confirm a rule of it."""
    labels, is_held = rules.rows.labels, holdout.is_held
    covers = [(as_mask(box.cover)[: len(labels)], labels == k) for box, k in rules.entries]
    if not any(holdout.confirms(*each, len(rules)) for each in covers):
        return RuleList(rules.rows, [], default)
    notes.append(
        f"On {is_held.sum():,} held-out rows, which the search never saw, the list gives the "
        f"recorded answer for {percent(1 - rules.is_wrong[is_held].mean())}, and the commonest "
        f"class alone for {percent(np.bincount(labels[is_held]).max() / is_held.sum())}."
    )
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
