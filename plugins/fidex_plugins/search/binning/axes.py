"""How features become columns of small whole numbers, the bins.

A numeric feature is one ordered column. With missing values it is two, one that sorts them first
and one last, so that a bound can take them or leave them. A categorical feature is one set column
for every 30 categories.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_plugins.search.kernels.boxes import FIRST_CATEGORY, MISSING, OTHER, Array

Floats = NDArray[np.float64]

_CATEGORIES_A_COLUMN = 30
_MOST_CATEGORIES = 8 * _CATEGORIES_A_COLUMN
# In a feature with very many categories of few rows each, the rare ones are taken for names or ids.
_FEW_CATEGORIES, _ROWS_A_NAME, _FEWEST_ROWS = 2 * _CATEGORIES_A_COLUMN, 10, 5
LARGEST = np.finfo(np.float64).max


class OrderedAxis(NamedTuple):
    """Bins v and v + 1 are parted by any of `cuts[first[v] : last[v] + 1]`.

    No reference row lies between those cuts. A missing value counts as `gap_value`.
    """

    feature: int
    cuts: Floats
    first: Array
    last: Array
    gap_value: float = np.nan

    @property
    def top(self) -> int:
        return len(self.first)

    @property
    def missing_bin(self) -> int:
        return -1 if np.isnan(self.gap_value) else 0 if self.gap_value < 0 else self.top


class SetAxis(NamedTuple):
    """`codes` are the categories that have a bin of their own."""

    feature: int
    codes: NDArray[np.intp]
    has_missing: bool

    @property
    def top(self) -> int:
        return FIRST_CATEGORY + len(self.codes) - 1

    @property
    def missing_bin(self) -> int:
        return MISSING

    def bins(self, values: Array, of_a_gap: int = MISSING) -> NDArray[np.int8]:
        size = self.codes.max(initial=0) + 2
        of_code = np.full(size + 1, OTHER, dtype=np.int8)
        of_code[self.codes] = np.arange(FIRST_CATEGORY, self.top + 1)
        of_code[size] = of_a_gap
        codes = np.minimum(values, size - 1, dtype=np.float64)
        return of_code[np.where(np.isnan(codes), size, codes).astype(np.intp)]


Axis = OrderedAxis | SetAxis
BinnedColumn = tuple[Axis, NDArray[Any]]


def ordered_columns(feature: int, values: NDArray[Any], cuts: Floats) -> list[BinnedColumn]:
    if values.dtype == np.uint8:
        of_level = cuts.searchsorted(np.arange(256.0))
        taken = np.unique(of_level[np.bincount(values, minlength=256) > 0])
        axis = OrderedAxis(feature, cuts, taken[:-1], taken[1:] - 1)
        return [(axis, taken.searchsorted(of_level).astype(np.uint8).take(values))] * (axis.top > 0)

    is_missing = np.isnan(values)
    has_missing = bool(is_missing.any())
    places = cuts.searchsorted(values)
    is_taken = np.zeros(len(cuts) + 1, dtype=bool)
    is_taken[places[~is_missing] if has_missing else places] = True
    taken = is_taken.nonzero()[0].astype(np.int32)
    if len(taken) + has_missing < 2:
        return []
    first, last = taken[:-1], taken[1:] - 1
    bins = (is_taken.cumsum(dtype=np.min_scalar_type(len(taken))) - 1).take(places)
    if not has_missing:
        return [(OrderedAxis(feature, cuts, first, last), bins)]
    end = len(cuts)
    gaps_first = OrderedAxis(
        feature, np.r_[-np.inf, cuts], np.r_[0, first + 1], np.r_[0, last + 1], -np.inf
    )
    gaps_last = OrderedAxis(
        feature, np.r_[cuts, LARGEST], np.r_[first, end], np.r_[last, end], np.inf
    )
    return [
        (gaps_first, np.where(is_missing, 0, bins + 1)),
        (gaps_last, np.where(is_missing, gaps_last.top, bins)),
    ]


def set_columns(feature: int, values: NDArray[Any]) -> tuple[list[BinnedColumn], int]:
    """The columns, and how many categories are too rare to get a bin."""
    known = values[~np.isnan(values)].astype(np.intp)
    counts = np.bincount(known)
    n_present = int(np.count_nonzero(counts))
    has_missing = len(known) < len(values)
    if n_present + has_missing < 2:
        return [], 0
    codes = np.argsort(-counts, kind="stable")[: min(n_present, _MOST_CATEGORIES)]
    if n_present > max(_FEW_CATEGORIES, len(known) / _ROWS_A_NAME):
        codes = codes[counts[codes] >= _FEWEST_ROWS]
    axes = [
        SetAxis(feature, codes[start : start + _CATEGORIES_A_COLUMN], has_missing)
        for start in range(0, max(len(codes), has_missing), _CATEGORIES_A_COLUMN)
    ]
    return [(axis, axis.bins(values)) for axis in axes], n_present - len(codes)
