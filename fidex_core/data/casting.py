"""Encoded values back into the arrays that a model knows, without changing any."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Feature, Plain


def cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A copy of `values` as `dtype`, or as float64 if whole numbers cannot hold them."""
    if dtype == values.dtype or dtype in (np.float64, object):
        return values.astype(dtype)
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = values.astype(dtype)
    except (ValueError, OverflowError):  # Python objects refuse where numpy's numbers wrap round
        return values.astype(np.float64)
    return narrow if dtype.kind == "f" or (narrow == values).all() else values.astype(np.float64)


def categories_at(
    feature: Feature, codes: NDArray[np.intp], gap: Any, originals: Mapping[Plain, Any]
) -> NDArray[np.object_]:
    """The category that each code stands for, and `gap` for -1."""
    used, places = np.unique(codes, return_inverse=True)
    found = (gap if code < 0 else feature.categories[code] for code in used.tolist())
    cells = (cell if cell is gap else originals.get(cell, cell) for cell in found)
    return np.fromiter(cells, dtype=object, count=len(used))[places]
