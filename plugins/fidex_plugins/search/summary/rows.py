"""The rows of the search as bit sets, and the fitting of one rule to them."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.kernels.bitsets import as_mask, bit_set
from fidex_plugins.search.kernels.boxes import ABOVE, AMONG, UNUSED, Array
from fidex_plugins.search.summary.kernel import best_test

Test = tuple[int, int, int]  # column, kind, value
Tests = tuple[Test, ...]

# Rows of each side that rank the columns: as many as have this many entries, within these limits.
_SAMPLE_ENTRIES, _FEWEST_SAMPLED, _MOST_SAMPLED = 16_000, 192, 768
# As shares of a condition's price: a second test on its feature, and one more category in it.
_SECOND_TEST, _LISTING = 0.5, 0.35
_BARRED = 1e30


class Room(NamedTuple):
    """How many conditions a rule may have, and the weight that each must win."""

    length: int
    price: float


def positions(bits: Array) -> Array:
    return as_mask(bits).nonzero()[0]


def count(bits: Array) -> Array:
    """The rows in a bit set, or in each of several."""
    return np.add.reduce(np.bitwise_count(bits), axis=-1, dtype=np.int32)


class Rows:
    """Binned rows. A real one weighs `real_weight`, and a made-up one 1. Only `used` ones count."""

    def __init__(self, binned: Binned, labels: Array, is_real: Array, real_weight: int) -> None:
        grid, index = binned.grid, binned.coarse
        self.labels, self.columns, self.features = labels, grid.columns, grid.features.tolist()
        self.of_class = np.array([bit_set(labels == k) for k in range(labels.max() + 1)])
        self.used, self.real = bit_set(np.ones(len(labels), dtype=bool)), bit_set(is_real)
        self.real_weight = real_weight
        self.weights = np.where(is_real, real_weight, 1).astype(np.float32)
        self.passing = lru_cache(4096)(self._passing)

        starts = index.slot_starts
        facts = starts[:-1], starts[1:] - 1, index.commonest, grid.tops, grid.missing_bins
        facts_by_column = np.column_stack([*facts, grid.is_set])
        self._tables = grid.columns, facts_by_column, index.row_starts, index.entries, self.weights
        self._scratch = (
            np.empty((2, len(labels)), dtype=np.uint32),
            np.empty(max(starts[-1], grid.tops.max(initial=0) + 1)),
        )
        self._columns_of: dict[int, list[int]] = {}
        for column, feature in enumerate(self.features):
            self._columns_of.setdefault(feature, []).append(column)
        sample = _SAMPLE_ENTRIES * len(labels) // max(len(index.entries), 1)
        self._sample = min(max(sample, _FEWEST_SAMPLED), _MOST_SAMPLED)

    def only(self, mask: Array) -> "Rows":
        part = copy.copy(self)
        part.used = bit_set(mask)
        return part

    def weigh(self, bits: Array) -> Array:
        if self.real_weight == 1:
            return count(bits)
        return count(bits) + (self.real_weight - 1) * count(bits & self.real)

    def inside(self, tests: Sequence[Test], bits: Array) -> Array:
        for test in tests:
            bits = bits & self.passing(test)
        return bits

    def length(self, tests: Sequence[Test]) -> int:
        """How many conditions these tests make: one for each feature."""
        return len({self.features[column] for column, _, _ in tests})

    def complexity(self, tests: Sequence[Test]) -> float:
        """How much there is to read in these tests, in plain conditions."""
        length = self.length(tests)
        listed = sum(max(_listed(value) - 1, 0) for _, kind, value in tests if kind == AMONG)
        return length + _SECOND_TEST * (len(tests) - length) + _LISTING * listed

    def grown(self, contested: Array, seed: int, room: Room, rng: np.random.Generator) -> Tests:
        """Tests that the row `seed` passes. `contested` are the rows that they would win and lose.

        A lost row counts for little while such rows are many, so that the first steps are wide.
        """
        tests: Tests = ()
        boldness = 2 ** rng.uniform(0, 2.5)
        for _ in range(room.length + 1):
            won, lost = self.weigh(contested).tolist()
            loss_weight = min(boldness * won / max(lost, 1), 1.0)
            test = self._best_test(contested, tests, room, rng, loss_weight, kept_row=seed)
            if test is None:
                break
            tests, contested = (*tests, test), contested & self.passing(test)
        return tests

    def refitted(
        self, contested: Array, tests: Tests, room: Room, rng: np.random.Generator
    ) -> Tests:
        """Put the best test in the place of each in turn, or none, and add one where that pays."""
        queue: list[Test | None] = [*tests, None]
        settled = 0
        for _ in range(3 * len(queue)):
            old = queue.pop(0)
            others = [test for test in queue if test]
            current = UNUSED if old is None else old[0]
            new = self._best_test(
                self.inside(others, contested), others, room, rng, current=current
            )
            queue += [new] if new else []
            queue += [None] if old is None else []
            is_same = old == new or bool(old and new and old[:2] == new[:2])
            settled = settled + 1 if is_same else int(new is not None)
            if settled >= len(queue):
                break
        return tuple(test for test in queue if test)

    def _best_test(
        self,
        contested: Array,
        others: Sequence[Test],
        room: Room,
        rng: np.random.Generator,
        loss_weight: float = 1.0,
        current: int = UNUSED,
        kept_row: int = -1,
    ) -> Test | None:
        costs = np.full(len(self.features), room.price)
        if self.length(others) >= room.length:
            costs[:] = _BARRED
        for column, _, _ in others:
            for sibling in self._columns_of[self.features[column]]:
                costs[sibling] = _SECOND_TEST * room.price
        for column, kind, _ in others:
            if kind == AMONG:
                costs[column] = _BARRED
        _, column, kind, value = best_test(
            *self._tables,
            contested,
            (1.0, -loss_weight),
            costs,
            _LISTING * room.price,
            current,
            kept_row,
            self._sample,
            int(rng.random() * len(self.labels)),
            *self._scratch,
        )
        return None if column == UNUSED else (column, kind, value)

    def _passing(self, test: Test) -> Array:
        column, kind, value = test
        bins = self.columns[column]
        if kind == AMONG:
            return bit_set((np.uint32(value) >> bins & 1).astype(bool))
        return bit_set(bins > value if kind == ABOVE else bins <= value)


def _listed(bins: int) -> int:
    """The categories that a set names: those it bars if it allows the unknown, else its own."""
    own = (bins >> 2).bit_count()
    return 30 - own if bins & 1 else own
