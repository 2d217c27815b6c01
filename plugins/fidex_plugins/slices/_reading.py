"""Rows and their numbers as users give them, with no model to say how to read them."""

from typing import Any

import numpy as np
import pandas as pd

from fidex_core import DataError, Inputs, Table, aligned, represented
from fidex_plugins.search.kernels.boxes import Array

_MOST_CELLS = 30_000_000
_FLAGS = {"true": 1, "false": 0}
_VALUES = "fidex: the values"


def in_memory(X: Any, values: Any, seed: int) -> tuple[Any, Any, list[str]]:
    """The rows, their values, which may name a column, and a note if they are a Dask sample."""
    notes, name = [], getattr(values, "name", None)
    if hasattr(X, "map_partitions"):
        if hasattr(values, "map_partitions"):
            X, values = X.assign(**{_VALUES: values}), _VALUES
        elif not isinstance(values, str | None):
            raise DataError("With a Dask frame, pass the name of a column, or a Dask series.")
        count, most = len(X), _MOST_CELLS // len(X.columns)
        X = (
            X.sample(frac=most / count, random_state=seed % 2**32) if count > most else X
        ).compute()
        notes = [f"These are a random {len(X):,} of a Dask frame's {count:,} rows."] * (
            count > most
        )
    if isinstance(values, str):
        if values not in getattr(X, "columns", ()):
            raise DataError(f"The rows have no column {values!r}.")
        X, values = X[[c for c in X.columns if c != values]], X[values]
        values = values.rename(name) if values.name == _VALUES else values
    return X, values, notes


def with_features(rows: Table, representation: str | None) -> Table:
    """Images get regions and texts words, unless another representation is named."""
    usual = "regions" if rows.schema.image_shape else None
    return represented(rows, Inputs(), representation or usual, {})


def as_numbers(name: str, values: Any, rows: Table) -> Array:
    cells = np.asarray(aligned(name, values, rows.index))
    if cells.shape not in ((len(rows),), (len(rows), 1)):
        raise DataError(
            f"{name} has shape {cells.shape}. Expected {len(rows):,} numbers, one a row."
        )
    if cells.dtype.kind in "OU":  # as a text file gives them
        cells = np.array([_FLAGS.get(str(cell).lower(), cell) for cell in cells.flat], dtype=object)
    numbers = pd.to_numeric(cells.ravel(), errors="coerce").astype(np.float64)
    if (is_bad := ~np.isfinite(numbers) | (cells.dtype.kind in "mM")).any():
        raise DataError(
            f"{name} has {cells.flat[is_bad.argmax()]} in row {is_bad.argmax()}. Expected a finite "
            "number, or True or False, for every row."
        )
    return numbers
