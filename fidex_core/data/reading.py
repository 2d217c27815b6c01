"""Rows in any container, matched to a schema and encoded as one matrix of numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._text import listing
from fidex_core.data.forms import is_a, is_sparse
from fidex_core.data.schema import MAX_SPARSE_CELLS, Feature, Schema, check_size, holds_containers
from fidex_core.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def is_frame(data: Any) -> bool:
    return is_a(data, "pandas", "DataFrame") or is_a(data, "polars", "DataFrame")


def is_numeric(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind in "biuf"


def unpack(data: Any) -> tuple[Any, list[str] | None]:
    """`data` as a frame or an array, and its column names if it has any."""
    if is_sparse(data):
        check_size(data.shape, MAX_SPARSE_CELLS)
        return data.toarray(), None
    if is_a(data, "pandas", "Series"):
        return data.to_numpy()[None], _names(data.index)
    if isinstance(data, Mapping) and all(np.ndim(cell) == 0 for cell in data.values()):
        return np.array([list(data.values())], dtype=object), [str(name) for name in data]
    if isinstance(data, Mapping) or (
        isinstance(data, list) and data and isinstance(data[0], Mapping)
    ):
        import pandas as pd

        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise DataError(f"The columns do not make a table: {error}.") from error
    if is_a(data, "pyarrow", "Table"):
        data = data.to_pandas()
    if is_frame(data):
        return data, _names(data.columns)
    return _array(data), None


def as_pandas(data: Any) -> pd.DataFrame:
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if is_a(data, "polars", "DataFrame"):
        nested = [name for name, dtype in data.schema.items() if dtype.is_nested()]
        if nested:
            raise holds_containers(nested[0])
        return pd.DataFrame({column.name: column.to_numpy() for column in data})
    return pd.DataFrame(data, dtype=object) if _is_objects(data) else pd.DataFrame(data)


def select(
    data: Any, names: Sequence[str], wanted: Sequence[str], spelling: Callable[[str], str] = str
) -> tuple[Any, list[str]]:
    """The `wanted` columns of `data` in that order, with their names."""
    spelt = [spelling(name) for name in names]
    if spelt == list(wanted):
        return data, list(names)
    positions = {name: j for j, name in enumerate(spelt)}
    absent = [name for name in wanted if name not in positions]
    if absent:
        raise DataError(
            f"The data lacks the column{'s' * (len(absent) > 1)} {listing(absent)}. "
            f"It has {listing(names)}. Columns are matched by name: add or rename them."
        )
    needed = set(wanted)
    twice = {name for j, name in enumerate(spelt) if positions[name] != j and name in needed}
    if twice:
        raise DataError(f"Column names must be unique, but these repeat: {listing(sorted(twice))}.")
    order = [positions[name] for name in wanted]
    picked = data.iloc[:, order] if is_a(data, "pandas", "DataFrame") else data[:, order]
    return picked, [names[j] for j in order]


def align(schema: Schema, data: Any) -> Any:
    """`data` as a frame or matrix with the schema's columns. One row alone is a batch of one."""
    is_labelled = is_frame(data) or is_a(data, "pandas", "Series")
    data, names = unpack(data)
    check_size(data.shape)
    if names is None and is_labelled and all(map(str.isdecimal, schema.names)):
        names = [str(j) for j in range(data.shape[1])]
    wanted = None if names is None else _wanted(schema, names)
    if names is not None and wanted is not None:
        data, _ = select(data, names, wanted)
    elif isinstance(data, np.ndarray):
        data = _as_matrix(schema, data)
    if data.shape[1] != len(schema):
        raise DataError(
            f"The rows have {data.shape[1]} features, but {len(schema)} are expected: "
            f"{listing(schema.names, 4)}. Pass those, in that order."
        )
    return data


def _wanted(schema: Schema, names: Sequence[str]) -> Sequence[str] | None:
    """The names to pick from these, or None if they say nothing and columns go by position."""
    if schema.named or set(schema.names) <= set(names):
        return schema.names
    numbered = [str(j) for j in range(len(schema))]
    if set(numbered) <= set(names):
        return numbered
    # Names such as x1, x2, x3 are the user's own. With x0 among them they are ours, mistyped.
    return schema.names if schema.names[0] in names else None


