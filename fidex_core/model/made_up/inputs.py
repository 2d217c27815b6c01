"""Made-up rows for a representation: raw inputs with some of their parts changed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from fidex_core.data.representation import Representation
from fidex_core.data.table import Table
from fidex_core.model.made_up.neighbours import Index
from fidex_core.model.made_up.source import MadeUpRows
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered

_MOST_RAW_CELLS = 1 << 26


class MadeUpInputs(MadeUpRows):
    """The choices are the representation's parts."""

    def __init__(self, rows: Table) -> None:
        super().__init__(rows)
        self._parts = cast(Representation, rows.schema.representation)
        self.manner = self._parts.manner

    @cached_property
    def dummies(self) -> Sequence[tuple[int, ...]]:
        return ()

    @cached_property
    def choice_of(self) -> Index:
        return np.asarray(self._parts.part_of, dtype=np.intp)

    @cached_property
    def choices(self) -> Sequence[tuple[int, ...]]:
        found: list[list[int]] = [[] for _ in self.names]
        for j, part in enumerate(self.choice_of.tolist()):
            found[part].append(j)
        return tuple(map(tuple, found))

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self._parts.parts)

    @property
    def most_rows(self) -> int:
        return max(16, _MOST_RAW_CELLS // max(len(self._parts.raw), 1024))

    def present(self, row: Table) -> Index:
        return np.asarray(self._parts.present(_raw(row)), dtype=np.intp)

    def typical(self, choice: int, count: int) -> tuple[Index, Any]:
        count = min(count, self._parts.donors, len(self._rows))
        return np.random.default_rng(0).choice(len(self._rows), count, False), np.full(
            count, 1 / count
        )

    def mixed(
        self, count: int, rng: np.random.Generator, *, among: ArrayLike | None = None, swap: Any = 0
    ) -> tuple[Table, Index]:
        """Each is a reference row with one or two of its parts changed."""
        self.check_room(count, f"Making {count:,} rows")
        pool = np.arange(len(self._rows))[slice(None) if among is None else np.asarray(among)]
        origins, raw = np.resize(rng.permutation(pool), count), _raw(self._rows)
        present = {i: self._parts.present(raw.take([i])) for i in np.unique(origins).tolist()}
        taken = [rng.choice(present[i], 2) if len(present[i]) else () for i in origins.tolist()]
        made = self._parts.swapped(raw.take(origins), raw.take(rng.choice(pool, count)), taken)
        return made.represented(self._parts), origins

    def changed(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        return self._parts.swapped(_raw(rows), _raw(donors), taken)

    def swapped(self, rows: Table, donors: Table, taken: ArrayLike) -> Table:
        count = max(len(rows), len(donors), len(np.atleast_2d(taken)))
        marks = np.broadcast_to(taken, (count, len(self.names)))
        rows, donors = (table.take(np.arange(count) % len(table)) for table in (rows, donors))
        made = self.changed(rows, donors, list(map(np.flatnonzero, marks)))
        return made.represented(self._parts)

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
        return self._parts.kept(rows, donors, kept, rng).represented(self._parts)


def _raw(rows: Table) -> Table:
    return rows if rows.raw is None else rows.raw
