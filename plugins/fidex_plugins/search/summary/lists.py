"""A first-rule list, as bit sets: the rows that reach each place, and those answered rightly."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fidex_plugins._kernels import lean_kernel
from fidex_plugins.search.kernels.bitsets import ALL, W, bit_set, count_bits
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.fitting import Box


class ListedBox(NamedTuple):
    """`fine` is what the box was last fitted with: see `Rows.gains`."""

    box: Box
    label: int
    fine: float = 0.0


class Worths(NamedTuple):
    """For each rule, the weight that it mends less the weight that it spoils. The others count
    real rows: the same gain, those mended or spoilt, and its share of those that it decides.
    """

    gain: Array
    real_gain: Array
    changed: Array
    fidelity: Array


class Rows:
    """The rows of a grid, with the class of each. Those not `counted` are set aside."""

    def __init__(self, labels: Array, counted: Array, is_real: Array, real_weight: int = 1) -> None:
        self.labels, self.counted, self._extra = labels, bit_set(counted), real_weight - 1
        self.classes = np.array([bit_set(labels == k) for k in range(labels.max() + 1)])
        self._masks = bit_set(np.array([counted, counted & is_real, is_real]))
        self._weights = np.zeros(64 * len(self.counted), dtype=np.float32)
        self._weights[: len(labels)] = counted * (1 + self._extra * is_real)
        self.sizes = self.weigh(self.classes)
        self.weight_a_real_row = self.sizes.sum() / is_real.sum()

    def weigh(self, sets: Array) -> Array:
        every, real = (np.bitwise_count(sets & m).sum(-1, np.int64) for m in self._masks[:2])
        return every + self._extra * real

    def gains(self, label: int, reach: Array, right: Array, fine: float) -> Array:
        """What each row is worth to a rule that the rows `reach`, ahead of a list that is `right`
        on some. A row that both get wrong loses the share `fine` of its weight.
        """
        gains, own = np.empty_like(self._weights), self.classes[label]
        sets = reach & own & ~right, reach & ~own & right, reach & ~own & ~right
        won, lost, missed = (rows.view(np.uint32) for rows in sets)
        _fill_gains(self._weights, won, lost, missed, np.float32(fine), gains)
        return gains[: len(self.labels)]

    def worths(self, covers: Array, labels: Any, reach: Array, right: Array) -> Worths:
        """Of each rule in its place, or of a single rule in each place."""
        counts = np.empty((4, len(self._masks), len(reach)), dtype=np.int64)
        _count(covers, self.classes[labels], reach, right, self._masks, counts)
        mended, spoilt, decided, agreeing = counts
        every, heavy, real = mended - spoilt
        fidelity = agreeing[-1] / np.maximum(decided[-1], 1)
        return Worths(every + self._extra * heavy, real, mended[-1] + spoilt[-1], fidelity)


class RuleList:
    """It never changes: each edit gives a new list. The default has the place after the last.

    For each place, `reach` has the rows that no earlier rule covers, and `right` those that the
    list from there on would answer rightly.
    """

    def __init__(self, rows: Rows, entries: Sequence[ListedBox], default: int) -> None:
        self.rows, self.entries, self.default, words = rows, entries, default, len(rows.counted)
        self.labels = np.array([entry.label for entry in entries], dtype=np.int64)
        self.lengths = np.array([entry.box.length for entry in entries], dtype=np.int64)
        self.complexities = np.array([entry.box.complexity for entry in entries])
        self._covers = np.array([entry.box.cover for entry in entries], W).reshape(-1, words)
        self.reach, self.right = np.empty((2, len(entries) + 1, words), W)
        self.reach[0], self.right[-1] = ALL, rows.classes[default]
        _trace(self._covers, rows.classes, self.labels, self.reach, self.right)

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def errors(self) -> float:
        """The weight of the rows that it gets wrong."""
        return float(self.rows.weigh(~self.right[0]))

    @cached_property
    def worths(self) -> Worths:
        return self.rows.worths(self._covers, self.labels, self.reach[:-1], self.right[1:])

    def spliced(self, start: int, stop: int, *entries: ListedBox) -> "RuleList":
        """With these in the place of the rules from `start` up to `stop`."""
        edited = [*self.entries[:start], *entries, *self.entries[stop:]]
        return RuleList(self.rows, edited, self.default)

    def pruned(self, surplus: Callable[["RuleList"], Array]) -> "RuleList":
        """Without the rule of least `surplus`, and so on until that of each is positive."""
        rules = self
        while len(rules) and (each := surplus(rules)).min() <= 0:
            rules = rules.spliced(int(each.argmin()), int(each.argmin()) + 1)
        return rules

    def on(self, rows: Rows) -> "RuleList":
        return RuleList(rows, self.entries, self.default)


@lean_kernel
def _trace(covers: Array, classes: Array, labels: Array, reach: Array, right: Array) -> None:
    for place in range(len(covers)):
        cover, before, after = covers[place], reach[place], reach[place + 1]
        for w in range(len(cover)):
            after[w] = before[w] & ~cover[w]
    for place in range(len(covers) - 1, -1, -1):
        cover, own = covers[place], classes[labels[place]]
        before, after = right[place], right[place + 1]
        for w in range(len(cover)):
            before[w] = cover[w] & own[w] | ~cover[w] & after[w]


@lean_kernel
def _count(
    covers: Array, owns: Array, reach: Array, right: Array, masks: Array, counts: Array
) -> None:
    for place in range(len(reach)):
        cover, own = covers[place % len(covers)], owns[place % len(covers)]
        for m in range(len(masks)):
            left, rest, mask = reach[place], right[place], masks[m]
            mended = spoilt = decided = agreeing = 0
            for w in range(len(cover)):
                inside = cover[w] & left[w] & mask[w]
                mended += count_bits(inside & own[w] & ~rest[w])
                spoilt += count_bits(inside & ~own[w] & rest[w])
                decided += count_bits(inside)
                agreeing += count_bits(inside & own[w])
            for k, count in enumerate((mended, spoilt, decided, agreeing)):
                counts[k, m, place] = count


@lean_kernel
def _fill_gains(
    weights: Array, won: Array, lost: Array, missed: Array, fine: np.float32, gains: Array
) -> None:
    for w in range(len(won)):
        wins, losses, misses = won[w], lost[w], missed[w]
        for bit in range(32):
            i, one = W(32 * w + bit), np.uint32(1 << bit)
            change = np.float32(wins & one != 0) - np.float32(losses & one != 0)
            gains[i] = weights[i] * (change - fine * np.float32(misses & one != 0))
