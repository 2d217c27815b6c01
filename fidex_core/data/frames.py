"""The forms of rows whose columns each have a type. They are built as a pandas frame."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core.data.containers import as_pandas, is_a, is_records, is_texts
from fidex_core.data.forms import Form, cast
from fidex_core.data.schema import Feature, Inputs, Kind, Plain, Schema, plain
from fidex_core.data.times import from_microseconds


def frame_form(X: Any, data: Any, schema: Schema, inputs: Inputs) -> Form:
    """The form of the user's `X`, which was unpacked as `data`."""
    frame, is_array = as_pandas(data), isinstance(data, np.ndarray)
    with_own_gaps = replace(inputs, gaps={})
    if inputs.container == "records":
        rows = X if is_records(X) else ()
        gaps = {key: cell for row in rows for key, cell in row.items() if pd.isna(cell) is True}
        return RecordsForm(schema, frame, with_own_gaps, gaps)
    if inputs.container == "texts" or (is_array and is_texts(X)):
        like = X.iloc[:0].copy() if isinstance(X, pd.Series) else type(X)
        return TextsForm(schema, frame, with_own_gaps, like)
    # polars has no NaN for text, so a model that learnt one gets pandas.
    if is_a(data, "polars", "DataFrame") and not any(
        inputs.gaps.get(j) is not None and data[:, j].has_nulls() for j in schema.categorical
    ):
        return PolarsForm(schema, frame, with_own_gaps, data.schema)
    return (ObjectArrayForm if is_array else FrameForm)(schema, frame, inputs)


class Layout(NamedTuple):
    """How a reference column writes its values.

    Encoders tell None from NaN, so `gap` is its own missing value; with `has_one_gap`, the model
    gets no other. `originals` holds the categories that rules know by their text, such as
    intervals. `days` is for `datetime.date` objects.
    """

    dtype: Any
    gap: Any = np.nan
    has_one_gap: bool = False
    originals: Mapping[Plain, Any] = {}
    days: bool = False


class FrameForm(Form):
    """A pandas frame. `like` is what a subclass must know of the user's own container."""

    def __init__(
        self, schema: Schema, frame: pd.DataFrame, inputs: Inputs, like: Any = None
    ) -> None:
        self.inputs, self.like, self.dtype = inputs, like, np.dtype(object)
        self.columns, self.dtypes = frame.columns, frame.dtypes.tolist()
        self.of_objects: dict[int, Layout] = {}
        for j, dtype in enumerate(self.dtypes):
            is_category = schema.features[j].kind == "category"
            learnt = [inputs.gaps[j]] if j in inputs.gaps else []
            has_other_gap = learnt and (learnt[0] is None or getattr(dtype, "na_value", 0) is pd.NA)
            holds_objects = dtype == np.object_ or isinstance(dtype, pd.IntervalDtype)
            if holds_objects or (is_category and has_other_gap):
                self.of_objects[j] = _of_objects(frame.iloc[:, j], is_category, learnt)
        is_plain = isinstance(self.dtypes[0], np.dtype) and self.dtypes[0].kind in "iuf"
        self.is_one_block = schema.all_numbers and is_plain and len(set(self.dtypes)) == 1

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        if self.is_one_block:
            return pd.DataFrame(cast(values, self.dtypes[0]), columns=self.columns, copy=False)
        layouts = (self.of_objects.get(j) or Layout(dtype) for j, dtype in enumerate(self.dtypes))
        columns = map(_decoded, schema.features, values.T, layouts)
        return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(self.columns, axis=1)

    def adopt(self, schema: Schema, data: Any, values: Any) -> Any:
        is_alike = isinstance(data, pd.DataFrame) and data.columns.equals(self.columns)
        if not is_alike or not all(map(_same_dtype, data.dtypes.tolist(), self.dtypes)):
            return None
        # From version 3 on, pandas itself copies before either side writes.
        own = data.copy(deep=pd.__version__.startswith("2."))
        for j in (j for j, layout in self.of_objects.items() if layout.has_one_gap):
            cells = own.iloc[:, j].to_numpy(dtype=object, copy=True)
            cells[np.isnan(values[:, j])] = self.of_objects[j].gap
            own.isetitem(j, pd.Series(cells, own.index, dtype=object))
        return own


class ObjectArrayForm(FrameForm):
    def adopt(self, schema: Schema, data: Any, values: Any) -> Any:
        is_alike = isinstance(data, np.ndarray) and data.dtype == object
        return super().adopt(schema, as_pandas(data.copy()), values) if is_alike else None

    def deliver(self, rows: Any) -> Any:
        return rows.to_numpy(dtype=object, copy=True)


class RecordsForm(FrameForm):
    """A dict a row. It leaves out a gap, unless the user's own dicts hold one under that key."""

    def deliver(self, rows: Any) -> Any:
        return [
            {
                key: cell if has else self.like[key]
                for (key, cell), has in zip(row.items(), present, strict=True)
                if has or key in self.like
            }
            for row, present in zip(rows.to_dict("records"), rows.notna().to_numpy(), strict=True)
        ]


