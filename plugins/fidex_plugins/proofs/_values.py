"""The values that features may be given: those like the data's, or all that the model takes."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, ModelError, Reference
from fidex_core.capabilities import checked_trees

Array = NDArray[Any]
Group = tuple[int, ...]


def differ(one: Array, other: Array) -> Array:
    """`one != other`, where two gaps are alike."""
    return np.asarray((one != other) & ~(np.isnan(one) & np.isnan(other)))


def thinned(values: Any, most: int) -> Any:
    return values[:: math.ceil(len(values) / most)]


def values_of(reference: Reference) -> "Values":
    return reference.cached(Values, lambda: Values(reference))


class Values:
    """`rows` and `others` are as in `CheckedTrees`. `codes` are the categories that it takes."""

    def __init__(self, reference: Reference) -> None:
        self.domain, self.switches = reference.made_up.domain, reference.made_up.switches
        declared = reference.predictor.inputs.categories if reference.rows.raw is None else {}
        self.rows = reference.rows.completed(declared)
        self._orders = reference.predictor.inputs.orders
        self.others: Mapping[int, int] = {}
        refused: Collection[tuple[int, int]] = ()
        with suppress(ModelError):  # Whoever needs the trees asks for them again, and hears why.
            self.rows, _, self.others, refused = checked_trees(reference)
        features = self.rows.schema.features
        self.numbers = [j for j, feature in enumerate(features) if feature.kind == "number"]
        self.integers = {j for j in self.numbers if self.rows.dtypes[j].kind in "iu"}
        self.codes = {
            j: np.array([k for k in range(len(feature.categories)) if (j, k) not in refused])
            for j, feature in enumerate(features)
            if feature.kind == "category"
        }
        domains, firsts = list(map(self.domain, range(len(features)))), dict[Any, int]()
        # For each feature, the first of its kind.
        self.alike = np.array([firsts.setdefault(d.kind, j) for j, d in enumerate(domains)])
        self.dtypes = np.array([domain.dtype.name for domain in domains])
        self.whole = np.array([domain.is_whole for domain in domains])
        known = map(self.rows.distinct, range(len(features)))
        self.middles = np.array([each[len(each) // 2] if len(each) else 0 for each in known])

    def is_number(self, columns: Sequence[int]) -> bool:
        """Whether they are one feature with ranges, and neither a category nor a dummy group."""
        return len(columns) == 1 and columns[0] not in self.codes

    def levels(self, columns: Sequence[int]) -> Array | None:
        """The values of a category, or of a dummy group, one row each.

        A gap comes last. In a group, that is the row in which every column is off.
        """
        if len(columns) > 1:
            off, on = self.switches(columns)
            return np.where(np.eye(len(columns) + 1, len(columns)), on, off)
        known = self.rows.schema.features[columns[0]].categories
        return None if self.is_number(columns) else np.r_[: len(known), np.nan][:, None]

    def order(self, j: int) -> Sequence[Any] | None:
        """Categories from low to high: by the column's type, as numbers, or by the encoder."""
        known = self.rows.schema.features[j].categories[: self.others.get(j)]
        if getattr(dtype := self.rows.dtypes[j], "ordered", False):
            return known[: len(dtype.categories)]
        return self._orders.get(j) if any(isinstance(c, str) for c in known) else sorted(known)

    def are_off(self, group: Sequence[int], cells: Array) -> Array:
        """For each row of `cells`, whether no column of a dummy group is on."""
        return np.asarray((cells == self.switches(group)[0]).all(axis=1))

    def shows_none(self, group: Group) -> bool:
        """Whether a reference row has no column of a dummy group on."""
        return bool(self.are_off(group, self.rows.columns(group)).any())


