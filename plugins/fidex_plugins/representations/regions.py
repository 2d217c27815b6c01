"""Rules about images, in terms of windows: how bright, how colourful, how full of edges."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core import DataError, Feature, Inputs, Representation, Schema, Table, warn
from fidex_core.options import refusal
from fidex_plugins.representations._windows import Array, Window, Windows

__all__ = ["Regions"]

_TOP, _MOST_PIXELS = 100, 25_000_000
_BATCH_CELLS, _MOST_IN_A_BATCH = 1 << 23, 256
_SAMPLE = 512
_STROKES = {"rising edges": " /", "falling edges": " \\"}
_CAPTIONS = {
    "brightness": ("brighter", "darker"),
    "contrast": ("more contrast", "less contrast"),
    "darkest level": ("nothing dark", "something dark"),
    "brightest level": ("something bright", "nothing bright"),
}


class Regions(Representation):
    """Windows at several scales. Each is measured in whole numbers from 0 to 100.

    `levels` are the pixel values of black and of white; by default the reference images tell.
    `strongest` holds, for each measure and shape of window, the value that counts as 100.
    """

    manner = "images that it covers, blended with others and with half of the rest replaced"
    legend = (
        "Brightness and levels go from 0 (black) to 100 (white). Edges, contrast and colours go "
        "from 0 (none) to 100 (about the strongest in such windows of the reference images)."
    )

    def __init__(
        self,
        raw: Schema,
        levels: Sequence[float] | None = None,
        strongest: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(raw)
        if raw.image_size is None:
            raise DataError(
                "Regions are for images, but these rows are a table. Pass images shaped "
                "(n, height, width), with an axis of channels if they have one."
            )
        if math.prod(raw.image_size[:2]) > _MOST_PIXELS:
            raise DataError(f"The images are over the limit of {_MOST_PIXELS:,} pixels each.")
        self._levels = None if levels is None else _rising("levels", levels, "black, then white")
        if not isinstance(strongest, Mapping | None):
            raise refusal("strongest", strongest, "a number above 0 for each measure")
        self._strongest = {
            name: _rising("strongest", (0, value), "numbers above 0")[1]
            for name, value in (strongest or {}).items()
        }
        self._windows = windows = Windows(*raw.image_size)
        owners, _, scales = zip(*windows.measures, strict=True)
        self.parts, self.part_of = list(map(windows.name, windows.boxes)), np.array(owners)
        self._factors = np.array([[_TOP / self._strongest.get(s, 1)] for s in scales], np.float32)
        areas = np.array(windows.boxes)[:, 2:].prod(axis=1)
        self.sizes = areas / areas.max()

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"levels": self._levels and list(self._levels), "strongest": self._strongest}

    def learn(self, rows: Table, inputs: Inputs) -> Mapping[str, Any]:
        levels, strongest = self._levels or _levels_of(rows.values), dict(self._strongest)
        if not strongest:
            some = rows.images[:: -(-len(rows) // _SAMPLE)]
            found = (self._windows.measure(some[batch], *levels) for batch in _batches(some))
            highest = np.max([each.max(axis=1) for each in found], axis=0).tolist()
            for (_, measure, scale), most in zip(self._windows.measures, highest, strict=True):
                if measure != "brightness" and not measure.endswith("level"):
                    strongest[scale] = max(strongest.get(scale, 0.01), round(most, 3))
        return {"levels": list(levels), "strongest": strongest}

    @cached_property
    def features(self) -> Sequence[Feature]:
        places = [f"{'of' if part == 'whole image' else 'at'} {part}" for part in self.parts]
        return [Feature(f"{measure} {places[k]}") for k, measure, _ in self._windows.measures]

    def encode(self, rows: Table) -> Array:
        black, white = self._levels or (0, 255)
        images, values = rows.images, np.empty((len(rows), len(self.features)), np.uint8, order="F")
        _warn_of_other_units(images, black, white)
        for batch in _batches(images):
            found = self._windows.measure(images[batch], black, white)
            values[batch] = np.rint(found * self._factors).clip(0, _TOP).T
        return values

    def present(self, row: Table) -> Array:
        """The finest windows are too small to move a network, unless there are no others."""
        counts = np.bincount(self.part_of)
        return np.flatnonzero(counts == counts.max())

    def window(self, part: int) -> Window:
        return self._windows.boxes[part]

    def caption(self, feature: int, side: str) -> str:
        _, measure, _ = self._windows.measures[feature]
        colour = measure.removesuffix("ness")
        usual = f"more {colour}", f"{'fewer' if colour == measure else 'less'} {colour}"
        much, little = _CAPTIONS.get(measure, usual)
        words = {"above": much, "below": little}.get(side, f"middling {measure}")
        return words + _STROKES.get(measure, "")

    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        made, theirs = rows.images.astype(np.result_type(rows.values, donors.values)), donors.images
        for i, parts in enumerate(taken):
            for top, left, height, width in map(self.window, parts):
                inside = i, slice(top, top + height), slice(left, left + width)
                made[inside] = theirs[inside]
        made = np.moveaxis(made, -1, 1) if self.raw.channel_axis == 0 else made
        return rows.with_values(made.reshape(len(rows), len(self.raw)))


def _batches(images: Array) -> Iterator[slice]:
    step = min(max(1, _BATCH_CELLS // math.prod(images.shape[1:])), _MOST_IN_A_BATCH)
    return (slice(start, start + step) for start in range(0, len(images), step))


def _levels_of(values: Array) -> tuple[float, float]:
    """Black and white: 0 to 255 or 0 to 1 where the pixels look so, or else their own range."""
    darkest, brightest = float(np.nanmin(values)), float(np.nanmax(values))
    for white in 1.0, 255.0:
        if darkest >= 0 and white / 4 < brightest <= white:
            return 0.0, white
    return (darkest, brightest) if darkest < brightest else (0.0, 255.0)


def _warn_of_other_units(images: Array, black: float, white: float) -> None:
    some, span = images[:8], white - black
    if not some.size:
        return
    low, high = float(np.nanmin(some)), float(np.nanmax(some))
    is_scaled_down = white == 255 and some.dtype.kind == "f" and high <= 4 and (some % 1).any()
    if is_scaled_down or high > white + span or low < black - span:
        warn(
            f"These images go from {low:.3g} to {high:.3g}, but the rules were made for images "
            f"from {black:.3g} to {white:.3g}. Pass them in those units."
        )


def _rising(name: str, pair: Any, expected: str) -> tuple[float, float]:
    try:
        low, high = map(float, pair)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 1e-30 < high - low < 1e30:
        raise refusal(name, pair, expected)
    return low, high
