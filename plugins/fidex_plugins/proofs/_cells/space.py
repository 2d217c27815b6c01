"""The cells of a model's trees, and the boxes and rows that they stand for."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fidex_core import Reference
from fidex_core.capabilities import Trees, checked_trees
from fidex_plugins.proofs._cells.kernel import LEAF, Forest, Goal
from fidex_plugins.proofs._values import Array, Group, Region, Values, differ, thinned, values_of

_GOALS_KEPT, _SAMPLED = 4, 32
# A further sum of a goal, which has no rounding: the values of the last nodes, and its limit.
Tail = tuple[Array, float]


class Axis(NamedTuple):
    """`levels` holds each cell's values of the `columns`, or else `edges` bound the cells."""

    columns: tuple[int, ...]
    start: int
    size: int
    levels: Array | None
    edges: Array

    @property
    def cells(self) -> slice:
        return slice(self.start, self.start + self.size)


def space_of(reference: Reference, groups: Sequence[Group] = ()) -> "Space":
    """Each of the `groups` of dummy columns is one axis."""
    values, trees, groups = values_of(reference), checked_trees(reference).trees, tuple(groups)
    return reference.cached((Space, groups), lambda: Space(values, trees, groups))


class Space:
    """For each cell, `columns` holds its axis's first, and `spans` its two bounds or else NaN.

    A cell `is_coarse` if it holds several values along a curve.
    """

    def __init__(self, values: Values, trees: Trees, groups: Sequence[Group]) -> None:
        self.values, self.trees, self.groups = values, trees, groups
        self.axis_of = np.full(len(values.rows.schema), -1)
        alone = set(range(len(self.axis_of))).difference(*groups)
        choices = sorted([*groups, *((j,) for j in alone)])
        for a, columns in enumerate(choices):
            self.axis_of[list(columns)] = a
        splits = np.flatnonzero(trees.feature != Trees.NONE)
        splits = splits[np.argsort(self.axis_of[trees.feature[splits]], kind="stable")]
        ends = self.axis_of[trees.feature[splits]].searchsorted(range(1, len(choices)))
        by_axis, self.axes, self.n_cells = np.split(splits, ends), list[Axis](), 0
        for columns, nodes in zip(choices, by_axis, strict=True):
            levels, edges = values.levels(columns), np.empty(0)
            if levels is None:
                edges = np.unique(np.append(trees.cut[nodes], [-math.inf, math.inf]))
            size = len(edges if levels is None else levels)
            self.axes.append(Axis(columns, self.n_cells, size, levels, edges))
            self.n_cells += size
        self.sizes = np.array([axis.size for axis in self.axes])
        self.columns = np.repeat([axis.columns[0] for axis in self.axes], self.sizes)
        self.spans = np.full((2, self.n_cells), math.nan)
        for axis in (axis for axis in self.axes if axis.levels is None):
            self.spans[:, axis.cells][:, :-1] = axis.edges[:-1], axis.edges[1:]
        self.is_range = ~np.isnan(self.spans[0])
        self.is_coarse = np.zeros(self.n_cells, dtype=bool)
        self.is_set = ~self.is_range[[axis.start for axis in self.axes]]
        self._sets = [(a, x, x.levels) for a, x in enumerate(self.axes) if x.levels is not None]

        ranks, sides, places = zip(*map(self._tests, self.axes, by_axis), strict=True)
        cell_starts, test_starts = np.cumsum([0, *self.sizes]), np.cumsum([0, *map(len, ranks)])
        # For each axis, how many tests it has, and how many cells that are no range.
        counts, widths = np.array([each.shape for each in sides]).T
        test, owners = np.full(len(trees.feature), LEAF), np.arange(len(counts)).repeat(counts)
        test[splits] = np.concatenate(places) + test_starts[self.axis_of[trees.feature[splits]]]
        self.forest = Forest(
            roots=trees.roots.astype(np.int32),
            test=test.astype(np.int32),
            left=trees.left.astype(np.int32),
            right=trees.right.astype(np.int32),
            cell_starts=cell_starts,
            test_starts=test_starts,
            unordered=cell_starts[1:] - widths,
            axis=owners,
            cut=cell_starts[owners] + np.concatenate(ranks) - 1,
            offset=widths[owners].cumsum() - cell_starts[owners + 1],
            sides=np.concatenate(sides, axis=None),
        )
        self.floors, nodes = [], trees.roots
        while len(nodes := nodes[test[nodes] != LEAF]):
            self.floors.append(nodes)
            nodes = np.unique(np.concatenate([trees.left[nodes], trees.right[nodes]]))
        self._tops: dict[bytes, Array] = {}

    def _tests(self, axis: Axis, nodes: Array) -> tuple[Array, Array, Array]:
        """How many ranges and which other cells each distinct test sends left; each node's test."""
        trees = self.trees
        if axis.levels is None:
            keys = 2 * axis.edges.searchsorted(trees.cut[nodes]) + trees.missing_left[nodes]
            keys, places = np.unique(keys, return_inverse=True)
            return keys // 2, keys[:, None] % 2 == 1, places
        parts = trees.feature, trees.category_set, trees.missing_left, np.nan_to_num(trees.cut)
        keys = np.column_stack([p[nodes] for p in parts])
        _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        sides, alike = np.unique(self.go_left(axis, nodes[firsts]), axis=0, return_inverse=True)
        return np.zeros(len(sides), dtype=np.intp), sides, alike[places]

    def go_left(self, axis: Axis, nodes: Array) -> Array:
        """For some nodes that test the axis, whether each of its cells goes left."""
        levels = np.append(axis.edges[1:], np.nan)[:, None] if axis.levels is None else axis.levels
        columns = np.searchsorted(axis.columns, self.trees.feature[nodes])
        return self.trees.goes_left(nodes[:, None], levels.T[columns])

    @cached_property
    def usual_sums(self) -> Array:
        """Those of some reference rows."""
        rows = self.values.rows
        return np.nan_to_num(self.trees.sums(rows.take(thinned(range(len(rows)), _SAMPLED))))

    def rivals(self, label: Any) -> list[tuple[Array, Array]]:
        """Weights and limits for each way in which the model can give another label."""
        own = [outcome for outcome in self.trees.outcomes if outcome.label == label]
        if len(own) == 1:
            return list(zip(-own[0].weights[:, None], -own[0].limits[:, None], strict=True))
        return [(o.weights, o.limits) for o in self.trees.outcomes if o.label != label]

    def goal(self, weights: Array, limits: Array, tails: Sequence[Tail] = ()) -> Any:
        """`weights @ sums > limits` in each row, and each of the `tails` passes its limit."""
        trees, count = self.trees, len(self.trees.feature)
        assert trees.is_plain or not len(weights), "curves and mixes need `around`"
        tops = [self._top(row) for row in weights]
        tops += [self._raised(np.r_[np.zeros(count - len(last)), last]) for last, _ in tails]
        return Goal(
            tops[0][None] if len(tops) == 1 else np.array(tops),
            np.append(limits - weights @ trees.base, [limit for _, limit in tails]),
            np.append(trees.tolerances(weights), np.zeros(len(tails))),
        )

    def _top(self, weights: Array) -> Array:
        if weights.tobytes() not in self._tops:
            if len(self._tops) == _GOALS_KEPT:
                self._tops.clear()
            self._tops[weights.tobytes()] = self._raised(self.trees.values @ weights)
        return self._tops[weights.tobytes()]

    def _raised(self, tops: Array) -> Array:
        for nodes in reversed(self.floors):
            tops[nodes] = np.maximum(tops[self.trees.left[nodes]], tops[self.trees.right[nodes]])
        return tops

    def point_of(self, row: Array) -> Array:
        """The cells of an encoded row, or of each of several. Unknown levels count as the last."""
        rows = np.atleast_2d(row)
        point = np.array([x.edges[1:].searchsorted(rows[:, x.columns[0]]) for x in self.axes]).T
        for a, axis, levels in self._sets:
            same = (rows[:, None, axis.columns] == levels).all(axis=2)
            point[:, a] = np.where(same.any(axis=1), same.argmax(axis=1), axis.size - 1)
        point = np.ascontiguousarray(point + self.forest.cell_starts[:-1])
        return point if row.ndim > 1 else point[0]

    def box(self, region: Region) -> Array:
        """Which cells hold some value of the region."""
        allowed, own = region.gaps[self.columns], self.is_range
        allowed[own] = region.any_between(self.columns[own], *self.spans[:, own])
        for _, axis, levels in self._sets:
            allowed[axis.cells] = region.holds(axis.columns, levels)
        return np.asarray(allowed)

    def is_empty(self, box: Array) -> bool:
        return not np.logical_or.reduceat(box, self.forest.cell_starts[:-1]).all()

    def row_of(self, point: Array, region: Region, near: Array) -> Array:
        """An encoded row of the region in these cells, as like the row `near` as can be."""
        row, cells = np.full(len(near), math.nan), point[self.is_range[point]]
        own = self.columns[cells]
        row[own] = region.nearest(near[own], own, *self.spans[:, cells])
        for a, axis, levels in self._sets:
            row[list(axis.columns)] = levels[point[a] - axis.start]
        return row

    def strays(self, row: Array) -> Array:
        """The axes on which no cell stands for the row, as for an unknown category."""
        found = np.zeros(len(self.axes), dtype=bool)
        for a, axis, levels in self._sets:
            found[a] = differ(levels, row[list(axis.columns)]).any(axis=1).all()
        return found

    def costs(self, row: Array, own: Array) -> Array:
        """For each cell, the columns that change, and less than 1 in all for the cuts passed."""
        counts, starts = np.ones(self.n_cells), own.repeat(self.sizes)
        for _, axis, levels in self._sets:
            counts[axis.cells] = np.sum(levels != row[list(axis.columns)], axis=1)
        passed = abs(np.arange(self.n_cells) - starts) / self.sizes.repeat(self.sizes)
        sizes = np.where(self.is_range & self.is_range[starts], passed, 0.5)
        costs = counts + sizes / (2 * len(self.axes))
        costs[own] = 0
        return np.asarray(costs)
