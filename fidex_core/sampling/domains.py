"""The valid values of one feature: those that its type holds, and those that rows really take."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data.table import Table
from fidex_core.rules.condition import Condition

Values = NDArray[np.float64]

_DAY = 86_400_000_000
_MOST_DECIMALS, _DIGITS_OF_SPREAD = 6, 3
# Most libraries refuse a number that no float32 holds.
_LARGEST = float(np.finfo(np.float32).max)


def typed_ends(dtype: Any, lows: Values, highs: Values) -> tuple[Values, Values]:
    """The first value of a numeric type above each of `lows`, and the last up to each `high`."""
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        return np.maximum(np.floor(lows) + 1, bounds.min), np.minimum(np.floor(highs), bounds.max)
    kind: Any = dtype.type if dtype.kind == "f" else np.float64
    with np.errstate(over="ignore"):
        first, last = lows.astype(kind), highs.astype(kind)
        first = np.where(first <= lows, np.nextafter(first, kind(np.inf)), first)
        last = np.where(last > highs, np.nextafter(last, kind(-np.inf)), last)
    return first.astype(np.float64), last.astype(np.float64)


def _are_steps(values: Values, unit: int, parts: int) -> bool:
    # A single float lies a little off its step. Any number lies within half a step.
    slack = np.minimum(2e-7 * abs(values), 0.1 / parts) * (parts > 1)
    return bool((abs(np.round(values * parts / unit) * unit / parts - values) <= slack).all())


class Domain:
    """The values of one feature of the reference rows: its type, its steps, and what is common.

    `dtype` is what the user's container says. `is_whole` is only what the rows show.
    """

    def __init__(self, rows: Table, position: int) -> None:
        self._rows, self._position = rows, position
        self.feature = rows.schema.features[position]
        dtype = rows.dtypes[position]
        is_numeric = self.feature.kind == "number" and dtype.kind in "iuf"
        self.dtype = dtype if is_numeric else np.dtype(np.float64)

    @property
    def _values(self) -> Values:
        return self._rows.distinct(self._position)

    @cached_property
    def _ranks(self) -> Values:
        column = self._rows.columns([self._position])
        counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
        return (counts.cumsum() - counts / 2) / len(self._rows)

    @cached_property
    def _grid(self) -> tuple[int, int, bool]:
        """A step as a fraction, and whether all reference values are multiples of it."""
        values, is_clock = self._values, self.feature.kind not in ("number", "category")
        steps = [(unit, 1) for unit in (_DAY, 60_000_000, 1_000_000) if is_clock]
        for unit, parts in (*steps, *((1, 10**k) for k in range(_MOST_DECIMALS + 1))):
            if _are_steps(values[:64], unit, parts) and _are_steps(values, unit, parts):
                return unit, parts, True
        spread = values.std() or abs(values).max()
        decimals = min(max(_DIGITS_OF_SPREAD - math.floor(math.log10(spread)), 1), 304)
        return 1, 10**decimals, False

    @cached_property
    def _span(self) -> tuple[float, float]:
        return min([-_LARGEST, *self._values[:1] * 2]), max([_LARGEST, *self._values[-1:]])

    @property
    def kind(self) -> tuple[Any, ...]:
        """Features of one kind have the same valid values, and the same round ones."""
        return self.dtype, self._span, self._grid[:2]

    @property
    def is_whole(self) -> bool:
        """Whether the rows hold only whole numbers, or whole days, minutes or seconds."""
        return self._grid[1:] == (1, True)

    def rounded(self, values: Values) -> Values:
        """These values, as round as the rows' own."""
        unit, parts, _ = self._grid
        return self._as_stored(np.round(values * float(parts) / unit) * unit / float(parts))

    def _as_stored(self, values: Values) -> Values:
        with np.errstate(over="ignore"):
            return values.astype(self.dtype if self.dtype.kind == "f" else float).astype(float)

    def ends(self, lows: Values, highs: Values, whole: bool) -> tuple[Values, Values]:
        """The first and the last valid value of each `low < x <= high`."""
        lows, highs = np.maximum(lows, self._span[0]), np.minimum(highs, self._span[1])
        is_typed = whole or self.dtype.kind == "f"
        first, last = typed_ends(self.dtype if is_typed else np.dtype(float), lows, highs)
        if not whole:
            return first, last
        unit = self._grid[0]
        with np.errstate(invalid="ignore"):  # an empty interval gets NaN
            return -(-first // unit) * unit + 0.0, last // unit * unit

    def nearest(self, lows: Values, highs: Values, start: Any, whole: bool) -> Values:
        """For each `low < x <= high`, the round value nearest to `start`, or NaN if it has none."""
        first, last = self.ends(lows, highs, whole)
        middle = self._values[len(self._values) // 2] if len(self._values) else 0.0
        start = np.where(np.isnan(start), middle, start)
        exact = np.where(first <= last, np.clip(start, first, last), np.nan)
        found, (unit, parts, _) = exact.copy(), self._grid
        is_open = (exact != start) & (first <= last)
        for scale in (float(parts) / unit * 10.0**k for k in range(4)):
            for shift in (0, 1):
                if not is_open.any():
                    return found
                steps = np.round(exact * scale) + shift * np.sign(exact - start)
                short = self._as_stored(steps / scale if scale >= 1 else steps * round(1 / scale))
                fits = is_open & (first <= short) & (short <= last)
                found[fits], is_open[fits] = short[fits], False
        return found

    def distance(self, start: float, ends: ArrayLike) -> Any:
        """How big a change, or each of several, is: the share of rows that it passes.

        Where there is no order, that is 1/2.
        """
        if self.feature.kind == "category" or math.isnan(start) or not len(self._values):
            return np.full(np.shape(ends), 0.5)[()]
        places = np.interp(np.asarray(ends, dtype=float), self._values, self._ranks)
        return np.nan_to_num(abs(places - np.interp(start, self._values, self._ranks)), nan=0.5)

    def made_up(self, condition: Condition) -> list[float]:
        """One valid value, or none, for a `condition` that no row meets. It may be a gap."""
        stored = self._rows.values_at([0], [self._position]).dtype
        if condition.missing and stored.kind == "f":
            return [math.nan]
        if condition.categories is not None or self.feature.kind == "category":
            codes = self.feature.codes
            fitting = [c for c in codes if (c in (condition.categories or ())) != condition.negated]
            return [float(codes[category]) for category in fitting[:1]]
        low, high = np.array([condition.low]), np.array([condition.high])
        with np.errstate(invalid="ignore", over="ignore"):
            value = float(self.nearest(low, high, math.nan, self.is_whole).astype(stored)[0])
        return [value] if low < value <= high and math.isfinite(value) else []
