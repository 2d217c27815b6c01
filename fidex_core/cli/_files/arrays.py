"""NumPy's files: .npy and .npz. Sizes are checked before loading, and no pickle is read."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.typing import NDArray

from fidex_core._text import listing
from fidex_core.cli._files.header import by_name, by_position
from fidex_core.cli._files.request import Expected, Reading, Rows, parsing
from fidex_core.cli._files.tables import from_frame
from fidex_core.data.schema import MAX_SPARSE_CELLS, check_size
from fidex_core.errors import DataError

_ROWS = ("x_train", "x", "data", "images", "features")
_LABELS = ("y_train", "y", "target", "labels")


def read_npy(path: Path, reading: Reading, expected: Expected) -> Rows:
    with parsing("an .npy file"), path.open("rb") as stream:
        array = _load(stream)
    return _rows(array, None, reading, expected)


def read_npz(path: Path, reading: Reading, expected: Expected, prefer_test: bool) -> Rows:
    with parsing("an .npz file"), zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def load(*names: str) -> Any:
            """The first of these arrays that the file has, or None."""
            name = next((members[name] for name in names if name in members), None)
            if name is None:
                return None
            with archive.open(name) as stream:
                return _load(stream)

        if {"format", "shape", "data"} <= set(members):
            from scipy import sparse

            check_size(load("shape").tolist(), MAX_SPARSE_CELLS)
            matrix = sparse.load_npz(path).tocsr()
            return _rows(matrix, None, reading, expected)

        target = (reading.target or "").lower()
        labels: Sequence[str] = _LABELS if reading.target is None else ()
        if target in members:
            labels, reading = [target], replace(reading, target=None)
        if "x_test" in members and (prefer_test or not set(_ROWS) & set(members)):
            X = load("x_test")
            y = load(*(f"{name.removesuffix('_train')}_test" for name in labels))
            has_test = False
        else:
            others = [name for name in members if name not in labels]
            X, y = load(*_ROWS, *(others if len(others) == 1 else ())), load(*labels)
            has_test = "x_test" in members
        if X is None:
            raise DataError(
                f"The file has the arrays {listing(members)}. Expected the rows as 'x' or "
                "'x_train', and any labels as 'y' or 'y_train'."
            )
        names, class_names = (_texts(load(name)) for name in ("feature_names", "class_names"))
    rows = _rows(X, names, reading, expected)
    if y is not None:
        y = y.astype(str) if y.dtype.kind == "S" else y
        rows = replace(rows, y=y[:, 0] if y.shape[1:] == (1,) else y)
    return replace(rows, class_names=class_names, has_test=has_test)


def _load(stream: IO[bytes]) -> NDArray[Any]:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise DataError(
            "An array holds Python objects, and loading those would run code. Save a table of "
            "mixed types as CSV or Parquet, and text arrays with .astype(str)."
        )
    check_size((prod(shape[:1]), prod(shape[1:]) * len(dtype.names or "1")))
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _texts(array: NDArray[Any] | None) -> list[str] | None:
    return None if array is None else array.ravel().astype(str).tolist()


def _rows(array: Any, header: list[str] | None, reading: Reading, expected: Expected) -> Rows:
    if array.dtype.names and array.ndim == 1:
        return from_frame(pd.DataFrame(array), reading, expected)
    if array.ndim < 2 or 0 in array.shape:
        raise DataError(
            f"The array has shape {array.shape}. Expected rows × features, or a batch of images."
        )
    if array.ndim > 2:
        if reading.target is not None:
            raise DataError(f"There is no array {reading.target!r} for --target.")
        return Rows(array, feature_names=reading.feature_names)
    width = array.shape[1]
    if header is None or reading.feature_names is not None:
        choice = by_position(width, reading, expected)
    elif len(header) == width:
        choice = by_name(header, reading, expected)
    else:
        raise DataError(f"feature_names has {len(header)} names for {width} columns.")
    labels = None
    if choice.target is not None:
        labels = array[:, [choice.target]]
        labels = (labels if isinstance(labels, np.ndarray) else labels.toarray()).ravel()
    is_whole = choice.features == list(range(width))
    return Rows(array if is_whole else array[:, choice.features], labels, choice.names)
