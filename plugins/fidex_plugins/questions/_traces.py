"""How a prepared column is made from one raw column, as far as rows alone can show."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Column, FidexError, bisect_cuts
from fidex_plugins._dependence import Floats, alike

_SCALES: Any = np.asarray, np.log, np.log1p, np.sqrt
# What a straight line through all the values counts for, and the fewest values that show a curve.
_LINE_BITS, _FEWEST = 32, 8


class _Interpolant(NamedTuple):
    """A monotone curve through these points. With a `slope`, a line on the `scale` of x."""

    x: Floats
    y: Floats
    scale: Any = np.asarray
    slope: float = 0.0
    limits: tuple[float, float] = (-np.inf, np.inf)  # at which the line is clipped

    @np.errstate(all="ignore")
    def of(self, cells: Floats) -> Floats:
        is_inner = (self.y > self.limits[0]) & (self.y < self.limits[1])
        x, at = self.scale(self.x[is_inner]), np.fmax(self.scale(cells), -np.inf)
        beyond = self.slope and self.slope * (at - at.clip(x[0], x[-1]))
        return (np.interp(at, x, self.y[is_inner]) + beyond).clip(*self.limits)


class Trace:
    """The prepared `values` at the sorted `knots` of the raw feature `j`, a gap being the last.

    Between numbers it follows a curve, or else steps halfway. `bits` is the length of its shortest
    description, which is long for a fit by chance.
    """

    def __init__(self, j: int, knots: Floats, values: Floats, kinds: tuple[str, str]) -> None:
        self.j, self._knots, self._values, self._kind = j, knots, values, kinds[0]
        x, y = knots[~np.isnan(knots)], values[~np.isnan(knots)]
        self._numbers, self._middles = x, x[:-1] / 2 + x[1:] / 2
        self._steps = np.flatnonzero((y[:-1] != y[1:]) & ~(np.isnan(y[:-1]) & np.isnan(y[1:])))
        self._curve = None if "category" in kinds else _fitted(x, y)
        self._is_line = bool(self._curve and self._curve.slope)
        self.bits = -_LINE_BITS * self._is_line if self._curve else information(values)
        if self._kind != "category" and not self._curve:
            count = len(self._steps)
            order = 1 if _is_monotone(y) else np.log2(count + 1) * min(count, len(np.unique(y)))
            self.bits = min(self.bits, count * np.log2(len(knots)) + order)

    def column(self, run: Callable[[Floats], Floats] | None) -> Column:
        """`run` prepares any numbers, where that can be done."""
        if not self._curve:
            with suppress(FidexError):  # it may take only the values that it knows
                if run and self._kind == "number":
                    return Column((self.j,)).stepped(self._edges(run))
            return Column((self.j,)).stepped(self._middles[self._steps])
        codes = np.setdiff1d(self._numbers, self._curve.x)
        return Column((self.j,)).mapped(self.of, breaks=np.r_[np.nextafter(codes, -np.inf), codes])

    def _edges(self, run: Callable[[Floats], Floats]) -> Floats:
        """Where each bin ends and where the next starts, as one with no rows may lie between."""
        below, is_end = np.tile(self._steps, 2), np.repeat([True, False], len(self._steps))
        typed: Any = np.asarray if (self._numbers % 1).any() else np.round
        own = self._values[below + ~is_end]

        def goes_left(cells: Floats) -> Any:
            return np.isclose(run(typed(cells)), own, 0, 0, equal_nan=True) == is_end

        return np.unique(bisect_cuts(goes_left, self._numbers[below], self._numbers[below + 1]))

    def of(self, cells: Floats, *_: Any) -> Floats:
        """The prepared values, which are exact for the raw values of the reference rows."""
        curve = self._curve
        found = curve.of(cells) if curve else self._values[self._middles.searchsorted(cells)]
        places = self._knots.searchsorted(cells).clip(max=len(self._knots) - 1)
        return np.where(self._is_new(cells), found, self._values[places])

    def _is_new(self, cells: Floats) -> NDArray[np.bool_]:
        return ~np.where(np.isnan(cells), np.isnan(self._knots[-1]), np.isin(cells, self._numbers))

    def unknown(self, cells: Floats) -> NDArray[np.bool_]:
        """New categories, a gap where none was seen, and numbers that have no logarithm."""
        is_number = np.isfinite(cells + self.of(cells)) if self._is_line else ~np.isnan(cells)
        return self._is_new(cells) & ~(is_number & (self._kind != "category"))

    def is_guess(self, cells: Floats) -> bool:
        """Whether a new number lies where no line runs, and the rows on both sides do not agree."""
        is_open = np.isin(self._numbers.searchsorted(cells), self.guessed)
        return bool((is_open & self._is_new(cells)).any())

    @property
    def guessed(self) -> list[int]:
        """The places among the known numbers where a new one would be a guess."""
        is_gap_flag = len(self._numbers) > 1 and not len(self._steps)
        return [] if self._is_line or is_gap_flag else [0, *self._steps + 1, len(self._numbers)]


@np.errstate(all="ignore")
def _fitted(x: Floats, y: Floats) -> _Interpolant | None:
    """A number at either end may be a code for a gap, as -1 often is, and stay off the curve."""
    ends = [slice(None), slice(1, None), slice(-1)][: 3 if len(y) > _FEWEST else 1]
    curves = [(x[kept], y[kept]) for kept in ends if len(y) > 2 and _is_monotone(y[kept])]
    for (at, found), is_clipped, scale in product(curves, (False, True), _SCALES):
        # Where it is clipped, several numbers share the least value, or the greatest.
        low, high = (
            end if is_clipped and (found == end).sum() > 1 else far
            for end, far in ((found.min(), -np.inf), (found.max(), np.inf))
        )
        inner = np.flatnonzero((found > low) & (found < high))
        if len(inner) > _FEWEST * is_clipped:
            spread = np.fmax(scale(at), -np.inf) - scale(at[inner[0]])
            slope = (found[inner[-1]] - found[inner[0]]) / spread[inner[-1]]
            line = (found[inner[0]] + slope * spread).clip(low, high)
            if slope and np.isfinite(line).all() and alike(line, found):
                return _Interpolant(at, found, scale, slope, (low, high))
    is_smooth = curves and len(y) > _FEWEST and 2 * len(np.unique(y)) > len(y)
    return _Interpolant(*curves[0]) if is_smooth else None


def information(values: Floats) -> float:
    """The bits that it takes to say which of its distinct values stands in each place."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ np.log2(len(values) / counts))


def _is_monotone(values: Floats) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
