"""Which rules cover which rows, in memory that does not grow with rules × rows."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise, zip_longest
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Plain, Schema
from fidex_core.data.table import Table
from fidex_core.errors import RuleError
from fidex_core.rules.condition import Condition

# Tests × rows in one block, and pairs of a rule and a row in one yield.
_BLOCK_CELLS = 1 << 26
_BLOCK_ROWS = 1 << 16
_PAIRS = 1 << 20

Index = NDArray[np.intp]
Pairs = tuple[Index, Index]
# A feature, a bound, whether it is negated, whether a gap passes, and categories.
_Test = tuple[int, float, bool, bool, Collection[Plain]]


def check_fit(condition: Condition, schema: Schema) -> int:
    """The position of the condition's feature, if the condition suits that kind of feature."""
    j = schema.position(condition.feature)
    is_category = schema.features[j].kind == "category"
    if is_category and (condition.low, condition.high) != (-math.inf, math.inf):
        raise RuleError(f"{condition.feature!r} holds categories, so it cannot have bounds.")
    if condition.categories and not is_category:
        raise RuleError(f"{condition.feature!r} holds no categories. Give it bounds instead.")
    return j


def covered(conditions: Sequence[Condition], rows: Table) -> NDArray[np.bool_]:
    """Whether each row satisfies all the conditions of one rule."""
    inside = np.ones(len(rows), dtype=bool)
    for c in conditions:
        j = check_fit(c, rows.schema)
        if not inside.any():
            continue
        column = rows.columns([j])[:, 0] if rows.is_sparse else rows.values[:, j]
        if c.categories is None:
            # np.float64, because numpy compares a float32 column with a Python float in float32.
            passes = (column > np.float64(c.low)) & (column <= np.float64(c.high))
        else:
            codes = rows.schema.features[j].codes
            listed = [codes[value] for value in c.categories if value in codes]
            passes = np.isin(column, listed, invert=c.negated) & ~np.isnan(column)
        inside &= passes | np.isnan(column) if c.missing else passes
    return inside


