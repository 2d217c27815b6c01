"""Pricing and running the search for a list, and checking its rules on rows set aside."""

from functools import partial

import numpy as np

from fidex_core import Reference, Rule
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import scored_rules
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.fitting import BoxFitter, rows_in
from fidex_plugins.search.summary.lists import Rows, RuleList
from fidex_plugins.search.summary.rounding import rounded_box
from fidex_plugins.search.summary.search import ListLimits, ListSearch, Sides
from fidex_plugins.search.summary.training import TrainingRows

# A condition must mend this share of a usual class, or of so many times its own if that is less.
_PRICE, _RARE = 0.001, 8
# Chance mends this much times the root of the errors: of a model's answers, and of recorded ones.
_NOISE, _LUCK = 0.025, 0.4
# For a list from the reference rows alone: the share times the rules allowed, the least rows, and
# what chance mends times the root of a usual class.
_LIST_PRICE, _LEAST_PRICE, _LIST_NOISE = 0.015, 0.6, 0.08
_LIST_ROUNDS, _ROUNDS, _ROUNDS_A_CLASS, _MOST_ROUNDS = 20, 30, 2, 80
_ASIDE_ONE_IN = 5
# The most often that pure noise may get a rule.
_RISK = 0.05


def best_list(
    reference: Reference, binned: Binned, sides: Sides, limits: ListLimits
) -> tuple[list[Rule], int]:
    """The most faithful list for the binned rows, and its default class."""
    is_real = binned.order < len(reference.rows)
    rows = Rows(sides.merged(binned.grid.labels), np.ones_like(is_real), is_real)
    fitter = BoxFitter(binned, limits.length, np.random.default_rng(reference.random_state))
    least = max(_LEAST_PRICE, _LIST_NOISE * _usual_size(rows) ** 0.5)
    prices = _prices(rows, _LIST_PRICE / limits.rules, least)
    search = ListSearch(fitter, sides, limits, prices)
    with reference.progress(_LIST_ROUNDS, "Searching") as advance:
        found = search.tuned(search.best(rows, _LIST_ROUNDS, advance))
    return as_rules(reference, binned, found), found.default


def checked_list(
    reference: Reference, binned: Binned, training: TrainingRows, sides: Sides, limits: ListLimits
) -> RuleList:
    """A list that is found on most rows, cut to the rules that help on the rest, and tuned on all.

    A made-up row is set aside with the real one that it comes from.
    """
    rng = np.random.default_rng([reference.random_state, 1])
    # Every fifth row of each class, so that a rare class is on both sides.
    order = np.lexsort((rng.random(len(reference.rows)), reference.labels))
    is_aside = (order.argsort() % _ASIDE_ONE_IN == _ASIDE_ONE_IN // 2)[training.origins]
    is_aside, is_real = is_aside[binned.order], binned.order < training.n_real
    labels = sides.merged(training.labels[binned.order])
    searched, aside, rows = (
        Rows(labels, counted, is_real, training.real_weight)
        for counted in (~is_aside, is_aside, np.ones_like(is_aside))
    )
    errors = rows.sizes.sum() - rows.sizes.max()
    least = max(training.real_weight + 0.1, _NOISE * errors**0.5)
    # Of few reference rows, a condition must mend half of what one stands for.
    if not limits.is_sized:
        least = max(least, rows.weight_a_real_row / 2)
    prices = _prices(rows, _PRICE, least)
    fitter = BoxFitter(binned, 2 * limits.length, rng)
    search = ListSearch(fitter, sides, limits, prices * (1 - 1 / _ASIDE_ONE_IN))
    rounds = min(_ROUNDS + _ROUNDS_A_CLASS * len(sides.classes), _MOST_ROUNDS)
    with reference.progress(rounds, "Summarizing") as advance:
        found = search.best(searched, rounds, advance)
    if aside.sizes.any():
        found = found.on(aside).pruned(lambda rules: rules.worths.gain)
    found = found.on(rows)
    if not _beats_chance(found, int(binned.grid.tops.sum())):
        return RuleList(rows, [], sides.defaults[0])
    # Recorded answers may be noisy, and then some condition always gains.
    search.prices = prices.clip(0 if reference.predictor.is_live else _LUCK * found.errors**0.5)
    # Made-up rows repeat the values of real ones, so they tell less than as many new rows would.
    repeats = len(is_real) / training.n_real
    return search.tuned(found, partial(rounded_box, reference, fitter, repeats))


def as_rules(reference: Reference, binned: Binned, found: RuleList) -> list[Rule]:
    boxes = np.array([entry.box.tests for entry in found.entries])
    return scored_rules(reference, binned, boxes, found.labels.tolist())


def _prices(rows: Rows, share: float, least: float) -> Array:
    return np.maximum(share * np.minimum(_usual_size(rows), _RARE * rows.sizes), least)


def _usual_size(rows: Rows) -> float:
    """The mean size of the classes but the largest."""
    sizes = rows.sizes
    return (sizes.sum() - sizes.max()) / max(np.count_nonzero(sizes) - 1, 1)


def _beats_chance(rules: RuleList, n_cuts: int) -> bool:
    """Whether some rule tells more of its class than the luckiest of all such rules would in noise.

    The chance of a 2 × 2 table is at most about e to the minus its log likelihood ratio.
    """
    for box, label, _ in rules.entries:
        is_own = rules.rows.labels == label
        inside = np.bincount(is_own[rows_in(box.cover)], minlength=2)
        table = np.array([inside, np.bincount(is_own, minlength=2) - inside])
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        evidence = (table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum()
        if evidence > min(box.complexity, 2 * box.length) * np.log(2 * n_cuts) - np.log(_RISK):
            return True
    return False
