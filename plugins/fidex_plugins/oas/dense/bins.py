"""Features as a few bins each, and rules as a set of allowed bins a feature."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Condition, Feature, Table
from fidex_plugins.oas.dense.network import Floats, Network

# One bit mask of allowed bins for each feature.
Region = tuple[int, ...]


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


@dataclass(frozen=True, eq=False)
class Group:
    """The bins of one feature, and one `typical` value of each. A bin of NaN comes last.

    `is_exact` says that the network cannot tell the values of one bin apart.
    """

    feature: Feature
    cuts: Floats
    typical: Floats
    is_exact: bool

    @property
    def size(self) -> int:
        return len(self.typical)

    @cached_property
    def n_present(self) -> int:
        """The number of bins other than that of missing values."""
        return int((~np.isnan(self.typical)).sum())

    @property
    def is_ordered(self) -> bool:
        return self.feature.kind != "category"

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

    def touched_by(self, condition: Condition) -> NDArray[np.bool_]:
        """For each bin, whether a condition from any extractor allows some of it."""
        if condition.categories is not None:
            values = map(self.value, self.typical[: self.n_present])
            inside = np.array([(v in condition.categories) != condition.negated for v in values])
        else:
            edges = np.array([-math.inf, *self.cuts, math.inf])
            inside = (edges[1:] > condition.low) & (edges[:-1] < condition.high)
        touched = np.full(self.size, condition.missing)
        touched[: self.n_present] = inside
        return touched

    def value(self, encoded: float) -> Any:
        """An encoded value as JSON holds it."""
        if math.isnan(encoded):
            return None
        return float(encoded) if self.is_ordered else self.feature.categories[int(encoded)]


class Bins:
    """The network's own bins where it has them, and otherwise `n_bins` drawn from the rows.

    `codes` holds the bin of each row and feature. `encodings[j]` is bins × the inputs of feature j.
    """

    def __init__(self, network: Network, rows: Table, n_bins: int) -> None:
        self.network, self.rows = network, rows
        self.groups = [_group(network, rows, j, n_bins) for j in range(len(rows.schema))]
        self.everything: Region = tuple((1 << group.size) - 1 for group in self.groups)
        self.is_exact = all(group.is_exact for group in self.groups)
        self.codes = np.column_stack(
            [group.locate(column) for group, column in zip(self.groups, rows.values.T, strict=True)]
        )
        self.encodings = self.encode([group.typical for group in self.groups])

    def encode(self, values: list[Floats]) -> list[Floats]:
        """For each feature, its inputs at each of its `values`."""
        longest = max(map(len, values))
        table = self.rows.with_values(np.column_stack([np.resize(v, longest) for v in values]))
        inputs = self.network.encode(table)
        return [inputs[: len(v), self.network.inputs_of(j)] for j, v in enumerate(values)]

    def table(self, cells: NDArray[np.intp]) -> Table:
        """A typical row for each row of bins."""
        columns = [group.typical[bins] for group, bins in zip(self.groups, cells.T, strict=True)]
        return self.rows.with_values(np.column_stack(columns))

    def describe(self, row: NDArray[Any]) -> dict[str, Any]:
        """Its values in the features that the network reads. The others may name a person."""
        read = (j for j in range(len(self.groups)) if len(self.network.inputs_of(j)))
        return {self.groups[j].feature.name: self.groups[j].value(row[j]) for j in read}

    def constrained(self, region: Region) -> list[int]:
        return [j for j, mask in enumerate(region) if mask != self.everything[j]]

    def parts(self, region: Region) -> Iterator[Region]:
        """A rule holds one interval a feature, so "low or high" takes two rules."""
        return product(*(group.runs(mask) for group, mask in zip(self.groups, region, strict=True)))

    def conditions(self, region: Region, open_ended: bool) -> list[Condition]:
        return [self.groups[j].condition(region[j], open_ended) for j in self.constrained(region)]


def _group(network: Network, rows: Table, j: int, n_bins: int) -> Group:
    feature, column = rows.schema.features[j], rows.values[:, j].astype(np.float64)
    present = np.sort(column[~np.isnan(column)])
    gap = [math.nan] * (len(present) < len(column))
    if not len(network.inputs_of(j)) or not len(present):
        return Group(feature, np.empty(0), column[:1], is_exact=not len(network.inputs_of(j)))
    if feature.kind == "category":
        return Group(feature, np.empty(0), np.append(np.unique(present), gap), is_exact=True)
    own = network.wiring.cuts.get(j)
    cuts = quantile_cuts(present, n_bins) if own is None else np.asarray(own, dtype=np.float64)
    reach = 1 + abs(cuts).max(initial=0)
    edges = np.array([cuts.min(initial=0) - reach, *cuts, cuts.max(initial=0) + reach])
    typical = [
        inside[len(inside) // 2] if len(inside) else edges[b] / 2 + edges[b + 1] / 2
        for b, inside in enumerate(np.split(present, present.searchsorted(cuts, side="right")))
    ]
    return Group(feature, cuts, np.append(typical, gap), is_exact=own is not None)
