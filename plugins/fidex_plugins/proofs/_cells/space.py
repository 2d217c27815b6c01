"""The cells of a model's trees, and the boxes and rows that they stand for."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fidex_core import Condition, ModelError, Reference, Table
from fidex_core.capabilities import TreeEnsemble, Trees
from fidex_plugins.proofs._cells.kernel import LEAF, Array, Forest, Goal
from fidex_plugins.proofs._cells.shields import with_shields
from fidex_plugins.proofs._values import Values, values_of

_ROWS_COMPARED, _GOALS_KEPT = 64, 4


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


def space_of(reference: Reference, shields: Sequence[Sequence[Condition]] = ()) -> "Space":
    """`shields` are rules that a goal may ask not to fire."""
    values = values_of(reference)
    trees = reference.cached(Trees, lambda: _checked_trees(reference, values.rows))
    if shields:
        return Space(values, with_shields(trees, shields, values.rows.schema), len(shields))
    return reference.cached(Space, lambda: Space(values, trees, 0))


def _checked_trees(reference: Reference, rows: Table) -> Trees:
    trees = reference.capability(TreeEnsemble).trees(rows)
    some = np.unique(np.linspace(0, len(rows) - 1, _ROWS_COMPARED).astype(np.intp))
    sums, fits = trees.sums(rows.take(some)), np.zeros(len(some), dtype=bool)
    for outcome in trees.outcomes:
        margins = sums @ outcome.weights.T - outcome.limits + _tolerances(trees, outcome.weights)
        is_said = reference.labels[some] == reference.class_positions([outcome.label])[0]
        fits |= is_said & (margins >= 0).all(axis=1)
    if not fits.all():
        raise ModelError(
            f"The trees that were read from {reference.predictor.name} do not give its answers for "
            "the reference rows, so nothing can be proved from them."
        )
    return trees


def _tolerances(trees: Trees, weights: Array) -> Array:
    return (trees.rounding + 1e-12) * abs(weights).sum(axis=1)


class Space:
    def __init__(self, values: Values, trees: Trees, n_shields: int) -> None:
        self.values, self.trees, self._n_shields = values, trees, n_shields
        self.axes: list[Axis] = []
        self.axis_of = values.source.choice_of
        test = np.full(len(trees.feature), LEAF, dtype=np.int32)
        splits = np.flatnonzero(trees.feature != Trees.NONE)
        splits = splits[np.argsort(self.axis_of[trees.feature[splits]], kind="stable")]
        ends = self.axis_of[trees.feature[splits]].searchsorted(
            range(1, len(values.source.choices))
        )
        cuts, gaps_left, sides, test_starts = [], [], [np.empty(0, dtype=bool)], [0]
        start = n_sides = 0
        for columns, nodes in zip(values.source.choices, np.split(splits, ends), strict=True):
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
        self._floors, nodes = [], trees.roots
        while len(nodes := nodes[test[nodes] != LEAF]):
            self._floors.append(nodes)
            nodes = np.unique(np.concatenate([trees.left[nodes], trees.right[nodes]]))
        self.depth = len(self._floors) + 1
        self._tops: dict[bytes, Array] = {}

    def _sides(self, axis: Axis, nodes: Array) -> tuple[Array, Array]:
        """The distinct tests of these nodes, as tests × cells, and which one each node has."""
        trees = self.trees
        parts = trees.feature, trees.category_set, trees.missing_left, np.nan_to_num(trees.cut)
        keys, places = np.unique(
            np.column_stack([p[nodes] for p in parts]), axis=0, return_inverse=True
        )
        found = np.empty((len(keys), axis.size), dtype=bool)
        for side, (j, chosen, missing_left, cut) in zip(found, keys, strict=True):
            cells = np.asarray(axis.levels)[:, axis.columns.index(int(j))]
            side[:] = cells <= cut
            if chosen != Trees.NONE:
                members = trees.category_sets[int(chosen)]
                side[:] = members[np.nan_to_num(cells).astype(np.intp).clip(0, len(members) - 1)]
            side[np.isnan(cells)] = missing_left
        found, alike = np.unique(found, axis=0, return_inverse=True)
        return found, alike.ravel()[places.ravel()]

    def goal(self, weights: Array, limits: Array, shields: int = 0) -> Goal:
        """`weights @ sums > limits` in each row, and none of the first `shields` fires."""
        trees, tolerances = self.trees, _tolerances(self.trees, weights)
        limits = limits - weights @ trees.base
        tops = [self._top(row) for row in weights]
        if shields:
            # A shield's leaves are in the order of the shields, at the end of the nodes.
            leaves = np.zeros(len(trees.feature))
            leaves[len(leaves) - self._n_shields :][:shields] = -1
            tops.append(self._raised(leaves))
            limits, tolerances = np.append(limits, -0.5), np.append(tolerances, 0)
        return Goal(tops[0][None] if len(tops) == 1 else np.array(tops), limits, tolerances)

    def _top(self, weights: Array) -> Array:
        if weights.tobytes() not in self._tops:
            if len(self._tops) == _GOALS_KEPT:
                self._tops.clear()
            self._tops[weights.tobytes()] = self._raised(self.trees.values @ weights)
        return self._tops[weights.tobytes()]

    def _raised(self, tops: Array) -> Array:
        for nodes in reversed(self._floors):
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

    def box(self, region: "Region") -> Array:
        """Which cells hold some value of the region."""
        allowed = np.empty(self.n_cells, dtype=bool)
        for axis in self.axes:
            allowed[axis.cells] = self.cells_in(axis, region)
        return allowed

    def cells_in(self, axis: Axis, region: "Region") -> Array:
        if axis.levels is not None:
            return region.admits(axis.columns, axis.levels)
        j = axis.columns[0]
        return np.append(region.any_between(j, axis.edges[:-1], axis.edges[1:]), region.has_gap(j))

    def row_of(self, point: Array, region: "Region", near: Array) -> Array:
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

    def costs(self, region: "Region", row: Array, own: Array) -> Array:
        """For each cell, one change and a little for its size. All sizes add up to less than 1."""
        costs = np.full(self.n_cells, 0.5)
        for axis in self.axes:
            j = axis.columns[0]
            if axis.levels is None and axis.size > 2:
                ends = region.nearest(j, axis.edges[:-1], axis.edges[1:], row[j])
                costs[axis.cells][:-1] = self.values.distances(j, row[j], ends)
        costs = 1 + np.nan_to_num(costs, nan=1) / (2 * len(self.axes))
        costs[own] = 0
        return costs


class Region:
    """The inputs that meet some `conditions`, by position, and are in the model's domain.

    That has whole numbers where the reference rows do, if `whole`, and gaps in the features `gaps`.
    """

    def __init__(
        self,
        values: Values,
        conditions: Mapping[int, Sequence[Condition]],
        gaps: Any,
        whole: bool = True,
    ) -> None:
        self._values, self.conditions, self._gaps, self._whole = values, conditions, gaps, whole

    def has_gap(self, j: int) -> bool:
        return j in self._gaps and all(c.missing for c in self.conditions.get(j, ()))

    def admits(self, columns: Sequence[int], levels: Array) -> Array:
        fits = np.ones(len(levels), dtype=bool)
        for j, cells in zip(columns, levels.T, strict=True):
            codes = self._values.rows.schema.features[j].codes
            for c in self.conditions.get(j, ()):
                listed = [codes.get(value, -1) for value in c.categories or ()]
                inside = (c.low < cells) & (cells <= c.high)
                inside = inside if c.categories is None else np.isin(cells, listed) != c.negated
                fits &= inside | np.isnan(cells)
            fits &= ~np.isnan(cells) | self.has_gap(j)
        return fits

    def any_between(self, j: int, lows: Array, highs: Array) -> Array:
        first, last = self._values.ends(j, *self._clipped(j, lows, highs), self._whole)
        return first <= last

    def nearest(self, j: int, lows: Array, highs: Array, start: float) -> Array:
        return self._values.nearest(j, *self._clipped(j, lows, highs), start, self._whole)

    def _clipped(self, j: int, lows: Array, highs: Array) -> tuple[Array, Array]:
        for c in self.conditions.get(j, ()):
            is_empty = c.categories is not None and not c.negated
            lows, highs = (
                np.maximum(lows, c.low),
                np.minimum(highs, -math.inf if is_empty else c.high),
            )
        return lows, highs
