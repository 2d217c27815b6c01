"""Which rules cover which rows, in memory that does not grow with rules × rows."""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Feature, Schema
from fidex_core.data.table import Table
from fidex_core.errors import RuleError
from fidex_core.rules.condition import Condition

# Tests × rows in one block, and pairs of a rule and a row in one yield.
_BLOCK_CELLS = 1 << 26
_BLOCK_ROWS = 1 << 16
_PAIRS = 1 << 20
_MOST_REMEMBERED = 10_000
_NUMBERING = threading.Lock()

Index = NDArray[np.intp]
Pairs = tuple[Index, Index]


def check_fit(condition: Condition, schema: Schema) -> int:
    """The position of the condition's feature, if the condition suits that kind of feature."""
    j = schema.position(condition.feature)
    is_category = schema.features[j].kind == "category"
    if is_category and (condition.low, condition.high) != (-math.inf, math.inf):
        raise RuleError(f"{condition.feature!r} holds categories, so it cannot have bounds.")
    if condition.categories and not is_category:
        raise RuleError(f"{condition.feature!r} holds no categories. Give it bounds instead.")
    return j


def satisfies(condition: Condition, schema: Schema, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each row of `values` satisfies one condition."""
    j = check_fit(condition, schema)
    return _passes(condition, schema.features[j], values[:, j])


def _passes(condition: Condition, feature: Feature, column: NDArray[Any]) -> NDArray[np.bool_]:
    if condition.categories is None:
        # np.float64, because numpy would compare a float32 column with a Python float in float32.
        inside = (column > np.float64(condition.low)) & (column <= np.float64(condition.high))
    else:
        listed = [feature.codes[value] for value in condition.categories if value in feature.codes]
        inside = np.isin(column, listed, invert=condition.negated) & ~np.isnan(column)
    return inside | np.isnan(column) if condition.missing else inside


def covered(conditions: Sequence[Condition], rows: Table) -> NDArray[np.bool_]:
    """Whether each row satisfies all the conditions of one rule."""
    inside = np.ones(len(rows), dtype=bool)
    for condition in conditions:
        j = check_fit(condition, rows.schema)
        if inside.any():
            column = rows.columns([j])[:, 0] if rows.is_sparse else rows.values[:, j]
            inside &= _passes(condition, rows.schema.features[j], column)
    return inside


class Matcher:
    """The distinct one-sided tests that some rules make. Test 0 is always true.

    Each is run once on a block of rows and kept as bits, so a rule costs a few ANDs for 64 rows.
    """

    def __init__(self, rules: Sequence[Sequence[Condition]], schema: Schema) -> None:
        self._rules, self._schema, self._count = rules, schema, 1
        self._places: dict[int, int] = {}  # feature -> its place among those that are tested
        # place -> a condition with no bounds -> test
        self._sets: dict[int, dict[Condition, int]] = {}
        # (place, is an upper bound, a missing value passes) -> bound -> test
        self._bounds: dict[tuple[int, bool, bool], dict[float, int]] = {}
        self._of_category: dict[tuple[int, Any], NDArray[np.bool_]] = {}

    def pairs(self, rows: Table, first: bool = False) -> Iterator[Pairs]:
        """Yield (rules, rows): the positions of every pair in which the rule covers the row.

        For any one row, rules come in ascending order. With `first`, only the first one comes.
        """
        for block in self.blocks(rows, first):
            yield from block

    def blocks(self, rows: Table, first: bool = False) -> list[Iterable[Pairs]]:
        """The same for each block of rows. A block's work is done when it is read."""
        if len(self._rules) <= 1:
            inside = (np.flatnonzero(covered(conditions, rows)) for conditions in self._rules)
            return [[(np.zeros_like(found), found) for found in inside]]
        if rows.schema is not self._schema and rows.schema.names != self._schema.names:
            return Matcher(self._rules, rows.schema).blocks(rows, first)
        if len(rows) == 1:
            found = self._of_one_row(rows)[: 1 if first else None]
            return [[(found, np.zeros_like(found))]]
        widest = max(self._of_rules.shape[1], self._count, 32 * len(self._places))
        step = max(64, min(_BLOCK_ROWS, _BLOCK_CELLS // widest) // 64 * 64)

        def block(start: int) -> Iterator[Pairs]:
            yield from _set_bits(self._bits(rows, step, first, start), start)

        return [block(start) for start in range(0, len(rows), step)]

    @cached_property
    def _of_rules(self) -> Index:
        """Tests × rules. Working it out numbers the tests."""
        with _NUMBERING:
            known: dict[int, list[int]] = {}
            tests_of_rules = []
            for conditions in self._rules:
                tests = []
                for condition in conditions:
                    if id(condition) not in known:
                        known[id(condition)] = self._add(condition)
                    tests += known[id(condition)]
                tests_of_rules.append(tests)
        width = max(1, *map(len, tests_of_rules))
        return np.array([t + [0] * (width - len(t)) for t in tests_of_rules]).T.copy()

    def _add(self, condition: Condition) -> list[int]:
        place = self._places.setdefault(check_fit(condition, self._schema), len(self._places))
        tests = [
            self._number(self._bounds.setdefault((place, is_upper, condition.missing), {}), bound)
            for is_upper, bound in ((False, condition.low), (True, condition.high))
            if math.isfinite(bound)
        ]
        return tests or [self._number(self._sets.setdefault(place, {}), condition)]

    def _number(self, numbered: dict[Any, int], test: Any) -> int:
        number = numbered.setdefault(test, self._count)
        self._count += number == self._count
        return number

    @cached_property
    def _flat(self) -> tuple[Index, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
        """For each test, its place, its bound, and whether a higher value and a gap pass."""
        table = np.zeros((4, self._count))
        table[1], table[3] = np.inf, 1
        for (place, is_upper, missing), numbered in self._bounds.items():
            table[:, list(numbered.values())] = np.c_[[place, 0, not is_upper, missing]]
            table[1, list(numbered.values())] = list(numbered)
        return table[0].astype(np.intp), table[1], table[2] > 0, table[3] > 0

    def _of_one_row(self, row: Table) -> Index:
        of_rules, features = self._of_rules, list(self._places)
        places, bounds, above, missing = self._flat
        cells = np.append(row.columns(features)[0], 0.0)
        passed = np.where(np.isnan(cells)[places], missing, (cells[places] > bounds) == above)
        for place, numbered in self._sets.items():
            feature, cell = row.schema.features[features[place]], cells[place : place + 1]
            is_set = feature.kind == "category"
            key = place, feature.decode(cell[0]) if is_set else bool(np.isnan(cell[0]))
            if (answers := self._of_category.get(key)) is None:
                answers = np.concatenate([_passes(test, feature, cell) for test in numbered])
                if len(self._of_category) < _MOST_REMEMBERED:
                    self._of_category[key] = answers
            passed[list(numbered.values())] = answers
        return np.flatnonzero(passed.take(of_rules).all(axis=0))

    def _bits(self, rows: Table, step: int, first: bool, start: int) -> NDArray[np.uint64]:
        """For each rule, one bit for each row of a block."""
        features, part = list(self._places), slice(start, start + step)
        block = rows.take(part).columns(features) if rows.is_sparse else rows.values[part, features]
        used = -(-len(block) // 8)
        octets = np.zeros((self._count, -(-used // 8) * 8), dtype=np.uint8)
        octets[0, :used] = np.packbits(np.ones(len(block), dtype=bool))
        for place, tests in self._sets.items():
            feature = rows.schema.features[features[place]]
            for test, inside in _run_sets(tests, feature, np.ascontiguousarray(block[:, place])):
                octets[test, :used] = inside
        for (place, is_upper, missing), numbered in self._bounds.items():
            column, bounds = block[:, place].astype(np.float64), np.array(list(numbered))[:, None]
            # NaN fails both comparisons, so it passes the negation of the opposite one.
            answers = column <= bounds if is_upper != missing else column > bounds
            octets[list(numbered.values()), :used] = np.packbits(
                ~answers if missing else answers, axis=1
            )
        words = octets.view(np.uint64)
        bits = words[self._of_rules[0]]
        for numbers in self._of_rules[1:]:
            busy = np.flatnonzero(numbers)
            if 2 * len(busy) > len(bits):
                bits &= words[numbers]
            else:
                bits[busy] &= words[numbers[busy]]
        if first:
            bits[1:] &= ~np.bitwise_or.accumulate(bits[:-1], axis=0)
        return bits


def _run_sets(
    tests: Mapping[Condition, int], feature: Feature, column: NDArray[Any]
) -> Iterator[tuple[int, NDArray[Any]]]:
    listed = {value: k for k, value in enumerate({v for c in tests for v in c.categories or ()}, 2)}
    rows_with = np.empty((len(listed) + 2, -(-len(column) // 8)), dtype=np.uint8)
    rows_with[:2] = np.packbits([np.isnan(column), ~np.isnan(column)], axis=1)
    for value, k in listed.items():
        rows_with[k] = np.packbits(column == feature.codes.get(value, np.nan))
    for condition, test in tests.items():
        parts = [listed[value] for value in condition.categories or ()]
        parts += [0] * condition.missing + [1] * (condition.categories is None or condition.negated)
        # No row has two categories, so XOR adds one to the set or takes it away.
        yield test, np.bitwise_xor.reduce(rows_with[parts])


def _set_bits(bits: NDArray[np.uint64], start: int) -> Iterator[Pairs]:
    pairs_so_far = np.bitwise_count(bits).sum(axis=1, dtype=np.intp).cumsum()
    edges = np.flatnonzero(np.diff(pairs_so_far // _PAIRS)) + 1
    for first, part in zip([0, *edges], np.split(bits, edges), strict=True):
        octets = part.view(np.uint8)
        filled = np.flatnonzero(octets != 0)
        ones = np.flatnonzero(np.unpackbits(octets.ravel()[filled]).view(bool))
        rule, row = np.divmod(filled[ones >> 3] * 8 + (ones & 7), octets.shape[1] * 8)
        yield rule + first, row + start