class Matcher:
    """Runs each distinct test of some rules once on a block of rows, and keeps the answers as bits.

    So a rule costs a few ANDs for 64 rows.
    """

    def __init__(self, rules: Sequence[Sequence[Condition]], schema: Schema) -> None:
        self._rules, self._schema = rules, schema

    @cached_property
    def _tests(self) -> "_Tests":
        return _Tests(self._rules, self._schema)

    def pairs(self, rows: Table, first: bool = False) -> Iterator[Pairs]:
        """Yield (rules, rows): the positions of every pair in which the rule covers the row.

        Rules ascend within a batch, and for any one row. With `first`, only a row's first comes.
        """
        return chain.from_iterable(self.blocks(rows, first))

    def blocks(self, rows: Table, first: bool = False) -> list[Iterable[Pairs]]:
        """The same for each block of rows. A block's work is done when it is read."""
        if len(self._rules) <= 1:
            inside = (np.flatnonzero(covered(conditions, rows)) for conditions in self._rules)
            return [[(np.zeros_like(found), found) for found in inside]]
        is_alike = rows.schema is self._schema or rows.schema.names == self._schema.names
        tests = self._tests if is_alike else _Tests(self._rules, rows.schema)
        if len(rows) == 1:
            found = tests.on_row(rows)[: 1 if first else None]
            return [[(found, np.zeros_like(found))]]
        step = max(64, min(_BLOCK_ROWS, _BLOCK_CELLS // tests.cells_a_row) // 64 * 64)

        def block(start: int) -> Iterator[Pairs]:
            bits = tests.on_block(rows, slice(start, start + step))
            if first:
                bits[1:] &= ~np.bitwise_or.accumulate(bits[:-1], axis=0)
            yield from _set_bits(bits, start)

        return [block(start) for start in range(0, len(rows), step)]


class _Tests:
    """The distinct tests of some rules, numbered in order of feature. Test -1 is always true.

    A value passes if it is over the test's bound or among its categories, or for a negated test if
    it is neither. So an upper bound is a negated test, and so is "is not missing".
    """

    def __init__(self, rules: Sequence[Sequence[Condition]], schema: Schema) -> None:
        distinct = {id(c): c for conditions in rules for c in conditions}
        split = {key: _split(condition, schema) for key, condition in distinct.items()}
        tests = sorted({test for own in split.values() for test in own}, key=itemgetter(0))
        numbers = {test: k for k, test in enumerate(tests)}
        of_rules = ([numbers[t] for c in conditions for t in split[id(c)]] for conditions in rules)
        # Tests × rules.
        self._of_rules = np.array([*zip_longest(*of_rules, fillvalue=-1)] or [(-1,) * len(rules)])
        features, bounds, negated, missing = np.reshape([t[:4] for t in tests], (-1, 4)).T
        self._bounds, self._negated, self._missing = bounds.copy(), negated > 0, missing > 0
        # The features that are tested, and for each test the place of its own among them.
        self._features, self._places = np.unique(features.astype(np.intp), return_inverse=True)
        # place -> category -> the tests that list it
        self._listing: dict[int, dict[Plain, list[int]]] = {}
        for k, (place, test) in enumerate(zip(self._places.tolist(), tests, strict=True)):
            for category in test[-1]:
                self._listing.setdefault(place, {}).setdefault(category, []).append(k)
        self.cells_a_row = max(len(rules), len(tests), 32 * len(self._features))

    def on_row(self, row: Table) -> Index:
        """The positions of the rules that cover this one row."""
        cells = row.columns(self._features)[0]
        inside = cells[self._places] > self._bounds
        for place, listing in self._listing.items():
            category = row.schema.features[self._features[place]].decode(cells[place])
            inside[listing.get(category, [])] = True
        passed = np.where(np.isnan(cells)[self._places], self._missing, inside != self._negated)
        return np.flatnonzero(np.append(passed, True).take(self._of_rules).all(axis=0))

    def on_block(self, rows: Table, part: slice) -> NDArray[np.uint64]:
        """For each rule, one bit for each row of a block."""
        features, places = self._features, self._places
        block = rows.take(part).columns(features) if rows.is_sparse else rows.values[part, features]
        words = np.zeros((len(places) + 1, -(-len(block) // 64)), dtype=np.uint64)
        octets = words.view(np.uint8)[:, : -(-len(block) // 8)]
        octets[-1] = np.packbits(np.ones(len(block), dtype=bool))
        gaps = np.empty((len(features), octets.shape[1]), dtype=np.uint8)
        starts = places.searchsorted(np.arange(len(features) + 1)).tolist()
        for place, (start, end) in enumerate(pairwise(starts)):
            column = block[:, place].astype(np.float64)
            gaps[place] = np.packbits(np.isnan(column))
            if place not in self._listing:
                octets[start:end] = np.packbits(column > self._bounds[start:end, None], axis=1)
            for category, tests in self._listing.get(place, {}).items():
                code = rows.schema.features[features[place]].codes.get(category, np.nan)
                octets[tests] |= np.packbits(column == code)
        octets[:-1][self._negated] ^= octets[-1] ^ gaps[places[self._negated]]
        octets[:-1][self._missing] |= gaps[places[self._missing]]
        bits = words[self._of_rules[0]]
        for tests in self._of_rules[1:]:
            busy = np.flatnonzero(tests >= 0)
            bits[busy] &= words[tests[busy]]
        return bits


def _split(condition: Condition, schema: Schema) -> Sequence[_Test]:
    j, listed, missing = check_fit(condition, schema), condition.categories, condition.missing
    ends = (condition.low, False), (condition.high, True)
    tests = [(j, bound, is_upper, missing, ()) for bound, is_upper in ends if math.isfinite(bound)]
    return tests or [(j, math.inf, condition.negated or listed is None, missing, listed or ())]


def _set_bits(bits: NDArray[np.uint64], start: int) -> Iterator[Pairs]:
    pairs_so_far = np.bitwise_count(bits).sum(axis=1, dtype=np.intp).cumsum()
    edges = np.flatnonzero(np.diff(pairs_so_far // _PAIRS)) + 1
    for first, part in zip([0, *edges], np.split(bits, edges), strict=True):
        octets = part.view(np.uint8)
        filled = np.flatnonzero(octets != 0)
        ones = np.flatnonzero(np.unpackbits(octets.ravel()[filled]).view(bool))
        rule, row = np.divmod(filled[ones >> 3] * 8 + (ones & 7), octets.shape[1] * 8)
        yield rule + first, row + start
