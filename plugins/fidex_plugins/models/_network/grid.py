"""The staircase for a network that was trained without one: it ends in the units that came in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_plugins.models._network.arithmetic import Step, exact_cuts
from fidex_plugins.models._network.feeding import View
from fidex_plugins.models.staircase import Staircase

_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Grid:
    """Moves each value to the nearest of `first + k * width`, for k from 0 to `steps`."""

    first: NDArray[np.float64]
    width: NDArray[np.float64]
    steps: int

    @classmethod
    def fit(cls, numbers: NDArray[Any], view: View, steps: int) -> Grid:
        """A grid over the range of `numbers`, on which 8-bit pixels and small counts lie."""
        n_features = numbers.shape[1]
        if is_8_bit(numbers) and (view.is_image or steps == 255):
            return cls(np.zeros(n_features), np.full(n_features, np.ceil(255 / steps)), steps)
        low = np.nan_to_num(np.fmin.reduce(numbers).astype(np.float64))
        high = np.nan_to_num(np.fmax.reduce(numbers).astype(np.float64))
        if low.min() >= 0 and high.max() <= 1 and _multiples(numbers, 1 / 255).all():
            return cls(np.zeros(n_features), np.full(n_features, np.ceil(255 / steps) / 255), steps)
        whole = _multiples(numbers, 1)
        if view.is_image:
            channels = view.channels
            whole[:] = whole.all()
            for same in (channels == channel for channel in np.unique(channels)):
                low[same], high[same] = low[same].min(), high[same].max()
        width = np.where(high > low, (high - low) / steps, 1.0)
        return cls(low, np.where(whole, np.ceil(width), width), steps)

    def cuts(self, dtype: Any) -> list[NDArray[np.float64]]:
        """Where the layer steps on each feature, in the float type `dtype`."""
        stairs = Staircase(self.steps, -0.5, self.steps - 0.5)
        return exact_cuts(stairs, self._signal(dtype), len(self.first))

    def _signal(self, dtype: Any) -> list[Step]:
        return [Step("Cast", dtype), Step("Sub", self.first), Step("Div", self.width)]

    def layer(self, dtype: Any) -> list[Step]:
        """The whole layer: normalise, quantize, and go back to the middle of the stair."""
        return [
            *self._signal(dtype),
            Step("Add", np.full(len(self.first), 0.5)),
            Step("Floor"),
            Step("Clip", (0.0, float(self.steps))),
            Step("Mul", self.width),
            Step("Add", self.first),
        ]


def is_8_bit(numbers: NDArray[Any]) -> bool:
    """Whether all values are whole numbers from 0 to 255."""
    return numbers.dtype == np.uint8 or bool(
        numbers.min() >= 0 and numbers.max() <= 255 and _multiples(numbers, 1).all()
    )


def _multiples(numbers: NDArray[Any], unit: float) -> NDArray[np.bool_]:
    """For each feature, whether every value is a whole number of units, but for rounding."""
    found = np.ones(numbers.shape[1], dtype=bool)
    for block in np.array_split(numbers, 1 + numbers.size // _BLOCK_CELLS):
        units = block / unit
        nearest = np.rint(units)
        slack = 0 if unit == 1 else 1e-6 * nearest
        found &= ~(np.abs(units - nearest) > slack).any(axis=0)
        if not found.any():
            break
    return found
