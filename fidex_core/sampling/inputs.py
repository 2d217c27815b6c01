"""Made-up rows for images, texts and wide sparse rows: real ones with some parts changed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core.data.representation import Representation
from fidex_core.data.table import Table
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered
from fidex_core.sampling.cells import StoredCells
from fidex_core.sampling.neighbours import Index
from fidex_core.sampling.source import MOST_DENSE_CELLS, MadeUpRows

_MOST_RAW_CELLS = 1 << 26
_WIDE = 1000
_REGIONS_CHANGED = 2
# Rows to take a region from, to see what it does: as many as have these cells, within these limits.
_DONOR_CELLS, _FEWEST_DONORS, _MOST_DONORS = 1 << 16, 2, 8
# A part over this many times the usual size would outweigh the others, and say less.
_LARGE = 2.5


def made_up_for(rows: Table) -> MadeUpRows:
    width = len(rows.schema)
    if rows.schema.representation is not None:
        return MadeUpInputs(rows, rows.schema.representation)
    if rows.is_sparse and width > _WIDE and len(rows) * width > MOST_DENSE_CELLS:
        return MadeUpInputs(rows, StoredCells(rows.schema))
    return MadeUpRows(rows)


class MadeUpInputs(MadeUpRows):
    parts: Representation

    def __init__(self, rows: Table, parts: Representation) -> None:
        super().__init__(rows)
        self.parts, self.manner = parts, parts.manner

    @cached_property
    def dummies(self) -> Sequence[tuple[int, ...]]:
        return ()

    @cached_property
    def choice_of(self) -> Index:
        return np.asarray(self.parts.part_of, dtype=np.intp)

    @cached_property
    def choices(self) -> Sequence[tuple[int, ...]]:
        found: list[list[int]] = [[] for _ in self.names]
        for j, part in enumerate(self.choice_of.tolist()):
            found[part].append(j)
        return tuple(map(tuple, found))

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self.parts.parts)

    @property
    def most_rows(self) -> int:
        width = 0 if _raw(self._rows).is_sparse else len(self.parts.raw)
        return max(16, _MOST_RAW_CELLS // max(width, 1024))

    def present(self, row: Table) -> Index:
        found = np.asarray(self.parts.present(_raw(row)), dtype=np.intp)
        sizes = self.parts.sizes[found]
        return found[sizes <= _LARGE * np.median(sizes)] if len(found) else found

    def typical(self, choice: int, count: int) -> tuple[Index, Any]:
        members = self.choices[choice]
        if len(members) == 1:
            lacking = np.flatnonzero(np.nan_to_num(self._rows.columns(members)[:, 0]) == 0)
            is_removed = self._rows.raw is None or self._rows.schema.features[members[0]].statement
            if is_removed and len(lacking):
                return lacking[:1], np.ones(1)
            return super().typical(choice, count)
        most = np.clip(_DONOR_CELLS // len(self.parts.raw), _FEWEST_DONORS, _MOST_DONORS)
        count = min(count, int(most), len(self._rows))
        donors = np.random.default_rng(0).choice(len(self._rows), count, replace=False)
        return donors, np.full(count, 1 / count)

    def mixed(
        self, count: int, rng: np.random.Generator, *, among: ArrayLike | None = None, swap: Any = 0
    ) -> tuple[Table, Index]:
        """Each is a reference row with some parts as in another: a few regions, or many words."""
        self.check_room(count, f"Making {count:,} rows")
        pool = np.arange(len(self._rows))[slice(None) if among is None else np.asarray(among)]
        origins, donors = np.resize(rng.permutation(pool), count), rng.choice(pool, count)
        if self._rows.is_sparse:
            stored = self._rows.sparse
            cells = abs(stored[origins]) + abs(stored[donors])
            chances = np.repeat(rng.random(count), np.diff(cells.indptr))
            cells.data = (rng.random(cells.nnz) < chances).astype(np.int8)
            cells.eliminate_zeros()
            taken = np.split(self.choice_of[cells.indices], cells.indptr[1:-1])
        else:
            taken = list(rng.choice(self.present(self._rows.take([0])), (count, _REGIONS_CHANGED)))
        raw, parts = _raw(self._rows), [own.tolist() for own in taken]
        return self._seen(self.parts.swapped(raw.take(origins), raw.take(donors), parts)), origins

    def changed(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        return self.parts.swapped(_raw(rows), _raw(donors), taken)

    def swapped(self, rows: Table, donors: Table, taken: ArrayLike) -> Table:
        marks = np.atleast_2d(taken)
        count = max(len(rows), len(donors), len(marks))
        rows, donors = (_raw(t).take(np.arange(count) % len(t)) for t in (rows, donors))
        listed = [np.flatnonzero(row).tolist() for row in marks] * (count // len(marks))
        return self._seen(self.changed(rows, donors, listed))

    def around(
        self, row: Table, rules: Sequence[Sequence[Condition]], count: int, rng: np.random.Generator
    ) -> Table:
        """For each rule, `count` raw inputs with the rule's parts as in `row`, and the rest varied.

        A column of the raw rows takes the values of reference rows that meet its condition.
        """
        raw, size = _raw(self._rows), len(rules) * count
        tests = [self._by_choice(conditions) for conditions in rules]
        rows, donors = _raw(row).take([0] * size), raw.take(rng.choice(len(raw), size))
        made = self.parts.kept(rows, donors, [list(t) for t in tests for _ in range(count)], rng)
        columns = set() if raw.schema.image_shape else set(raw.schema.names)
        for k, by_choice in enumerate(tests):
            for choice, own in by_choice.items():
                if own[0].feature in columns and (fit := self._donors(own, size, rng)) is not None:
                    taken = [[choice] * (i // count == k) for i in range(size)]
                    made = self.parts.swapped(made, raw.take(fit), taken)
        return made

    def inside(
        self, conditions: Sequence[Condition], count: int, rng: np.random.Generator
    ) -> Table:
        """Covered reference rows with the rule's parts kept, and the rest varied."""
        parents, raw = np.flatnonzero(covered(conditions, self._rows)), _raw(self._rows)
        count = min(count, self.most_rows) if len(parents) else 0
        if not count:
            return self._rows.take([])
        rows, donors = raw.take(rng.choice(parents, count)), raw.take(rng.choice(len(raw), count))
        kept = [list(self._by_choice(conditions))] * count
        return self._seen(self.parts.kept(rows, donors, kept, rng))

    def _seen(self, raw: Table) -> Table:
        return raw if self._rows.raw is None else raw.represented(self.parts)


def _raw(rows: Table) -> Table:
    return rows if rows.raw is None else rows.raw
