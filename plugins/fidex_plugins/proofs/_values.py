"""The values that features may be given: those like the data's, or all that the model takes."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, ModelError, Reference
from fidex_core.capabilities import checked_trees

Array = NDArray[Any]
Group = tuple[int, ...]


def values_of(reference: Reference) -> "Values":
    return reference.cached(Values, lambda: Values(reference))


class Values:
    """`rows`, `others` and `refused` are as in `CheckedTrees`, for any model."""

    def __init__(self, reference: Reference) -> None:
        self.source, self.domain = reference.made_up, reference.made_up.domain
        known = reference.predictor.inputs.categories if reference.rows.raw is None else {}
        self.rows = reference.rows.completed(known)
        self._orders = reference.predictor.inputs.orders
        self.others: Mapping[int, int] = {}
        self._shows_none: dict[Group, bool] = {}
        self.refused: Collection[tuple[int, int]] = ()
        with suppress(ModelError):  # Whoever needs the trees asks for them again, and hears why.
            self.rows, _, self.others, self.refused = checked_trees(reference)
        features = self.rows.schema.features
        self.numbers = [j for j, feature in enumerate(features) if feature.kind == "number"]
        self.integers = {j for j in self.numbers if self.rows.dtypes[j].kind in "iu"}

    def levels(self, columns: Sequence[int]) -> Array | None:
        """The values of a category, or of a dummy group, one row each.

        A gap comes last. In a group, that is the row in which every column is off.
        """
        if len(columns) > 1:
            off, on = self.source.switches(columns)
            return np.where(np.eye(len(columns) + 1, len(columns)), on, off)
        feature = self.rows.schema.features[columns[0]]
        if feature.kind != "category":
            return None
        return np.append(np.arange(len(feature.categories)), np.nan)[:, None]

    def order(self, j: int) -> Sequence[Any] | None:
        """Categories from low to high: by the column's type, as numbers, or by the encoder."""
        known = self.rows.schema.features[j].categories[: self.others.get(j)]
        if getattr(dtype := self.rows.dtypes[j], "ordered", False):
            return known[: len(dtype.categories)]
        return self._orders.get(j) if any(isinstance(c, str) for c in known) else sorted(known)

    def are_off(self, group: Sequence[int], cells: Array) -> Array:
        """For each row of `cells`, whether no column of a dummy group is on."""
        return np.asarray((cells == self.source.switches(group)[0]).all(axis=1))

    def shows_none(self, group: Group) -> bool:
        """Whether a reference row has no column of a dummy group on."""
        if group not in self._shows_none:
            self._shows_none[group] = bool(self.are_off(group, self.rows.columns(group)).any())
        return self._shows_none[group]

    def distances(self, j: int, start: float, ends: Array) -> Array:
        """How big changes are. Beyond the data no row is passed, but nearer is still better."""
        known, passed = self.rows.distinct(j), self.domain(j).distance(start, ends)
        if not len(known) or self.rows.schema.features[j].kind == "category":
            return passed
        apart = np.nan_to_num(abs(ends - start)) / (np.ptp(known) or 1)
        return passed + 1e-3 * apart / (1 + apart)


