"""What both searches work in: the bins of all features, the rows in each, and a budget."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import and_, or_
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fidex_core import ModelError, Reference, Table
from fidex_plugins.oas.bins import FeatureBins, members
from fidex_plugins.oas.network import DenseNetwork, Floats, forward

# One bit mask of allowed bins for each feature.
Region = tuple[int, ...]

_CACHED_BITS = 1 << 30
_MAX_EFFECTS = 10_000_000


class Draft(NamedTuple):
    """A rule before it is judged. An empirical one was widened as far as the rows allow."""

    region: Region
    label: int
    is_empirical: bool = False
    details: Mapping[str, Any] = {}


class OverBudget(Exception):
    """Its one argument is the name of the option whose limit was reached."""


@dataclass
class Budget:
    max_nodes: int
    max_rules: int
    nodes: int = 0

    def spend(self, nodes: int = 1) -> None:
        self.nodes += nodes
        if self.nodes > self.max_nodes:
            raise OverBudget("max_nodes")

    def hold(self, n_rules: int) -> None:
        if n_rules > self.max_rules:
            raise OverBudget("max_rules")


def as_bits(chosen: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


class BinSpace:
    """The network's own bins where it has them, and otherwise `n_bins` drawn from the rows.

    `codes` holds the bin of each row and feature. `encodings[j]` is bins × the inputs of feature j.
    A set of rows is the bits of one integer: `of_class[k]` has those that the model gives class k.
    """

    @classmethod
    def of(cls, reference: Reference, n_bins: int) -> "BinSpace":
        return reference.cached((BinSpace, n_bins), lambda: cls(reference, n_bins))

    def __init__(self, reference: Reference, n_bins: int) -> None:
        self.network = network = DenseNetwork.of(reference)
        self.layers, self.rows = network.layers, reference.rows
        self.weights = [self.layers[0].weights[own] for own in network.inputs_of]
        values, cuts = self.rows.values, network.wiring.cuts
        self.groups = [
            FeatureBins(
                f, values[:, j].astype(float), len(self.weights[j]) > 0, cuts.get(j), n_bins
            )
            for j, f in enumerate(self.rows.schema.features)
        ]
        self.everything: Region = tuple((1 << group.size) - 1 for group in self.groups)
        self.is_exact = all(group.is_exact for group in self.groups)
        self.typical, self.encodings = self.encode([group.typical for group in self.groups])
        self._index(self.rows, reference.labels)

    def over(self, rows: Table) -> Self:
        """This space over other rows, which the network labels by their bins."""
        other = copy.copy(self)
        other._index(rows, None)
        return other

    def _index(self, rows: Table, labels: NDArray[np.intp] | None) -> None:
        self.codes = np.column_stack(list(map(FeatureBins.locate, self.groups, rows.values.T)))
        self.labels = self.logits(self.codes).argmax(axis=1) if labels is None else labels
        self.all_rows = (1 << len(rows)) - 1
        self.of_class = [as_bits(self.labels == k) for k in range(self.network.logits.shape[1])]
        self.rows_in = lru_cache(_CACHED_BITS // max(len(rows), 4096))(self._rows_in)

    def _rows_in(self, feature: int, mask: int) -> int:
        allowed = np.zeros(self.groups[feature].size, dtype=bool)
        allowed[members(mask)] = True
        return as_bits(allowed[self.codes[:, feature]])

    def constrained(self, region: Region) -> list[int]:
        return [j for j, mask in enumerate(region) if mask != self.everything[j]]

    def covered(self, region: Region) -> int:
        allowed = (self.rows_in(j, region[j]) for j in self.constrained(region))
        return reduce(and_, allowed, self.all_rows)

    def explained(self, drafts: Iterable[Draft]) -> int:
        """The rows that a draft of their own class covers."""
        return reduce(or_, (self.covered(d.region) & self.of_class[d.label] for d in drafts), 0)

    def contradicting(self, draft: Draft) -> int:
        return self.covered(draft.region) & ~self.of_class[draft.label]

    def encode(self, values: list[Floats]) -> tuple[Table, list[Floats]]:
        """Rows that run through the `values` of each feature, and its inputs at each of those."""
        longest = max(map(len, values))
        table = self.rows.with_values(np.column_stack([np.resize(v, longest) for v in values]))
        inputs = self.network.encode(table)
        return table, [inputs[: len(v), self.network.inputs_of[j]] for j, v in enumerate(values)]

    @cached_property
    def effects(self) -> list[Floats]:
        """For each feature, what each of its bins typically adds to each first-layer sum."""
        total, units = sum(group.size for group in self.groups), len(self.layers[0].bias)
        if total * units > _MAX_EFFECTS:
            raise ModelError(
                f"{total:,} bins × {units:,} units in the first layer is over the limit of "
                f"{_MAX_EFFECTS:,}. Lower n_bins, or use the fidexglo extractor."
            )
        return list(map(np.matmul, self.encodings, self.weights))

    def logits(self, cells: NDArray[np.intp], shifts: Floats | float = 0.0) -> Floats:
        """For one row of bins or for several, with `shifts` added to the first layer's sums."""
        terms = (effect[bins] for effect, bins in zip(self.effects, cells.T, strict=True))
        return forward(self.layers, sum(terms, self.layers[0].bias) + shifts)[1]
