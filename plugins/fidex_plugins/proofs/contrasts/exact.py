"""Contrasts for sums of trees, found by a search of their cells."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fidex_plugins.proofs._cells.kernel import Array
from fidex_plugins.proofs._cells.searching import BranchAndBound, Result
from fidex_plugins.proofs._cells.space import space_of
from fidex_plugins.proofs._values import Group, Region
from fidex_plugins.proofs.contrasts.black_box import BlackBoxSearch
from fidex_plugins.proofs.prove import rivals

# About a second of search for each second of `timeout`, so that one seed gives one result.
_EFFORT_A_SECOND = 50_000_000


def exact_ways(
    black_box: BlackBoxSearch, label: int, n: int, timeout: float
) -> tuple[bool, bool, list[Array]]:
    """Whether it is proved that no way has fewer changes, whether the search ended, and the ways.

    The ways are like the data. The proof leans on nothing that is guessed from the rows, so it
    takes in fractions and all mixes of dummy columns, unless a type or a limit rules them out.
    """
    region, dummies = black_box.region, black_box.reference.made_up.dummies
    search = _Changes(black_box, label, dummies, region, timeout)
    if not search.is_exact:
        return False, False, []
    ways, complete = search.ways(n)
    changed = ~np.isclose(ways[0], black_box.start, 0, 0, equal_nan=True) if ways else None
    cap = math.inf if changed is None else changed.sum()
    if cap == 1 or not (complete or ways):
        return cap == 1, complete, ways
    region = replace(region, whole=region.values.integers)
    left = search.deadline - time.monotonic()
    wide = _Changes(black_box, label, black_box.limits.groups, region, left)
    wide.effort = timeout * _EFFORT_A_SECOND
    is_same = wide.space is search.space and np.array_equal(wide.box, search.box)
    is_proved = (is_same and complete and not search.tied) or wide.cheapest(cap).is_none
    return is_proved and wide.is_exact and not wide.has_unnamed, complete, ways


class _Changes:
    """The changes of one row within a region, where each of the `groups` is one choice."""

    def __init__(
        self,
        black_box: BlackBoxSearch,
        label: int,
        groups: Sequence[Group],
        region: Region,
        timeout: float,
    ) -> None:
        reference, start = black_box.reference, black_box.start
        self.space = space = space_of(reference, sorted(groups))
        self._black_box, self._region, self._own = black_box, region, space.point_of(start)
        self.deadline, self.effort = time.monotonic() + timeout, timeout * _EFFORT_A_SECOND
        self.box, self._costs = space.box(region), space.costs(region, start, self._own)
        self._picks = self._listed_cells()
        self.box[self._own], self._costs[self._own], self.tied = True, 0, False
        targets = [reference.classes[k] for k in np.flatnonzero(black_box.wanted)]
        ways = [(o.weights, o.limits) for o in space.trees.outcomes if o.label in targets]
        if len(targets) == len(reference.classes) - 1:
            ways = rivals(space, reference.classes[label])
        self._goals = [space.goal(*way) for way in ways]
        # The row's own cells must stand for it, which that of an unknown category does not.
        self.is_exact = all(
            np.array_equal(axis.levels[cell - axis.start], start[list(axis.columns)], True)
            for axis, cell in zip(space.axes, self._own, strict=True)
            if axis.levels is not None
        )
        self.has_unnamed = any(j not in region.conditions for j in space.trees.unnamed)

    def ways(self, n: int) -> tuple[list[Array], bool]:
        """Up to `n` ways, the cheapest first, and whether the search ended."""
        found: list[Array] = []
        banned, changes = np.zeros((0, len(self._own)), dtype=bool), 1
        while len(found) < n and changes <= len(self._black_box.start):
            best, _, complete, *_ = self.cheapest(changes + 0.75, banned)
            is_confirmed = best is not None and self._confirm(best)
            if best is not None and is_confirmed and complete:
                found.append(self._row_at(best))
                banned = np.vstack([banned, best != self._own])
            elif best is not None or not complete:
                if best is not None and is_confirmed:
                    found += self._black_box.tidied(self._row_at(best))
                return found, False
            elif changes == 1 and self.cheapest(math.inf, most=_EFFORT_A_SECOND / 10).is_none:
                break
            else:
                changes += 1
        return found, True

    def cheapest(self, cap: float, banned: Array | None = None, most: float = math.inf) -> Result:
        """The cheapest point that costs less than `cap`. With no cap, any point."""
        costs = self._costs if cap < math.inf else np.empty(0)
        best, complete = None, True
        for goal in self._goals:
            search = BranchAndBound(
                self.space, goal, self.box, self._own, self._confirm, costs, cap, banned
            )
            result = search.run(self.deadline, min(self.effort, most))
            self.effort -= search.effort
            complete, self.tied = complete and result.complete, self.tied or result.tied
            if result.point is not None:
                best, cap = result.point, result.cost
        return Result(best, cap, complete, (-math.inf, math.inf), self.tied)

    def _row_at(self, point: Array) -> Array:
        start = self._black_box.start
        row = self.space.row_of(point, self._region, start)
        for axis, cell, own in zip(self.space.axes, point.tolist(), self._own, strict=True):
            if cell == own or cell in self._picks:
                columns = list(axis.columns)
                row[columns] = start[columns] if cell == own else self._picks[cell]
        return row

    def _confirm(self, point: Array) -> bool:
        return bool(self._black_box.confirmed(self._row_at(point)[None])[0])

    def _listed_cells(self) -> dict[int, Array]:
        """Narrow the box where a feature may take a few values only, and say each cell's value."""
        picks, black_box, space = {}, self._black_box, self.space
        for a in set(space.axis_of[list(black_box.limits.listed)].tolist()):
            axis = space.axes[a]
            levels = np.asarray(black_box.limits.levels(axis.columns, self._region))
            rows = np.tile(black_box.start, (len(levels), 1))
            rows[:, axis.columns] = levels
            sizes, cells = black_box.sizes(rows), space.point_of(rows)[:, a]
            self.box[axis.cells] = False
            for k in np.argsort(-sizes, kind="stable").tolist():
                self.box[cells[k]], picks[int(cells[k])] = True, levels[k]
                self._costs[cells[k]] = self._costs[cells[k]] // 1 + sizes[k] % 1
        return picks
