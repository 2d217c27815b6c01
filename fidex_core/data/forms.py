"""The containers that users hold rows in, so that a model gets rows the way it knows them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data import containers
from fidex_core.data.casting import cast
from fidex_core.data.containers import is_a
from fidex_core.data.schema import Inputs, Schema

if TYPE_CHECKING:
    import pandas as pd


class Form(ABC):
    """Builds rows in the container, and with the types, of the reference rows.

    `inputs` is None where no model will see them.
    """

    inputs: Inputs | None = None
    dtype: np.dtype[Any] = np.dtype(object)

    @abstractmethod
    def build(self, schema: Schema, values: NDArray[Any]) -> Any: ...

    def adopt(self, data: Any, schema: Schema, values: NDArray[Any]) -> Any:
        """A copy of the user's own rows, if they have this form. `values` may have lost digits."""
        is_alike = isinstance(data, np.ndarray) and data.dtype == self.dtype
        return data.copy() if is_alike and schema.image_shape is None else None

    def sparse(self, matrix: Any) -> Any:
        """A sparse matrix of ours as a CSR matrix, in the user's kind and type if that is one."""
        return matrix.tocsr()

    def deliver(self, rows: Any) -> Any:
        """Built or adopted rows, in the container that the model takes."""
        return rows


def form_of(X: Any, data: Any, schema: Schema, inputs: Inputs) -> Form:
    """The form of the user's `X`, which was unpacked as `data`."""
    form: Form
    if containers.is_sparse(data):
        form = SparseForm(data)
    elif inputs.container == "records":
        form = RecordsForm(schema, containers.as_pandas(data), X)
    elif containers.is_numeric(data):
        form = ArrayForm(data.dtype)
    else:
        form = _frame_form(X, data, schema, inputs)
    form.inputs = inputs
    return form


def _frame_form(X: Any, data: Any, schema: Schema, inputs: Inputs) -> Form:
    frame = containers.as_pandas(data)
    if inputs.container == "texts" or (isinstance(data, np.ndarray) and containers.is_texts(X)):
        return TextsForm(schema, frame, X)
    if isinstance(data, np.ndarray):
        return ObjectArrayForm(schema, frame, inputs.gaps)
    # polars has no NaN for text, so a model that learnt one gets pandas.
    if is_a(data, "polars", "DataFrame") and not any(
        gap is not None and schema.features[j].kind == "category" and data[:, j].has_nulls()
        for j, gap in inputs.gaps.items()
    ):
        return PolarsForm(schema, frame, data)
    return PandasForm(schema, frame, inputs.gaps)


class ArrayForm(Form):
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        # Objects, because a float64 cannot hold every code that an int64 can.
        numbers = values if schema.all_numbers else values.astype(object)
        for j, feature in enumerate(() if schema.all_numbers else schema.features):
            if feature.kind == "category":
                numbers[:, j] = feature.categories_at(values[:, j].astype(np.float64), np.nan)
        shape = schema.image_shape or (len(schema),)
        return cast(numbers, self.dtype).reshape(len(values), *shape)


class SparseForm(ArrayForm):
    def __init__(self, matrix: Any) -> None:
        super().__init__(matrix.dtype)
        self.container = type(matrix)

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        numbers = super().build(schema, values)
        stored = np.nonzero(~np.isnan(numbers) if schema.absent_is_missing else numbers)
        places = tuple(axis.astype(np.int32) for axis in stored)  # scikit-learn's trees need that
        return self.container((numbers[stored], places), shape=numbers.shape)

    def sparse(self, matrix: Any) -> Any:
        made = self.container(matrix, dtype=self.dtype)
        made.indices, made.indptr = made.indices.astype(np.int32), made.indptr.astype(np.int32)
        return made

    def adopt(self, data: Any, schema: Schema, values: NDArray[Any]) -> Any:
        return None


