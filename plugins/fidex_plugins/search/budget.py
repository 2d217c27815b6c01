"""The most faithful list of a few rules, in which the most reliable rule that fires decides.

The list grows in stages. Each stage finds rules of several purities around rows that the list still
gets wrong, and adds those that mend most. The list overshoots, and its weakest rules are dropped.
"""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import int64, lean_kernel
from fidex_plugins.search.kernels.boxes import (
    UNUSED,
    Array,
    empty_boxes,
    joined,
    mask_outside,
)
from fidex_plugins.search.kernels.gain import EVEN
from fidex_plugins.search.kernels.refitting import TEST_SHARE, refit
from fidex_plugins.search.kernels.sampling import roles_of
from fidex_plugins.search.running.tasks import Problem
from fidex_plugins.search.strategies import compact

_PURITIES = 0.9, 0.97, 0.8, 1.0, 0.65
# Among many classes, a rule that is right less than half of the time can still be the best guess.
_PURITY_AMONG_MANY = 0.45
_SAMPLE = 128, 128, 128
_DONE_WEIGHT = 0.005
# The size of the list after each stage, as a share of the budget.
_STAGES = 0.1, 0.3, 0.6, 0.9, 1.3
# Rules found in a stage: so many, some more for each rule of the budget, and more on large data.
_FOUND, _FOUND_PER_RULE, _LARGE_DATA, _MOST_EFFORT = 32, 0.25, 4000, 4
# Rules rank by their fidelity with this many wrong rows added, which distrusts small ones.
_DOUBT = 2
# A test must mend this many rows, or it only makes a rule longer.
_TEST_COST = 0.1
# Only the rules that mend most are refitted to the rest of the list: small ones would fit noise.
_REFITTED = 10
_PURITY_SLACK = 0.02


class Pool(NamedTuple):
    boxes: Array
    labels: Array
    ranks: Array


class Verdicts(NamedTuple):
    """Per row: the rank of the rule that decides it, and whether the answer is right."""

    ranks: Array
    is_right: Array
    marks: Array


