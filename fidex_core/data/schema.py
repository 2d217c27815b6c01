"""What the columns of a user's data are called and what they hold."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fidex_core._text import listing
from fidex_core.data.clock import from_microseconds
from fidex_core.errors import DataError

Kind = Literal["number", "category", "date", "duration", "time"]
Plain = bool | int | float | str

MAX_CELLS = 1_000_000_000
MAX_SPARSE_CELLS = 200_000_000
_CHANNEL_COUNTS = (1, 3, 4)


@dataclass(frozen=True)
class Inputs:
    """What a model knows of its columns. Leave out what it does not know.

    `categories` maps the position of each column that the model reads as categorical to the values
    that it knows there (empty if it cannot tell). `numeric` holds the positions that must be
    numbers. `spelling` turns a user's column name into the model's, for a library that rewrites
    names. `channel_axis` is the axis of one colour image that holds the channels, 0 or 2.

    `gaps` maps a position to the missing value that the model learnt there, such as None. With
    `absent_is_missing`, a cell that a sparse row does not store is a gap, and a stored 0 is not.
    `text` maps each position of free text to what the model says of its words, as settings for the
    representation of text. `container` is for a model that takes a list of dicts or of strings.
    """

    names: Sequence[str] | None = None
    count: int | None = None
    categories: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    numeric: Collection[int] = ()
    spelling: Callable[[str], str] = str
    channel_axis: int | None = None
    gaps: Mapping[int, Any] = field(default_factory=dict)
    absent_is_missing: bool = False
    text: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    container: Literal["records", "texts"] | None = None


@dataclass(frozen=True)
class Feature:
    """One column. A category is encoded as its position.

    A duration is encoded as microseconds, a time of day as those since midnight, and a date as
    those since 1970, UTC.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Plain, ...] = ()

    @cached_property
    def codes(self) -> Mapping[Plain, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def decode(self, value: Any) -> Any:
        """An encoded value as a user would write it, or None for a gap."""
        if np.isnan(value):
            return None
        if self.kind == "category":
            return self.categories[int(value)]
        if self.kind != "number":
            return from_microseconds(self.kind, float(value))
        # By way of text, a float32 keeps its short form: 0.1, not 0.10000000149.
        return int(value) if value % 1 == 0 and abs(value) <= 2**53 else float(str(value))

    def categories_at(self, codes: NDArray[Any], gap: Any) -> NDArray[np.object_]:
        """The category that each code stands for, and `gap` for NaN."""
        used, places = np.unique(codes, return_inverse=True)
        found = (gap if code != code else self.categories[int(code)] for code in used.tolist())
        return np.fromiter(found, dtype=object, count=len(used))[places]


@dataclass(frozen=True)
class Schema:
    """The features of a row, in order.

    `named` is False when fidex made up the names. For images, `image_shape` is the shape of one
    image as the user gave it, and `channel_axis` its axis of channels, if it has one. With
    `absent_is_missing`, a cell that a sparse row or a dict leaves out is a missing value.
    """

    features: tuple[Feature, ...]
    named: bool = True
    image_shape: tuple[int, ...] | None = None
    channel_axis: int | None = None
    absent_is_missing: bool = False

    def __post_init__(self) -> None:
        if len(self._positions) < len(self.features):
            twice = {n for j, n in enumerate(self.names) if self._positions[n] != j}
            raise DataError(
                f"Column names must be unique, but these repeat: {listing(sorted(twice))}."
            )

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"Schema({listing(self.names)})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def all_numbers(self) -> bool:
        return all(feature.kind == "number" for feature in self.features)

    @cached_property
    def _positions(self) -> Mapping[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @property
    def pixel_grid(self) -> NDArray[np.intp] | None:
        """For images, the position of each feature, as rows × columns × channels."""
        if self.image_shape is None:
            return None
        positions = np.arange(len(self)).reshape(self.image_shape)
        if self.channel_axis is None:
            return positions[..., None]
        return np.moveaxis(positions, self.channel_axis, -1)

    def position(self, name: str) -> int:
        """The position of the feature called `name`."""
        try:
            return self._positions[name]
        except KeyError:
            raise DataError(
                f"There is no feature {name!r}. The features are {listing(self.names)}."
            ) from None


def image_schema(shape: tuple[int, ...], channel_axis: int | None) -> Schema:
    """One feature a pixel, named `pixel[row, col]`, with the channel last if there are several."""
    if len(shape) == 2:
        channel_axis = None
    elif channel_axis is None:
        candidates = [axis for axis in (0, 2) if shape[axis] in _CHANNEL_COUNTS]
        if len(candidates) != 1:
            raise DataError(
                f"Images of shape {shape} could have their channels first or last. "
                "Say which with the adapter's `layout` option, or flatten them."
            )
        channel_axis = candidates[0]
    order = [axis for axis in range(len(shape)) if axis != channel_axis]
    if channel_axis is not None and shape[channel_axis] > 1:
        order.append(channel_axis)
    names = (f"pixel{[index[axis] for axis in order]}" for index in np.ndindex(shape))
    return Schema(tuple(map(Feature, names)), False, shape, channel_axis)


def check_size(shape: Sequence[int], limit: int = MAX_CELLS) -> None:
    if prod(shape) > limit:
        raise DataError(
            f"The data has {shape[0]:,} rows × {prod(shape[1:]):,} features, over the limit of "
            f"{limit:,} cells. Pass a sample of the rows, or fewer features."
        )


def holds_containers(name: str) -> DataError:
    return DataError(f"Column {name!r} holds lists or other containers. Expected one value a cell.")


def plain(value: Any) -> Plain:
    """A label or category as a value that JSON can hold."""
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        value = value.item()
    return value if type(value) in (bool, int, float, str) else str(value)


def sort_key(value: Plain) -> tuple[bool, Any]:
    """Orders numbers before text, so that mixed categories sort."""
    return isinstance(value, str), value