class PandasForm(Form):
    def __init__(self, schema: Schema, frame: pd.DataFrame, gaps: Mapping[int, Any]) -> None:
        from fidex_core.data.columns import layouts

        self.columns = frame.columns
        self.dtypes = frame.dtypes.tolist()
        self.layouts = layouts(schema, frame, gaps)
        self.settled = [j for j, layout in enumerate(self.layouts) if layout.has_one_gap]
        self.is_one_block = (
            schema.all_numbers
            and isinstance(self.dtypes[0], np.dtype)
            and self.dtypes[0].kind in "iuf"
            and len(set(self.dtypes)) == 1
            and not self.settled
        )

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        import pandas as pd

        from fidex_core.data.columns import decode

        if self.is_one_block:
            return pd.DataFrame(cast(values, self.dtypes[0]), columns=self.columns, copy=False)
        columns = map(decode, schema.features, values.T, self.layouts)
        return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(self.columns, axis=1)

    def adopt(self, data: Any, schema: Schema, values: NDArray[Any]) -> Any:
        import pandas as pd

        if not (
            isinstance(data, pd.DataFrame)
            and data.columns.equals(self.columns)
            and all(map(_same_dtype, data.dtypes.tolist(), self.dtypes))
        ):
            return None
        # From version 3 on, pandas itself copies before either side writes.
        own = data.copy(deep=pd.__version__.startswith("2."))
        for j in self.settled:
            cells = own.iloc[:, j].to_numpy(dtype=object, copy=True)
            cells[np.isnan(values[:, j])] = self.layouts[j].gap
            own.isetitem(j, pd.Series(cells, own.index, dtype=object))
        return own


class ObjectArrayForm(PandasForm):
    def adopt(self, data: Any, schema: Schema, values: NDArray[Any]) -> Any:
        is_alike = isinstance(data, np.ndarray) and data.dtype == object
        return (
            super().adopt(containers.as_pandas(data.copy()), schema, values) if is_alike else None
        )

    def deliver(self, rows: Any) -> Any:
        return rows.to_numpy(dtype=object, copy=True)


class RecordsForm(PandasForm):
    """A dict a row. It leaves out a gap, unless the user's own dicts hold one under that key."""

    def __init__(self, schema: Schema, frame: pd.DataFrame, X: Any) -> None:
        import pandas as pd

        super().__init__(schema, frame, {})
        given = X if containers.is_records(X) else ()
        self.gaps = {
            key: cell for row in given for key, cell in row.items() if pd.isna(cell) is True
        }

    def deliver(self, rows: Any) -> Any:
        known = rows.notna().to_numpy().tolist()
        return [
            {
                key: cell if has else self.gaps[key]
                for (key, cell), has in zip(row.items(), present, strict=True)
                if has or key in self.gaps
            }
            for row, present in zip(rows.to_dict("records"), known, strict=True)
        ]


class TextsForm(PandasForm):
    """One text a row: a Series or an array if the user's rows were one, and else a list."""

    def __init__(self, schema: Schema, frame: pd.DataFrame, X: Any) -> None:
        super().__init__(schema, frame, {})
        self.series: Any = X.iloc[:0].copy() if is_a(X, "pandas", "Series") else None
        self.is_array = isinstance(X, np.ndarray)

    def deliver(self, rows: Any) -> Any:
        column = rows.iloc[:, 0]
        if self.series is None:
            return column.to_numpy(dtype=object, copy=True) if self.is_array else column.tolist()
        dtype = object if self.series.dtype == "category" else self.series.dtype
        return column.astype(dtype).rename(self.series.name)


class PolarsForm(PandasForm):
    def __init__(self, schema: Schema, frame: pd.DataFrame, original: Any) -> None:
        super().__init__(schema, frame, {})
        self.polars_schema = original.schema

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        import polars as pl

        columns = []
        for j, (name, column) in enumerate(super().build(schema, values).items()):
            cells = column.astype(object).where(column.notna(), None).tolist()
            if values.dtype == object and schema.features[j].kind == "number":  # with every digit
                cells = [cell if cell == cell else None for cell in values[:, j]]
            loose = pl.Series(name, cells, strict=False)
            exact = loose.cast(self.polars_schema[name], strict=False)
            loses_values = exact.null_count() > loose.null_count() or (
                exact.dtype.is_integer() and (exact != loose).any()
            )
            columns.append(loose if loses_values else exact)
        return pl.DataFrame(columns)

    def adopt(self, data: Any, schema: Schema, values: NDArray[Any]) -> Any:
        is_alike = is_a(data, "polars", "DataFrame") and data.schema == self.polars_schema
        return data.clone() if is_alike else None


def _same_dtype(one: Any, other: Any) -> bool:
    # pandas calls two unordered categorical types equal even when their codes differ.
    return one is other or (
        bool(one == other)
        and (not hasattr(one, "categories") or one.categories.equals(other.categories))
    )
