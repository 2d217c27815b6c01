"""From the user's rows to a network's input: which number goes where, and in what units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import DataError, OptionError, Schema, Table
from fidex_plugins.models._base import decoded
from fidex_plugins.models._network.arithmetic import Step

Shape = tuple[int | None, ...]
CHANNEL_AXES = {"NCHW": 0, "NHWC": 2}


@dataclass(frozen=True)
class View:
    """The shape of one of the user's rows, and its axis of channels if it has one."""

    shape: tuple[int, ...]
    channel_axis: int | None = None

    @classmethod
    def of(cls, schema: Schema, wanted: Shape | None, layout: str | None) -> View:
        """Images keep their shape. Flat rows take that of the network's input, if they fill it."""
        if schema.image_shape is not None:
            return cls(schema.image_shape, schema.channel_axis)
        sizes = tuple(size or 0 for size in wanted or ())
        if not sizes or prod(sizes) != len(schema):
            return cls((len(schema),))
        if len(sizes) != 3 or 1 in sizes:
            return cls(sizes)
        if layout is None:
            raise DataError(
                f"The rows are flat, but the network takes colour images of shape {sizes}. Say "
                "how they were flattened with the adapter option layout='NCHW' (channel by "
                "channel) or layout='NHWC' (pixel by pixel)."
            )
        axis = CHANNEL_AXES[layout]
        if sizes[axis] <= sizes[2 - axis]:
            return cls(sizes, axis)
        return cls((*sizes[1:], sizes[0]) if axis == 2 else (sizes[2], *sizes[:2]), axis)

    @property
    def is_image(self) -> bool:
        return sum(size > 1 for size in self.shape) > 1

    @property
    def channels(self) -> NDArray[np.intp]:
        """The channel of each feature."""
        if self.channel_axis is None:
            return np.zeros(prod(self.shape), dtype=np.intp)
        return np.indices(self.shape)[self.channel_axis].ravel()

    def arrangements(self, wanted: Shape | None, may_turn: bool) -> list[NDArray[np.intp]]:
        """The ways to lay out a row that fit `wanted`, likeliest first, as feature positions.

        Steps × sensors `may_turn` into sensors × steps, as a gray image may not.
        """
        given = np.arange(prod(self.shape)).reshape(self.shape)
        found = [given]
        if given.ndim == 2 or self.channel_axis is not None:
            axis = 2 if self.channel_axis is None else self.channel_axis
            planes = np.moveaxis(np.atleast_3d(given), axis, 0)
            found += [planes, np.moveaxis(planes, 0, 2)]
            found += [planes[0]] if len(planes) == 1 else []
        found += [given.T] * (may_turn and given.ndim == 2) + [given.ravel()]
        fitting = [order for order in found if _fits(order.shape, wanted)]
        if not fitting:
            sizes = ", ".join(str(size or "any") for size in wanted or ())
            raise DataError(
                f"Each {'image' if self.is_image else 'row'} has shape {self.shape}, but the "
                f"network takes ({sizes}) after its batch axis. Pass the size and the channels "
                "that it was trained on. If these are, set the adapter option `layout` (where "
                "your channels are) or `input_shape` (what the network takes)."
            )
        return fitting

    def scaling(self, scale: Any, mean: Any, deviation: Any) -> list[Step]:
        """The steps of `(x * scale - mean) / deviation`, for those of the three that are given."""
        options = (("Mul", "scale", scale), ("Sub", "mean", mean), ("Div", "deviation", deviation))
        return [Step(op, self._spread(name, v)) for op, name, v in options if v is not None]

    def _spread(self, name: str, value: Any) -> NDArray[np.float64]:
        """An option given as one number, one a channel or one a feature, as one a feature."""
        try:
            numbers = np.array(Fraction(value) if isinstance(value, str) else value, dtype=float)
        except (TypeError, ValueError, ZeroDivisionError):
            numbers = np.array(np.nan)
        if not np.isfinite(numbers).all() or (name != "mean" and (numbers <= 0).any()):
            wanted = "finite numbers" if name == "mean" else "numbers above 0"
            raise OptionError(f"{name} is {value!r}. Expected {wanted}.")
        channels = self.channels
        if numbers.size == 1:
            return np.full(len(channels), numbers.item())
        if numbers.size == channels.max() + 1:
            return numbers.ravel()[channels]
        if numbers.squeeze().shape in ((len(channels),), tuple(n for n in self.shape if n > 1)):
            return numbers.ravel()
        raise OptionError(
            f"{name} has shape {numbers.shape}. Expected one number, one for each channel "
            f"({channels.max() + 1} here), or one for each feature, of shape {self.shape}."
        )


def image_size(wanted: Shape | None) -> tuple[int, int, int] | None:
    """The height, width and channels of the images that a network takes, if its input tells."""
    sizes = [size or 0 for size in wanted or ()]
    sizes += [1] * (len(sizes) == 2)
    if len(sizes) != 3 or not all(sizes):
        return None
    return (sizes[1], sizes[2], sizes[0]) if sizes[0] < sizes[2] else (sizes[0], sizes[1], sizes[2])


def _fits(shape: tuple[int, ...], wanted: Shape | None) -> bool:
    return wanted is None or (
        len(shape) == len(wanted)
        and all(size in (None, found) for found, size in zip(shape, wanted, strict=True))
    )


def arranged(x: NDArray[Any], order: NDArray[np.intp]) -> NDArray[Any]:
    """Rows × features as a batch whose rows are laid out as `order` says."""
    if np.array_equal(order.ravel(), np.arange(x.shape[1])):
        return x.reshape(len(x), *order.shape)
    return np.take(x, order, axis=1)


def numbers_of(rows: Table, text: Sequence[int] = ()) -> NDArray[Any]:
    """The rows with categories as the numbers that they are. Columns in `text` stay encoded."""
    if rows.schema.all_numbers:
        return rows.values
    numbers = rows.values.astype(np.float64)
    for j, feature in enumerate(rows.schema.features):
        if feature.kind == "number" or j in text:
            continue
        if feature.kind != "category" or any(isinstance(c, str) for c in feature.categories):
            raise DataError(
                f"Column {feature.name!r} holds "
                f"{'text' if feature.categories else f'{feature.kind}s'}, "
                "but the network takes a number there. Encode it as it was for training."
            )
        numbers[:, j] = decoded(numbers[:, j], np.array([*feature.categories, np.nan], float))
    return numbers
