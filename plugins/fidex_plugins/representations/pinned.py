"""Rules about a photograph, in terms of its own regions: these very pixels are there, or not."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from fidex_core import Feature, OptionError, Schema, Table
from fidex_plugins.representations._windows import Array, Window, Windows
from fidex_plugins.representations.regions import Regions

__all__ = ["PinnedRegions", "pin"]

# A window's top, left, height and width, and the digest of its pixels.
Pin = tuple[int, int, int, int, str]


class PinnedRegions(Regions):
    """Each of `pins` is a statement, by name, that is true of images with those pixels there."""

    def __init__(self, raw: Schema, pins: Mapping[str, Pin] | None = None) -> None:
        super().__init__(raw)
        try:
            self._pins = msgspec.convert(pins, dict[str, Pin])
        except msgspec.ValidationError as error:
            raise OptionError('Only a robust rule can pin regions. Try "regions".') from error
        self.parts, self.part_of = list(self._pins), np.arange(len(self._pins))
        self.features = [Feature(name, statement=True) for name in self._pins]
        self.sizes = np.zeros(len(self._pins))
        self.legend = "A condition holds of images that have that photograph's very pixels there."

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"pins": {name: list(own) for name, own in self._pins.items()}}

    def encode(self, rows: Table) -> Array:
        pins = self._pins.values()
        found = [[_digest(image, own[:4]) == own[4] for own in pins] for image in rows.images]
        return np.array(found, dtype=np.uint8).reshape(len(rows), len(pins))

    def window(self, part: int) -> Window:
        return self._pins[self.parts[part]][:4]

    def caption(self, feature: int, side: str) -> str:
        return "these very pixels"


def pin(row: Table, window: Window) -> tuple[str, Pin]:
    """The statement that a window is as in this image, which is called by its digest."""
    image = row.images[0]
    place, name = Windows(*image.shape).name(window), _digest(image, (0, 0, *image.shape[:2]))[:6]
    return f"{place} is as in photograph {name}", (*window, _digest(image, window))


def _digest(image: Array, window: Sequence[int]) -> str:
    """The same for the same values, in whatever type."""
    top, left, height, width = window
    pixels = image[top : top + height, left : left + width]
    is_8_bit = pixels.dtype == np.uint8 or np.isin(pixels, np.arange(256)).all()
    return hashlib.sha256(pixels.astype(np.uint8 if is_8_bit else np.float32).tobytes()).hexdigest()