def best_list(
    problem: Problem,
    max_rules: int,
    workers: Executor,
    move_bar: Callable[[int], object],
    fixed: tuple[set[int], int] | None = None,
) -> tuple[Array, list[int], int]:
    """The boxes in order, their classes, and the default class.

    `fixed` are the only classes to get rules, and the default that stands for all others.
    """
    if fixed is not None:
        labels = problem.grid.labels
        merged = np.where(np.isin(labels, list(fixed[0])), labels, np.int32(fixed[1]))
        problem = problem._replace(grid=problem.grid._replace(labels=merged))
    found = _RuleList(problem, None if fixed is None else fixed[1])
    n_rows = len(problem.grid.labels)
    max_rules = min(max_rules, n_rows)
    effort = min(max(n_rows / _LARGE_DATA, 1), _MOST_EFFORT)
    for stage, share in enumerate(_STAGES):
        found.find_more(int(effort * (_FOUND + _FOUND_PER_RULE * max_rules)), stage, workers)
        found.fill(int(share * max_rules) + 1)
        found.refit_main_rules(_REFITTED // 3)
        move_bar(n_rows // len(_STAGES))
    found.trim(max_rules)
    found.refit_main_rules(_REFITTED)
    found.trim(max_rules)
    found.fill(max_rules)
    order = sorted(found.chosen, key=lambda k: -found.pool.ranks[k])
    return found.pool.boxes[order], found.pool.labels[order].tolist(), found.default


class _RuleList:
    def __init__(self, problem: Problem, default: int | None) -> None:
        self.problem, self.columns, self.labels = problem, problem.grid.columns, problem.grid.labels
        self.pool = Pool(empty_boxes(0, 1), np.empty(0, np.int32), np.empty(0, np.float32))
        self.chosen: list[int] = []
        sizes = np.bincount(self.labels)
        self.default, self.is_fixed = (
            int(sizes.argmax()) if default is None else default,
            default is not None,
        )
        self.purities = _PURITIES + (_PURITY_AMONG_MANY,) * int(np.count_nonzero(sizes) > 2)
        self.verdicts = self._by_default()

    def find_more(self, count: int, stage: int, workers: Executor) -> None:
        rng = np.random.default_rng([self.problem.random_state, stage])
        is_barred = (self.labels == self.default) & self.is_fixed
        mistakes = rng.permutation(np.flatnonzero(~self.verdicts.is_right & ~is_barred))
        classes = self.labels[mistakes[:count]].tolist()
        quotas = Counter((c, self.purities[i % len(self.purities)]) for i, c in enumerate(classes))

        def find(task: tuple[int, float], key: int) -> Pool:
            label, purity = task
            queue = np.roll(mistakes[self.labels[mistakes] == label], key)
            return _rules_around(self.problem, queue, purity, quotas[label, purity], key)

        keys = rng.integers(1 << 62, size=len(quotas)).tolist()
        found = [self.pool, *workers.map(find, quotas, keys)]
        boxes, labels, ranks = zip(*found, strict=True)
        self.pool = Pool(joined(boxes), np.concatenate(labels), np.concatenate(ranks))

    def fill(self, size: int) -> None:
        """Add the rules that mend most. Between full recounts, only the leader is recounted."""
        costs = _TEST_COST * (self.pool.boxes[:, :, 0] != UNUSED).sum(axis=1)
        while len(self.chosen) < size:
            added = np.empty(min(size - len(self.chosen), len(self.chosen) + 1), dtype=np.int64)
            count = _add_best(
                self.columns, self.labels, self.pool, costs, costs.copy(), self.verdicts, added
            )
            if not count:
                return
            self.chosen += added[:count].tolist()

    def trim(self, size: int) -> None:
        """Drop the rules that are missed least, and make the best of the rows that none decides."""
        while True:
            worth = self._settle()
            # Two rules may each be useless only while the other stays, so few go at a time.
            useless = min(int((worth <= 0).sum()), len(self.chosen) // 64 + 1)
            spare = max(len(self.chosen) - size, useless)
            if not spare:
                return
            weakest = np.argsort(worth, kind="stable")[: min(spare, size // 16 + 1)]
            self.chosen = np.delete(self.chosen, weakest).tolist()

    def refit_main_rules(self, count: int) -> None:
        strongest = np.argsort(-self._settle(), kind="stable")[:count]
        for k in [self.chosen[place] for place in strongest]:
            self.chosen.remove(k)
            self._settle(keep_default=True)
            self._refit(k)
            self.chosen.append(k)
        self._settle()

    def _refit(self, k: int) -> None:
        """Fit a rule of the pool to the rows that it would win or lose if it joined the list."""
        grid, (ranks, is_right, _) = self.problem.grid, self.verdicts
        is_own = self.labels == self.pool.labels[k]
        is_contested = (is_own != is_right) & (ranks < self.pool.ranks[k])
        gains = np.where(is_own, np.int8(1), np.int8(-1)) * is_contested
        trial = Pool(*(part[[k]] for part in self.pool))
        before = _mended(self.columns, self.labels, trial, 0, self.verdicts)
        fails = np.zeros(len(gains), dtype=np.uint16)
        refit(grid, gains, trial.boxes[0], fails, np.empty(grid.tops.max(initial=0) + 1, np.int64))
        covered = is_own[fails == 0]
        trial.ranks[0] = covered.sum() / (len(covered) + _DOUBT)
        after = _mended(self.columns, self.labels, trial, 0, self.verdicts)
        # A rule that becomes less pure reads worse on its own, so it must mend clearly more.
        margin = TEST_SHARE if trial.ranks[0] < self.pool.ranks[k] - _PURITY_SLACK else -TEST_SHARE
        if after > before * (1 + margin) and len(covered) >= self.problem.targets.covering:
            self.pool.boxes[k], self.pool.ranks[k] = trial.boxes[0], trial.ranks[0]

    def _settle(self, keep_default: bool = False) -> Array:
        """Recount the verdicts. Returns how many rows each rule of the list mends."""
        self.chosen.sort(key=lambda k: -self.pool.ranks[k])
        count, chosen = len(self.chosen), np.array(self.chosen, dtype=np.int64)
        first, second = np.full((2, len(self.labels)), count, dtype=np.int32)
        _first_two(self.columns, self.pool.boxes[chosen], self.verdicts.marks, first, second)
        undecided = self.labels[first == count]
        if len(undecided) and not keep_default and not self.is_fixed:
            self.default = int(np.bincount(undecided).argmax())
        answers = np.append(self.pool.labels[chosen], self.default)
        self.verdicts.ranks[:] = np.append(self.pool.ranks[chosen], -1)[first]
        self.verdicts.is_right[:] = answers[first] == self.labels
        mended = self.verdicts.is_right.astype(np.int8) - (answers[second] == self.labels)
        return np.bincount(first, mended, count + 1)[:count]

    def _by_default(self) -> Verdicts:
        n_rows = len(self.labels)
        ranks, marks = np.full(n_rows, -1, dtype=np.float32), np.empty(n_rows, dtype=np.uint8)
        return Verdicts(ranks, self.labels == self.default, marks)


def _rules_around(problem: Problem, queue: Array, purity: float, count: int, key: int) -> Pool:
    grid, label = problem.grid, problem.grid.labels[queue[0]]
    roles = roles_of(grid.labels == label, queue)
    targets = problem.targets._replace(fidelity=purity)
    grower = compact.new_grower(problem.bitsets, problem.fine, targets, _SAMPLE, _DONE_WEIGHT, EVEN)
    boxes, counts = empty_boxes(count, len(grower.trial)), np.empty((count, 2), dtype=np.int64)
    count = compact.cover_rows(
        grid, problem.coarse, problem.fine, roles, queue, key, grower, boxes, counts
    )
    wide = np.flatnonzero(counts[:count, 1] >= targets.covering)
    ranks = counts[wide, 0] / (counts[wide, 1] + _DOUBT)
    return Pool(boxes[wide], np.full(len(wide), label), ranks.astype(np.float32))


@lean_kernel
def _mended(columns: Array, labels: Array, pool: Pool, k: int, verdicts: Verdicts) -> int:
    """Mark the rows that a rule would take over, and count how many more would be right."""
    ranks, is_right, marks = verdicts
    rank, label, gain = pool.ranks[k], pool.labels[k], np.int32(0)
    for i in range(len(marks)):
        marks[i] = ranks[i] < rank
    mask_outside(columns, pool.boxes[k], int64(0), marks)
    for i in range(len(marks)):
        change = np.int32(np.int32(labels[i] == label) - np.int32(is_right[i]))
        gain = np.int32(gain + (change if marks[i] else np.int32(0)))
    return int(gain)


@lean_kernel
def _add_best(
    columns: Array,
    labels: Array,
    pool: Pool,
    costs: Array,
    gains: Array,
    verdicts: Verdicts,
    added: Array,
) -> int:
    for k in range(len(gains)):
        gains[k] = _mended(columns, labels, pool, k, verdicts) - costs[k]
    count = 0
    while count < len(added) and len(gains):
        best = 0
        for k in range(len(gains)):
            if gains[k] > gains[best]:
                best = k
        known = gains[best]
        if known <= 0:
            break
        gains[best] = _mended(columns, labels, pool, best, verdicts) - costs[best]
        if gains[best] >= known:
            for i in range(len(labels)):
                if verdicts.marks[i]:
                    verdicts.ranks[i] = pool.ranks[best]
                    verdicts.is_right[i] = labels[i] == pool.labels[best]
            added[count], gains[best] = best, 0
            count += 1
    return count


@lean_kernel
def _first_two(columns: Array, boxes: Array, marks: Array, first: Array, second: Array) -> None:
    for k in range(len(boxes) - 1, -1, -1):
        for i in range(len(marks)):
            marks[i] = 1
        mask_outside(columns, boxes[k], int64(0), marks)
        for i in range(len(marks)):
            covers = np.int32(-np.int32(marks[i]))  # all ones or all zeros, so that this vectorises
            second[i] ^= (second[i] ^ first[i]) & covers
            first[i] ^= (first[i] ^ np.int32(k)) & covers
