"""Steps that work column by column, as functions that round exactly as those steps do.

`inverse_transform` rounds, and misplaces most cuts. So a `ColumnMap` finds each cut by bisection
through these functions, in the float type and the container that the step really gets.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse

from fidex_plugins.models._base import Floats, Index, dense

# The fitted attributes of scalers whose last axis runs over the columns.
_PER_COLUMN = ("mean_", "scale_", "min_", "center_", "lambdas_", "quantiles_")


def float_type(dtype: Any) -> np.dtype[Any]:
    """A narrow float type, whichever library names it, and float64 for any other type."""
    name = str(dtype).lower()
    return np.dtype(next((narrow for narrow in ("float32", "float16") if narrow in name), float))


def precision(data: Any) -> np.dtype[Any]:
    return float_type((data if issparse(data) else np.asarray(data)).dtype)


def column_types(data: Any) -> list[Any]:
    return list(data.dtypes) if hasattr(data, "dtypes") else [getattr(data, "dtype", float)]


def as_compared(number: Any, dtype: np.dtype[Any]) -> float:
    """What an array of this type is compared with: numpy rounds a Python number to it."""
    return float(np.result_type(dtype, number).type(number))


def _cast(values: Floats, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Most steps refuse infinities."""
    return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)


@dataclass(frozen=True)
class Ufunc:
    function: np.ufunc
    dtype: np.dtype[Any]
    arguments: tuple[float, ...] = ()

    def __call__(self, values: Floats, keys: Index) -> NDArray[Any]:
        return self.function(_cast(values, self.dtype), *self.arguments)


@dataclass(frozen=True, eq=False)
class Fill:
    """A `SimpleImputer`, on numbers."""

    step: Any
    dtype: np.dtype[Any]

    def __call__(self, values: Floats, keys: Index) -> NDArray[Any]:
        fills, gap = self.step.statistics_[keys], self.step.missing_values
        fills = fills.astype(getattr(self.step, "_fill_dtype", fills.dtype))
        cells = _cast(values, self.dtype)
        is_gap = np.isnan(cells) if pd.isna(gap) else cells == gap
        return np.where(is_gap, pd.to_numeric(fills, errors="coerce").astype(self.dtype), cells)


def scale(step: Any, dtype: Any, is_sparse: bool, least: float, values: Floats, keys: Index) -> Any:
    """A scaler's own `transform`. It refuses values under `least`."""
    narrow = copy.copy(step)
    state = vars(narrow)
    for name in _PER_COLUMN:
        if state.get(name) is not None:
            state[name] = state[name][..., keys]
    state.pop("feature_names_in_", None)
    state.update(n_features_in_=len(keys), _sklearn_output_config={"transform": "default"})
    cells = _cast(values.clip(min=least), dtype)
    return dense(narrow.transform(csr_matrix(cells) if is_sparse else cells))
