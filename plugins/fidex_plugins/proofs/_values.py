"""The values that a feature may be given: valid for the model, and as round as the data's own."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Reference, Table

Array = NDArray[Any]

_DAY = 86_400_000_000
_MOST_DECIMALS, _DIGITS_OF_SPREAD = 6, 3
_LARGEST = float(np.finfo(np.float32).max)


def values_of(reference: Reference) -> "Values":
    return reference.cached(Values, lambda: Values(reference))


class Values:
    """`rows` are the reference rows, with codes for the categories that only the model knows."""

    def __init__(self, reference: Reference) -> None:
        self.source, features = reference.made_up, reference.rows.schema.features
        known = reference.predictor.inputs.categories.items() if reference.rows.raw is None else ()
        more = {
            j: [value for value in values if value is not None and value == value]
            for j, values in known
            if features[j].kind == "category"
        }
        flags = (j for group in self.source.dummies for j in group if features[j].categories)
        more |= {j: [False, True] for j in flags}
        self.rows: Table = reference.rows.knowing(more) if more else reference.rows
        self._type = self.rows.values_at([0]).dtype
        self._grids: dict[int, tuple[int, int, bool]] = {}
        self._ranks: dict[int, tuple[Array, Array]] = {}

    @cached_property
    def with_gaps(self) -> frozenset[int]:
        if self.rows.is_sparse:
            return frozenset(range(len(self.rows.schema) * self.rows.schema.absent_is_missing))
        return frozenset(np.flatnonzero(np.isnan(self.rows.values).any(axis=0)).tolist())

    def levels(self, columns: Sequence[int]) -> Array | None:
        """The valid values of a category, or of a dummy group, one row each. A gap comes last."""
        if len(columns) > 1:
            off, on = self.source.switches(columns)
            has_none = int((self.rows.columns(columns) == off).all(axis=1).any())
            return np.where(np.eye(len(columns) + has_none, len(columns)), on, off)
        feature = self.rows.schema.features[columns[0]]
        if feature.kind != "category":
            return None
        return np.append(np.arange(len(feature.categories)), np.nan)[:, None]

    def is_whole(self, j: int) -> bool:
        return self._grid(j)[1] == 1 and self._grid(j)[2]

    def rounded(self, j: int, values: Array) -> Array:
        unit, parts, _ = self._grid(j)
        found = np.round(values * float(parts) / unit) * unit / float(parts)
        return found.astype(np.float32).astype(np.float64) if self._type == np.float32 else found

    def _grid(self, j: int) -> tuple[int, int, bool]:
        """A step as a fraction, and whether all reference values are multiples of it."""
        if j not in self._grids:
            values = self.rows.distinct(j)
            values = values[np.isfinite(values)]
            is_clock = self.rows.schema.features[j].kind != "number"
            steps = [(unit, 1) for unit in (_DAY, 60_000_000, 1_000_000) if is_clock]
            steps += [(1, 10**k) for k in range(_MOST_DECIMALS + 1)]
            for unit, parts in steps:
                rounded = np.round(values * parts / unit) * unit / parts
                if np.allclose(rounded, values, 2e-7 * (parts > 1), 0):
                    self._grids[j] = unit, parts, True
                    break
            else:
                spread = values.std() or abs(values).max()
                decimals = min(max(_DIGITS_OF_SPREAD - math.floor(math.log10(spread)), 1), 300)
                self._grids[j] = 1, 10**decimals, False
        return self._grids[j]

    def ends(self, j: int, lows: Array, highs: Array, whole: bool = True) -> tuple[Array, Array]:
        """The first and the last valid value of each `low < x <= high`."""
        least, most = (-1, 255) if self._type == np.uint8 else (-_LARGEST, _LARGEST)
        least, most = (
            min(least, *self.rows.distinct(j)[:1] - 1, 0),
            max(most, *self.rows.distinct(j)[-1:], 0),
        )
        lows, highs = np.maximum(lows, least), np.minimum(highs, most)
        if self.is_whole(j) and (whole or self._type.kind != "f"):
            unit = self._grid(j)[0]
            with np.errstate(invalid="ignore"):  # an empty interval gets NaN
                return (lows // unit + 1) * unit, highs // unit * unit
        if self._type != np.float32:
            return np.nextafter(lows, np.inf), highs
        with np.errstate(over="ignore"):
            first, last = lows.astype(np.float32), highs.astype(np.float32)
            first = np.where(first <= lows, np.nextafter(first, np.float32(np.inf)), first)
            last = np.where(last > highs, np.nextafter(last, np.float32(-np.inf)), last)
        return first.astype(np.float64), last.astype(np.float64)

    def nearest(self, j: int, lows: Array, highs: Array, start: float, whole: bool = True) -> Array:
        """For each `low < x <= high`, the round value nearest to `start`, or NaN if it has none."""
        first, last = self.ends(j, lows, highs, whole)
        if math.isnan(start):
            known = self.rows.distinct(j)
            start = known[len(known) // 2] if len(known) else 0.0
        exact = np.where(first <= last, np.clip(start, first, last), np.nan)
        found, (unit, parts, _) = exact.copy(), self._grid(j)
        is_open = (exact != start) & (first <= last)
        for scale in (float(parts) / unit * 10.0**k for k in range(4)):
            for shift in (0, 1):
                steps = np.round(exact * scale) + shift * np.sign(exact - start)
                short = steps / scale if scale >= 1 else steps * round(1 / scale)
                if self._type == np.float32:
                    short = short.clip(-_LARGEST, _LARGEST).astype(np.float32).astype(np.float64)
                fits = is_open & (first <= short) & (short <= last)
                found[fits], is_open[fits] = short[fits], False
            if not is_open.any():
                break
        return found

    def distances(self, j: int, start: float, ends: Array) -> Array:
        """How big changes are: the share of the rows that each passes, or 1/2 with no order."""
        if j not in self._ranks:
            column = self.rows.columns([j])[:, 0].astype(np.float64)
            values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            self._ranks[j] = values, (counts.cumsum() - counts / 2) / len(column)
        values, ranks = self._ranks[j]
        if math.isnan(start) or not len(values) or self.rows.schema.features[j].kind == "category":
            return np.full(len(ends), 0.5)
        # Beyond the data no row is passed, but nearer is still better.
        apart = abs(ends - start) / (np.ptp(values) or 1)
        passed = abs(np.interp(ends, values, ranks) - np.interp(start, values, ranks))
        return passed + 1e-3 * apart / (1 + apart)
