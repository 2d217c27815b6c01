"""Rows in any container as a frame or a matrix, with the columns that are wanted."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data.schema import Schema, check_sparse_shape, holds_containers, repeated
from fidex_core.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: a user who holds such a value has imported its module."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def is_frame(data: Any) -> bool:
    return is_a(data, "pandas", "DataFrame") or is_a(data, "polars", "DataFrame")


def is_partitioned(data: Any) -> bool:
    return is_a(data, "dask.dataframe", "DataFrame")


def is_numeric(data: Any) -> bool:
    return (isinstance(data, np.ndarray) or is_sparse(data)) and data.dtype.kind in "biuf"


def is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def is_texts(X: Any) -> bool:
    """Whether `X` is a flat sequence of strings, some of which may be missing."""
    if not (isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1) or is_sparse(X):
        return False
    gap_types = ("NoneType", "NAType")
    others = (cell for cell in X if not isinstance(cell, str))
    return any(isinstance(cell, str) for cell in X) and all(
        type(cell).__name__ in gap_types or (isinstance(cell, float) and cell != cell)
        for cell in others
    )


def as_pandas(data: Any) -> pd.DataFrame:
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if is_a(data, "polars", "DataFrame"):
        nested = [name for name, dtype in data.schema.items() if dtype.is_nested()]
        if nested:
            raise holds_containers(nested[0])
        return pd.DataFrame({column.name: column.to_numpy() for column in data})
    return pd.DataFrame(data, dtype=object if data.dtype == object else None, copy=False)


@dataclass(frozen=True)
class UserRows:
    """A frame, an array or a CSR matrix, with the user's labels for its columns and rows."""

    data: Any
    labels: Sequence[Any] | None = None
    index: Any = None

    @classmethod
    def of(cls, X: Any) -> UserRows:
        """A dict of single values, or a Series, is one row."""
        if is_sparse(X):
            X = X.reshape(1, -1) if X.ndim == 1 else X
            check_sparse_shape(X.shape)
            return cls(X.tocsr())
        if is_a(X, "pandas", "Series"):
            index = None if X.name is None else sys.modules["pandas"].Index([X.name])
            return cls(X.to_numpy()[None], X.index.tolist(), index)
        if isinstance(X, Mapping) and all(np.ndim(cell) == 0 for cell in X.values()):
            return cls(np.array([list(X.values())], dtype=object), list(X))
        if isinstance(X, Mapping) or is_records(X):
            import pandas as pd

            try:
                X = pd.DataFrame(X)
            except (ValueError, TypeError, AttributeError) as error:
                raise DataError(f"The columns do not make a table: {error}.") from error
        if is_partitioned(X):
            X = X.compute()
        if is_a(X, "pyarrow", "Table"):
            X = X.to_pandas()
        if is_a(X, "pandas", "DataFrame"):
            return cls(X, X.columns.tolist(), X.index)
        return cls(X, X.columns) if is_frame(X) else cls(_array(X))

    @classmethod
    def of_texts(cls, X: Any) -> UserRows:
        """One text a row."""
        cells = np.fromiter([X] if isinstance(X, str) else X, dtype=object)
        return cls(cells[:, None], None, X.index if is_a(X, "pandas", "Series") else None)

    @property
    def names(self) -> list[str] | None:
        """The columns' names, or None if they are only numbered from 0."""
        if self.labels is None or list(self.labels) == list(range(len(self.labels))):
            return None
        names = list(map(name_of, self.labels))
        return names if len(set(names)) == len(names) else list(map(str, self.labels))

    def select(
        self, wanted: Sequence[str], spelling: Callable[[str], str] = str, fill: bool = False
    ) -> UserRows:
        """The `wanted` columns, in that order. With `fill`, one that is absent is all gaps."""
        labels = self.labels or ()
        spelt = [spelling(name_of(label)) for label in labels]
        if spelt == list(wanted):
            return self
        places: dict[str, list[int]] = {}
        for j, label in enumerate(labels):
            # Libraries, and older rule files, each have their way to write two levels.
            others = (" ".join(map(str, label)), str(label)) if isinstance(label, tuple) else ()
            for name in {spelt[j], *map(spelling, others)}:
                places.setdefault(name, []).append(j)
        absent = [name for name in wanted if name not in places]
        if absent and fill:
            frame = as_pandas(self.data).set_axis(spelt, axis=1).reindex(columns=wanted)
            return UserRows(frame, wanted, self.index)
        if absent:
            raise DataError(
                f"The data lacks the column{'s' * (len(absent) > 1)} {listing(absent)}. "
                f"It has {listing(spelt)}. Columns are matched by name: add or rename them."
            )
        if twice := [name for name in wanted if len(places[name]) > 1]:
            raise repeated(twice)
        order = [places[name][0] for name in wanted]
        cells = self.data.iloc if is_a(self.data, "pandas", "DataFrame") else self.data
        return UserRows(cells[:, order], [labels[j] for j in order], self.index)


def matched(X: Any, schema: Schema) -> UserRows:
    """`X` with the schema's columns, and images flat. One row alone is a batch of one."""
    if len(schema) == 1 and _is_column_of_texts(X, schema.names[0]):
        return UserRows.of_texts(X)
    given = UserRows.of(X)
    if wanted := _wanted(schema, given):
        is_keyed = isinstance(X, Mapping) or is_records(X)
        given = given.select(wanted, fill=is_keyed and schema.absent_is_missing)
    elif isinstance(given.data, np.ndarray):
        given = replace(given, data=_as_matrix(schema, given.data))
    if given.data.shape[1] != len(schema):
        raise DataError(
            f"The rows have {given.data.shape[1]} features, but {len(schema)} are expected: "
            f"{listing(schema.names, 4)}. Pass those, in that order."
        )
    return given


def _is_column_of_texts(X: Any, name: str) -> bool:
    is_one_row = is_a(X, "pandas", "Series") and name in X.index
    is_none = isinstance(X, list) and not X
    return isinstance(X, str) or is_none or (not is_one_row and is_texts(X))


def _wanted(schema: Schema, given: UserRows) -> Sequence[str] | None:
    """The names to pick, or None if those given say nothing and columns go by position."""
    names = given.names
    if names is None:
        is_numbered = given.labels is not None and all(map(str.isdecimal, schema.names))
        return schema.names if is_numbered else None
    if schema.named or set(schema.names) <= set(names):
        return schema.names
    numbered = [str(j) for j in range(len(schema))]
    if set(numbered) <= set(names):
        return numbered
    # Names such as x1, x2, x3 are the user's own. With x0 among them they are ours, mistyped.
    return schema.names if schema.names[0] in names else None


def name_of(label: Any) -> str:
    levels = label if isinstance(label, tuple) else (label,)
    return " ".join(filter(None, map(str, levels)))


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
