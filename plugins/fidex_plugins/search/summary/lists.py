"""A first-rule list, with the rule that decides each row and the one that would without it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import lean_kernel
from fidex_plugins.search.kernels.bitsets import W, lowest_bit
from fidex_plugins.search.kernels.boxes import (
    COLUMN,
    KIND,
    VALUE,
    Array,
    move_to_front,
    size_of,
)
from fidex_plugins.search.summary.fitting import Box, rows_in

# For each row: the places of the first two rules that cover it, and their classes. The default
# comes after the last rule.
_FIRST, _SECOND, _ANSWER, _FALLBACK = range(4)
MOST_RULES = np.iinfo(np.int16).max - 1


class Rows(NamedTuple):
    """The rows of a grid, with the class and the weight of each. One of no weight is set aside."""

    columns: Array
    labels: Array
    weights: Array
    is_real: Array


class Entry(NamedTuple):
    box: Box
    label: int


class Worths(NamedTuple):
    """For each rule: the weight that it mends and that it spoils, the real rows that it
    decides, and the weight of all those that it decides rightly, less that of the others.
    """

    mended: Array
    spoilt: Array
    decided: Array
    majority: Array


class RuleList:
    """It never changes: each edit gives a new list."""

    def __init__(
        self, rows: Rows, entries: Sequence[Entry], default: int, state: Array | None = None
    ) -> None:
        self.rows, self.entries, self.default = rows, entries, default
        self._state = np.empty((4, len(rows.labels)), np.int16) if state is None else state
        if state is None:
            self._recount(np.arange(len(rows.labels)))

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def labels(self) -> Array:
        return np.array([entry.label for entry in self.entries], dtype=np.int64)

    @cached_property
    def lengths(self) -> Array:
        return np.array([entry.box.length for entry in self.entries], dtype=np.int64)

    @cached_property
    def is_wrong(self) -> Array:
        return self._state[_ANSWER] != self.rows.labels

    @cached_property
    def errors(self) -> float:
        """The weight of the rows that it gets wrong."""
        return float((self.rows.weights * self.is_wrong).sum())

    @cached_property
    def worths(self) -> Worths:
        sums = np.zeros((4, len(self) + 1))
        _sum_worths(self.rows, self._state, sums)
        return Worths(*sums[:, :-1])

    @property
    def deciding(self) -> Array:
        return self._state[_FIRST]

    def gains(self, label: int, place: int, is_new: bool, alone: tuple[float, float]) -> Array:
        """What each row is worth to a rule of this class, before or instead of that in `place`.

        Whatever other rules do, a wrong and a right row add the shares `alone` of their weight.
        """
        gains = np.empty(len(self.rows.labels), dtype=np.float32)
        old = -1 if is_new else place
        _fill_gains(self.rows, self._state, label, place, old, alone, gains)
        return gains

    def offer(self, entry: Entry) -> tuple[Array, Array]:
        """What a new rule would gain in each place, and how many rows of each rule it covers."""
        sums = np.zeros((2, len(self) + 1))
        _sum_offer(self.rows, self._state, entry.box.cover, entry.label, sums)
        return sums[0, ::-1].cumsum()[::-1], sums[1]

    def with_(self, entry: Entry, place: int) -> "RuleList":
        longer = self._edited([*self.entries[:place], entry, *self.entries[place:]])
        places = longer._state[:_ANSWER]
        places += places >= place
        rows, boxes = rows_in(entry.box.cover), entry.box.tests[None]
        _enter(self.rows.columns, boxes, longer.labels, place, rows, longer._state)
        return longer

    def without(self, place: int) -> "RuleList":
        shorter = self._edited([*self.entries[:place], *self.entries[place + 1 :]])
        places = shorter._state[:_ANSWER]
        rows = np.flatnonzero((places[_FIRST] == place) | (places[_SECOND] == place))
        places -= places > place
        return shorter._recount(rows)

    def replacing(self, place: int, box: Box) -> "RuleList":
        old = self.entries[place]
        entries = [*self.entries[:place], Entry(box, old.label), *self.entries[place + 1 :]]
        return self._edited(entries)._recount(rows_in(box.cover ^ old.box.cover))

    def on(self, weights: Array) -> "RuleList":
        """The same rules, on rows that weigh otherwise."""
        rows = self.rows._replace(weights=weights.astype(np.float32))
        return RuleList(rows, self.entries, self.default, self._state)

    def _edited(self, entries: Sequence[Entry]) -> "RuleList":
        return RuleList(self.rows, entries, self.default, self._state.copy())

    def _recount(self, rows: Array) -> "RuleList":
        _reset(len(self), self.default, rows, self._state)
        if len(self) and len(rows):
            boxes = np.array([entry.box.tests for entry in self.entries])
            _enter(self.rows.columns, boxes, self.labels, 0, rows, self._state)
        return self


@lean_kernel
def _reset(end: int, default: int, rows: Array, state: Array) -> None:
    for row in rows:
        state[_FIRST, row] = state[_SECOND, row] = end
        state[_ANSWER, row] = state[_FALLBACK, row] = default


@lean_kernel
def _enter(
    columns: Array, boxes: Array, labels: Array, start: int, rows: Array, state: Array
) -> None:
    """Note the rules from the place `start` on for those of `rows` that they cover."""
    for place in range(start, start + len(boxes)):
        box, kept = boxes[place - start], len(rows)
        for t in range(size_of(box)):
            kept = move_to_front(rows[:kept], columns[box[t, COLUMN]], box[t, KIND], box[t, VALUE])
        for row in rows[:kept]:
            if place < state[_FIRST, row]:
                state[_SECOND, row], state[_FALLBACK, row] = state[_FIRST, row], state[_ANSWER, row]
                state[_FIRST, row], state[_ANSWER, row] = place, labels[place]
            elif place < state[_SECOND, row]:
                state[_SECOND, row], state[_FALLBACK, row] = place, labels[place]


@lean_kernel
def _fill_gains(
    rows: Rows,
    state: Array,
    label: int,
    place: int,
    old: int,
    alone: tuple[float, float],
    gains: Array,
) -> None:
    first, answers, fallbacks = state[_FIRST], state[_ANSWER], state[_FALLBACK]
    if_wrong, if_right = np.float32(alone[0]), np.float32(alone[1])
    for i in range(len(gains)):
        own, is_old = rows.labels[i], first[i] == old
        is_right = (is_old & (fallbacks[i] == own)) | (~is_old & (answers[i] == own))
        change = np.float32(own == label) - np.float32(is_right)
        extra = np.float32(own != label) * if_wrong + np.float32(own == label) * if_right
        gains[i] = rows.weights[i] * (change * np.float32(first[i] >= place) + extra)


@lean_kernel
def _sum_offer(rows: Rows, state: Array, cover: Array, label: int, sums: Array) -> None:
    for w in range(len(cover)):
        word = cover[w]
        while word:
            row, word = W(64 * w + lowest_bit(word)), word & (word - W(1))
            own, place = rows.labels[row], W(state[_FIRST, row])
            change = np.float32(own == label) - np.float32(own == state[_ANSWER, row])
            sums[0, place] += rows.weights[row] * change
            sums[1, place] += 1


@lean_kernel
def _sum_worths(rows: Rows, state: Array, sums: Array) -> None:
    for i in range(len(rows.labels)):
        answer, fallback, place = state[_ANSWER, i], state[_FALLBACK, i], W(state[_FIRST, i])
        if answer != fallback:
            sums[0, place] += rows.weights[i] * (answer == rows.labels[i])
            sums[1, place] += rows.weights[i] * (fallback == rows.labels[i])
        if place + W(1) < W(sums.shape[1]):
            sums[2, place] += rows.is_real[i]
            sums[3, place] += rows.weights[i] * (2 * (answer == rows.labels[i]) - 1)
