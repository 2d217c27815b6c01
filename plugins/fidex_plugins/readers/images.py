"""Image files, one or a folder of them, as one 8-bit array."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

import fidex_core as core
from fidex_core import DataError, FileRows, Inputs, counted, listing, warn
from fidex_core.options import refusal, whole
from fidex_plugins.readers.registration import IMAGE_SUFFIXES

__all__ = ["read_images"]

_USUAL_SIDE, _LONGEST_KEPT = 224, 512
_GRAY_MODES = ("1", "L", "LA")
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


@core.waiting("Reading the images")
def read_images(
    path: Path | str, size: int | Sequence[int] | None = None, inputs: Inputs | None = None
) -> FileRows:
    """The images as `X`, in the order of their paths. The folders that hold them are `y`.

    Each is turned upright, scaled to fill `size` (one side, or height and width) and cropped in
    the middle. By default, that is the size that the model takes, or else the one that all have.
    """
    path, inputs = Path(path), inputs or Inputs()
    files = _files(path)
    height, width, channels = _size(list(files), size, inputs)
    core.check_size((len(files), height, width, channels))
    images = np.empty((len(files), height, width, channels), dtype=np.uint8)
    changes: dict[str, list[str]] = defaultdict(list)
    for i, file in enumerate(files):
        with _opened(file) as image:
            images[i] = _pixels(file, image, (width, height), channels, changes)
    for change, changed in changes.items():
        warn(f"{change}: {listing(changed, 3)}.")
    if inputs.channel_axis == 0:
        images = np.ascontiguousarray(np.moveaxis(images, -1, 1))
    images.flags.writeable = False  # so that nothing needs a copy
    unlabelled = [file for file, names in files.items() if len(names) < 2]
    labels = None if unlabelled else np.array([names[0] for names in files.values()])
    if 0 < len(unlabelled) < len(files):
        warn(f"{unlabelled[0]} is in no subfolder, so no subfolder is taken for a label.")
    return FileRows(
        images[..., 0] if channels == 1 and inputs.channel_axis is None else images, labels
    )


def _files(path: Path) -> dict[Path, tuple[str, ...]]:
    found = core.list_files(path)
    files = {f: found[f] for f in found if f.suffix.lower() in IMAGE_SUFFIXES or f == path}
    if not files:
        raise DataError(f"{path} holds no image. Expected files that end in {IMAGE_SUFFIXES}.")
    if others := [str(f) for f in found if f not in files and f.name.lower() not in _SYSTEM_FILES]:
        warn(f"Left out {counted(len(others), 'file')} of no image format: {listing(others, 3)}.")
    return files


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    """Pillow reads pixels only when they are used, and raises many things for a damaged file."""
    try:
        with Image.open(file) as image:
            yield image
    except (DataError, MemoryError, Warning):
        raise
    except Exception as error:
        raise DataError(f"{file} cannot be read as an image: {error}") from error


def _size(files: Sequence[Path], size: Any, inputs: Inputs) -> tuple[int, int, int]:
    if size is None and inputs.image_size is not None:
        return inputs.image_size
    sizes, coloured = set(), []
    for file in files:
        with _opened(file) as image:
            # Pillow gives the size of a TIFF as it is upright, unlike that of other formats.
            is_sideways = image.format != "TIFF" and _orientation(image) in _SIDEWAYS
            sizes.add(image.size if is_sideways else (image.height, image.width))
            coloured += [] if image.mode in _GRAY_MODES else [file]
    # A model of flat pixels tells their number, which settles the channels whatever a file's mode.
    depths = {(inputs.count or 0) / prod(sides) for sides in sizes} if size is None else set()
    in_colour = next((file for file in coloured if not _looks_gray(file)), None)
    if in_colour and depths == {1}:
        raise DataError(f"{in_colour} is in colour, but the model takes one value a pixel.")
    is_gray = depths == {1} or (depths != {3} and not in_colour and len(coloured) < len(files))
    channels = inputs.image_size[2] if inputs.image_size else 1 if is_gray else 3
    if size is not None:
        sides = [size] * 2 if np.ndim(size) == 0 else size
        if len(sides) != 2:
            raise refusal("size", size, "one side, or the height and the width")
        return whole("size", sides[0]), whole("size", sides[1]), channels
    if len(sizes) == 1 and max(max(sizes)) <= _LONGEST_KEPT:
        return (*sizes.pop(), channels)
    warn(
        f"{counted(len(files), 'image')} {'of several sizes' if len(sizes) > 1 else 'so large'} "
        f"were scaled and cropped to {_USUAL_SIDE} × {_USUAL_SIDE}. For another size, give the "
        "adapter option input_shape, or the reader's option size."
    )
    return _USUAL_SIDE, _USUAL_SIDE, channels


def _orientation(image: Image.Image) -> int | None:
    """None if the EXIF data cannot be read, which does not harm the pixels."""
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return None


def _looks_gray(file: Path) -> bool:
    with _opened(file) as image:
        return not np.diff(np.asarray(image.convert("RGB"))).any()


def _has_deep_pixels(image: Any) -> bool:
    """Pillow cuts colours down to 8 bits. Only the arguments of its decoder tell."""
    return image.mode[0] in "IF" or any(
        arguments[-1] > 255
        if codec.startswith("ppm") and image.mode != "1"
        else re.search(";16[BLN]", str(arguments))
        for codec, _, _, arguments in image.tile
    )


def _pixels(
    file: Path, image: Any, size: tuple[int, int], channels: int, changes: dict[str, list[str]]
) -> Any:
    if _has_deep_pixels(image):
        raise DataError(f"{file} has more than 8 bits a pixel. Load such images as an array.")
    if channels not in (1, 3, 4):
        raise DataError(f"Image files cannot give {channels} channels. Pass an array.")
    if getattr(image, "is_animated", False) and image.format != "MPO":  # a photo and its preview
        changes["Of several pages or frames, the first is read"].append(str(file))
    if _orientation(image) is None:
        changes["Not turned upright, since the EXIF data is damaged"].append(str(file))
    else:
        image = ImageOps.exif_transpose(image)
    if channels != 4 and image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getextrema()[3][0] < 255:
            changes["What is transparent is read as white"].append(str(file))
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = image.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
    return np.atleast_3d(np.asarray(ImageOps.fit(image, size, Image.Resampling.BICUBIC)))
