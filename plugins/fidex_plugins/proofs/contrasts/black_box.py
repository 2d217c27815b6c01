"""Contrasts for any model, found by querying it about changed rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core import HyperplaneSource, Rule, Table
from fidex_plugins.proofs._limits import Limits
from fidex_plugins.proofs._values import Array, differ, values_of
from fidex_plugins.proofs.contrasts.oracle import Oracle

_SINGLES, _MOST_VALUES, _COARSE = 20_000, 512, 6
_PAIRS, _BEAM, _LONGEST, _REAL_ROWS = 20_000, 4, 12, 200
_SLIDE, _MOST_SLID, _MOST_UNDONE_SINGLY = 32, 12, 8
# How often the row is moved into each rule, each time with other values, and into how many at once.
_DRAWS, _RULES = 8, 64
_CELLS_AT_ONCE = 1 << 23


class BlackBoxSearch:
    """The changes of one row, within its limits, that fit the `oracle`."""

    def __init__(self, oracle: Oracle, row: Table, limits: Limits) -> None:
        reference, self.oracle = oracle.reference, oracle
        self.reference, self.limits = reference, limits
        self.values = values_of(reference)
        self._like = self.values.rows.conform(row.native())
        self.start = self._like.values[0].astype(np.float64)
        self.region = limits.region(self.start)
        self._choices, self._choice_of = reference.made_up.choices, reference.made_up.choice_of
        self._room = max(16, _CELLS_AT_ONCE // len(self.start))

    def table(self, rows: Array) -> Table:
        return self._like.with_values(rows)

    def changed(self, rows: Array) -> Array:
        """Rows × choices."""
        rows = np.atleast_2d(rows)
        i, j = np.nonzero(differ(rows, self.start))
        found = np.zeros((len(rows), len(self._choices)), dtype=bool)
        found[i, self._choice_of[j]] = True
        return found

    def prices(self, rows: Array) -> Array:
        changed = [self._choices[c] for c in np.flatnonzero(self.changed(rows).any(0)).tolist()]
        prices = (self.limits.prices(own, rows[:, own], self.start) for own in changed)
        return sum(prices, np.zeros(len(rows)))

    def cheapest(self, ways: Sequence[Array], n: int) -> list[Array]:
        """Up to `n` of these ways, none of which changes all that another does."""
        kept: list[Array] = []
        for way in sorted(ways, key=lambda way: self.prices(way[None])[0]):
            kept += list(self._apart_from(kept, way[None]))
        return kept[:n]

    def _apart_from(self, ways: Sequence[Array], rows: Array) -> Array:
        for way in ways:
            rows = rows[~self.changed(rows)[:, self.changed(way)[0]].all(axis=1)]
        return rows

    def ways(self, n: int) -> list[Array]:
        found: list[Array] = []
        for fewest, rows in self._candidates():
            rows = rows[np.argsort(self.prices(rows), kind="stable")]
            for _ in range(3 * n + 3):
                if len(rows := self._apart_from(found, rows)):
                    found, rows = [*found, self.tidied(rows[0])], rows[1:]
            found = self.cheapest(found, len(found))
            # With costs, several cheap changes may beat a dear one.
            is_enough = len(found) >= n and not self._may_beat(found[n - 1], fewest)
            if is_enough or self.oracle.timed_out:
                break
        return found[:n]

    def _may_beat(self, way: Array, count: int) -> bool:
        """Whether changes to `count` choices may cost less than this way does."""
        costs = [self.limits.costs[list(columns)].min() for columns in self._choices]
        cheapest = sorted(costs[c] for c in self._options)[:count]
        return len(set(costs)) > 1 and sum(cheapest) < self.changed(way)[0] @ costs

    @cached_property
    def _options(self) -> dict[int, Array]:
        """For each choice that may change, the values to try, one row each."""
        count = min(max(min(_SINGLES, 8 * self._room) // len(self._choices), 2), _MOST_VALUES)
        is_own = self.reference.predictor.capability(HyperplaneSource) is not None
        cuts = self.reference.hyperplanes() if is_own else None
        options = {}
        for c, columns in enumerate(self._choices):
            j, levels = columns[0], self.region.levels(columns)
            if cuts is not None and set(columns) <= set(cuts.ignored):
                continue
            if levels is None:
                known, ends = self.values.rows.distinct(j), self.region.bounds_of(j)
                own: Any = cuts.cuts[j] if cuts is not None and cuts.own else []
                even: Any = np.linspace(known[0], known[-1], count) if len(known) else []
                edges = np.unique(np.r_[_spread(own, count), _spread(known, count), even, ends])
                near = self.region.nearest(self.start[j], j, edges[:-1], edges[1:])
                near = np.union1d(near, self._rounded(j, np.r_[_spread(known, count), ends]))
                levels = near[self.region.holds(columns, near[:, None]), None]
            levels = levels[(levels != self.start[list(columns)]).any(axis=1)]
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
        """A value whose answer is a guess fits only if the last known one before it does too."""
        known = rows.copy()
        for j, (lows, highs) in self.reference.predictor.inputs.guessed.items():
            at = lows.searchsorted(rows[:, j]) - 1
            is_guess = (lows[at] < rows[:, j]) & (rows[:, j] < highs[at])
            known[is_guess, j] = np.clip(self.start[j], lows[at], highs[at])[is_guess]
        fits, nearness = self.oracle.ask(len(rows), lambda at: self.table(known[at]))
        unsure = np.flatnonzero(fits & differ(known, rows).any(axis=1))
        fits[unsure] = self.oracle.ask(len(unsure), lambda at: self.table(rows[unsure[at]]))[0]
        return fits, nearness

    def _candidates(self) -> Iterator[tuple[int, Array]]:
        """Rows that fit: moved into rules, with one change, two, more, and near real rows.

        With each batch comes the fewest changes that a way from a later one is likely to have.
        """
        yield from ((1, rows) for rows in self._moved_into_rules())
        if not self._options:
            return
        singles = self._with(self.start, self._options)
        fits, nearness = self._ask(singles)
        yield 2, singles[fits]
        alone = set(np.flatnonzero(self.changed(singles[fits]).any(axis=0)).tolist())
        coarse = {
            c: _spread(levels, _COARSE) if self.values.is_number(self._choices[c]) else levels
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
            yield 3, pairs[self._ask(pairs)[0]]
        if nearness is not None and count <= self._room:
            yield from enumerate(self._climbing(coarse), 2)
        yield 1, self._near_real_rows(alone)

    def _moved_into_rules(self) -> Iterator[Array]:
        """The row in each rule that the limits allow, those with fewest changes first."""
        premises = [rule.conditions for rule in self.oracle.rules or ()]
        unmet = {c for c in set().union(*premises) if not Rule([c], None).covers(self._like)[0]}
        premises.sort(key=lambda conditions: len(unmet.intersection(conditions)))
        copies, seed = self.table(np.tile(self.start, (_DRAWS, 1))), self.reference.random_state
        for i in range(0, len(premises), step := min(_RULES, self._room // _DRAWS)):
            rows = self.reference.made_up.moved_into(premises[i : i + step], copies, seed).values
            for c in np.flatnonzero(self.changed(rows).any(axis=0)).tolist():
                is_allowed = self.region.holds(self._choices[c], rows[:, self._choices[c]])
                rows = rows[is_allowed | ~self.changed(rows)[:, c]]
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
            subsets = np.packbits(self.changed(rows), axis=1)
            firsts = np.unique(subsets, axis=0, return_index=True)[1]
            beam = rows[np.sort(firsts)[:_BEAM]]
            if not len(beam):
                return

    def _near_real_rows(self, left_alone: set[int]) -> Array:
        """Real rows of a wanted class, brought within the limits."""
        reference = self.reference
        pool = np.flatnonzero(self.oracle.fitting(reference.rows, reference.labels))
        real = reference.rows.values_at(_spread(pool, min(10 * _REAL_ROWS, self._room)))
        rows = np.tile(self.start, (len(real), 1))
        for c in self._options.keys() - left_alone:
            columns, levels = list(self._choices[c]), self._options[c]
            if not self.values.is_number(self._choices[c]):
                fits = (real[:, None, columns] == levels).all(axis=2).any(axis=1)
                rows[np.ix_(fits, columns)] = real[np.ix_(fits, columns)]
            else:
                known = np.append(self.start[columns], levels)
                apart = np.nan_to_num(abs(real[:, columns] - known), nan=math.inf)
                rows[:, columns[0]] = known[apart.argmin(axis=1)]
        return rows[self._ask(rows)[0]]

    def tidied(self, row: Array) -> Array:
        """A confirmed row, with no change that is needless or larger than needed."""
        for _ in range(4):
            before, row = row, self._slid(self._undone(row))
            if np.array_equal(before, row, equal_nan=True):
                break
        return self._undone(row)

    def _undone(self, row: Array) -> Array:
        """Many changes are taken back in halves, then in quarters, and so on."""
        parts = 2
        while len(changed := np.flatnonzero(self.changed(row)[0])) > 1:
            parts = len(changed) if len(changed) <= max(parts, _MOST_UNDONE_SINGLY) else parts
            groups = np.array_split(changed, parts)
            trials = np.where([np.isin(self._choice_of, g) for g in groups], self.start, row)
            # To take back a small change leaves the most room for the next.
            trials = trials[np.lexsort((-(prices := self.prices(trials)), prices // 1))]
            if (fits := self._ask(trials)[0]).any():
                row, parts = trials[fits.argmax()], max(2, parts - 1)
            elif parts >= min(len(changed), self._room):
                break
            else:
                parts *= 2
        return row

    def _slid(self, row: Array) -> Array:
        changed = np.flatnonzero(self.changed(row)[0]).tolist()
        for c in changed if len(changed) <= _MOST_SLID else ():
            j = self._choices[c][0]
            if not self.values.is_number(self._choices[c]) or math.isnan(self.start[j]):
                continue
            failed, tried = self.start[j], self._options.get(c, np.empty(0)).ravel()
            if j not in self.region.listed:
                row, tried = self._rounded_off(row, j), self._rounded(j, tried)
            tried = tried[np.sign(tried - failed) * (row[j] - tried) >= 0]
            for _ in range(6):
                tried = np.append(tried[np.argsort(abs(tried - failed), kind="stable")], row[j])
                trials = np.tile(row, (len(tried), 1))
                trials[:, j] = tried
                best = int(np.append(self._ask(trials[:-1])[0], True).argmax())
                row, failed = trials[best], tried[best - 1] if best else failed
                tried = self._rounded(j, np.linspace(failed, row[j], _SLIDE))
                tried = tried[np.sign(tried - failed) * (row[j] - tried) > 0]
                if not len(tried) or j in self.region.listed:
                    break
        return row

    def _rounded_off(self, row: Array, j: int) -> Array:
        """The row with the next round value further on, if that fits too."""
        is_rise, trial = row[j] > self.start[j], row.copy()
        ends = (math.nextafter(row[j], -math.inf), math.inf) if is_rise else (-math.inf, row[j])
        trial[j] = self.region.nearest(self.start[j], j, *ends)[0]
        is_other = abs(trial[j] - row[j]) > 0 and self.region.holds([j], trial[None, [j]])[0]
        return trial if is_other and self._ask(trial[None])[0][0] else row

    def _rounded(self, j: int, values: Array) -> Array:
        found = np.unique(self.values.domain(j).rounded(values))
        return found[self.region.holds([j], found[:, None])]


def _spread(values: Array | Sequence[float], count: int) -> Array:
    places = np.unique(np.linspace(0, len(values) - 1, min(count, len(values))).round())
    return np.asarray(values)[places.astype(np.intp)]