@dataclass(frozen=True, eq=False)
class Region:
    """The valid inputs that meet some `conditions`, by position, with gaps only in `gaps`.

    `whole` holds the features of whole numbers. If it is None, the region is like the data: it has
    whole numbers where the rows do, and no made-up category. A category or a dummy column may keep
    its value in the row `kept`, and is otherwise one of the values `listed` for it. No feature
    takes its value in `gap_codes`.
    """

    values: Values
    conditions: Mapping[int, Sequence[Condition]]
    gaps: Collection[int] = ()
    whole: Collection[int] | None = None
    listed: Mapping[int, Array] = field(default_factory=dict)
    kept: Array | None = None
    gap_codes: Mapping[int, float] = field(default_factory=dict)

    def has_gap(self, j: int) -> bool:
        return j in self.gaps and all(c.missing for c in self.conditions.get(j, ()))

    def admits(self, columns: Sequence[int], levels: Array) -> Array:
        """Which of these rows of values for the `columns` are in the region."""
        values, fits = self.values, np.ones(len(levels), dtype=bool)
        for j, cells in zip(columns, levels.T, strict=True):
            codes = values.rows.schema.features[j].codes
            barred: list[float] = [code for k, code in values.refused if k == j]
            barred += [values.others[j]] if self.whole is None and j in values.others else []
            barred += [self.gap_codes[j]] if j in self.gap_codes else []
            inside = (cells[:, None] != barred).all(axis=1)
            inside &= j not in self.listed or np.isin(cells, self.listed[j])
            for c in self.conditions.get(j, ()):
                if c.categories is None:
                    low, high = _bounds(c, values.domain(j).dtype)
                    inside &= (low < cells) & (cells <= high)
                else:
                    inside &= np.isin(cells, [codes.get(v, -1) for v in c.categories]) != c.negated
                    inside &= bool(codes) or c.negated
            inside |= self.kept is not None and cells == self.kept[j]
            fits &= np.where(np.isnan(cells), self.has_gap(j), inside)
        needs_one = len(columns) > 1 and columns[0] not in self.gaps
        if needs_one and not values.shows_none(tuple(columns)):
            fits &= ~values.are_off(columns, levels)
        return fits

    def ends(self, j: int, lows: Array, highs: Array) -> tuple[Array, Array]:
        """The first and the last value of the region in each `low < x <= high`."""
        return self.values.domain(j).ends(*self._clipped(j, lows, highs), self.is_whole(j))

    def any_between(self, j: int, lows: Array, highs: Array) -> Array:
        return np.less_equal(*self.ends(j, lows, highs))

    def nearest(self, j: int, lows: Array, highs: Array, start: float) -> Array:
        """A value that only the type's rounding of a bound takes in is the last resort."""
        domain, is_whole = self.values.domain(j), self.is_whole(j)
        found = domain.nearest(*(wide := self._clipped(j, lows, highs)), start, is_whole)
        for c in self.conditions.get(j, ()):
            if ((found <= c.low) | (found > c.high)).any():
                inner = domain.nearest(
                    wide[0].clip(c.low), wide[1].clip(max=c.high), start, is_whole
                )
                found = np.where(np.isnan(inner), found, inner)
        return found

    def is_whole(self, j: int) -> bool:
        return self.values.domain(j).is_whole if self.whole is None else j in self.whole

    def _clipped(self, j: int, lows: Array, highs: Array) -> tuple[Array, Array]:
        for c in self.conditions.get(j, ()):
            low, high = _bounds(c, self.values.domain(j).dtype)
            is_empty = c.categories is not None and not c.negated
            lows, highs = np.maximum(lows, low), np.minimum(highs, -math.inf if is_empty else high)
        if (code := self.gap_codes.get(j)) is not None:
            # A model of single floats takes the numbers just beside the code for it too.
            below, above = code - abs(code) * 1e-6 - 1e-30, code + abs(code) * 1e-6 + 1e-30
            first, last = self.values.domain(j).ends(lows, highs, self.is_whole(j))
            lows = np.where((below < first) & (first <= above), above, lows)
            highs = np.where((below < last) & (last <= above), below, highs)
        return lows, highs


@lru_cache(1024)
def _bounds(c: Condition, dtype: Any) -> tuple[float, float]:
    """A bound that takes in 0.1 also takes in what a narrow float type stores for 0.1."""
    if dtype.kind != "f" or dtype.itemsize >= 8:
        return c.low, c.high
    typed = math.nextafter(c.low, math.inf), c.high
    with np.errstate(over="ignore"):
        first, last = (float(s) if float(str(s := dtype.type(x))) == x else x for x in typed)
    return min(c.low, math.nextafter(first, -math.inf)), max(c.high, last)
