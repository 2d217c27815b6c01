"""A batch of rows, seen both as numbers and as the user's own kind of data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data import forms, reading
from fidex_core.data.schema import (
    MAX_CELLS,
    Feature,
    Inputs,
    Kind,
    Schema,
    check_size,
    image_schema,
)
from fidex_core.errors import DataError, OptionError


class Table:
    """Rows with a schema. Make one with `Table.from_data`, and others from it.

    `values` is a read-only matrix, rows × features, with NaN for missing values and categories and
    dates encoded as `Feature` says. It is float64, but uint8 and float32 arrays keep their type.
    `native()` gives the rows as the model takes them. Data of over `MAX_CELLS` cells is refused.
    `index` is the pandas index of the user's own rows, or None.
    """

    MAX_CELLS = MAX_CELLS

    def __init__(
        self,
        schema: Schema,
        values: NDArray[Any],
        form: forms.Form,
        frame: Any = None,
        index: Any = None,
    ) -> None:
        self.schema = schema
        self.index = index
        self.values = values
        self._form = form
        # The user's own frame, where there is one: float64 cannot hold every int64 or nanosecond.
        self._frame = frame
        self._distinct: dict[int, NDArray[np.float64]] = {}

    @classmethod
    def from_data(
        cls, X: Any, inputs: Inputs | None = None, feature_names: Sequence[str] | None = None
    ) -> Table:
        """Read reference rows, keeping the columns that `inputs` names, in its order."""
        inputs = inputs or Inputs()
        data, names = reading.unpack(X)
        _check_shape(data.shape)
        if len(data.shape) > 2:
            return cls._from_images(data, inputs, feature_names)
        names = _chosen_names(data.shape[1], names, feature_names)
        if names is not None and inputs.names is not None:
            data, names = reading.select(data, names, inputs.names, inputs.spelling)
        _check_width(data.shape[1], inputs)
        if inputs.names is not None and not forms.is_sparse(X):
            names = names or list(inputs.names)
            if not forms.is_a(data, "polars", "DataFrame"):
                data = reading.as_pandas(data).set_axis(names, axis=1)
        if reading.is_frame(data):
            data = _copy(data)
        schema, values = reading.encode(_describe(data, names, inputs), data)
        form = forms.SparseForm(X) if forms.is_sparse(X) else _form_of(schema, data)
        return cls(schema, values, form, data if form.fits(data) else None, _index_of(X))

    @classmethod
    def for_schema(cls, schema: Schema, X: Any) -> Table:
        """Rows for rules alone, such as `Table.for_schema(rules.schema, X)`. No model sees them."""
        return cls(schema, np.empty((0, len(schema))), forms.ArrayForm(np.dtype(float))).conform(X)

    @classmethod
    def _from_images(cls, images: Any, inputs: Inputs, feature_names: Any) -> Table:
        if feature_names is not None:
            raise OptionError("Pixels are named by their place. Leave out feature_names.")
        if not reading.is_numeric(images):
            raise DataError(f"Images should hold numbers, but hold {images.dtype}.")
        schema = image_schema(images.shape[1:], inputs.channel_axis)
        _check_width(len(schema), inputs)
        schema, values = reading.encode(schema, images.reshape(len(images), -1))
        return cls(schema, values, forms.ArrayForm(images.dtype))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows, {self.schema})"

    def native(self) -> Any:
        """A fresh copy of the rows, in the container and with the types of the reference rows.

        That is a frame whenever the model knows its columns by name.
        """
        if self._frame is not None:
            return _copy(self._frame)
        return self._form.build(self.schema, self.values)

    def conform(self, X: Any) -> Table:
        """Other rows, or one row, read like these. New categories get the next free codes."""
        if isinstance(X, Table):
            return X
        data = reading.align(self.schema, X)
        schema, values = reading.encode(self.schema, data)
        frame = _copy(data, deep=False) if self._form.fits(data) else None
        return Table(schema, values, self._form, frame, _index_of(X))

    def with_values(self, values: ArrayLike) -> Table:
        """Other rows of this schema, from encoded values."""
        matrix = np.array(values, ndmin=2)
        matrix.flags.writeable = False
        return Table(self.schema, matrix, self._form)

    def take(self, rows: slice | ArrayLike) -> Table:
        """The rows at these positions, or those that a mask picks."""
        index = rows if isinstance(rows, slice) else _positions(rows, len(self))
        values = self.values[index]
        values.flags.writeable = False
        frame = None if self._frame is None else getattr(self._frame, "iloc", self._frame)[index]
        labels = None if self.index is None else self.index[index]
        return Table(self.schema, values, self._form, frame, labels)

    def cell(self, row: int, feature: int | str) -> Any:
        """One value as a user would write it, or None for a gap. `feature` is a place or a name."""
        j = self.schema.position(feature) if isinstance(feature, str) else feature
        return self.schema.features[j].decode(self.values[row, j])

    def _same_rows(self, other: Table) -> bool:
        return self is other or np.array_equal(self.values, other.values, equal_nan=True)

    def distinct(self, feature: int) -> NDArray[np.float64]:
        """The sorted values that the feature at this position takes, without NaN."""
        if feature not in self._distinct:
            column = self.values[:, feature]
            found = np.flatnonzero(np.bincount(column)) if column.dtype == np.uint8 else column
            found = np.unique(found).astype(np.float64)
            self._distinct[feature] = found[~np.isnan(found)]
        return self._distinct[feature]


def _index_of(X: Any) -> Any:
    if forms.is_a(X, "pandas", "Series") and X.name is not None:
        return X.to_frame().columns
    return X.index if forms.is_a(X, "pandas", "DataFrame") else None


def _positions(rows: ArrayLike, count: int) -> NDArray[np.intp]:
    index = np.asarray(rows)
    return np.arange(count)[index] if index.dtype == bool else index.astype(np.intp).reshape(-1)


def _copy(frame: Any, deep: bool = True) -> Any:
    return frame.clone() if forms.is_a(frame, "polars", "DataFrame") else frame.copy(deep)


def _check_shape(shape: tuple[int, ...]) -> None:
    if shape[0] == 0:
        raise DataError("The data has no rows. Pass the rows that the model was trained on.")
    if not 2 <= len(shape) <= 4:
        raise DataError(
            f"Expected rows × features, or a batch of images, but got shape {shape}. "
            "For one feature, use X.reshape(-1, 1)."
        )
    if 0 in shape:
        raise DataError(f"The data has no features: its shape is {shape}.")
    check_size(shape)


def _check_width(width: int, inputs: Inputs) -> None:
    expected = inputs.count if inputs.names is None else len(inputs.names)
    if expected is not None and width != expected:
        raise DataError(
            f"The data has {width} features, but the model takes {expected}. "
            "Pass the columns that it was trained on, without the labels."
        )


def _chosen_names(
    width: int, found: list[str] | None, given: Sequence[str] | None
) -> list[str] | None:
    if given is None:
        return found
    # A set has no order, so its names would land on the wrong columns.
    if not isinstance(given, Iterable) or isinstance(given, str | set | frozenset):
        raise OptionError(f"feature_names is {given!r}. Expected a list, in the columns' order.")
    names = [str(name) for name in given]
    if len(names) != width:
        raise OptionError(f"feature_names has {len(names)} names for {width} columns.")
    if found not in (None, names):
        raise OptionError(
            "feature_names differs from the frame's own column names. "
            "Leave it out, or rename the columns."
        )
    return names


def _describe(data: Any, names: list[str] | None, inputs: Inputs) -> Schema:
    labels = names or [f"x{j}" for j in range(data.shape[1])]
    if reading.is_numeric(data) and not inputs.categories:
        return Schema(tuple(map(Feature, labels)), names is not None)
    from fidex_core.data.columns import describe

    kinds: dict[int, Kind] = dict.fromkeys(inputs.numeric, "number")
    kinds |= dict.fromkeys(inputs.categories, "category")
    frame = reading.as_pandas(data)
    features = (
        Feature(labels[j])
        if dtype.kind in "iuf" and j not in inputs.categories
        else describe(labels[j], frame.iloc[:, j], kinds.get(j))
        for j, dtype in enumerate(frame.dtypes.tolist())
    )
    return Schema(tuple(features), names is not None)


def _form_of(schema: Schema, data: Any) -> forms.Form:
    if reading.is_numeric(data):
        return forms.ArrayForm(data.dtype)
    frame = reading.as_pandas(data)
    if isinstance(data, np.ndarray):
        return forms.ObjectArrayForm(schema, frame)
    if forms.is_a(data, "polars", "DataFrame"):
        return forms.PolarsForm(schema, frame, data)
    return forms.PandasForm(schema, frame)
