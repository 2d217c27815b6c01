"""What the columns of a user's data are called and what they hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data.times import from_microseconds
from fidex_core.errors import DataError

Kind = Literal["number", "category", "date", "duration", "time"]
Plain = bool | int | float | str

MAX_CELLS = 1_000_000_000
MAX_SPARSE_CELLS = 200_000_000
_MOST_SPARSE_FEATURES = 2_000_000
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
    `image_size` is the height, width and number of channels to which image files are brought.
    `gap_codes` maps a position to a value that the model takes for a gap there, such as -999.
    `orders` maps a position to its categories from low to high, where the model was told so.
    `guessed` maps a position to the rising lows and highs between which an answer is a guess.
    `derive(rows)` gives the settings of the "derived" representation: what the model computes.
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
    image_size: tuple[int, int, int] | None = None
    gap_codes: Mapping[int, Any] = field(default_factory=dict)
    orders: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    guessed: Mapping[int, Any] = field(default_factory=dict, compare=False)
    in_any_order: bool = False  # it finds the columns that it needs among any that it gets
    derive: Callable[[Any], Mapping[str, Any]] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Feature:
    """One column. A category is encoded as its position.

    A duration is encoded as microseconds, a time of day as those since midnight, and a date as
    those since 1970, UTC. `unit` is that of a column of durations, such as "ns". With `statement`,
    the name is a sentence that is true (1) or false (0).
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Plain, ...] = ()
    _: KW_ONLY
    unit: str | None = field(default=None, compare=False)
    statement: bool = False

    @cached_property
    def codes(self) -> Mapping[Plain, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def decode(self, value: Any) -> Any:
        """An encoded value as a user would write it, or None for a gap."""
        if np.isnan(value):
            return None
        if self.kind == "category":
            return self.categories[int(value)]
        if self.statement:
            return bool(value)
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
    `absent_is_missing`, a cell that a sparse row or a dict leaves out is a missing value. With a
    `representation`, the features are computed from the raw input that the model gets. With
    `sensors`, the names along one axis of `image_shape`, a row is a sequence and no image.
    """

    features: Sequence[Feature]
    named: bool = True
    image_shape: tuple[int, ...] | None = None
    channel_axis: int | None = None
    absent_is_missing: bool = False
    representation: DerivedFeatures | None = field(default=None, compare=False)
    sensors: Sequence[str] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.features, _Pixels) and len(self._positions) < len(self.features):
            raise repeated({n for j, n in enumerate(self.names) if self._positions[n] != j})

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"Schema({listing(self.names)})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def all_numbers(self) -> bool:
        is_pixels = isinstance(self.features, _Pixels)
        return is_pixels or all(feature.kind == "number" for feature in self.features)

    @cached_property
    def categorical(self) -> Sequence[int]:
        """The positions of the categorical features."""
        features = () if self.all_numbers else self.features
        return [j for j, feature in enumerate(features) if feature.kind == "category"]

    @cached_property
    def _positions(self) -> Mapping[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @property
    def raw(self) -> Schema:
        """The schema of what the model gets, which is this one unless it has a representation."""
        return self if self.representation is None else self.representation.raw

    @property
    def image_size(self) -> tuple[int, int, int] | None:
        """For images, the height, the width and the number of channels."""
        if self.image_shape is None or self.sensors:
            return None
        sides = [size for axis, size in enumerate(self.image_shape) if axis != self.channel_axis]
        return sides[0], sides[1], len(self) // prod(sides)

    def position(self, name: str) -> int:
        """The position of the feature called `name`."""
        if name not in self._positions:
            raise DataError(
                f"There is no feature {name!r}. The features are {listing(self.names)}."
            )
        return self._positions[name]


class DerivedFeatures(ABC):
    """The half of a `Representation` that needs no rows: what its features and parts are."""

    name = ""  # as registered; set by fidex
    title = ""  # what sentences call the features, if not by the name
    # Ends the sentence "The rule holds on 97% of 500 ...", of the rows that test a robust rule.
    manner = "made-up inputs moved into the rule"
    legend = ""  # a sentence on how to read the features, for the notes of each rule set

    def __init__(self, raw: Schema) -> None:
        self.raw = raw

    @property
    def settings(self) -> Mapping[str, Any]:
        """JSON values from which the same features can be built again, with no model."""
        return {}

    def narrow(self, names: Collection[str]) -> Mapping[str, Any]:
        """The settings to save with rules that test only the features of these names."""
        return self.settings

    @property
    @abstractmethod
    def features(self) -> Sequence[Feature]:
        """Features of the raw rows may be among them, with their values unchanged."""

    @cached_property
    def parts(self) -> Sequence[str]:
        """What to call each part. By default, each feature is a part of its own."""
        return self.schema.names

    @cached_property
    def part_of(self) -> NDArray[np.intp]:
        """For each feature, the position of the part that it describes."""
        return np.arange(len(self.features))

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """The share of an input that each part is. Smaller parts make better explanations."""
        return np.zeros(len(self.parts))

    def window(self, part: int) -> tuple[int, int, int, int] | None:
        """For pictures, a part's top, left, height and width in pixels."""
        return None

    def caption(self, feature: int, side: str) -> str:
        """For pictures, a word or two on what a `Condition.side` of this feature asks for."""
        return self.features[feature].name

    @cached_property
    def schema(self) -> Schema:
        """The schema of the features."""
        return Schema(tuple(self.features), representation=self)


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
    return Schema(_Pixels(shape, channel_axis), False, shape, channel_axis)


@dataclass(frozen=True, eq=False)
class _Pixels(Sequence[Feature]):
    """Named only when asked for: rules about the regions of a photograph never need them."""

    _shape: tuple[int, ...]
    _channel_axis: int | None

    @cached_property
    def _all(self) -> tuple[Feature, ...]:
        shape, last = self._shape, self._channel_axis
        order = [axis for axis in range(len(shape)) if axis != last]
        if last is not None and shape[last] > 1:
            order.append(last)
        return tuple(Feature(f"pixel{[at[axis] for axis in order]}") for at in np.ndindex(shape))

    def __len__(self) -> int:
        return prod(self._shape)

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __iter__(self) -> Iterator[Feature]:
        return iter(self._all)

    def __eq__(self, other: Any) -> bool:
        if isinstance(other, _Pixels):
            return (self._shape, self._channel_axis) == (other._shape, other._channel_axis)
        return bool(self._all == other)  # a rule file lists them one by one

    def __hash__(self) -> int:
        return hash(self._all)


def check_size(shape: Sequence[int], limit: int = MAX_CELLS) -> None:
    if prod(shape) > limit:
        raise DataError(
            f"The data has {shape[0]:,} rows × {prod(shape[1:]):,} features, over the limit of "
            f"{limit:,} cells. Pass a sample of the rows, or fewer features."
        )


def check_sparse_shape(shape: Sequence[int]) -> None:
    """A few bytes can declare any shape, but each row and each feature costs memory."""
    if shape[0] > MAX_SPARSE_CELLS or prod(shape[1:]) > _MOST_SPARSE_FEATURES:
        raise DataError(
            f"The sparse matrix has shape {tuple(shape)}, over the limit of {MAX_SPARSE_CELLS:,} "
            f"rows or {_MOST_SPARSE_FEATURES:,} features. Pass a sample, or fewer features."
        )


def repeated(names: Collection[str]) -> DataError:
    return DataError(f"Column names must be unique, but these repeat: {listing(sorted(names))}.")


def holds_containers(name: str) -> DataError:
    return DataError(f"Column {name!r} holds lists or other containers. Expected one value a cell.")


def plain(value: Any) -> Plain:
    """A label or category as a value that JSON can hold."""
    if type(value) is str:
        return value
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        value = value.item()
    return value if type(value) in (bool, int, float, str) else str(value)


def sort_key(value: Plain) -> tuple[bool, Any]:
    """Orders numbers before text, so that mixed categories sort."""
    return isinstance(value, str), value
