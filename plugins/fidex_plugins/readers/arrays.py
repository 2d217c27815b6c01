"""NumPy's files: .npy and .npz. Sizes are checked before loading, and no pickle is read."""

import zipfile
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from fidex_core import DataError, FileRows, check_size, listing

_ROWS = ("x_train", "x", "data", "images", "features")
_LABELS = ("y_train", "y", "target", "labels")


def read_npy(path: Path) -> NDArray[Any]:
    with path.open("rb") as stream:
        return _load(stream)


def read_npz(path: Path, target: str | None = None, prefer_test: bool = False) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def load(*names: str) -> Any:
            """The first of these arrays that the file has, or None."""
            for name in filter(None, map(members.get, names)):
                with archive.open(name) as stream:
                    return _load(stream)
            return None

        if {"format", "shape", "data"} <= set(members):
            for name in members.values():
                with archive.open(name) as stream:
                    _check_header(stream)
            return sparse.load_npz(path)

        labels: Sequence[str] = _LABELS
        if target is not None:  # an array, or else a column of the rows
            labels = [target.lower()] if target.lower() in members else []
        has_test = "x_test" in members
        if has_test and (prefer_test or not set(_ROWS) & set(members)):
            X, has_test = load("x_test"), False
            y = load(*(f"{name.removesuffix('_train')}_test" for name in labels))
        else:
            others = [name for name in members if name not in labels]
            X, y = load(*_ROWS, *(others if len(others) == 1 else ())), load(*labels)
        if X is None:
            raise DataError(
                f"The file has the arrays {listing(members)}. Expected the rows as 'x' or "
                "'x_train', and any labels as 'y' or 'y_train'."
            )
        names, class_names = (_texts(load(name)) for name in ("feature_names", "class_names"))
    if y is not None:
        y = y.astype(str) if y.dtype.kind == "S" else y
        y = y[:, 0] if y.shape[1:] == (1,) else y
    return FileRows(X, y, names, class_names, has_test)


def _load(stream: IO[bytes]) -> NDArray[Any]:
    _check_header(stream)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _check_header(stream: IO[bytes]) -> None:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise DataError(
            "An array holds Python objects, and loading those would run code. Save a table of "
            "mixed types as CSV or Parquet, and text arrays with .astype(str)."
        )
    # A long text takes the memory of many numbers.
    cells = max(len(dtype.names or "1"), dtype.itemsize // 8)
    check_size((prod(shape[:1]), prod(shape[1:]) * cells))


def _texts(array: NDArray[Any] | None) -> list[str] | None:
    return None if array is None else array.ravel().astype(str).tolist()
