"""Group tests: change many features of a row at once, and split the group if the answer moves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.kernels.boxes import Array

# Rows of encoded values in; out, for each, the model's class and then any scores.
Ask = Callable[[Array], Array]

BATCH_CELLS = 1 << 21
_PARTS = 8
# Scores this close are taken as equal: float32 sums differ so much from one batch to the next.
_NOISE = 1e-4
_MOST_WITNESSES = 64


class _TestGroup(NamedTuple):
    """Changing `idle[start:stop]` of one row, after those before them, moves its answer."""

    row: int
    start: int
    stop: int
    before: Array
    after: Array
    has_idle_neighbour: bool


class GroupTests:
    """`idle` holds the features that have made no difference so far, neighbours side by side.

    About `budget` rows are spent on splitting groups. A group that is not split counts as read.
    """

    def __init__(self, ask: Ask, features: Array, budget: int) -> None:
        self.ask, self.idle, self.budget = ask, features, budget
        self._witnesses = 1

    def run(self, rows: Array, answers: Array, others: Array) -> None:
        """Shrink `idle` until taking all its values from `others` changes no row's answer."""
        while len(rows) and len(self.idle):
            changed = rows.copy()
            changed[:, self.idle] = others[:, self.idle]
            new_answers = self.ask(changed)
            moved = np.flatnonzero(_differ(answers, new_answers))
            rows, answers, others = rows[moved], answers[moved], others[moved]
            # One row with scores shows nearly all features. A label shows the one that tips it.
            wanted = self._witnesses if answers.shape[1] > 1 else _MOST_WITNESSES
            groups = [
                _TestGroup(i, 0, len(self.idle), answers[i], new_answers[moved[i]], False)
                for i in range(min(len(moved), wanted, len(self.idle)))
            ]
            self._witnesses = min(self._witnesses * (1 + bool(groups)), _MOST_WITNESSES)
            self.idle = self.idle[~self._read_in(groups, rows, others)]

    def _read_in(self, groups: list[_TestGroup], rows: Array, others: Array) -> Array:
        is_read = np.zeros(len(self.idle), dtype=bool)
        while groups:
            wide = [group for group in groups if group.stop - group.start > 1]
            if len(wide) * _PARTS > self.budget:
                # What is left goes on the edges of the idle parts, or on the first few rows.
                edges = [group for group in wide if group.has_idle_neighbour]
                wide = (edges or wide[:1])[: max(self.budget, 0) // _PARTS]
            split = {(group.start, group.stop) for group in wide}
            for group in groups:
                if (group.start, group.stop) not in split:
                    is_read[group.start : group.stop] = True
            groups, step = [], max(1, BATCH_CELLS // (_PARTS * rows.shape[1]))
            for first in range(0, len(wide), step):
                groups += self._split(wide[first : first + step], rows, others, is_read)
        return is_read

    def _split(
        self, groups: list[_TestGroup], rows: Array, others: Array, is_read: Array
    ) -> list[_TestGroup]:
        ends = [_ends(group.start, group.stop) for group in groups]
        of_row = [group.row for group, own in zip(groups, ends, strict=True) for _ in own[1:-1]]
        place = np.full(rows.shape[1], len(self.idle))
        place[self.idle] = np.arange(len(self.idle))
        is_changed = place < np.concatenate([own[1:-1] for own in ends])[:, None]
        answers = iter(self.ask(np.where(is_changed, others[of_row], rows[of_row])))
        self.budget -= len(of_row)
        parts: list[_TestGroup] = []
        for group, own in zip(groups, ends, strict=True):
            path = np.array([group.before, *(next(answers) for _ in own[1:-1]), group.after])
            moves = _differ(path[:-1], path[1:])
            if not moves.any():  # steps that are each too small to see, but add up
                is_read[group.start : group.stop] = True
            parts += (
                _TestGroup(group.row, own[k], own[k + 1], path[k], path[k + 1], not moves.all())
                for k in np.flatnonzero(moves)
            )
        return parts


def _ends(start: int, stop: int) -> list[int]:
    count = min(_PARTS, stop - start)
    return [start + (stop - start) * k // count for k in range(count + 1)]


def _differ(first: Array, second: Array) -> Array:
    scores_differ = ~np.isclose(first[:, 1:], second[:, 1:], rtol=_NOISE, atol=0)
    return (first[:, 0] != second[:, 0]) | scores_differ.any(axis=1)
