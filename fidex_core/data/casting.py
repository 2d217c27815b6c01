"""Encoded values back into the type of array that a model knows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
