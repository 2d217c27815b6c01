"""One feature as a few bins, and a condition as a bit mask of the bins that it allows."""

import math
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, Feature
from fidex_plugins.oas.network import Floats


def members(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def quantile_cuts(column: NDArray[Any], n_bins: int) -> Floats:
    """Cuts between neighbouring values, for bins of about equal size."""
    values, counts = np.unique(column[~np.isnan(column)].astype(np.float64), return_counts=True)
    middles = values[:-1] / 2 + values[1:] / 2
    middles = np.where(middles < values[1:], middles, values[:-1])
    if len(values) <= n_bins:
        return middles
    below = counts.cumsum()[:-1] / counts.sum()
    return np.unique([middles[abs(below - k / n_bins).argmin()] for k in range(1, n_bins)])


class FeatureBins:
    """The bins of one feature, and one `typical` value of each. That of gaps, if any, comes last.

    `cuts` are the network's own, or None for `n_bins` from the `column`. `is_exact` says that the
    network cannot tell the values of one bin apart. A feature that it does not read has one bin.
    """

    def __init__(
        self, feature: Feature, column: Floats, is_read: bool, cuts: Any, n_bins: int
    ) -> None:
        self.feature, self.cuts = feature, np.empty(0)
        self.is_ordered = feature.kind != "category"
        present = np.sort(column[~np.isnan(column)])
        gap = [math.nan] * (len(present) < len(column))
        if not is_read or not len(present):
            self.typical, self.is_exact = column[:1], not is_read
        elif not self.is_ordered:
            self.typical, self.is_exact = np.append(np.unique(present), gap), True
        else:
            self.is_exact = cuts is not None
            self.cuts = np.asarray(cuts, float) if self.is_exact else quantile_cuts(present, n_bins)
            self.typical = np.append(_medians(present, self.cuts), gap)
        self.size, self.n_present = len(self.typical), int((~np.isnan(self.typical)).sum())

    def locate(self, column: NDArray[Any]) -> NDArray[np.intp]:
        if self.size == 1:
            return np.zeros(len(column), dtype=np.intp)
        edges = self.cuts if self.is_ordered else self.typical
        return np.where(np.isnan(column), self.size - 1, edges.searchsorted(column))

    def runs(self, mask: int) -> list[int]:
        """The mask in as few parts as there must be for each to be one condition."""
        if not self.is_ordered:
            return [mask]
        stretches = groupby(range(self.n_present), lambda b: mask >> b & 1)
        parts = [sum(1 << b for b in bins) for allowed, bins in stretches if allowed] or [0]
        parts[0] |= mask >> self.n_present << self.n_present
        return parts

    def condition(self, mask: int, open_ended: bool = False) -> Condition:
        """`open_ended` writes a long set as "not in" the rest, which lets new categories in."""
        name, missing = self.feature.name, bool(mask >> self.n_present)
        bins = [b for b in members(mask) if b < self.n_present]
        if not bins:
            return Condition.is_missing(name)
        if self.is_ordered:
            edges = [-math.inf, *self.cuts, math.inf]
            return Condition(name, edges[bins[0]], edges[bins[-1] + 1], missing=missing)
        rest = [b for b in range(self.n_present) if not mask >> b & 1]
        negated = open_ended and len(rest) < len(bins)
        categories = [self.value(code) for code in self.typical[rest if negated else bins]]
        return Condition(name, categories=categories, negated=negated, missing=missing)

    def value(self, encoded: float) -> Any:
        """An encoded value as JSON holds it."""
        if math.isnan(encoded):
            return None
        return float(encoded) if self.is_ordered else self.feature.categories[int(encoded)]


def _medians(values: Floats, cuts: Floats) -> list[float]:
    """Of the sorted values in each bin. An empty one gets its middle."""
    reach = 1 + abs(cuts).max(initial=0)
    edges = np.array([cuts.min(initial=0) - reach, *cuts, cuts.max(initial=0) + reach])
    return [
        inside[len(inside) // 2] if len(inside) else edges[b] / 2 + edges[b + 1] / 2
        for b, inside in enumerate(np.split(values, values.searchsorted(cuts, side="right")))
    ]