def encode(schema: Schema, data: Any) -> tuple[Schema, NDArray[Any]]:
    """Aligned rows as a new read-only matrix, and the schema with any new categories added."""
    values = _plain_numbers(data) if schema.all_numbers else None
    if values is None and len(data) == 1:
        values = _plain_row(schema, data)
    if values is None:
        from fidex_core.data import columns

        values = np.empty(data.shape, order="F")
        features = list(schema.features)
        for j, (_, column) in enumerate(as_pandas(data).items()):
            features[j], values[:, j] = columns.encode(features[j], column)
        if any(new is not old for new, old in zip(features, schema.features, strict=True)):
            schema = replace(schema, features=tuple(features))
    if values.dtype.kind == "f" and np.isinf(values).any():
        row, j = np.argwhere(np.isinf(values))[0]
        raise DataError(
            f"Column {schema.names[j]!r} is infinite in row {row}. Expected finite numbers: "
            "replace infinities with a large number, or with NaN for a missing value."
        )
    values.flags.writeable = False
    return schema, values


def _plain_numbers(data: Any) -> NDArray[Any] | None:
    """The quick way for rows that hold nothing but numbers. Images keep their small types."""
    if is_numeric(data):
        return data.astype(data.dtype if data.dtype in (np.uint8, np.float32) else np.float64)
    if is_a(data, "pandas", "DataFrame") and all(d.kind in "biuf" for d in data.dtypes.tolist()):
        return data.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    if is_a(data, "polars", "DataFrame") and all(dtype.is_numeric() for dtype in data.dtypes):
        return data.cast(float).to_numpy().copy(order="K")
    return None


def _plain_row(schema: Schema, data: Any) -> NDArray[np.float64] | None:
    """The quick way for one row of numbers, gaps and known categories."""
    if is_a(data, "polars", "DataFrame"):
        row = data.row(0)
    else:
        row = (data.to_numpy(dtype=object) if is_frame(data) else data)[0]
    cells = list(map(_plain_cell, schema.features, row))
    return None if None in cells else np.array([cells], dtype=np.float64)


def _plain_cell(feature: Feature, cell: Any) -> Any:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return math.nan
    if isinstance(cell, np.timedelta64):  # which numpy counts among its integers
        return None
    if feature.kind == "category" and isinstance(cell, (str, *_NUMBERS)):
        return feature.codes.get(cell.item() if isinstance(cell, np.generic) else cell)
    return float(cell) if feature.kind == "number" and isinstance(cell, _NUMBERS) else None


def _is_objects(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype == object


def _names(labels: Sequence[Any]) -> list[str] | None:
    names = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    return None if names == list(range(len(names))) else [str(name) for name in names]


def _array(data: Any) -> NDArray[Any]:
    try:
        array = np.ma.filled(data.astype(float), np.nan) if np.ma.isMA(data) else np.asarray(data)
        if array.dtype.kind in "US":
            # numpy would turn the numbers of a mixed list into text.
            array = np.array(data, dtype=object)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"The rows do not make an array: {error}") from error
    if array.ndim == 0:
        raise DataError(
            f"Expected rows as an array, a pandas or polars frame, or a dict, "
            f"but got {type(data).__name__}."
        )
    return array


def _as_matrix(schema: Schema, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 1:
        return array[None]
    if schema.image_shape is not None:
        expected = _squeezed(schema.image_shape)
        if expected in (_squeezed(array.shape), _squeezed(array.shape[1:])):
            return array.reshape(-1, len(schema))
        if array.shape[1:] != (len(schema),):
            raise DataError(
                f"Expected images of shape {schema.image_shape}, but got an array of "
                f"shape {array.shape}."
            )
    if array.ndim > 2:
        raise DataError(f"Expected rows × {len(schema)} features, but got shape {array.shape}.")
    return array


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
