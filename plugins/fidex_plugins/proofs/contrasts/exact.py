"""Contrasts for sums of trees, found by a search of their cells."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fidex_plugins.proofs._cells.kernel import Array, Goal
from fidex_plugins.proofs._cells.loose import around
from fidex_plugins.proofs._cells.searching import BranchAndBound, Result
from fidex_plugins.proofs._cells.space import Axis, Space, space_of
from fidex_plugins.proofs._values import Group, Region
from fidex_plugins.proofs.contrasts.black_box import BlackBoxSearch
from fidex_plugins.proofs.contrasts.oracle import Oracle, edges_of
from fidex_plugins.proofs.prove import rivals

# About a second of search for each second of `timeout`, so that one seed gives one result.
_EFFORT_A_SECOND = 50_000_000
_ROWS_CHECKED = 20


def exact_ways(
    black_box: BlackBoxSearch, label: int, n: int, timeout: float
) -> tuple[bool, bool, list[Array]]:
    """Whether it is proved that no way costs less, whether none was passed over, and the ways.

    The ways are like the data. The proof leans on nothing that is guessed from the rows, so it
    takes in fractions and all mixes of dummy columns, unless a type or a limit rules them out.
    """
    region, dummies = black_box.region, black_box.reference.made_up.dummies
    wider, costs = replace(region, whole=region.values.integers), black_box.limits.costs
    if not space_of(black_box.reference, sorted(dummies)).trees.is_plain:
        return _asked_ways(black_box, label, n, timeout / 10, wider)
    search = _Changes(black_box, label, dummies, region, timeout)
    if not search.is_exact:
        return False, False, []
    ways, complete = search.ways(n)
    cap, is_smallest = _cost(black_box, ways), complete and not search.tied
    if cap == costs.min() or not (complete or ways):
        return bool(cap == costs.min()), is_smallest, ways
    left = search.deadline - time.monotonic()
    wide = _Changes(black_box, label, black_box.limits.groups, wider, left)
    wide.effort = timeout * _EFFORT_A_SECOND
    is_same = wide.space is search.space and np.array_equal(wide.box, search.box)
    is_proved = (is_same and is_smallest) or wide.cheapest(cap).is_none
    return is_proved and wide.is_exact and not wide.has_unnamed, is_smallest, ways


def _asked_ways(
    black_box: BlackBoxSearch, label: int, n: int, timeout: float, wider: Region
) -> tuple[bool, bool, list[Array]]:
    """With curves or a mix, the model is asked for ways, and the cells for any that costs less."""
    ways, limits = black_box.ways(n, []), black_box.limits
    if (cap := _cost(black_box, ways)) == limits.costs.min():
        return True, False, ways
    wide = _Changes(black_box, label, limits.groups, wider, timeout)
    least = wide.cheapest(min(cap, limits.costs.sum() + 1))
    if least.point is not None:
        near = _Changes(
            black_box, label, black_box.reference.made_up.dummies, black_box.region, timeout
        )
        best = near.cheapest(min(cap, limits.costs.sum() + 1)).point
        if best is not None and near.confirm(best):
            ways = [black_box.tidied(near.row_at(best))]
    is_sure = least.complete and not least.tied and wide.is_exact and not wide.has_unnamed
    return is_sure and (least.is_none or _cost(black_box, ways) <= float(least.cost)), False, ways


def _cost(black_box: BlackBoxSearch, ways: Sequence[Array]) -> float:
    costs = black_box.limits.costs
    return float(costs @ ~np.isclose(ways[0], black_box.start, 0, 0, True)) if ways else math.inf


def _goals(space: Space, oracle: Oracle, label: int) -> list[Goal] | None:
    """One for each way to a wanted class. None if the sums do not tell the margin."""
    reference, trees = oracle.reference, space.trees
    targets = np.flatnonzero(oracle.wanted)
    if not oracle.margin:
        if len(targets) == len(reference.classes) - 1:
            return [space.goal(*way) for way in rivals(space, reference.classes[label])]
        wanted = reference.classes[targets[0]]
        return [space.goal(o.weights, o.limits) for o in trees.outcomes if o.label == wanted]
    edges, few = edges_of(reference), slice(_ROWS_CHECKED)
    if not len(edges) or trees.link is None or not trees.is_plain:
        return None
    if reference.scores is not None:
        numbers = trees.link(trees.sums(reference.rows.take(few))[:, 0])
        if not np.allclose(numbers, reference.scores[few, -1], 1e-5, 1e-6):
            return None
    # Deep enough inside the one wanted band, or else far enough outside the row's own.
    is_inside = len(targets) == 1
    band, depth = (targets[0], oracle.margin) if is_inside else (label, -oracle.margin)
    low, high = np.r_[-math.inf, edges, math.inf][band : band + 2]
    blur = 2 * float(np.finfo(np.float32).eps) * max(1, abs(edges).max() + oracle.margin)
    trees = trees.divided(
        [not is_inside, is_inside, not is_inside], [low + depth, high - depth], blur
    )
    return [
        space.goal(o.weights, o.limits)._replace(tolerances=trees.tolerances(o.weights))
        for o in trees.outcomes
        if o.label
    ]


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
        self.space = space = around(space_of(reference, sorted(groups)), region, start)
        self._black_box, self._region, self._own = black_box, region, space.point_of(start)
        self.deadline, self.effort = time.monotonic() + timeout, timeout * _EFFORT_A_SECOND
        self._values = [self._values_in(axis) for axis in space.axes]
        prices = black_box.limits.prices
        self.box = np.concatenate([~np.isnan(values[:, 0]) for values in self._values])
        pairs = zip(space.axes, self._values, strict=True)
        self._costs = np.concatenate([prices(a.columns, values, start) for a, values in pairs])
        self.box &= space.trees.is_plain or space.box(region)
        self.box[self._own], self._costs[self._own], self.tied = True, 0, False
        self._costs = self._costs if space.trees.is_plain else self._costs // 1
        goals = _goals(space, black_box.oracle, label)
        self._goals = goals or []
        # The row's own cells must stand for it, which that of an unknown category does not.
        self.is_exact = goals is not None and all(
            np.array_equal(axis.levels[cell - axis.start], start[list(axis.columns)], True)
            for axis, cell in zip(space.axes, self._own, strict=True)
            if axis.levels is not None
        )
        self.has_unnamed = any(j not in region.conditions for j in space.trees.unnamed)

    def ways(self, n: int) -> tuple[list[Array], bool]:
        """Up to `n` ways, the cheapest first, and whether the search ended."""
        found: list[Array] = []
        costs, banned = self._black_box.limits.costs, np.zeros((0, len(self._own)), dtype=bool)
        budget = least = costs.min()
        while len(found) < n:
            best, _, complete, *_ = self.cheapest(budget + 0.75, banned)
            if best is not None and self.confirm(best):
                row = self.row_at(best)
                if not complete:
                    return [*found, self._black_box.tidied(row)], False
                found.append(row)
                banned = np.vstack([banned, best != self._own])
            elif best is not None or not complete:
                return found, False
            elif budget >= costs.sum() or (
                budget == least and self.cheapest(math.inf, most=_EFFORT_A_SECOND / 10).is_none
            ):
                break
            else:
                budget += max(least, budget // 4)
        return found, True

    def cheapest(self, cap: float, banned: Array | None = None, most: float = math.inf) -> Result:
        """The cheapest point that costs less than `cap`. With no cap, any point."""
        costs = self._costs if cap < math.inf else np.empty(0)
        best, complete = None, True
        for goal in self._goals:
            search = BranchAndBound(
                self.space, goal, self.box, self._own, self.confirm, costs, cap, banned
            )
            result = search.run(self.deadline, min(self.effort, most))
            self.effort -= search.effort
            complete, self.tied = complete and result.complete, self.tied or result.tied
            if result.point is not None:
                best, cap = result.point, result.cost
        return Result(best, cap, complete, (-math.inf, math.inf), self.tied)

    def _values_in(self, axis: Axis) -> Array:
        """Cells × columns: the cheapest values of each cell within the limits, or else NaN."""
        j, start, limits = axis.columns[0], self._black_box.start, self._black_box.limits
        found = np.full((axis.size, len(axis.columns)), math.nan)
        levels = limits.levels(axis.columns, self._region)
        if levels is None:
            found[:-1, 0] = self._region.nearest(j, axis.edges[:-1], axis.edges[1:], start[j])
            if self._region.whole is None and not self.space.trees.is_plain:
                # One change that is large enough can do anything, so it keeps to the rows' range.
                ends = (b for c in self._region.conditions.get(j, ()) for b in (c.low, c.high))
                known = np.r_[self.space.values.rows.distinct(j), [*filter(math.isfinite, ends)]]
                found[
                    (found < known.min(initial=math.inf)) | (found > known.max(initial=-math.inf))
                ] = math.nan
        elif axis.levels is None:
            dearest_first = levels[np.argsort(-limits.prices(axis.columns, levels, start))]
            found[axis.edges.searchsorted(dearest_first[:, 0]) - 1] = dearest_first
        else:
            allowed = set(map(tuple, levels.tolist()))
            is_allowed = [tuple(level) in allowed for level in axis.levels.tolist()]
            found[is_allowed] = axis.levels[is_allowed]
        return found

    def row_at(self, point: Array) -> Array:
        row = self._black_box.start.copy()
        for a in np.flatnonzero(point != self._own):
            axis = self.space.axes[a]
            row[list(axis.columns)] = self._values[a][point[a] - axis.start]
        return row

    def confirm(self, point: Array) -> bool:
        rows = self._black_box.table(self.row_at(point)[None])
        return bool(self._black_box.oracle.judge(rows)[0][0])
