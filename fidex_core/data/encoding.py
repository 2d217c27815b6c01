"""Aligned rows as one matrix of numbers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.containers import as_pandas, is_a, is_frame, is_numeric
from fidex_core.data.schema import MAX_SPARSE_CELLS, Feature, Schema, check_size
from fidex_core.errors import DataError

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
# From this size on, a table is kept in the smallest type that holds it exactly.
_WIDE_COLUMNS, _WIDE_CELLS = 100, 1 << 20


def encode(schema: Schema, data: Any) -> tuple[Schema, NDArray[Any]]:
    """The matrix, and the schema with any new categories added."""
    values = _plain_numbers(data) if schema.all_numbers else None
    if values is None and len(data) == 1:
        values = _plain_row(schema, data)
    if values is not None:
        return schema, values
    from fidex_core.data import columns

    values = np.empty(data.shape, np.uint8 if _is_wide(data) else np.float64, order="F")
    features = list(schema.features)
    for j, (_, column) in enumerate(as_pandas(data).items()):
        features[j], numbers = columns.encode(features[j], column)
        values = values.astype(_holding(numbers, values.dtype), copy=False)
        values[:, j] = numbers
    if any(new is not old for new, old in zip(features, schema.features, strict=True)):
        schema = replace(schema, features=tuple(features))
    return schema, values


def dense(schema: Schema, matrix: Any) -> NDArray[Any]:
    """The values of sparse rows."""
    check_size(matrix.shape, MAX_SPARSE_CELLS)
    numbers = matrix.astype(dense_type(matrix), copy=False)
    if not schema.absent_is_missing:
        return numbers.toarray()
    values, stored = np.full(matrix.shape, np.nan, numbers.dtype), numbers.tocoo()
    values[stored.row, stored.col] = stored.data
    return values


def dense_type(matrix: Any) -> Any:
    return np.float32 if matrix.dtype == np.float32 else np.float64


def rounded_columns(schema: Schema, data: Any, values: NDArray[Any]) -> list[str]:
    """The columns with whole numbers that a float64 cannot hold. Infinities are refused."""
    if values.dtype.kind != "f" or not values.size:
        return []
    if np.abs([values.min(), values.max()]).max() < 2.0**53:  # much quicker than by column
        return []
    sizes = np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values))
    for j in np.flatnonzero(np.isinf(sizes))[:1]:
        row = np.isinf(values[:, j]).argmax()
        raise infinite(schema.names[j], row, data.index[row] if hasattr(data, "iloc") else row)
    large = (
        j for j in np.flatnonzero(sizes >= 2.0**53).tolist() if schema.features[j].kind == "number"
    )
    return [schema.names[j] for j in large if any(n != float(n) for n in _whole(data, j).values())]


def exact(schema: Schema, data: Any, values: NDArray[Any], rounded: list[str]) -> NDArray[Any]:
    """`values` as objects, with every digit of the whole numbers in the `rounded` columns."""
    cells = values.astype(object)
    for j in map(schema.position, rounded):
        for i, number in _whole(data, j).items():
            cells[i, j] = number
    return cells


def _whole(data: Any, j: int) -> dict[int, int]:
    cells = getattr(data, "iloc", data)[:, j]
    return {i: int(cell) for i, cell in enumerate(cells) if isinstance(cell, int | np.integer)}


def infinite(name: str, row: Any, label: Any) -> DataError:
    """A frame may be a part of the user's rows, so its own `label` for the row is the surer."""
    where = f"row {row}" if str(label) == str(row) else f"the row with index {label}"
    return DataError(
        f"Column {name!r} is infinite in {where}. Expected finite numbers: "
        "replace infinities with a large number, or with NaN for a missing value."
    )


def _is_wide(data: Any) -> bool:
    return data.shape[1] >= _WIDE_COLUMNS and math.prod(data.shape) >= _WIDE_CELLS


def _holding(numbers: NDArray[np.float64], least: np.dtype[Any]) -> Any:
    """The smallest of our types, from `least` on, that holds these numbers exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.float32):
            if np.can_cast(least, dtype) and np.array_equal(numbers.astype(dtype), numbers, True):
                return dtype
    return np.float64


def _plain_numbers(data: Any) -> NDArray[Any] | None:
    """The quick way for rows that hold nothing but numbers. Images keep their small types."""
    if is_numeric(data) and data.dtype in (np.uint8, np.float32):
        return data if _is_frozen(data) else data.copy()
    if is_numeric(data):
        if not _is_wide(data) or data.itemsize > 2:
            return data.astype(np.float64)
        return data.astype(np.uint8 if data.itemsize == 1 and data.min() >= 0 else np.float32)
    if is_a(data, "pandas", "DataFrame"):
        dtypes = set(data.dtypes.tolist())
        is_small = _is_wide(data) and any(getattr(d, "itemsize", 8) < 8 for d in dtypes)
        if not is_small and all(dtype.kind in "biuf" for dtype in dtypes):
            return data.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    elif is_frame(data) and not _is_wide(data) and all(d.is_numeric() for d in data.dtypes):
        return data.cast(float).to_numpy().copy(order="K")
    return None


def _is_frozen(array: Any) -> bool:
    """Whether nothing can change this array, such as one mapped from a file for reading."""
    while isinstance(array.base, np.ndarray) and not array.flags.writeable:
        array = array.base
    return not array.flags.writeable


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
