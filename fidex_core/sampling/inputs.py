"""Made-up rows for images, texts and wide sparse rows: real ones with some parts changed."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core.data.table import Representation, Table
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered
from fidex_core.sampling.cells import StoredCells
from fidex_core.sampling.neighbours import Index
from fidex_core.sampling.source import MOST_DENSE_CELLS, MadeUpRows

_MOST_RAW_CELLS = 1 << 26
_WIDE = 1000
_REGIONS_CHANGED, _BLENDED = 2, 1 / 3
# A part over this many times the usual size would outweigh the others, and say less.
# Where some parts have no size, as a table's columns, any other is made of those.
_LARGE = 2.5


def made_up_for(rows: Table) -> MadeUpRows:
    width = len(rows.schema)
    if rows.representation is not None:
        return MadeUpInputs(rows, rows.representation)
    if rows.is_sparse and width > _WIDE and len(rows) * width > MOST_DENSE_CELLS:
        return MadeUpInputs(rows, StoredCells(rows.schema))
    return MadeUpRows(rows)


class MadeUpInputs(MadeUpRows):
    parts: Representation
    dummies = ()

    def __init__(self, rows: Table, parts: Representation) -> None:
        super().__init__(rows)
        self.parts, self.names = parts, tuple(parts.parts)
        self.choice_of = np.asarray(parts.part_of, dtype=np.intp)

    @property
    def most_rows(self) -> int:
        width = 0 if self.rows.model_input.is_sparse else len(self.parts.raw)
        return max(16, _MOST_RAW_CELLS // max(width, 1024))

    def present(self, row: Table) -> Index:
        found = np.asarray(self.parts.present(row.model_input), dtype=np.intp)
        sizes = self.parts.sizes[found]
        return found[sizes <= _LARGE * np.median(sizes) * sizes.all()] if len(found) else found

    def mixed(
        self, count: int, rng: np.random.Generator, *, among: ArrayLike | None = None, swap: Any = 0
    ) -> tuple[Table, Index]:
        """Each is a reference row with some parts as in another: a few regions, or many words."""
        self.check_room(count, f"Making {count:,} rows")
        pool = np.arange(len(self.rows))[slice(None) if among is None else np.asarray(among)]
        origins, donors = np.resize(rng.permutation(pool), count), rng.choice(pool, count)
        if self.rows.is_sparse:
            stored = self.rows.sparse
            cells = abs(stored[origins]) + abs(stored[donors])
            chances = np.repeat(rng.random(count), np.diff(cells.indptr))
            cells.data = (rng.random(cells.nnz) < chances).astype(np.int8)
            cells.eliminate_zeros()
            taken = np.split(self.choice_of[cells.indices], cells.indptr[1:-1])
        else:
            taken = list(rng.choice(self.present(self.rows.take([0])), (count, _REGIONS_CHANGED)))
        raw, parts = self.rows.model_input, [own.tolist() for own in taken]
        return self.seen(self.parts.swapped(raw.take(origins), raw.take(donors), parts)), origins

    def changed(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        return self.parts.swapped(rows.model_input, donors.model_input, taken)

    def swapped(self, rows: Table, donors: Table, taken: ArrayLike) -> Table:
        marks = np.atleast_2d(taken)
        count = max(len(rows), len(donors), len(marks))
        rows, donors = (t.model_input.take(np.arange(count) % len(t)) for t in (rows, donors))
        listed = [np.flatnonzero(row).tolist() for row in marks] * (count // len(marks))
        return self.seen(self.changed(rows, donors, listed))

    def moved_into(
        self,
        rules: Sequence[Sequence[Condition]],
        rows: Table,
        seed: int,
        like: Table | None = None,
    ) -> Table:
        """For one rule. Inputs that it covers, and `like`, are varied with parts of `rows`.

        Each part that then fails is drawn anew, except in an image. Parts may also spoil each
        other, so some of the result may lie outside the rule.
        """
        (conditions,), real, count = rules, self.rows.model_input, len(rows)
        rng, tests = np.random.default_rng(seed), self.by_choice(conditions)
        fitting = rng.permutation(np.flatnonzero(covered(conditions, self.rows)))[:count]
        own = (like or rows).model_input.take([0]).joined(real.take(fitting))
        parents = own.take(rng.integers(len(own), size=count))
        if self.parts.window(0):
            return self.seen(self._blended(parents, rows.model_input, [*tests], rng))
        start = self.seen(made := self.parts.kept(parents, rows.model_input, [()] * count, rng))
        for part in sorted(tests, key=lambda part: -self.parts.sizes[part]):
            donors = self._donors(tests[part], count, rng)
            givers = own.take([0] * count) if donors is None else real.take(donors)
            taken = [[] if fits else [part] for fits in covered(tests[part], start)]
            made = self.parts.swapped(made, givers, taken) if any(taken) else made
        return self.seen(made)

    def _blended(
        self, images: Table, donors: Table, cited: list[int], rng: np.random.Generator
    ) -> Table:
        """No pixel stays as it is, or a narrow rule would be tested on the very images it fits."""
        others = self.rows.model_input.values_at(rng.integers(len(self.rows), size=len(images)))
        blend = images.values * np.float32(1 - _BLENDED) + others * np.float32(_BLENDED)
        blend = blend if images.values.dtype.kind == "f" else blend.round()
        windows = self.present(self.rows.take([0]))
        # Windows overlap. With this chance each, they take up about half of an image.
        stay = rng.random((len(images), len(windows))) < np.log(2) / self.parts.sizes[windows].sum()
        kept = [cited + windows[own].tolist() for own in stay]
        return self.parts.kept(
            images.with_values(blend.astype(images.values.dtype)), donors, kept, rng
        )

    def seen(self, raw: Table) -> Table:
        """Raw inputs as rules see them."""
        return raw if self.rows.raw is None else raw.represented(self.parts)
