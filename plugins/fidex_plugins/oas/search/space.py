"""What the bins mean for the network and for the reference rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import ModelError, Reference, Table
from fidex_plugins.oas.dense.bins import Bins, Group, Region, members
from fidex_plugins.oas.dense.cover import as_bits
from fidex_plugins.oas.dense.network import Floats, Network, forward

_CACHED_BITS = 1 << 30
_MAX_EFFECTS = 10_000_000


@dataclass(frozen=True)
class Draft:
    """A rule before it is judged. An empirical one was widened as far as the rows allow.

    The parts of one of the paper's rules share their `paper_rule`. `details` are for the reader.
    """

    region: Region
    label: int
    is_empirical: bool = False
    paper_rule: int | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


class Space(Bins):
    """`effects[j]` is what each bin of feature j typically adds to each first-layer sum.

    Sets of rows are bits: `of_class[k]` holds those that the model gives class k.
    """

    def __init__(self, reference: Reference, n_bins: int) -> None:
        super().__init__(Network.of(reference), reference.rows, n_bins)
        self.layers, self.n_classes = self.network.layers, len(reference.classes)
        total, units = sum(group.size for group in self.groups), len(self.layers[0].bias)
        if total * units > _MAX_EFFECTS:
            raise ModelError(
                f"{total:,} bins × {units:,} units in the first layer is over the limit of "
                f"{_MAX_EFFECTS:,}. Lower n_bins, or use the fidexglo extractor."
            )
        self.weights = [
            self.layers[0].weights[self.network.inputs_of(j)] for j in range(len(self.groups))
        ]
        self.effects = [x @ w for x, w in zip(self.encodings, self.weights, strict=True)]
        self._index(self.codes, reference.labels)

    def over(self, rows: Table) -> Space:
        """This space over other rows, which the network labels by their bins."""
        cells = np.column_stack(list(map(Group.locate, self.groups, rows.values.T)))
        other = copy.copy(self)
        other._index(cells, forward(self.layers, self.first_sums(cells))[1].argmax(axis=1))
        return other

    def _index(self, codes: NDArray[np.intp], labels: NDArray[np.intp]) -> None:
        self.codes, self.labels = codes, labels
        self.all_rows = (1 << len(codes)) - 1
        self.of_class = [as_bits(labels == k) for k in range(self.n_classes)]
        self.rows_in = lru_cache(_CACHED_BITS // max(len(codes), 4096))(self._rows_in)

    def _rows_in(self, feature: int, mask: int) -> int:
        allowed = np.zeros(self.groups[feature].size, dtype=bool)
        allowed[members(mask)] = True
        return as_bits(allowed[self.codes[:, feature]])

    def covered(self, region: Region) -> int:
        rows = self.all_rows
        for j in self.constrained(region):
            rows &= self.rows_in(j, region[j])
        return rows

    def explained(self, draft: Draft) -> int:
        return self.covered(draft.region) & self.of_class[draft.label]

    def first_sums(self, cells: NDArray[np.intp]) -> Floats:
        """The first layer's sums for one row of bins, or for several."""
        terms = (effect[bins] for effect, bins in zip(self.effects, cells.T, strict=True))
        return sum(terms, self.layers[0].bias)