@dataclass(frozen=True, eq=False)
class Region:
    """Some valid inputs. Each array has an entry for each feature, and `bounds` a low and a high.

    A feature that is `listed`, as every category is, takes only those values, and one that is
    `closed` none that lacks a name. None takes its value in `gap_codes`, and any may have its
    value in the row `kept`. In each dummy group of `one_on`, some column is on.
    """

    values: Values
    bounds: Array
    gaps: Array
    whole: Array
    listed: dict[int, Array]
    gap_codes: Array
    closed: Collection[int] = ()
    one_on: Collection[Group] = ()
    kept: Array | None = None

    @classmethod
    def like_the_data(cls, values: Values) -> "Region":
        """It has no gap and no made-up category, and whole numbers where the rows do."""
        count = len(values.whole)
        bounds, gaps = np.outer([-math.inf, math.inf], np.ones(count)), np.zeros(count, dtype=bool)
        listed = {j: codes[codes != values.others.get(j)] for j, codes in values.codes.items()}
        return cls(values, bounds, gaps, values.whole, listed, np.full(count, math.nan))

    def narrowed(self, conditions: Iterable[Condition]) -> "Region":
        schema, listed, closed = self.values.rows.schema, dict(self.listed), set(self.closed)
        bounds, gaps = self.bounds.copy(), self.gaps.copy()
        for c in conditions:
            j = schema.position(c.feature)
            bounds[:, j] = max(bounds[0, j], c.low), min(bounds[1, j], c.high)
            gaps[j] &= c.missing
            if c.categories is not None and j in listed:
                codes = [schema.features[j].codes.get(value, -1) for value in c.categories]
                listed[j] = listed[j][np.isin(listed[j], codes) != c.negated]
            if c.categories is not None and not c.negated:
                closed.add(j)
                bounds[1, j] = bounds[1, j] if c.categories else -math.inf
        return replace(self, bounds=bounds, gaps=gaps, listed=listed, closed=closed)

    @cached_property
    @np.errstate(over="ignore")
    def _stored_bounds(self) -> Array:
        """A bound that takes in 0.1 also takes in what a narrow float type stores for 0.1."""
        lows, highs = found = self.bounds.copy()
        for dtype in "float16", "float32":
            own = (self.values.dtypes == dtype) & np.isfinite(found).any(axis=0)
            typed = np.array([np.nextafter(lows[own], math.inf), highs[own]])
            stored = typed.astype(dtype)
            first, last = np.where(stored.astype(str).astype(float) == typed, stored, typed)
            lows[own] = np.minimum(lows[own], np.nextafter(first, -math.inf))
            highs[own] = np.maximum(highs[own], last)
        return found

    def bounds_of(self, j: int) -> Array:
        return np.asarray(self.bounds[np.isfinite(self.bounds[:, j]), j])

    def holds(self, columns: Sequence[int], cells: Array) -> Array:
        """Which of these rows of values for the `columns` are in the region."""
        own = list(columns)
        lows, highs = self._stored_bounds[:, own]
        inside = (lows < cells) & (cells <= highs) & (cells != self.gap_codes[own])
        for k in (k for k, j in enumerate(own) if j in self.listed):
            inside[:, k] &= np.isin(cells[:, k], self.listed[own[k]])
        inside |= self.kept is not None and cells == self.kept[own]
        found = np.asarray(np.where(np.isnan(cells), self.gaps[own], inside).all(axis=1))
        return found & ~self.values.are_off(own, cells) if tuple(own) in self.one_on else found

    def levels(self, columns: Group) -> Array | None:
        """The values that a choice may take, one row each, or None if they are a range."""
        levels = self.values.levels(columns)
        if levels is None and columns[0] in self.listed:
            levels = self.listed[columns[0]][:, None]
        return None if levels is None else levels[self.holds(columns, levels)]

    def ends(self, features: Any, lows: Any, highs: Any) -> Array:
        """The first and the last value in each `low < x <= high` of one of the `features`."""
        return self._by_kind("ends", *self._clipped(features, lows, highs))

    def any_between(self, features: Any, lows: Any, highs: Any) -> Array:
        return np.less_equal(*self.ends(features, lows, highs))

    def nearest(self, starts: Any, features: Any, lows: Any, highs: Any) -> Array:
        """The round value in each that is nearest to its start, or NaN if it has no value."""
        features, lows, highs = self._clipped(features, lows, highs)
        starts = np.where(np.isnan(starts), self.values.middles[features], starts)
        found = self._by_kind("nearest", features, lows, highs, starts)[0]
        # A value that only the type's rounding of a bound takes in is the last resort.
        low, high = self.bounds[:, features]
        if (is_out := (found <= low) | (found > high)).any():
            inner = self._by_kind("nearest", features, lows.clip(low), highs.clip(max=high), starts)
            found = np.where(is_out & ~np.isnan(inner[0]), inner[0], found)
        return np.asarray(found)

    def _by_kind(self, method: str, features: Array, *arrays: Array) -> Array:
        """A method of each feature's domain, called once for all the features of a kind."""
        kinds = 2 * self.values.alike[features] + self.whole[features]
        found = np.empty((2, len(features)))
        for kind in np.unique(kinds).tolist():
            work, own = getattr(self.values.domain(kind // 2), method), kinds == kind
            found[:, own] = work(*(array[own] for array in arrays), bool(kind % 2))
        return found

    def _clipped(self, *given: Any) -> tuple[Array, Array, Array]:
        features, lows, highs = np.broadcast_arrays(*map(np.atleast_1d, given))
        (low, high), codes = self._stored_bounds[:, features], self.gap_codes[features]
        lows, highs = np.maximum(lows, low), np.minimum(highs, high)
        if not np.isnan(codes).all():
            # A model of single floats takes the numbers just beside the code for it too.
            below, above = codes + np.outer([-1, 1], abs(codes) * 1e-6 + 1e-30)
            first, last = self._by_kind("ends", features, lows, highs)
            lows = np.where((below < first) & (first <= above), above, lows)
            highs = np.where((below < last) & (last <= above), below, highs)
        return features, lows, highs
