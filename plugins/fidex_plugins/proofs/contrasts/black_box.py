"""Contrasts for any model, found by querying it about changed rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, groupby
from operator import itemgetter
from typing import Any

import numpy as np

from fidex_core import HyperplaneSource, Rule, Table
from fidex_plugins.proofs._limits import Limits
from fidex_plugins.proofs._values import Array, values_of
from fidex_plugins.proofs.contrasts.oracle import Oracle

_SINGLES, _MOST_VALUES, _COARSE = 20_000, 512, 6
_PAIRS, _BEAM, _LONGEST, _REAL_ROWS = 20_000, 4, 12, 200
_SLIDE, _MOST_SLID, _MOST_IN_SUBSETS = 32, 12, 8
# How often the row is moved into each rule, each time with other values.
_DRAWS = 8
_CELLS_AT_ONCE = 1 << 23


class BlackBoxSearch:
    """The changes of one row, within its limits, that fit the `oracle`."""

    def __init__(self, oracle: Oracle, row: Table, limits: Limits) -> None:
        reference, self._oracle = oracle.reference, oracle
        self.reference, self.wanted, self.limits = reference, oracle.wanted, limits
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
        """It ignores the clock, so a proof may rest on its no."""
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
                new = self.tidied(rows[0])[0]
                own = self.changed(new)[0]
                others = (w for w in found[len(known) :] if not self.changed(w)[0][own].all())
                found = [*known, *others, new]
                rows = rows[1:]
            if len(found) - len(known) >= n or self._oracle.timed_out:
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
        return self._oracle.ask(len(rows), lambda batch: self.table(rows[batch]))

    def _candidates(self) -> Iterator[Array]:
        """Rows that fit: moved into rules, with one change, two, more, and near real rows."""
        yield from self._moved_into(self._oracle.rules or ())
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
            yield pairs[self._ask(pairs)[0]]
        if nearness is not None and count <= self._room:
            yield from self._climbing(coarse)
        yield self._near_real_rows(alone)

    def _moved_into(self, rules: Iterable[Rule]) -> Iterator[Array]:
        """The row in each rule that the limits allow, those with fewest unmet conditions first."""
        conditions = {c for rule in rules for c in rule.conditions}
        unmet = {c for c in conditions if not Rule([c], None).covers(self._like)[0]}
        ranked = sorted(
            ((len(unmet.intersection(r.conditions)), r) for r in rules), key=itemgetter(0)
        )
        copies, step = self.table(np.tile(self.start, (_DRAWS, 1))), self._room // _DRAWS
        for _, group in groupby(ranked, itemgetter(0)):
            alike = [rule.conditions for _, rule in group]
            for i in range(0, len(alike), step):
                rows = self.values.source.moved_into(
                    alike[i : i + step], copies, self.reference.random_state
                ).values
                for c in np.flatnonzero(self.changed(rows).any(axis=0)).tolist():
                    columns = list(self._choices[c])
                    rows = rows[
                        self.region.admits(columns, rows[:, columns]) | ~self.changed(rows)[:, c]
                    ]
                yield rows[self._ask(rows)[0]]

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
        pool = np.flatnonzero(self._oracle.fitting(reference.rows, reference.labels))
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
        return rows[self._ask(rows)[0]]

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
            fits = self._ask(trials)[0]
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
            failed = self.start[j]
            tried = known[np.sign(known - failed) * (row[j] - known) >= 0]
            for _ in range(6):
                tried = np.append(tried[np.argsort(abs(tried - failed), kind="stable")], row[j])
                trials = np.tile(row, (len(tried), 1))
                trials[:, j] = tried
                best = int(np.append(self._ask(trials[:-1])[0], True).argmax())
                row, failed = trials[best], tried[best - 1] if best else failed
                tried = self._between(j, failed, row[j])
                if not len(tried) or j in self.limits.listed:
                    break
        return row

    def _between(self, j: int, failed: float, fits: float) -> Array:
        """Round values strictly between the two, within the limits."""
        found = self._rounded(j, np.linspace(failed, fits, _SLIDE))
        return found[np.sign(found - failed) * (fits - found) > 0]

    def _rounded(self, j: int, values: Array) -> Array:
        found = np.unique(self.values.domain(j).rounded(values))
        return found[self.region.admits([j], found[:, None])]


def _spread(values: Array | Sequence[float], count: int) -> Array:
    places = np.unique(np.linspace(0, len(values) - 1, min(count, len(values))).round())
    return np.asarray(values)[places.astype(np.intp)]
