"""The cells of a model's trees, and the boxes and rows that they stand for."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fidex_core import Reference
from fidex_core.capabilities import Trees, checked_trees
from fidex_plugins.proofs._cells.kernel import LEAF, Array, Forest, Goal
from fidex_plugins.proofs._values import Group, Region, Values, values_of

_GOALS_KEPT = 4
# A further sum of a goal, which has no rounding: the values of the last nodes, and its limit.
Tail = tuple[Array, float]


class Axis(NamedTuple):
    """`levels` holds each cell's values of the `columns`, or else `edges` bound the cells."""

    columns: tuple[int, ...]
    start: int
    size: int
    levels: Array | None = None
    edges: Array = np.empty(0)

    @property
    def cells(self) -> slice:
        return slice(self.start, self.start + self.size)


def space_of(reference: Reference, groups: Sequence[Group] = ()) -> "Space":
    """Each of the `groups` of dummy columns is one axis."""
    values, trees, groups = values_of(reference), checked_trees(reference).trees, tuple(groups)
    return reference.cached((Space, groups), lambda: Space(values, trees, groups))


class Space:
    def __init__(self, values: Values, trees: Trees, groups: Sequence[Group]) -> None:
        self.values, self.trees, self.groups = values, trees, groups
        self.axes: list[Axis] = []
        self.axis_of = np.full(len(values.rows.schema), -1)
        alone = set(range(len(self.axis_of))).difference(*groups)
        choices = sorted([*groups, *((j,) for j in alone)])
        for a, columns in enumerate(choices):
            self.axis_of[list(columns)] = a
        test = np.full(len(trees.feature), LEAF, dtype=np.int32)
        splits = np.flatnonzero(trees.feature != Trees.NONE)
        splits = splits[np.argsort(self.axis_of[trees.feature[splits]], kind="stable")]
        ends = self.axis_of[trees.feature[splits]].searchsorted(range(1, len(choices)))
        cuts, gaps_left, sides, test_starts = [], [], [np.empty(0, dtype=bool)], [0]
        start = n_sides = 0
        for columns, nodes in zip(choices, np.split(splits, ends), strict=True):
            levels = values.levels(columns)
            if levels is None:
                edges = np.unique([-math.inf, *trees.cut[nodes], math.inf])
                axis = Axis(columns, start, len(edges), edges=edges)
                keys = 2 * edges.searchsorted(trees.cut[nodes]) + trees.missing_left[nodes]
                keys, places = np.unique(keys, return_inverse=True)
                cuts.append(start + keys // 2 - 1)
                gaps_left.append(keys % 2)
            else:
                axis = Axis(columns, start, len(levels), levels)
                found, places = self._sides(axis, nodes)
                cuts.append(n_sides + axis.size * np.arange(len(found)) - start)
                gaps_left.append(np.zeros(len(found), dtype=np.intp))
                sides.append(found.ravel())
                n_sides += found.size
            test[nodes] = test_starts[-1] + places
            test_starts.append(test_starts[-1] + len(cuts[-1]))
            self.axes.append(axis)
            start += axis.size
        self.n_cells = start
        self.forest = Forest(
            trees.roots.astype(np.int32),
            test,
            trees.left.astype(np.int32),
            trees.right.astype(np.int32),
            np.array([*(axis.start for axis in self.axes), start]),
            np.array(test_starts),
            np.array([axis.levels is not None for axis in self.axes]),
            np.repeat(np.arange(len(self.axes)), np.diff(test_starts)),
            np.concatenate(cuts).astype(np.int64),
            np.concatenate(gaps_left).astype(bool),
            np.concatenate(sides),
        )
        self.floors, nodes = [], trees.roots
        while len(nodes := nodes[test[nodes] != LEAF]):
            self.floors.append(nodes)
            nodes = np.unique(np.concatenate([trees.left[nodes], trees.right[nodes]]))
        self.depth = len(self.floors) + 1
        self._tops: dict[bytes, Array] = {}

    def _sides(self, axis: Axis, nodes: Array) -> tuple[Array, Array]:
        """The distinct tests of these nodes, as tests × cells, and which one each node has."""
        trees = self.trees
        parts = trees.feature, trees.category_set, trees.missing_left, np.nan_to_num(trees.cut)
        keys = np.column_stack([p[nodes] for p in parts])
        _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        columns = np.searchsorted(axis.columns, trees.feature[nodes[firsts]])
        found = trees.goes_left(nodes[firsts, None], np.asarray(axis.levels).T[columns])
        found, alike = np.unique(found, axis=0, return_inverse=True)
        return found, alike.ravel()[places.ravel()]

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
        point = np.empty((len(rows), len(self.axes)), dtype=np.int64)
        for a, axis in enumerate(self.axes):
            cells = rows[:, axis.columns]
            if axis.levels is None:
                place = (axis.edges.searchsorted(cells[:, 0]) - 1).clip(0)
            else:
                same = (
                    np.nan_to_num(cells, nan=-1)[:, None] == np.nan_to_num(axis.levels, nan=-1)
                ).all(axis=2)
                place = np.where(same.any(axis=1), same.argmax(axis=1), axis.size - 1)
            point[:, a] = axis.start + place
        return point if row.ndim > 1 else point[0]

    def box(self, region: Region) -> Array:
        """Which cells hold some value of the region."""
        allowed = np.empty(self.n_cells, dtype=bool)
        for axis in self.axes:
            allowed[axis.cells] = self.cells_in(axis, region)
        return allowed

    def is_empty(self, box: Array) -> bool:
        return not np.logical_or.reduceat(box, self.forest.cell_starts[:-1]).all()

    def cells_in(self, axis: Axis, region: Region) -> Array:
        if axis.levels is not None:
            return region.admits(axis.columns, axis.levels)
        j = axis.columns[0]
        return np.append(region.any_between(j, axis.edges[:-1], axis.edges[1:]), region.has_gap(j))

    def row_of(self, point: Array, region: Region, near: Array) -> Array:
        """An encoded row of the region in these cells, as like the row `near` as can be."""
        row = near.astype(np.float64)
        for axis, cell in zip(
            self.axes, (point - self.forest.cell_starts[:-1]).tolist(), strict=True
        ):
            j = axis.columns[0]
            if axis.levels is not None:
                row[list(axis.columns)] = axis.levels[cell]
            elif cell == axis.size - 1:
                row[j] = math.nan
            else:
                row[j] = region.nearest(
                    j, axis.edges[cell : cell + 1], axis.edges[cell + 1 : cell + 2], row[j]
                )[0]
        return row

    @cached_property
    def _ranks(self) -> Array:
        """For both ends of each cell of numbers, the share of rows below it; for others, NaN."""
        ranks = np.full((2, self.n_cells), math.nan)
        for axis in (axis for axis in self.axes if axis.size > 2 and axis.levels is None):
            shares = self.values.domain(axis.columns[0]).distance(-math.inf, axis.edges)
            # Beyond the data no row is passed, but nearer is still better.
            shares += np.linspace(0, 1e-3, axis.size)
            ranks[:, axis.cells][:, :-1] = shares[:-1], shares[1:]
        return ranks

    def costs(self, row: Array, own: Array) -> Array:
        """For each cell, the columns that change, and less than 1 in all for the changes' size."""
        counts, (low, high) = np.ones(self.n_cells), self._ranks
        for axis in (axis for axis in self.axes if len(axis.columns) > 1):
            counts[axis.cells] = np.sum(axis.levels != row[list(axis.columns)], axis=1)
        start = ((low + high) / 2)[own].repeat(np.diff(self.forest.cell_starts))
        sizes = np.nan_to_num(np.maximum(low - start, start - high), nan=0.5)
        costs = counts + sizes / (2 * len(self.axes))
        costs[own] = 0
        return costs
