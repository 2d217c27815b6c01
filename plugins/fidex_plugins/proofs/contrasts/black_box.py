"""Contrasts for any model, found by asking it about changed rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from fidex_core import HyperplaneSource, Reference, Table
from fidex_plugins.proofs._limits import Limits
from fidex_plugins.proofs._values import Array, values_of

_SINGLES, _MOST_VALUES, _COARSE = 20_000, 512, 6
_PAIRS, _BEAM, _LONGEST, _REAL_ROWS = 20_000, 4, 12, 200
_SLIDE, _MOST_SLID, _MOST_IN_SUBSETS = 32, 12, 8
_CELLS_AT_ONCE = 1 << 23


class BlackBoxSearch:
    """One row, the classes that are `wanted` for it, and its limits."""

    def __init__(self, reference: Reference, row: Table, wanted: Array, limits: Limits) -> None:
        self.reference, self.wanted, self.limits = reference, wanted, limits
        self.values = values_of(reference)
        self._like = self.values.rows.conform(row.native())
        self.start = self._like.values[0].astype(np.float64)
        self.region = limits.region(self.start)
        self._choices, self._choice_of = reference.made_up.choices, reference.made_up.choice_of
        self.sets = [
            j
            for c in self._choices
            if len(c) > 1 or row.schema.features[c[0]].categories
            for j in c
        ]
        self._room = max(16, _CELLS_AT_ONCE // len(self.start))

    def table(self, rows: Array) -> Table:
        return self._like.with_values(rows)

    def confirmed(self, rows: Array) -> Array:
        return self.wanted[self.reference.predict(self.table(rows))]

    def changed(self, rows: Array) -> Array:
        """Rows × choices."""
        rows = np.atleast_2d(rows)
        i, j = np.nonzero((rows != self.start) & ~(np.isnan(rows) & np.isnan(self.start)))
        found = np.zeros((len(rows), len(self._choices)), dtype=bool)
        found[i, self._choice_of[j]] = True
        return found

    def sizes(self, rows: Array) -> Array:
        """The number of columns that change, and after the point their size."""
        changed, total = self.changed(rows), np.zeros(len(rows))
        for c in np.flatnonzero(changed.any(axis=0)).tolist():
            j, *others = self._choices[c]
            size = 0.5 if others else self.values.distances(j, self.start[j], rows[:, j])
            count = (rows[:, [j, *others]] != self.start[[j, *others]]).sum(axis=1)
            total += changed[:, c] * (count + np.nan_to_num(size) / (2 * len(self._choices)))
        return total

    def in_order(self, ways: Sequence[Array]) -> list[Array]:
        return sorted(ways, key=lambda way: self.sizes(way[None])[0])

    def ways(self, n: int, known: Sequence[Array]) -> list[Array]:
        """Up to `n` more ways, none of which changes all that another does."""
        found = list(known)
        for rows in self._candidates() if n > 0 else ():
            rows = rows[np.argsort(self.sizes(rows), kind="stable")]
            for _ in range(3 * n + 3):
                for way in found:
                    rows = rows[~self.changed(rows)[:, self.changed(way)[0]].all(axis=1)]
                if not len(rows):
                    break
                for new in self.tidied(rows[0]):
                    own = self.changed(new)[0]
                    found = [
                        w
                        for k, w in enumerate(found)
                        if k < len(known) or not self.changed(w)[0][own].all()
                    ]
                    found.append(new)
                rows = rows[1:]
            if len(found) - len(known) >= n:
                break
        return self.in_order(found[len(known) :])[:n]

    @cached_property
    def _options(self) -> dict[int, Array]:
        """For each choice that may change, the values to try, one row each."""
        count = min(max(min(_SINGLES, 8 * self._room) // len(self._choices), 2), _MOST_VALUES)
        is_own = self.reference.predictor.capability(HyperplaneSource) is not None
        cuts = self.reference.hyperplanes() if is_own else None
        options = {}
        for c, columns in enumerate(self._choices):
            j, levels = columns[0], self.limits.levels(columns, self.region)
            if cuts is not None and set(columns) <= set(cuts.ignored):
                continue
            if levels is None:
                known = self.values.rows.distinct(j)
                ends = [
                    b for each in self.region.conditions.get(j, ()) for b in (each.low, each.high)
                ]
                own: Any = cuts.cuts[j] if cuts is not None and cuts.own else []
                even: Any = np.linspace(known[0], known[-1], count) if len(known) else []
                edges = np.unique(
                    [
                        -math.inf,
                        *_spread(own, count),
                        *_spread(known, count),
                        *even,
                        *ends,
                        math.inf,
                    ]
                )
                near = self.region.nearest(j, edges[:-1], edges[1:], self.start[j])
                far = np.array([*_spread(known, count), *filter(math.isfinite, ends)])
                far = self._rounded(j, far)
                levels = np.unique(np.append(near[1:-1], far))[:, None]
            levels = levels[
                ~np.isnan(levels).any(axis=1) & (levels != self.start[list(columns)]).any(axis=1)
            ]
            if len(levels):
                options[c] = levels
        return options

    def _with(self, row: Array, options: dict[int, Array]) -> Array:
        """The row with each single one of these changes."""
        rows, at = np.tile(row, (sum(map(len, options.values())), 1)), 0
        for c, levels in options.items():
            rows[at : at + len(levels), self._choices[c]] = levels
            at += len(levels)
        return rows

    def _ask(self, rows: Array) -> tuple[Array, Array | None]:
        """Whether each row gets a wanted class, and how near it comes."""
        labels, scores = self.reference.ask(self.table(rows))
        return self.wanted[labels], None if scores is None else scores[:, self.wanted].max(axis=1)

    def _candidates(self) -> Iterator[Array]:
        """Confirmed rows: with one change, with two, with more, and then near real rows."""
        if not self._options:
            return
        singles = self._with(self.start, self._options)
        fits, nearness = self._ask(singles)
        yield singles[fits]
        alone = set(np.flatnonzero(self.changed(singles[fits]).any(axis=0)).tolist())
        coarse = {
            c: levels
            if len(self._choices[c]) > 1 or self._choices[c][0] in self.sets
            else _spread(levels, _COARSE)
            for c, levels in self._options.items()
            if c not in alone
        }
        count = sum(map(len, coarse.values()))
        if len(coarse) > 1 and count**2 <= 2 * min(_PAIRS, self._room):
            pairs = np.concatenate([
                self._with(row, {d: levels for d, levels in coarse.items() if d > c})
                for c in coarse
                for row in self._with(self.start, {c: coarse[c]})
            ])  # fmt: skip
            yield pairs[self.confirmed(pairs)]
        if nearness is not None and count <= self._room:
            yield from self._climbing(coarse)
        yield self._near_real_rows(alone)

    def _climbing(self, options: dict[int, Array]) -> Iterator[Array]:
        beam = self.start[None]
        for _ in range(min(_LONGEST, len(options))):
            rows = np.concatenate([
                self._with(row, {c: levels for c, levels in options.items() if not done[c]})
                for row, done in zip(beam, self.changed(beam), strict=True)
            ])  # fmt: skip
            fits, nearness = self._ask(rows)
            yield rows[fits]
            rows = rows[~fits][np.argsort(-np.asarray(nearness)[~fits], kind="stable")]
            firsts = np.unique(np.packbits(self.changed(rows), axis=1), axis=0, return_index=True)[
                1
            ]
            beam = rows[np.sort(firsts)[:_BEAM]]
            if not len(beam):
                return

    def _near_real_rows(self, left_alone: set[int]) -> Array:
        """Real rows of a wanted class, brought within the limits."""
        reference = self.reference
        pool = np.flatnonzero(self.wanted[reference.labels])
        real = reference.rows.values_at(_spread(pool, min(10 * _REAL_ROWS, self._room)))
        rows = np.tile(self.start, (len(real), 1))
        for c in self._options.keys() - left_alone:
            columns, levels = list(self._choices[c]), self._options[c]
            if len(columns) > 1 or columns[0] in self.sets:
                fits = (real[:, None, columns] == levels).all(axis=2).any(axis=1)
                rows[np.ix_(fits, columns)] = real[np.ix_(fits, columns)]
            else:
                known = np.append(self.start[columns], levels)
                apart = np.nan_to_num(abs(real[:, columns] - known), nan=math.inf)
                rows[:, columns[0]] = known[apart.argmin(axis=1)]
        return rows[self.confirmed(rows)] if len(rows) else rows

    def tidied(self, row: Array) -> list[Array]:
        """A confirmed row, with no change that is needless or larger than needed."""
        for _ in range(4):
            before, row = row, self._slid(self._undone(row))
            if np.array_equal(before, row, equal_nan=True):
                break
        return [self._undone(row)]

    def _undone(self, row: Array) -> Array:
        parts = 2
        while len(changed := np.flatnonzero(self.changed(row)[0])) > 1:
            is_few = len(changed) <= _MOST_IN_SUBSETS
            groups = np.array_split(changed, min(parts, len(changed)))
            if is_few:
                sizes = range(len(changed) - 1, 0, -1)
                groups = [np.array(some) for k in sizes for some in combinations(changed, k)]
            trials = np.array(
                [np.where(np.isin(self._choice_of, g), self.start, row) for g in groups]
            )
            fits = self.confirmed(trials)
            if fits.any():
                row, parts = trials[fits.argmax()], max(2, parts - 1)
            elif is_few or parts >= min(len(changed), self._room):
                break
            else:
                parts *= 2
        return row

    def _slid(self, row: Array) -> Array:
        changed = np.flatnonzero(self.changed(row)[0]).tolist()
        for c in changed if len(changed) <= _MOST_SLID else ():
            j = self._choices[c][0]
            if j in self.sets or math.isnan(self.start[j]):
                continue
            known = np.append(self._options.get(c, []), row[j])
            tried, failed = known[(known - self.start[j]) * (row[j] - known) >= 0], self.start[j]
            for _ in range(6):
                tried = np.append(tried[np.argsort(abs(tried - failed), kind="stable")], row[j])
                trials = np.tile(row, (len(tried), 1))
                trials[:, j] = tried
                best = int(np.append(self.confirmed(trials[:-1]), True).argmax())
                row, failed = trials[best], tried[best - 1] if best else failed
                tried = self._between(j, failed, row[j])
                if not len(tried) or j in self.limits.listed:
                    break
        return row

    def _between(self, j: int, failed: float, fits: float) -> Array:
        """Round values strictly between the two, within the limits."""
        found = self._rounded(j, np.linspace(failed, fits, _SLIDE))
        return found[(found - failed) * (fits - found) > 0]

    def _rounded(self, j: int, values: Array) -> Array:
        found = np.unique(self.values.domain(j).rounded(values))
        return found[self.region.admits([j], found[:, None])]


def _spread(values: Array | Sequence[float], count: int) -> Array:
    places = np.unique(np.linspace(0, len(values) - 1, min(count, len(values))).round())
    return np.asarray(values)[places.astype(np.intp)]
