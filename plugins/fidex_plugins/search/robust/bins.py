"""The conditions that a rule for one row may have, as sets of bins."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, Reference, Table

Floats = NDArray[np.float64]
Index = NDArray[np.intp]
Mask = NDArray[np.bool_]

GAP = -1
_MOST_REAL_ROWS, _MOST_REAL_CELLS = 4096, 1 << 21
_CUTS_BY_ROWS, _CUTS_BY_VALUES = 48, 24
_NEAR = np.array([-17, -9, -5, -3, -2, -1, 0, 1, 2, 4, 8, 16])
_MOST_CATEGORIES, _FEWEST_ROWS = 60, 3


class Bins:
    """The features at `positions`, called axes, in bins that are finest around `row`.

    The last bin holds gaps. For categories, the bin after the common ones holds all others. `real`
    is a sample of the reference rows in bins, with their `labels`, and `own` is the row. `exists`
    says which bins each axis has. The bins can state the conditions of `start` exactly.
    """

    def __init__(
        self, reference: Reference, positions: Sequence[int], row: Table, start: Sequence[Condition]
    ) -> None:
        rows, all_cuts = reference.rows, reference.hyperplanes().cuts
        axes = [reference.cached((_CutPoints, j), partial(_axis, reference, j)) for j in positions]
        self.positions = np.array(positions, dtype=np.intp)
        self._features = [row.schema.features[j] for j in positions]
        self.is_set = np.array([f.kind == "category" for f in self._features], dtype=bool)
        cells = row.columns(positions)[0].astype(float)
        self._points = [
            np.union1d(axis.points, [] if math.isnan(cell) else [cell])
            if is_set
            else _cuts_around(cell, axis, all_cuts[j], rows.distinct(j))
            for j, axis, is_set, cell in zip(positions, axes, self.is_set, cells, strict=True)
        ]
        self._axis_of = {feature.name: a for a, feature in enumerate(self._features)}
        for condition in start:
            a = self._axis_of[condition.feature]
            ends = filter(math.isfinite, [condition.low, condition.high])
            self._points[a] = np.union1d(self._points[a], [*ends, *self._codes(a, condition)])
        sizes = np.array([len(points) for points in self._points], dtype=np.intp)
        self.width = int(sizes.max(initial=0)) + 2
        self.exists = np.arange(self.width) <= sizes[:, None]
        self.exists[:, GAP] = np.isnan(cells) | np.array([a.has_gaps for a in axes], dtype=bool)
        for a in np.flatnonzero(self.is_set).tolist():
            self.exists[a, sizes[a]] = not np.isin(
                rows.distinct(positions[a]), self._points[a]
            ).all()
        most = min(_MOST_REAL_ROWS, _MOST_REAL_CELLS // (len(axes) + 1), len(rows))
        picked = np.random.default_rng(reference.random_state).choice(len(rows), most, False)
        self.real, self.labels = self.place(rows, picked), reference.labels[picked]
        self.own = self.place(row)[0]

    def place(self, rows: Table, picked: Index | None = None) -> Index:
        """The bin of each row, or of those `picked`, on each axis."""
        columns = rows.values_at(np.arange(len(rows)) if picked is None else picked, self.positions)
        places = np.empty(columns.T.shape, dtype=np.intp)
        for a, (points, column) in enumerate(zip(self._points, columns.T, strict=True)):
            places[a] = points.searchsorted(column)
            if self.is_set[a]:
                places[a, np.append(points, np.nan)[places[a]] != column] = len(points)
        places[np.isnan(columns.T)] = self.width - 1
        return places.T

    def totals(self, places: Index, weights: Floats) -> Floats:
        """The sum of the weights of the rows in each bin, axes × bins."""
        sums = [np.bincount(column, weights, self.width) for column in places.T]
        return np.reshape(sums, self.exists.shape)

    def of_condition(self, condition: Condition) -> tuple[int, Mask]:
        """Its axis, and the bins that it allows."""
        a, mask = self._axis_of[condition.feature], np.zeros(self.width, dtype=bool)
        # Each bin stands for its upper end, or for its category.
        ends = np.append(self._points[a], np.inf)
        if condition.categories is None:
            mask[: len(ends)] = (condition.low < ends) & (ends <= condition.high)
        else:
            mask[: len(ends)] = np.isin(ends, self._codes(a, condition)) != condition.negated
        mask[GAP] = condition.missing
        return a, mask & self.exists[a]

    def condition(self, a: int, mask: Mask) -> Condition:
        """The reverse."""
        feature, points, missing = self._features[a], self._points[a], bool(mask[GAP])
        allowed = np.flatnonzero(mask[:GAP])
        if not len(allowed):
            return Condition.is_missing(feature.name)
        if not self.is_set[a]:
            edges = [-math.inf, *points.tolist(), math.inf]
            return Condition(
                feature.name, edges[allowed[0]], edges[allowed[-1] + 1], missing=missing
            )
        known, others = mask[: len(points)], len(points)
        negated = bool(mask[others] if self.exists[a, others] else known.mean() > 0.5)
        listed = [feature.categories[int(code)] for code in points[known != negated]]
        return Condition(feature.name, categories=listed, negated=negated, missing=missing)

    def _codes(self, a: int, condition: Condition) -> list[int]:
        return [self._features[a].codes[category] for category in condition.categories or ()]


class _CutPoints(NamedTuple):
    """A feature's cuts, or else the codes of its common categories. `spread` picks a few."""

    points: Floats
    spread: Index
    has_gaps: bool


def _axis(reference: Reference, j: int) -> _CutPoints:
    """Of the model's cuts between two neighbouring values, only the middle one is kept."""
    rows, cuts = reference.rows, reference.hyperplanes().cuts[j]
    column = rows.columns([j])[:, 0]
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if rows.schema.features[j].kind == "category":
        common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        if len(values) > _MOST_CATEGORIES:
            common = common[counts[common] >= _FEWEST_ROWS]
        points, spread = values[np.sort(common)], np.arange(len(common))
    else:
        below = values.astype(np.float64).searchsorted(cuts, side="right")
        below, first, alike = np.unique(below, return_index=True, return_counts=True)
        inner = (below > 0) & (below < len(values))
        points = cuts[(first + (alike - 1) // 2)[inner]]
        ranks = counts.cumsum()[below[inner] - 1]
        by_rows = ranks.searchsorted(np.linspace(0, counts.sum(), _CUTS_BY_ROWS))
        spread = np.r_[by_rows, np.linspace(0, len(points) - 1, _CUTS_BY_VALUES).astype(int)]
    return _CutPoints(points.astype(np.float64), spread, counts.sum() < len(column))


def _cuts_around(cell: float, axis: _CutPoints, all_cuts: Floats, values: Floats) -> Floats:
    picked = np.concatenate([axis.spread, axis.points.searchsorted(cell) + _NEAR])
    cuts = axis.points[picked[(picked >= 0) & (picked < len(axis.points))]]
    # A value that no reference row has may need a cut that parts no reference rows.
    if not math.isnan(cell) and cell not in values:
        place = int(all_cuts.searchsorted(cell))
        cuts = np.concatenate([cuts, all_cuts[max(place - 1, 0) : place + 1]])
        if not len(cuts) and len(values) == 1:  # such as a word that is new
            cuts = (values + cell) / 2
    return np.unique(cuts)
