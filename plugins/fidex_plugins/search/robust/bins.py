"""The conditions that a rule for one row may have, as sets of bins."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, Reference, Table

Floats = NDArray[np.float64]
Index = NDArray[np.intp]
Mask = NDArray[np.bool_]
# For some axes, the bins that a rule allows.
Box = dict[int, Mask]

GAP = -1
_MOST_REAL_ROWS, _MOST_REAL_CELLS = 4096, 1 << 21
_CUTS_BY_ROWS, _CUTS_BY_VALUES = 96, 48
_NEAR = np.array([-17, -9, -5, -3, -2, -1, 0, 1, 2, 4, 8, 16])
_MOST_CATEGORIES, _FEWEST_ROWS = 60, 3


class Axis(NamedTuple):
    """A feature's cuts, or else the codes of its common categories. `spread` picks a few."""

    position: int
    points: Floats
    spread: Index
    has_gaps: bool


def axis_of(reference: Reference, j: int) -> Axis:
    """Of the model's cuts between two neighbouring values, only the middle one is kept."""
    rows, cuts = reference.rows, reference.hyperplanes().cuts[j]
    column = rows.values[:, j]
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
    return Axis(j, points.astype(np.float64), spread, counts.sum() < len(column))


class Bins:
    """Each axis in bins, which are finest around `row`. The last bin holds gaps.

    For categories, the bin after those of `points` holds all others. `real` is a sample of the
    reference rows in bins, `own` the row, and `exists` says which bins each axis has. The bins
    can state the conditions of `start` exactly.
    """

    def __init__(
        self, reference: Reference, axes: Sequence[Axis], row: Table, start: Sequence[Condition]
    ) -> None:
        self.positions = np.array([axis.position for axis in axes], dtype=np.intp)
        self._features = [row.schema.features[j] for j in self.positions]
        self.is_set = np.array([f.kind == "category" for f in self._features], dtype=bool)
        cells, all_cuts = row.values[0, self.positions].astype(float), reference.hyperplanes().cuts
        self._points = [
            np.union1d(axis.points, [] if math.isnan(cell) else [cell])
            if is_set
            else _cuts_around(cell, axis, all_cuts[axis.position], reference.rows)
            for axis, is_set, cell in zip(axes, self.is_set, cells, strict=True)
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
            codes = reference.rows.distinct(int(self.positions[a]))
            self.exists[a, sizes[a]] = not np.isin(codes, self._points[a]).all()
        most = min(_MOST_REAL_ROWS, _MOST_REAL_CELLS // len(row.schema) + 1)
        rng = np.random.default_rng(reference.random_state)
        picked = rng.choice(len(reference.rows), min(most, len(reference.rows)), replace=False)
        self.real = self.place(reference.rows.values[picked])
        self.own = self.place(row.values)[0]
        self.shares = (self.count(self.real) + self.count(self.own[None])) / (len(picked) + 1)
        self._known: dict[tuple[int, bytes], tuple[Condition, Mask]] = {}

    def place(self, values: NDArray[Any]) -> Index:
        """The bin of each row on each axis."""
        places = np.empty((len(self.positions), len(values)), dtype=np.intp)
        for a in range(len(places)):
            places[a] = self.place_on(a, values)
        return places.T

    def place_on(self, a: int, values: NDArray[Any], rows: Any = slice(None)) -> Index:
        points, column = self._points[a], values[:, self.positions[a]][rows]
        places = points.searchsorted(column)
        if self.is_set[a]:
            places[np.append(points, np.nan)[places] != column] = len(points)
        places[np.isnan(column)] = self.width - 1
        return places

    def count(self, places: Index) -> Floats:
        """How many of these rows lie in each bin, axes × bins."""
        slots = (places + np.arange(len(self.exists)) * self.width).ravel(order="K")
        return np.bincount(slots, minlength=self.exists.size).reshape(-1, self.width).astype(float)

    def real_in(self, box: Box, but: int | None = None) -> Mask:
        inside = np.ones(len(self.real), dtype=bool)
        for a in box.keys() - {but}:
            inside &= self._about(a, box[a])[1]
        return inside

    def changed(self, box: Box, masks: Box) -> Box:
        """`box` with other bins on some axes. An axis that allows all has no condition."""
        free = {a for a, mask in masks.items() if not (self.exists[a] & ~mask).any()}
        return {a: mask for a, mask in (box | masks).items() if a not in free}

    def box_of(self, conditions: Sequence[Condition]) -> Box:
        masks = {}
        for c in conditions:
            a, mask = self._axis_of[c.feature], np.zeros(self.width, dtype=bool)
            # Each bin stands for its upper end, or for its category.
            ends = np.append(self._points[a], np.inf)
            if c.categories is None:
                mask[: len(ends)] = (c.low < ends) & (ends <= c.high)
            else:
                mask[: len(ends)] = np.isin(ends, self._codes(a, c)) != c.negated
            mask[GAP] = c.missing
            masks[a] = mask & self.exists[a]
        return self.changed({}, masks)

    def _codes(self, a: int, condition: Condition) -> list[int]:
        return [self._features[a].codes[category] for category in condition.categories or ()]

    def conditions(self, box: Box) -> list[Condition]:
        return [self._about(a, mask)[0] for a, mask in box.items()]

    def _about(self, a: int, mask: Mask) -> tuple[Condition, Mask]:
        """The condition that these bins are, and which of the `real` rows meet it."""
        if (key := (a, mask.tobytes())) not in self._known:
            self._known[key] = self._condition(a, mask), mask[self.real[:, a]]
        return self._known[key]

    def _condition(self, a: int, mask: Mask) -> Condition:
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


def _cuts_around(cell: float, axis: Axis, all_cuts: Floats, rows: Table) -> Floats:
    picked = np.concatenate([axis.spread, axis.points.searchsorted(cell) + _NEAR])
    cuts = axis.points[picked[(picked >= 0) & (picked < len(axis.points))]]
    # A value that no reference row has may need a cut that parts no reference rows.
    if not math.isnan(cell) and cell not in rows.distinct(axis.position):
        place = int(all_cuts.searchsorted(cell))
        cuts = np.concatenate([cuts, all_cuts[max(place - 1, 0) : place + 1]])
    return np.unique(cuts)
