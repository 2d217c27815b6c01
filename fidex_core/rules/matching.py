"""Which rules cover which rows, in memory that does not grow with rules × rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Schema
from fidex_core.errors import RuleError
from fidex_core.rules.condition import Condition

# Tests × rows in one block, and pairs of a rule and a row in one yield.
_BLOCK_CELLS = 1 << 27
_BLOCK_ROWS = 1 << 16
_PAIRS = 1 << 20

Index = NDArray[np.intp]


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
    column = values[:, j]
    if condition.categories is None:
        # np.float64, because numpy would compare a float32 column with a Python float in float32.
        inside = (column > np.float64(condition.low)) & (column <= np.float64(condition.high))
    else:
        codes = schema.features[j].codes
        listed = [codes[value] for value in condition.categories if value in codes]
        inside = np.isin(column, listed, invert=condition.negated) & ~np.isnan(column)
    return inside | np.isnan(column) if condition.missing else inside


def covered(
    conditions: Sequence[Condition], schema: Schema, values: NDArray[Any]
) -> NDArray[np.bool_]:
    """Whether each row satisfies all the conditions of one rule."""
    inside = np.ones(len(values), dtype=bool)
    for condition in conditions:
        inside &= satisfies(condition, schema, values)
    return inside


def matches(
    rules: Sequence[Sequence[Condition]], schema: Schema, values: NDArray[Any]
) -> Iterator[tuple[Index, Index]]:
    """Yield (rules, rows): the positions of every pair in which the rule covers the row.

    For any one row, rules come in ascending order. Each distinct test is run once on a block of
    rows and kept as bits, so a rule costs a few ANDs for 64 rows.
    """
    if len(rules) <= 1:
        for conditions in rules:
            rows = np.flatnonzero(covered(conditions, schema, values))
            yield np.zeros_like(rows), rows
        return
    tests = _Tests(rules, schema)
    step = max(64, min(_BLOCK_ROWS, _BLOCK_CELLS // max(tests.count, len(rules))) // 64 * 64)
    for start in range(0, len(values), step):
        bits = tests.run(np.asfortranarray(values[start : start + step]))
        pairs_so_far = np.bitwise_count(bits).sum(axis=1, dtype=np.intp).cumsum()
        edges = np.flatnonzero(np.diff(pairs_so_far // _PAIRS)) + 1
        for first, part in zip([0, *edges], np.split(bits, edges), strict=True):
            octets = part.view(np.uint8)
            filled = np.flatnonzero(octets != 0)
            ones = np.flatnonzero(np.unpackbits(octets.ravel()[filled]).view(bool))
            rule, row = np.divmod(filled[ones >> 3] * 8 + (ones & 7), octets.shape[1] * 8)
            yield rule + first, row + start


class _Tests:
    """The distinct one-sided tests that some rules make. Test 0 is always true."""

    def __init__(self, rules: Sequence[Sequence[Condition]], schema: Schema) -> None:
        self.schema = schema
        self.count = 1
        # feature -> a condition with no bounds -> test
        self.sets: dict[int, dict[Condition, int]] = {}
        # (feature, is an upper bound, a missing value passes) -> bound -> test
        self.bounds: dict[tuple[int, bool, bool], dict[float, int]] = {}
        known: dict[int, list[int]] = {}
        tests_of_rules = []
        for conditions in rules:
            tests = []
            for condition in conditions:
                if id(condition) not in known:
                    known[id(condition)] = self._add(condition)
                tests += known[id(condition)]
            tests_of_rules.append(tests)
        width = max(1, *map(len, tests_of_rules))
        self.of_rules = np.array([t + [0] * (width - len(t)) for t in tests_of_rules]).T

    def _add(self, condition: Condition) -> list[int]:
        j = check_fit(condition, self.schema)
        tests = [
            self._number(self.bounds.setdefault((j, is_upper, condition.missing), {}), bound)
            for is_upper, bound in ((False, condition.low), (True, condition.high))
            if math.isfinite(bound)
        ]
        return tests or [self._number(self.sets.setdefault(j, {}), condition)]

    def _number(self, numbered: dict[Any, int], test: Any) -> int:
        number = numbered.setdefault(test, self.count)
        self.count += number == self.count
        return number

    def _run_sets(self, j: int, column: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
        codes = self.schema.features[j].codes
        gaps, known = np.packbits(np.isnan(column)), np.packbits(~np.isnan(column))
        rows_with = cache(lambda value: np.packbits(column == codes.get(value, np.nan)))
        for condition, test in self.sets[j].items():
            inside = known if condition.categories is None or condition.negated else known & 0
            # No row has two categories, so XOR adds one to the set or takes it away.
            for value in condition.categories or ():
                inside = inside ^ rows_with(value)
            yield test, inside | gaps if condition.missing else inside

    def run(self, block: NDArray[Any]) -> NDArray[np.uint64]:
        """For each rule, one bit for each row of the block."""
        used = -(-len(block) // 8)
        octets = np.zeros((self.count, -(-used // 8) * 8), dtype=np.uint8)
        octets[0, :used] = np.packbits(np.ones(len(block), dtype=bool))
        for j in self.sets:
            for test, inside in self._run_sets(j, block[:, j]):
                octets[test, :used] = inside
        for (j, is_upper, missing), numbered in self.bounds.items():
            column, bounds = block[:, j].astype(np.float64), np.array(list(numbered))[:, None]
            # NaN fails both comparisons, so it passes the negation of the opposite one.
            answers = column <= bounds if is_upper != missing else column > bounds
            octets[list(numbered.values()), :used] = np.packbits(answers ^ missing, axis=1)
        words = octets.view(np.uint64)
        bits = words[self.of_rules[0]]
        for tests in self.of_rules[1:]:
            bits &= words[tests]
        return bits
