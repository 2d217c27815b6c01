"""The containers that users hold rows in, so that a model gets rows the way it knows them."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.casting import cast, categories_at
from fidex_core.data.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: a user who holds such a value has imported its module."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


class Form(ABC):
    """Builds rows in the container, and with the types, of the reference rows."""

    @abstractmethod
    def build(self, schema: Schema, values: NDArray[Any]) -> Any: ...

    def fits(self, frame: Any) -> bool:
        """Whether the model can be given this frame as it is."""
        return False


class ArrayForm(Form):
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        numbers = values if schema.all_numbers else _categories_as_numbers(schema, values)
        shape = schema.image_shape or (len(schema),)
        return cast(numbers, self.dtype).reshape(len(values), *shape)


class SparseForm(ArrayForm):
    def __init__(self, matrix: Any) -> None:
        super().__init__(matrix.dtype)
        self.container = type(matrix.tocsr())

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        return self.container(super().build(schema, values))


class PandasForm(Form):
    def __init__(self, schema: Schema, frame: pd.DataFrame) -> None:
        from fidex_core.data.columns import Layout

        self.columns = frame.columns
        self.dtypes = frame.dtypes.tolist()
        self.layouts = [
            Layout.of(feature, frame.iloc[:, j]) if dtype == np.object_ else Layout(dtype)
            for j, (feature, dtype) in enumerate(zip(schema.features, self.dtypes, strict=True))
        ]
        self.is_one_block = (
            schema.all_numbers
            and isinstance(self.dtypes[0], np.dtype)
            and self.dtypes[0].kind in "iuf"
            and len(set(self.dtypes)) == 1
        )

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        import pandas as pd

        from fidex_core.data.columns import decode

        if self.is_one_block:
            return pd.DataFrame(cast(values, self.dtypes[0]), columns=self.columns, copy=False)
        columns = map(decode, schema.features, values.T, self.layouts)
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = self.columns
        return frame

    def fits(self, frame: Any) -> bool:
        return (
            is_a(frame, "pandas", "DataFrame")
            and frame.columns.equals(self.columns)
            and all(map(_same_dtype, frame.dtypes.tolist(), self.dtypes))
        )


class ObjectArrayForm(PandasForm):
    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        return super().build(schema, values).to_numpy(dtype=object, copy=True)

    def fits(self, frame: Any) -> bool:
        return False


class PolarsForm(PandasForm):
    def __init__(self, schema: Schema, frame: pd.DataFrame, original: Any) -> None:
        super().__init__(schema, frame)
        self.polars_schema = original.schema

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        import polars as pl

        columns = []
        for name, column in super().build(schema, values).items():
            cells = column.astype(object).where(column.notna(), None).tolist()
            loose = pl.Series(name, cells, strict=False)
            exact = loose.cast(self.polars_schema[name], strict=False)
            loses_values = exact.null_count() > loose.null_count() or (
                exact.dtype.is_integer() and (exact != loose).any()
            )
            columns.append(loose if loses_values else exact)
        return pl.DataFrame(columns)

    def fits(self, frame: Any) -> bool:
        return is_a(frame, "polars", "DataFrame") and frame.schema == self.polars_schema


def _same_dtype(one: Any, other: Any) -> bool:
    # pandas calls two unordered categorical types equal even when their codes differ.
    return one is other or (
        bool(one == other)
        and (not hasattr(one, "categories") or one.categories.equals(other.categories))
    )


def _categories_as_numbers(schema: Schema, values: NDArray[Any]) -> NDArray[np.object_]:
    # Objects, because a float64 cannot hold every code that an int64 can.
    numbers = values.astype(object)
    for j, feature in enumerate(schema.features):
        if feature.kind == "category":
            codes = np.nan_to_num(values[:, j], nan=-1).astype(np.intp)
            numbers[:, j] = categories_at(feature, codes, np.nan, {})
    return numbers
