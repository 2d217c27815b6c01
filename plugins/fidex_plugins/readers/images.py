"""Image files, one or a folder of them, as one 8-bit array."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fidex_core import DataError, FidexWarning, FileRows, Inputs, check_size, counted
from fidex_core.options import refusal, whole
from fidex_plugins.readers.registration import IMAGE_SUFFIXES

__all__ = ["read_images"]

_USUAL_SIDE, _LONGEST_KEPT = 224, 512
_GRAY_MODES = ("1", "L", "LA")
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


def read_images(
    path: Path | str, size: int | Sequence[int] | None = None, inputs: Inputs | None = None
) -> FileRows:
    """The images as `X`, in the order of their paths. The folders that hold them are `y`.

    Each is turned upright, scaled to fill `size` (one side, or height and width) and cropped in
    the middle. By default, that is the size that the model takes, or else the one that all have.
    """
    path, inputs = Path(path), inputs or Inputs()
    files = _files(path)
    height, width, channels = _size(files, size, inputs)
    check_size((len(files), height, width, channels))
    is_first = inputs.channel_axis == 0
    images = np.empty((len(files), height, width, channels), dtype=np.uint8)
    for i, file in enumerate(files):
        with _opened(file) as image:
            images[i] = _pixels(file, image, height, width, channels)
    if is_first:
        images = np.ascontiguousarray(np.moveaxis(images, -1, 1))
    images.flags.writeable = False  # so that nothing needs a copy
    folders = [file.relative_to(path).parts[:-1] for file in files] if path.is_dir() else [()]
    labels = np.array([parts[0] for parts in folders]) if all(folders) else None
    if labels is None and any(folders):
        warnings.warn(
            f"{files[folders.index(())]} is in no subfolder, so no subfolder is taken for a label.",
            FidexWarning,
            stacklevel=2,
        )
    return FileRows(
        images[..., 0] if channels == 1 and inputs.channel_axis is None else images, labels
    )


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and file.is_file()
    ]
    if not files:
        raise DataError(f"{path} holds no image. Expected files that end in {IMAGE_SUFFIXES}.")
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
    sizes, is_gray = set(), True
    for file in files:
        with _opened(file) as image:
            is_sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
            sizes.add(image.size if is_sideways else (image.height, image.width))
            is_gray &= image.mode in _GRAY_MODES
    channels = inputs.image_size[2] if inputs.image_size else 1 if is_gray else 3
    if size is not None:
        sides = [size] * 2 if np.ndim(size) == 0 else size
        if len(sides) != 2:
            raise refusal("size", size, "one side, or the height and the width")
        return whole("size", sides[0]), whole("size", sides[1]), channels
    if len(sizes) == 1 and max(max(sizes)) <= _LONGEST_KEPT:
        return (*sizes.pop(), channels)
    warnings.warn(
        f"{counted(len(files), 'image')} {'of several sizes' if len(sizes) > 1 else 'so large'} "
        f"were scaled and cropped to {_USUAL_SIDE} × {_USUAL_SIDE}. For another size, give the "
        "adapter option input_shape, or the reader's option size.",
        FidexWarning,
        stacklevel=2,
    )
    return _USUAL_SIDE, _USUAL_SIDE, channels


def _pixels(file: Path, image: Image.Image, height: int, width: int, channels: int) -> Any:
    if image.mode[0] in "IF":
        raise DataError(f"{file} has more than 8 bits a pixel. Load such images as an array.")
    if channels not in (1, 3, 4):
        raise DataError(f"Image files cannot give {channels} channels. Pass an array.")
    upright = ImageOps.exif_transpose(image).convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
    fitted = ImageOps.fit(upright, (width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(fitted))
