"""The most faithful list of a few rules, in which the first rule that fires decides.

At a given place in the list a rule wins the rows of its class that the rest gets wrong, and loses
the rows of other classes that the rest gets right. Rules are added one at a time for the best
balance, and from time to time each is refitted to the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, lean_kernel
from fidex_plugins.extractors._search.boxes import (
    AMONG,
    AT_MOST,
    UNUSED,
    Array,
    Grid,
    copy_box,
    empty_boxes,
    joined,
    mask_outside,
    middle_bound,
    mixed,
    remove_test,
    shorter_set,
    size_of,
)
from fidex_plugins.extractors._search.compact import Grower, grow, new_grower, set_seed
from fidex_plugins.extractors._search.gain import EVEN
from fidex_plugins.extractors._search.histograms import Index
from fidex_plugins.extractors._search.jobs import Search
from fidex_plugins.extractors._search.sampling import FRESH, WRONG
from fidex_plugins.extractors._search.widening import add_fails, count_fails, count_inside

_SAMPLE = 256
# A rule is grown to this fidelity on the rows that it can win or lose, and then relaxed.
_AIM = 0.9
# The rules tried in all, shared among the places in the list, and the bounds for one place.
_TRIES, _FEWEST_TRIES, _MOST_TRIES = 100, 2, 12
# A test must win this share of its rule's balance, or it only makes the rule longer.
_TEST_COST = 0.004


class Entry(NamedTuple):
    label: int
    box: Array


class RuleList:
    def __init__(self, search: Search, max_rules: int) -> None:
        self.search, self.labels = search, search.grid.labels
        targets = search.targets._replace(fidelity=_AIM)
        sizes = _SAMPLE, _SAMPLE, 0
        self.grower = new_grower(search.grid, search.fine, targets, sizes, 0.0, EVEN)
        self.balance = np.empty(int(search.grid.tops.max(initial=0)) + 1, dtype=np.int64)
        self.rng = np.random.default_rng(search.random_state)
        self.tries = min(max(_TRIES // max_rules, _FEWEST_TRIES), _MOST_TRIES)
        self.max_rules = max_rules
        self.entries: list[Entry] = []
        self.default = int(np.bincount(self.labels).argmax())
        self.answers = np.full_like(self.labels, self.default)

    def fit(self, move_bar: Callable[[int], object]) -> None:
        for size in (self.max_rules + 1) // 2, self.max_rules:
            self._fill(size, move_bar)
            self._refit()
        self._fill(self.max_rules, lambda steps: None)

    def boxes(self) -> Array:
        return joined([entry.box[None] for entry in self.entries])

    def _fill(self, size: int, move_bar: Callable[[int], object]) -> None:
        everyone = np.ones(len(self.labels), dtype=bool)
        while len(self.entries) < size:
            entry = self._best(everyone, self.tries) or self._best(everyone, _MOST_TRIES)
            if entry is None:
                return
            self.entries.insert(0, entry)
            self.answers[self._covered(entry)] = entry.label
            move_bar(1)

    def _refit(self) -> None:
        """From the last rule up, so that `answers` is always what the rules below would say."""
        first = np.full(len(self.labels), len(self.entries))
        for place in reversed(range(len(self.entries))):
            first[self._covered(self.entries[place])] = place
        unclaimed = self.labels[first == len(self.entries)]
        if len(unclaimed):
            self.default = int(np.bincount(unclaimed).argmax())
        self.answers[:] = self.default
        for place in reversed(range(len(self.entries))):
            entry = self._best(first >= place, self.tries // 3, self.entries[place])
            if entry is None:
                del self.entries[place]
            else:
                self.entries[place] = entry
                self.answers[self._covered(entry)] = entry.label

    def _best(self, reached: Array, tries: int, present: Entry | None = None) -> Entry | None:
        """The best rule found for the rows that reach its place, or None if none helps."""
        search, is_right = self.search, self.answers == self.labels
        stakes = np.where(is_right, np.uint8(WRONG), np.uint8(FRESH)) * reached
        mistakes = np.flatnonzero(stakes == FRESH)
        if not len(mistakes):
            return None
        seeds = mistakes[self.rng.integers(len(mistakes), size=tries)]
        box = empty_boxes(1, len(self.grower.trial))[0] if present is None else present.box.copy()
        label = _improve(
            search.grid,
            search.coarse,
            search.fine,
            stakes,
            np.empty_like(stakes),
            seeds,
            search.random_state,
            self.grower,
            self.balance,
            UNUSED if present is None else present.label,
            box,
        )
        return None if label == UNUSED else Entry(label, box)

    def _covered(self, entry: Entry) -> Array:
        marks = np.ones(len(self.labels), dtype=np.uint8)
        mask_outside(self.search.grid.columns, entry.box, 0, marks)
        return marks.view(bool)


@lean_kernel
def _improve(
    grid: Grid,
    index: Index,
    fine: Index,
    stakes: Array,
    roles: Array,
    seeds: Array,
    key: int,
    grower: Grower,
    balance: Array,
    present: int,
    box: Array,
) -> int:
    """Leave in `box` the best of itself and a rule grown from each seed. Returns its class."""
    best, best_label, labels, targets = 0.0, UNUSED, grid.labels, grower.targets
    for turn in range(0 if present == UNUSED else -1, len(seeds)):
        label = np.int32(present if turn < 0 else labels[seeds[turn]])
        for i in range(len(roles)):
            roles[i] = stakes[i] & (np.uint8(FRESH) if labels[i] == label else np.uint8(WRONG))
        if turn < 0:
            copy_box(box, grower.trial)
        else:
            set_seed(grid, seeds[turn], grower)
            with_dropout = targets.feature_dropout > 0 or targets.hyperplane_dropout > 0
            salted = mixed(key, seeds[turn])
            grow(grid, index, fine, roles, targets.iterations, with_dropout, salted, grower)
        worth = _relax(grid, roles, grower.trial, grower.fails, balance)
        covered = 0
        for i in range(len(roles)):
            covered += grower.fails[i] == 0
        if worth > best and covered >= targets.covering:
            best, best_label = worth, label
            copy_box(grower.trial, box)
    return best_label


@inner
def _relax(grid: Grid, roles: Array, box: Array, fails: Array, balance: Array) -> float:
    """Set each test in turn to its best value, or drop it. Returns the worth of the box."""
    count_fails(grid.columns, box, fails)
    t, settled, turns_left = size_of(box), 0, 3 * size_of(box)
    while settled < size_of(box) and turns_left:
        t, turns_left = (t - 1) % size_of(box), turns_left - 1
        test = box[t]
        add_fails(grid.columns, test, np.int64(-1), fails)
        bins, tally = grid.columns[test[0]], balance[: grid.tops[test[0]] + 1]
        for bin_ in range(len(tally)):
            tally[bin_] = 0
        for i in range(len(fails)):
            if (fails[i] == 0) & (roles[i] != 0):
                tally[bins[i]] += 1 if roles[i] == FRESH else -1
        value, kept, saved = _best_value(tally, test[1], grid.missing_bins[test[0]])
        if saved <= _TEST_COST * kept:
            remove_test(box, t)
            settled = 0
        else:
            settled = settled + 1 if value == test[2] else 1
            test[2] = value
            add_fails(grid.columns, test, np.int64(1), fails)
    won, lost = count_inside(roles, fails)
    return (won - lost) / (1 + _TEST_COST * size_of(box))


@inner
def _best_value(tally: Array, kind: int, missing_bin: int) -> tuple[int, int, int]:
    """The value of a test, the balance that it keeps, and the loss that it keeps out."""
    total = 0
    for count in tally:
        total += count
    if kind == AMONG:
        needed, barred, kept = 0, 0, 0
        for bin_ in range(len(tally)):
            needed |= np.int64(tally[bin_] > 0) << bin_
            barred |= np.int64(tally[bin_] < 0) << bin_
            kept += max(tally[bin_], 0)
        return shorter_set(needed, barred), kept, kept - total
    best, lowest, highest, below = total, 0, 0, 0
    for bound in range(len(tally) - 1):
        below += tally[bound]
        kept = below if kind == AT_MOST else total - below
        if kept > best:
            best, lowest, highest = kept, bound, bound
        elif tally[bound] == 0 and highest == bound - 1:
            highest = bound
    return middle_bound(missing_bin, lowest, highest), best, best - total
