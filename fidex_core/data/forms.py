"""The containers that users hold rows in, so that a model gets rows the way it knows them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.containers import is_sparse
from fidex_core.data.schema import Inputs, Schema


class Form:
    """Builds rows in the container, and with the types, of the reference rows: here an array.

    `inputs` is None where no model will see them.
    """

    is_texts = False

    def __init__(self, like: Any, inputs: Inputs | None) -> None:
        self.container, self.dtype, self.inputs = type(like), like.dtype, inputs

    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        # Objects, because a float64 cannot hold every code that an int64 can.
        numbers = values if schema.all_numbers else values.astype(object)
        for j in schema.categorical:
            numbers[:, j] = schema.features[j].categories_at(values[:, j].astype(float), np.nan)
        shape = schema.image_shape or (len(schema),)
        return cast(numbers, self.dtype).reshape(len(values), *shape)

    def adopt(self, schema: Schema, data: Any, values: Any) -> Any:
        """A copy of the user's own rows, if they have this form. `values` may have lost digits."""
        is_alike = isinstance(data, np.ndarray) and data.dtype == self.dtype
        return data.copy() if is_alike and schema.image_shape is None else None

    def sparse(self, matrix: Any) -> Any:
        """A sparse matrix of ours as a CSR matrix, in the user's kind and type if that is one."""
        return matrix.tocsr()

    def deliver(self, rows: Any) -> Any:
        """Built or adopted rows, in the container that the model takes."""
        return rows


class SparseForm(Form):
    def build(self, schema: Schema, values: NDArray[Any]) -> Any:
        numbers = super().build(schema, values)
        stored = np.nonzero(~np.isnan(numbers) if schema.absent_is_missing else numbers)
        places = tuple(axis.astype(np.int32) for axis in stored)  # scikit-learn's trees need that
        return self.container((numbers[stored], places), shape=numbers.shape)

    def adopt(self, schema: Schema, data: Any, values: Any) -> Any:
        is_alike = is_sparse(data) and np.can_cast(data.dtype, self.dtype, "same_kind")
        return data.astype(self.dtype, copy=False) if is_alike else None

    def sparse(self, matrix: Any) -> Any:
        made = self.container(matrix, dtype=self.dtype)
        made.indices, made.indptr = made.indices.astype(np.int32), made.indptr.astype(np.int32)
        return made


def cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A copy of `values` as `dtype`, or as float64 if that would do more than round a fraction."""
    if dtype == values.dtype or dtype in (np.float64, object):
        return values.astype(dtype)
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = values.astype(dtype)
    except (ValueError, OverflowError):  # Python objects refuse where numpy's numbers wrap round
        return values.astype(np.float64)
    holds = not np.isinf(narrow).any() if dtype.kind == "f" else (narrow == values).all()
    return narrow if holds else values.astype(np.float64)
