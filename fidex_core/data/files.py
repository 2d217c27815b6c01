"""What a reader hands back when a frame or an array does not say it all, and images by path."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fidex_core.data.schema import Inputs
from fidex_core.discovery.registry import Entry, registry
from fidex_core.errors import DataError


@dataclass(frozen=True)
class FileRows:
    """The rows `X` of a data file, with its labels `y` and its names, if it keeps them apart.

    `has_test` says that the reader gives other rows when it is called with `prefer_test=True`.

    `is_text` is for a format whose cells have no types. `X` is then a frame of strings, indexed by
    line number, and the type of each column is worked out from the model or the cells.
    """

    X: Any
    y: Any = None
    feature_names: Sequence[str] | None = None
    class_names: Sequence[str] | None = None
    has_test: bool = False
    is_text: bool = False


def list_files(path: Path) -> dict[Path, tuple[str, ...]]:
    """The files of a folder or a pattern, in order, each with the parts of its path below that.

    Links are followed. Hidden files and folders are passed over.
    """
    if path.exists():
        return {f: f.relative_to(path).parts for f in _files_below(path, ())}
    depth = next((i for i, part in enumerate(path.parts) if glob.escape(part) != part), 0)
    found = map(Path, glob.glob(str(path), recursive=True))
    return {f: f.parts[depth:] for f in sorted({f for p in found for f in _files_below(p, ())})}


def _files_below(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # a link may lead back up
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _files_below(child, (*above, real))


def reader_for(path: Path) -> Entry | None:
    """The reader that knows this file's ending, or most of those in this folder or pattern."""
    files = [path] if path.is_file() else list_files(path)
    readers = [reader for f in files if (reader := registry().for_file("reader", f.name))]
    counts = Counter(reader.spec.name for reader in readers)
    return max(readers, key=lambda reader: counts[reader.spec.name], default=None)


def is_path(X: Any) -> bool:
    return isinstance(X, str | os.PathLike)


def images_at(X: Any, inputs: Inputs) -> Any:
    """The images in a file or a folder, as an array."""
    path = Path(X)
    reader = reader_for(path) if os.path.exists(path) else None
    if reader is None or not getattr(reader.spec, "of_images", False):
        raise DataError(
            "Expected rows as an array, a pandas or polars frame, a dict or a list of texts, or "
            f"the path of images, but got {type(X).__name__} {str(X)[:200]!r}."
        )
    options = {"inputs": inputs} if "inputs" in (reader.option_names(1) or ()) else {}
    found = reader.call(path, **options)
    return found.X if isinstance(found, FileRows) else found
