"""The windows on an image, and what is measured in each. Rule files rely on every number here."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Window = tuple[int, int, int, int]

# Larger images are first averaged down to this many cells a side.
_LARGEST_UNREDUCED, _REDUCED = 64, 56
# Heights and widths of windows in 28ths of the image. The finest have no edges or contrast.
_FINE = (2, 2)
_SHAPES = (_FINE, (6, 6), (4, 12), (12, 4), (10, 10), (14, 14), (18, 18), (28, 28))
_COLOURS = ("redness", "greenness", "blueness", "yellowness")
_EDGES = ("vertical edges", "horizontal edges", "rising edges", "falling edges")
_SPREAD = ("contrast", "darkest level", "brightest level")
_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


class Tiling(NamedTuple):
    """The windows of one shape, in cells: every pair of a top and a left."""

    tops: list[int]
    lefts: list[int]
    height: int
    width: int
    measures: tuple[str, ...]

    def over(self, maps: Array, combine: np.ufunc) -> Array:
        """Rows × columns × anything, combined within each window: windows × anything."""
        bands = np.stack([combine.reduce(maps[top : top + self.height]) for top in self.tops], 1)
        found = [combine.reduce(bands[left : left + self.width]) for left in self.lefts]
        return np.stack(found, axis=1).reshape(-1, *maps.shape[2:])


class Windows:
    """`boxes` holds the top, left, height and width of each window, in pixels.

    `measures` holds, window after window, its place in `boxes`, what is measured, and the name of
    that measure's scale.
    """

    def __init__(self, height: int, width: int, channels: int) -> None:
        self._size, self._has_colour = (height, width), channels in (3, 4)
        cells = [side if side <= _LARGEST_UNREDUCED else _REDUCED for side in self._size]
        self._edges = [
            np.arange(n + 1) * side // n for n, side in zip(cells, self._size, strict=True)
        ]
        levels = ("brightness", *_COLOURS * self._has_colour)
        grids = {}
        for shape in _SHAPES:
            sides = tuple(max(1, round(s * n / 28)) for s, n in zip(shape, cells, strict=True))
            is_fine = shape == _FINE or sides == (1, 1)
            starts = (_starts(n, s, is_fine) for n, s in zip(cells, sides, strict=True))
            measures = levels if is_fine else (*levels, *_EDGES, *_SPREAD)
            grids[sides] = Tiling(*starts, *sides, measures)  # type: ignore[call-arg, arg-type]
        self._grids, (ys, xs) = list(grids.values()), (edges.tolist() for edges in self._edges)
        self.boxes, self.measures = list[Window](), list[tuple[int, str, str]]()
        for tops, lefts, down, across, measures in self._grids:
            scales = [(measure, f"{measure} {down}x{across}") for measure in measures]
            for y, x in product(tops, lefts):
                self.measures += [(len(self.boxes), *scale) for scale in scales]
                self.boxes.append((ys[y], xs[x], ys[y + down] - ys[y], xs[x + across] - xs[x]))

    def name(self, box: Window) -> str:
        top, left, height, width = box
        if (height, width) == self._size:
            return "whole image"
        row = int(3 * (top + height / 2) / self._size[0])
        column = int(3 * (left + width / 2) / self._size[1])
        ends = f"rows {top}-{top + height - 1}, columns {left}-{left + width - 1}"
        return f"{_PLACES[row][column]} ({ends})"

    def measure(self, images: Array, black: float, white: float) -> Array:
        """`measures` × images. Brightness goes from 0 to 1.

        Images lie along the last axis, so that each is summed in one order, whatever the batch.
        """
        images = np.nan_to_num(images, nan=black) if images.dtype.kind == "f" else images
        pixels = (self._reduced(images) - np.float32(black)) / np.float32(white - black)
        colours = []
        if self._has_colour:
            red, green, blue = (pixels[:, :, channel] for channel in range(3))
            gray = 0.299 * red + 0.587 * green + 0.114 * blue
            colours = [
                (red - np.maximum(green, blue)).clip(0),
                (green - np.maximum(red, blue)).clip(0),
                (blue - np.maximum(red, green)).clip(0),
                (np.minimum(red, green) - blue).clip(0),
            ]
        else:
            gray = sum(np.moveaxis(pixels, 2, 0)) / np.float32(pixels.shape[2])
        wide = np.pad(gray, ((1, 1), (1, 1), (0, 0)), mode="edge")
        edges = [
            abs(wide[1:-1, 2:] - wide[1:-1, :-2]),
            abs(wide[2:, 1:-1] - wide[:-2, 1:-1]),
            abs(wide[2:, 2:] - wide[:-2, :-2]),
            abs(wide[2:, :-2] - wide[:-2, 2:]),
        ]
        maps, found = np.stack([gray, *colours, *edges, gray * gray], axis=2), []
        for grid in self._grids:
            means = grid.over(maps, np.add) / np.float32(grid.height * grid.width)
            if _SPREAD[0] in grid.measures:
                means[:, -1] = np.sqrt((means[:, -1] - means[:, 0] ** 2).clip(0))
                ends = [grid.over(gray, combine)[:, None] for combine in (np.minimum, np.maximum)]
                means = np.concatenate([means, *ends], axis=1)
            found.append(means[:, : len(grid.measures)].reshape(-1, len(images)))
        return np.concatenate(found)

    def _reduced(self, images: Array) -> Array:
        """Cell rows × cell columns × channels × images."""
        for axis, edges in enumerate(self._edges, 1):
            if len(edges) - 1 < images.shape[axis]:
                sums = np.add.reduceat(images, edges[:-1], axis=axis, dtype=np.float32)
                sizes = np.diff(edges).astype(np.float32)
                images = sums / sizes.reshape(-1, *(1,) * (3 - axis))
        return np.moveaxis(images, 0, -1).astype(np.float32, order="C")


def stretches(steps: int) -> list[tuple[int, int]]:
    """The first and last step of each window on a sequence: the sides of those on an image."""
    sides = sorted({max(1, round(side * steps / 28)) for shape in _SHAPES for side in shape})
    return [(at, at + n - 1) for n in sides for at in _starts(steps, n, n == sides[0])]


def _starts(cells: int, side: int, is_fine: bool) -> list[int]:
    """Evenly from edge to edge, about half a window apart. The finest do not overlap."""
    count = round((cells - side) / max(1, side if is_fine else side / 2))
    return sorted({round(k * (cells - side) / max(count, 1)) for k in range(count + 1)})
