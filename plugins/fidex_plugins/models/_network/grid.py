"""The staircase for a network that was trained without one: it ends in the units that came in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_plugins.models._base import Floats
from fidex_plugins.models._network.arithmetic import Step
from fidex_plugins.models._network.feeding import View

_BLOCK_CELLS = 1 << 20


class Quantizer(NamedTuple):
    """Moves each value to the nearest of `first + k * width`, for k from 0 to `steps`."""

    first: Floats | float
    width: Floats | float
    steps: int

    @classmethod
    def fit(cls, numbers: NDArray[Any], view: View, steps: int) -> "Quantizer":
        """A grid over the range of `numbers`, on which 8-bit pixels and small counts lie."""
        if is_8_bit(numbers) and (view.is_image or steps == 255):
            return cls(0.0, np.ceil(255 / steps), steps)
        low = np.nan_to_num(np.fmin.reduce(numbers).astype(np.float64))
        high = np.nan_to_num(np.fmax.reduce(numbers).astype(np.float64))
        if low.min() >= 0 and high.max() <= 1 and _multiples(numbers, 1 / 255).all():
            return cls(0.0, np.ceil(255 / steps) / 255, steps)
        whole = _multiples(numbers, 1)
        if view.is_image:
            channels = view.channels
            whole[:] = whole.all()
            for same in (channels == channel for channel in np.unique(channels)):
                low[same], high[same] = low[same].min(), high[same].max()
        width = np.where(high > low, (high - low) / steps, 1.0)
        return cls(low, np.where(whole, np.ceil(width), width), steps)

    def layer(self, dtype: Any) -> list[Step]:
        """The whole layer: normalise, quantize, and go back to the middle of the stair."""
        stairs = [Step("Floor"), Step("Clip", (0.0, float(self.steps)))]
        return [*self.signal(dtype), *stairs, Step("Mul", self.width), Step("Add", self.first)]

    def signal(self, dtype: Any) -> list[Step]:
        """What reaches the stairs, in the float type `dtype`."""
        centred = [Step("Cast", dtype), Step("Sub", self.first)]
        return [*centred, Step("Div", self.width), Step("Add", 0.5)]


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
