"""Contrasts for sums of trees and curves, found by a search of their cells."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fidex_core.capabilities import Trees
from fidex_plugins.proofs._cells.loose import around
from fidex_plugins.proofs._cells.searching import BranchAndBound
from fidex_plugins.proofs._cells.space import space_of
from fidex_plugins.proofs._values import Array, Region
from fidex_plugins.proofs.contrasts.black_box import BlackBoxSearch
from fidex_plugins.proofs.contrasts.oracle import Oracle, edges_of

# About a second of search for each second of `timeout`, so that one seed gives one result.
_EFFORT_A_SECOND = 50_000_000
# Asking a model with curves, or a mix, does nearly as well, so their cells get far less.
_MOST_FOR_CURVES, _SHARE_OF_CURVES, _SHARE_OF_A_MIX = 100, 1 / 10, 1 / 50
_ROWS_CHECKED, _SPLIT, _EFFORT_A_SPLIT = 20, 33, 1_000_000


def exact_ways(black_box: BlackBoxSearch, n: int, timeout: float) -> tuple[bool, bool, list[Array]]:
    """Whether it is proved that no way costs less, whether none was passed over, and the ways.

    The ways are like the data. The proof leans on nothing that is guessed from the rows, so it
    takes in fractions and all mixes of dummy columns, unless a type or a limit rules them out.
    """
    oracle, deadline = black_box.oracle, time.monotonic() + timeout
    least, asked = black_box.limits.costs.min(), cache(partial(black_box.ways, n))

    def cost(ways: Sequence[Array]) -> float:
        return black_box.prices(ways[0][None])[0] // 1 if ways else math.inf

    space = space_of(oracle.reference, oracle.reference.made_up.dummies)
    trees = _by_a_margin(space.trees, oracle) if oracle.margin else space.trees
    if trees is None or space.strays(black_box.start).any():
        return bool(cost(asked()) == least), False, asked()
    # A network's bounds are so wide that its cells seldom tell which single change is smallest.
    if trees.curves and trees.mix and not trees.mix_rises and cost(asked()) == least:
        return True, False, asked()
    near = _Changes(black_box, trees, timeout, is_proof=False)
    ways, is_smallest = near.ways(n)
    ways = ways if is_smallest else black_box.cheapest(ways + asked(), n)
    if cost(ways) == least:
        return True, is_smallest, ways
    wide = _Changes(black_box, trees, timeout, is_proof=True)
    wide.deadline = min(wide.deadline, deadline)
    is_same = is_smallest and wide.space is near.space and np.array_equal(wide.box, near.box)
    is_proved = is_same or wide.has_none(cost(ways))
    return is_proved and set(trees.unnamed) <= set(black_box.region.closed), is_smallest, ways


def _by_a_margin(trees: Trees, oracle: Oracle) -> Trees | None:
    """Trees that tell whether a row clears the margin. None if the sums do not tell the score."""
    reference, wanted, margin = oracle.reference, oracle.wanted, oracle.margin
    edges, few = edges_of(reference), slice(_ROWS_CHECKED)
    if not len(edges) or trees.link is None:
        return None
    if reference.scores is not None:
        numbers = trees.link(trees.bounds(reference.rows.take(few))[:, :, 0])
        if not np.allclose(numbers.mean(axis=0), reference.scores[few, -1], 1e-5, 1e-6):
            return None
    # Deep enough inside the one wanted band, or else far enough outside the row's own.
    is_inside = bool(wanted.sum() == 1)
    band, depth = (wanted.argmax(), margin) if is_inside else (wanted.argmin(), -margin)
    low, high = np.r_[-math.inf, edges, math.inf][band : band + 2]
    blur = 2 * float(np.finfo(np.float32).eps) * max(1, abs(edges).max() + margin)
    labels = [not is_inside, is_inside, not is_inside]
    return trees.divided(labels, [low + depth, high - depth], blur)


def _within_the_rows(region: Region, trees: Trees) -> Region:
    """Along a curve, one change that is large enough can do anything. So it keeps to the rows."""
    bounds = region.bounds.copy()
    for j in {curve.feature for curve in trees.curves}:
        nearest = region.nearest(math.nan, j, -math.inf, math.inf)  # a limit may lie beyond them
        known = np.r_[region.values.rows.distinct(j), region.listed.get(j, ()), nearest]
        ends = np.r_[known, np.nextafter(known, -math.inf), region.bounds_of(j)]
        bounds[:, j] = bounds[:, j].clip(np.nanmin(ends), np.nanmax(ends))
    return replace(region, bounds=bounds)


class _Changes:
    """The changes of one row that are like the data, or with `is_proof` all that its limits allow.

    A step of a curve gains as its best value does and costs as its cheapest, so no way is missed.
    Where the cheapest point owes its gain to that, its steps are split, and the search runs again.
    """

    def __init__(
        self, black_box: BlackBoxSearch, trees: Trees, timeout: float, is_proof: bool
    ) -> None:
        oracle, region, classes = black_box.oracle, black_box.region, black_box.reference.classes
        groups = black_box.limits.groups if is_proof else oracle.reference.made_up.dummies
        space = space_of(oracle.reference, sorted(groups))
        whole = np.isin(range(len(region.whole)), list(region.values.integers))
        region = replace(region, whole=whole) if is_proof else _within_the_rows(region, trees)
        wanted = True if oracle.margin else classes[oracle.wanted.argmax()]
        self._ways = [(o.weights, o.limits) for o in trees.outcomes if o.label == wanted]
        if oracle.margin:
            space = copy.copy(space)
            space.trees = trees
        elif oracle.wanted.sum() == len(classes) - 1:
            self._ways = space.rivals(classes[oracle.wanted.argmin()])
        self.deadline, self._effort = time.monotonic() + timeout, timeout * _EFFORT_A_SECOND
        if not trees.is_plain:
            share = _SHARE_OF_A_MIX if trees.mix else _SHARE_OF_CURVES
            self._effort = min(timeout, _MOST_FOR_CURVES) * share * _EFFORT_A_SECOND
            self.deadline = time.monotonic() + timeout / 3
        self._black_box, self._source, self._region = black_box, space, region
        self._is_proof, self._tied = is_proof, False
        self._alone = black_box.start[None]
        self._lay_out()

    def _lay_out(self) -> None:
        """Sets each cell's cheapest values within the limits, and their cost."""
        region, start, prices = self._region, self._black_box.start, self._black_box.limits.prices
        options = {"is_round": not self._is_proof, "is_hopeful": True}
        space = around(self._source, region, self._alone, **options)
        self.space, self.box, self._own = space, space.box(region), space.point_of(start)
        numbers = region.nearest(start[space.columns], space.columns, *space.spans)[:, None]
        self._values = [numbers[x.cells] if x.levels is None else x.levels for x in space.axes]
        for axis, values in zip(space.axes, self._values, strict=True):
            if axis.levels is None and (listed := region.levels(axis.columns)) is not None:
                dearest_first = listed[np.argsort(-prices(axis.columns, listed, start))]
                values[:] = math.nan
                values[axis.edges.searchsorted(dearest_first[:, 0]) - 1] = dearest_first
                self.box[axis.cells] = ~np.isnan(values[:, 0])
        pairs = zip(space.axes, self._values, strict=True)
        costs = np.concatenate([prices(axis.columns, values, start) for axis, values in pairs])
        self._costs = costs // 1 if self._is_proof else costs
        self.box[self._own], self._costs[self._own] = True, 0
        self._goals = [space.goal(*way) for way in self._ways]

    def ways(self, n: int) -> tuple[list[Array], bool]:
        """Up to `n` ways, the cheapest first, and whether none was passed over."""
        found: list[Array] = []
        costs, banned = self._black_box.limits.costs, np.zeros((0, len(self._own)), dtype=bool)
        budget = least = costs.min()
        while len(found) < n:
            best, is_done = self._cheapest(budget + 0.75, banned)
            if best is not None and self._confirm(best):
                if not is_done:
                    return [*found, self._black_box.tidied(self._row_at(best))], False
                found.append(self._row_at(best))
                banned = np.vstack([banned, best != self._own])
            elif is_done and best is not None and self._can_split(best):
                self._split(best)
            elif best is not None or not is_done:
                return found, False
            elif budget >= costs.sum() or (budget == least and self.has_none(math.inf, 0.01)):
                break
            else:
                budget += max(least, budget // 4)
        return found, not self._tied

    def _can_split(self, point: Array) -> bool:
        has_time = self._effort > 0 and time.monotonic() < self.deadline
        return has_time and bool(self.space.is_coarse[point].any())

    def _split(self, point: Array) -> None:
        rows = np.tile(self._row_at(point), (_SPLIT, 1))
        for cell in point[self.space.is_coarse[point]]:
            j = self.space.columns[cell]
            low, high = self._region.ends(j, *self.space.spans[:, cell])[:, 0]
            rows[1:, j] = self.space.values.domain(j).rounded(np.linspace(low, high, _SPLIT - 1))
        self._alone, self._effort = np.vstack([self._alone, rows]), self._effort - _EFFORT_A_SPLIT
        self._lay_out()

    def has_none(self, cap: float, share: float = 1) -> bool:
        """Whether a `share` of the effort proves that no way costs less than `cap`."""
        best, is_done = self._cheapest(cap, None, share)
        return best is None and is_done and not self._tied

    def _cheapest(self, cap: float, banned: Any, share: float = 1) -> tuple[Any, bool]:
        """The cheapest point under `cap`, or with no cap any, and whether the search ended."""

        def may_fit(point: Array) -> bool:
            return bool(self.space.is_coarse[point].any()) or self._confirm(point)

        costs = self._costs if cap < math.inf else np.empty(0)
        best, is_done = None, True
        for goal in self._goals:
            search = BranchAndBound(
                self.space, goal, self.box, self._own, may_fit, costs, cap, banned
            )
            if (point := search.run(self.deadline, share * self._effort)) is not None:
                best, cap = point, self._costs[point].sum()
            self._effort -= search.effort
            is_done, self._tied = is_done and search.is_done, self._tied or search.tied
        return best, is_done

    def _row_at(self, point: Array) -> Array:
        row = self._black_box.start.copy()
        for a in np.flatnonzero(point != self._own):
            axis = self.space.axes[a]
            row[list(axis.columns)] = self._values[a][point[a] - axis.start]
        return row

    def _confirm(self, point: Array) -> bool:
        rows = self._black_box.table(self._row_at(point)[None])
        return bool(self._black_box.oracle.judge(rows)[0][0])
