"""The one source of made-up rows."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data.table import Representation, Table
from fidex_core.errors import OptionError
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered
from fidex_core.sampling.domains import Domain
from fidex_core.sampling.dummies import common_prefix, dummy_groups
from fidex_core.sampling.neighbours import Index, nearest_rows

_NEIGHBOURS = 10
MOST_DENSE_CELLS = 1 << 24


class MadeUpRows:
    """Makes valid rows that are like the reference rows. It is `reference.made_up`.

    A row is a series of *choices*: each is one feature, or one group of dummy columns. A choice is
    always copied whole from a real row, so whole numbers, categories, gaps, dates and dummy groups
    stay valid. Label the rows with `reference.predict`.
    """

    # Set where new rows are made by changing a few parts of an input: regions, words, or the stored
    # cells of wide sparse rows. The choices are then those parts.
    parts: Representation | None = None

    def __init__(self, rows: Table) -> None:
        self.rows = rows
        self._domains: dict[int, Domain] = {}

    @cached_property
    def dummies(self) -> Sequence[tuple[int, ...]]:
        """The positions of each group of dummy columns. One of its levels may have no column."""
        rows = self.rows
        is_large = rows.is_sparse and len(rows) * len(rows.schema) > MOST_DENSE_CELLS
        return () if is_large else tuple(dummy_groups(rows))

    @cached_property
    def choice_of(self) -> Index:
        """For each feature, the position of its choice. Choices are in the table's order."""
        firsts = np.arange(len(self.rows.schema))
        for group in self.dummies:
            firsts[list(group)] = group[0]
        return np.unique(firsts, return_inverse=True)[1]

    @cached_property
    def choices(self) -> Sequence[tuple[int, ...]]:
        """The positions of the features of each choice."""
        features = iter(self.choice_of.argsort(kind="stable").tolist())
        return tuple(tuple(islice(features, size)) for size in np.bincount(self.choice_of).tolist())

    @cached_property
    def names(self) -> Sequence[str]:
        """What to call each choice: "job" for the columns job_a and job_b, and else "a | b"."""
        features = self.rows.schema.names
        names, taken = [], set(features)
        for choice in self.choices:
            own = [features[j] for j in choice]
            stem = common_prefix(own).rstrip("_=:.[ ") if len(own) > 1 else ""
            names.append(stem if stem and stem not in taken else " | ".join(own))
            taken.add(names[-1])
        return tuple(names)

    @property
    def most_rows(self) -> int:
        """The most rows that may be made at once."""
        return Table.MAX_CELLS // len(self.rows.schema)

    def domain(self, position: int) -> Domain:
        """The values that the feature at this position takes."""
        if position not in self._domains:
            self._domains[position] = Domain(self.rows, position)
        return self._domains[position]

    def positions(self, name: str) -> tuple[int, ...]:
        """The position of the feature of this name, or those of the choice."""
        if name not in self.rows.schema.names and name in self.names:
            return self.choices[self.names.index(name)]
        return (self.rows.schema.position(name),)

    def switches(self, group: Sequence[int]) -> NDArray[np.float64]:
        """For a group of dummy columns, the encoded value of each when off, and then when on."""
        ends = []
        for j in group:
            codes, values = self.rows.schema.features[j].codes, self.rows.distinct(j)
            numbers = values.min(initial=0), values.max(initial=0) or 1
            ends.append((codes.get(False, 1), codes.get(True, 1)) if codes else numbers)
        return np.array(ends, dtype=np.float64).T

    def differences(self, old: Table, new: Table) -> dict[str, tuple[Any, Any]]:
        """For two single rows, the old and the new value of each feature in which they differ."""
        before, after = old.values[0], new.values[0]
        differing = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
        return {old.schema.names[j]: (old.cell(0, j), new.cell(0, j)) for j in differing.tolist()}

    def mixed(
        self,
        count: int,
        rng: np.random.Generator,
        *,
        among: ArrayLike | None = None,
        swap: ArrayLike = 0.0,
    ) -> tuple[Table, Index]:
        """`count` rows, and for each the position of the reference row that it started as.

        Each takes every choice from that row or from one of its ten nearest neighbours. With the
        chance `swap`, one number or one for each new row, a choice comes from a random row instead.
        Only the reference rows at the positions `among` are used, all about equally often.
        """
        self.check_room(count, f"Making {count:,} rows")
        pool = np.arange(len(self.rows))[slice(None) if among is None else np.asarray(among)]
        real, chances = self.rows.values, np.broadcast_to(swap, count)
        made = np.empty((count, real.shape[1]), dtype=real.dtype)
        origins = np.empty(count, dtype=np.intp)
        near = pool[nearest_rows(self.rows, _NEIGHBOURS, rng, pool)]
        for start in range(0, count, len(pool)):
            size = min(len(pool), count - start)
            part, shape = slice(start, start + size), (size, len(self.choices))
            own = np.arange(size) if size == len(pool) else rng.permutation(len(pool))[:size]
            partners, origins[part] = near[own, rng.integers(near.shape[1], size=size)], pool[own]
            kept = rng.integers(2, size=shape, dtype=bool)[:, self.choice_of]
            made[part] = real[partners]
            np.copyto(made[part], real[origins[part]], where=kept)
            if chances[part].any():
                taken = rng.random(shape, dtype=np.float32) < chances[part, None]
                i, j = np.nonzero(taken[:, self.choice_of])
                donors = rng.integers(len(pool), size=shape, dtype=np.int32)
                made[start + i, j] = real[pool[donors[i, self.choice_of[j]]], j]
        return self.rows.with_values(made), origins

    def swapped(self, rows: Table, donors: Table, taken: ArrayLike) -> Table:
        """`rows`, with the choices that `taken` marks copied from `donors`, row for row.

        `taken` is a mask, rows × choices, or one row of it for all. Either table may be one row.
        """
        mask = np.asarray(taken, dtype=bool)[..., self.choice_of]
        return rows.with_values(np.where(mask, donors.values, rows.values))

    def changed(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        """The same for a few choices of each row, given by position. Use it only to ask the model.

        `rows`, `donors` and `taken` are equally long.
        """
        mask = np.zeros((len(taken), len(self.choices)), dtype=bool)
        owners = np.repeat(np.arange(len(taken)), list(map(len, taken)))
        mask[owners, np.fromiter(chain.from_iterable(taken), np.intp)] = True
        return self.swapped(rows, donors, mask)

    def present(self, row: Table) -> Index:
        """The positions of the choices that are worth changing in one row."""
        if not row.is_sparse:
            return np.arange(len(self.choices))
        return np.unique(self.choice_of[row.sparse.indices])

    def moved_into(
        self,
        rules: Sequence[Sequence[Condition]],
        rows: Table,
        seed: int,
        like: Table | None = None,
    ) -> Table:
        """For each of `rules` in turn, `rows` with each choice that fails it drawn anew.

        It comes from a reference row that meets the rule there. If none does, it comes from the one
        row `like`, or is made up. Where no valid value fits, a row stays outside the rule.
        """
        own, start = like or rows, rows.values

        @cache  # rules share conditions
        def move(choice: int, tests: tuple[Condition, ...]) -> tuple[Any, Any]:
            failing, columns = np.flatnonzero(~covered(tests, rows)), self.choices[choice]
            cells = failing[:, None], columns
            donors = self._donors(tests, len(rows), np.random.default_rng([seed, choice]))
            if donors is not None:
                return cells, self.rows.values_at(donors[failing], columns)
            if like is not None:
                return cells, like.values[0, columns]
            fit = self.domain(columns[0]).made_up(tests[0])
            return cells, fit[0] if fit and len(columns) == 1 else start[cells]

        kind = np.result_type(start, own.values, self.rows.values_at([0]))
        made = np.repeat(start.astype(kind)[None], len(rules), axis=0)
        for sample, conditions in zip(made, rules, strict=True):
            for cells, new in starmap(move, self.by_choice(conditions).items()):
                sample[cells] = new
        return own.with_values(made.reshape(-1, start.shape[1]))

    def check_room(self, count: int, option: str) -> None:
        """Refuse an `option` that would need `count` rows, if that is past the limit on cells."""
        if count > self.most_rows:
            raise OptionError(
                f"{option} needs {count:,} rows, over the limit of {self.most_rows:,} for "
                f"{len(self.rows.schema):,} features. Ask for fewer."
            )

    def by_choice(self, conditions: Sequence[Condition]) -> dict[int, tuple[Condition, ...]]:
        """The conditions on each choice that has any."""
        tests: dict[int, tuple[Condition, ...]] = {}
        for condition in conditions:
            choice = int(self.choice_of[self.rows.schema.position(condition.feature)])
            tests[choice] = (*tests.get(choice, ()), condition)
        return tests

    def _donors(
        self, tests: Sequence[Condition], count: int, rng: np.random.Generator
    ) -> Index | None:
        """The positions of `count` random reference rows that pass `tests`, if any does."""
        fitting = np.flatnonzero(covered(tests, self.rows))
        return rng.choice(fitting, count) if len(fitting) else None