class TextsForm(FrameForm):
    """One text a row: a Series or an array if the user's rows were one, and else a list."""

    is_texts = True

    def deliver(self, rows: Any) -> Any:
        column, like = rows.iloc[:, 0], self.like
        if isinstance(like, pd.Series):
            dtype = object if like.dtype == "category" else like.dtype
            return column.astype(dtype).rename(like.name)
        is_array = issubclass(like, np.ndarray)
        return column.to_numpy(dtype=object, copy=True) if is_array else column.tolist()


class PolarsForm(FrameForm):
    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        import polars as pl

        columns = []
        for j, (name, column) in enumerate(super().build(schema, values).items()):
            cells = column.astype(object).where(column.notna(), None).tolist()
            if values.dtype == object and schema.features[j].kind == "number":  # with every digit
                cells = [cell if cell == cell else None for cell in values[:, j]]
            loose = pl.Series(name, cells, strict=False)
            exact = loose.cast(self.like[name], strict=False)
            loses_values = exact.null_count() > loose.null_count() or (
                exact.dtype.is_integer() and (exact != loose).any()
            )
            columns.append(loose if loses_values else exact)
        return pl.DataFrame(columns)

    def adopt(self, schema: Schema, data: Any, values: Any) -> Any:
        is_alike = is_a(data, "polars", "DataFrame") and data.schema == self.like
        return data.clone() if is_alike else None


def _same_dtype(one: Any, other: Any) -> bool:
    # pandas calls two unordered categorical types equal even when their codes differ.
    return one is other or (
        bool(one == other)
        and (not hasattr(one, "categories") or one.categories.equals(other.categories))
    )


def _of_objects(column: pd.Series, is_category: bool, learnt: list[Any]) -> Layout:
    """`learnt` holds the gap that the model knows there, if any."""
    cells = column.to_numpy(dtype=object)
    gaps = learnt or cells[pd.isna(cells)]
    content = pd.api.types.infer_dtype(cells, skipna=True)
    exotic = pd.unique(cells) if is_category and content != "string" else ()
    gap, has_one_gap = gaps[0] if len(gaps) else np.nan, len(set(map(type, gaps))) == 1
    return Layout(cells.dtype, gap, has_one_gap, {plain(c): c for c in exotic}, content == "date")


def _decoded(feature: Feature, values: NDArray[Any], layout: Layout) -> Any:
    """Encoded values as a column of the reference's type, or a wider one if they do not fit."""
    dtype = layout.dtype
    if feature.kind == "category":
        return _categories(feature, values.astype(np.float64, copy=False), layout)
    if feature.kind == "number" and dtype != np.object_:
        return _narrowed(values, dtype)
    missing = values != values
    if feature.kind != "number":
        column = _ordered(feature.kind, np.where(missing, 0, values).astype(np.float64), layout)
        if dtype != np.object_:
            return column.astype(dtype).mask(missing)
        values = column.to_numpy(dtype=object)
    return pd.Series(np.where(missing, np.array(layout.gap, dtype), values), dtype=dtype)


def _categories(feature: Feature, codes: NDArray[np.float64], layout: Layout) -> Any:
    dtype = layout.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if unseen := feature.categories[len(dtype.categories) :]:
            dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(unseen)), dtype.ordered)
        return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), dtype=dtype)
    cells = feature.categories_at(codes, layout.gap)
    if layout.originals:
        cells = np.fromiter(map(layout.originals.get, cells, cells), object, len(cells))
    return _narrowed(cells, dtype) if dtype.kind in "biuf" else pd.Series(cells, dtype=dtype)


def _ordered(kind: Kind, values: NDArray[np.float64], layout: Layout) -> pd.Series:
    """Values with no gaps, as the dates, durations or times that they encode."""
    if kind == "time":
        return pd.Series([from_microseconds(kind, value) for value in values], dtype=object)
    if kind == "duration":
        unit, scale = ("ns", 1000) if str(layout.dtype) == "timedelta64[ns]" else ("us", 1)
        whole = np.floor(values)
        counts = whole.astype(np.int64) * scale + np.rint((values - whole) * scale).astype(int)
        return pd.Series(counts.astype(f"timedelta64[{unit}]"))
    column = pd.Series(np.floor(values).astype(np.int64).astype("datetime64[us]"))
    if isinstance(layout.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_localize("UTC")
    return column.dt.date if layout.days else column


def _narrowed(values: NDArray[Any], dtype: Any) -> Any:
    if isinstance(dtype, np.dtype):
        return cast(values, dtype)
    column = pd.Series(values, dtype=values.dtype)
    try:
        with np.errstate(invalid="ignore"):
            narrow = column.astype(dtype)
    except (ValueError, TypeError, OverflowError):
        return column.astype(np.float64)
    is_exact = dtype.kind == "f" or narrow.astype(np.float64).equals(column.astype(np.float64))
    return narrow if is_exact else column.astype(np.float64)
