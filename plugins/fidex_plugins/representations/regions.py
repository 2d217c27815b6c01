"""Rules about images, in terms of windows: how bright, how colourful, how full of edges."""

import math
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core import DataError, Feature, FidexWarning, Inputs, Representation, Schema, Table
from fidex_core.options import refusal
from fidex_plugins.representations._windows import Array, Windows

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
        self._windows = Windows(*raw.image_size)

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"levels": self._levels and list(self._levels), "strongest": self._strongest}

    def learn(self, rows: Table, inputs: Inputs) -> Mapping[str, Any]:
        levels, strongest = self._levels or _levels_of(rows.values), dict(self._strongest)
        if not strongest:
            some = rows.images[:: -(-len(rows) // _SAMPLE)]
            for batch in _batches(some):
                found = self._windows.measure(some[batch], *levels)
                for grid, values in zip(self._windows.grids, found, strict=True):
                    for name, most in zip(grid.measures, values.max(axis=(0, 2)), strict=True):
                        if name != "brightness" and not name.endswith("level"):
                            key = grid.key(name)
                            strongest[key] = max(strongest.get(key, 0.01), round(float(most), 3))
        return {"levels": list(levels), "strongest": strongest}

    @cached_property
    def features(self) -> Sequence[Feature]:
        return [
            Feature(f"{measure} {'of' if part == 'whole image' else 'at'} {part}")
            for part, grid in zip(self.parts, self._windows.grid_of, strict=True)
            for measure in grid.measures
        ]

    def encode(self, rows: Table) -> Array:
        black, white = self._levels or (0, 255)
        images, values = rows.images, np.empty((len(rows), len(self.features)), np.uint8, order="F")
        _warn_of_other_units(images, black, white)
        for batch in _batches(images):
            found = self._windows.measure(images[batch], black, white)
            for grid, measured in zip(self._windows.grids, found, strict=True):
                scales = [_TOP / self._strongest.get(grid.key(name), 1) for name in grid.measures]
                measured *= np.array(scales, dtype=np.float32)[:, None]
            levels = np.concatenate([measured.reshape(-1, measured.shape[2]) for measured in found])
            values[batch] = np.rint(levels).clip(0, _TOP).T
        return values

    @cached_property
    def parts(self) -> Sequence[str]:
        return list(map(self._windows.name, self._windows.boxes))

    @cached_property
    def part_of(self) -> Array:
        counts = [len(grid.measures) for grid in self._windows.grid_of]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def sizes(self) -> Array:
        areas = np.array(self._windows.boxes)[:, 2:].prod(axis=1)
        return areas / areas.max()

    def present(self, row: Table) -> Array:
        """The finest windows are too small to move a network, unless there are no others."""
        counts = np.bincount(self.part_of)
        return np.flatnonzero(counts == counts.max())

    def window(self, part: int) -> tuple[int, int, int, int]:
        return self._windows.boxes[part]

    def caption(self, feature: int, side: str) -> str:
        part = int(self.part_of[feature])
        measure = self._windows.grid_of[part].measures[feature - self.part_of.searchsorted(part)]
        colour = measure.removesuffix("ness")
        usual = f"more {colour}", f"{'fewer' if colour == measure else 'less'} {colour}"
        much, little = _CAPTIONS.get(measure, usual)
        return {"above": much, "below": little}.get(side, f"middling {measure}") + _STROKES.get(
            measure, ""
        )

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
        warnings.warn(
            f"These images go from {low:.3g} to {high:.3g}, but the rules were made for images "
            f"from {black:.3g} to {white:.3g}. Pass them in those units.",
            FidexWarning,
            stacklevel=2,
        )


def _rising(name: str, pair: Any, expected: str) -> tuple[float, float]:
    try:
        low, high = map(float, pair)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 1e-30 < high - low < 1e30:
        raise refusal(name, pair, expected)
    return low, high
