"""A first-rule list, and the moves that improve it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.summary.rows import Rows, Tests, count


class Entry(NamedTuple):
    """A rule in bins, with the rows that it covers."""

    tests: Tests
    label: int
    cover: Array


@dataclass(frozen=True)
class RuleList:
    rows: Rows
    entries: Sequence[Entry]
    default: int

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def length(self) -> int:
        """Its conditions in all."""
        return sum(self.rows.length(entry.tests) for entry in self.entries)

    @cached_property
    def reaching(self) -> Array:
        """For each rule, and last for the default, the rows that no earlier rule decides."""
        reaching = np.array([self.rows.used, *(~entry.cover for entry in self.entries)])
        for k in range(len(self)):
            reaching[k + 1] &= reaching[k]
        return reaching

    @cached_property
    def right_from(self) -> Array:
        """For each rule, and last for the default, the rows that the list from there gets right."""
        of_class = self.rows.of_class
        right = [of_class[self.default]]
        for _, label, cover in reversed(self.entries):
            right.append(right[-1] ^ ((right[-1] ^ of_class[label]) & cover))
        return np.array(right[::-1])

    @property
    def right(self) -> Array:
        return self.right_from[0] & self.rows.used

    def contested(self, label: int, place: int, is_new: bool) -> Array:
        """The rows that the rule in this place wins if it covers them, and those that it loses."""
        own, right = self.rows.of_class[label], self.right_from[place + (not is_new)]
        return np.array([own, right]) & (self.reaching[place] & (own ^ right))

    def best_place(self, entry: Entry) -> tuple[int, int]:
        """The last of the places in which a new rule wins most, and what it wins there."""
        taken = self.reaching & entry.cover
        gains = self.rows.weigh(taken & self.rows.of_class[entry.label])
        gains -= self.rows.weigh(taken & self.right_from[0])
        place = len(self) - int(gains[::-1].argmax())
        return place, int(gains[place])

    def with_(self, entry: Entry, place: int) -> "RuleList":
        entries = [*self.entries[:place], entry, *self.entries[place:]]
        return RuleList(self.rows, entries, self.default)

    def without(self, place: int) -> "RuleList":
        entries = [*self.entries[:place], *self.entries[place + 1 :]]
        return RuleList(self.rows, entries, self.default)

    def on(self, rows: Rows) -> "RuleList":
        return RuleList(rows, [entry_of(rows, *entry[:2]) for entry in self.entries], self.default)

    def worths(self) -> Array:
        """For each rule, the weight that the list would get wrong without it."""
        decided = self.reaching[:-1] ^ self.reaching[1:]
        weigh = self.rows.weigh
        return weigh(decided & self.right_from[:-1]) - weigh(decided & self.right_from[1:])

    def real_rows_decided(self) -> tuple[Array, Array]:
        """For each rule, how many real rows it decides, and how many of those rightly."""
        decided = (self.reaching[:-1] ^ self.reaching[1:]) & self.rows.real
        return count(decided), count(decided & self.right_from[:-1])

    def shortenings(self) -> Iterator[tuple[int, int, Entry]]:
        """Each rule less one condition: the weight that this loses, the place and the new rule."""
        rows = self.rows
        for place, (tests, label, cover) in enumerate(self.entries):
            features = [rows.features[column] for column, _, _ in tests]
            shorter = [
                entry_of(rows, [t for t, j in zip(tests, features, strict=True) if j != out], label)
                for out in dict.fromkeys(features)
            ]
            if len(shorter) > 1:
                added = np.array([entry.cover for entry in shorter])[:, None] ^ cover
                weights = rows.weigh(added & self.contested(label, place, is_new=False)).tolist()
                for (won, lost), entry in zip(weights, shorter, strict=True):
                    yield lost - won, place, entry


def entry_of(rows: Rows, tests: Iterable[tuple[int, int, int]], label: int) -> Entry:
    tests = tuple(tests)
    return Entry(tests, label, rows.inside(tests, rows.used))
