"""Boxes back into rules, in the user's units and with what they missed."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fidex_core import Condition, Reference, Rule, Table
from fidex_plugins.search.binning.axes import LARGEST, OrderedAxis, SetAxis
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.kernels.boxes import (
    AMONG,
    AT_MOST,
    FIRST_CATEGORY,
    MISSING,
    OTHER,
    UNUSED,
    Array,
    Grid,
)
from fidex_plugins.search.options import SearchOptions

Test = tuple[int, int, int]


def scored_rules(
    reference: Reference,
    binned: Binned,
    boxes: Array,
    labels: Sequence[int],
    explained: Table | None = None,
) -> list[Rule]:
    """With `explained`, each box is the rule of one of those rows, and stays true of it."""
    cuts: Any = "model" if binned.hyperplanes.own else "data"
    drafts = [
        Rule(conditions, reference.classes[label], cuts=cuts)
        for conditions, label in zip(decoded(binned, boxes, explained), labels, strict=True)
    ]
    return reference.score(drafts, explained)


def with_misses(rules: Sequence[Rule], min_covering: int, min_fidelity: float) -> list[Rule]:
    marked = []
    for rule in rules:
        missed = []
        if (rule.support or 0) < min_covering:
            missed.append(f"min_covering={min_covering}")
        if (rule.fidelity or 0) < min_fidelity:
            missed.append(f"min_fidelity={min_fidelity:g}")
        marked.append(replace(rule, missed=missed) if missed else rule)
    return marked


def notes_on(
    reference: Reference, binned: Binned, rules: Sequence[Rule], options: SearchOptions
) -> list[str]:
    if reference.labels.min() == reference.labels.max():
        only = reference.basis.class_name(reference.classes[reference.labels[0]])
        return [f"The model gives every reference row the class {only!r}, so no condition matters."]
    notes = list(binned.notes)
    missed = Counter(miss.partition("=")[0] for rule in rules for miss in rule.missed)
    narrow, impure = missed["min_covering"], missed["min_fidelity"]
    if narrow:
        notes.append(
            f"min_covering={options.min_covering} was missed by {narrow:,} of {len(rules):,} "
            "rules: the search found no wider rule for their rows that is faithful enough."
        )
    if impure:
        notes.append(
            f"min_fidelity={options.min_fidelity:g} was missed by {impure:,} of {len(rules):,} "
            f"rules: within max_iterations={options.max_iterations}, the cuts and categories "
            "allowed did not part their rows from rows of another class."
        )
        notes += lumping_notes(binned)
    return notes


def lumping_notes(binned: Binned) -> list[str]:
    return [
        f"{binned.schema.names[j]!r} has too many rare categories for rules to list them all."
        for j in binned.lumped
    ]


def decoded(
    binned: Binned, boxes: Array, explained: Table | None = None
) -> Iterator[list[Condition]]:
    """The conditions of each box. Equal ones are shared, which also makes them quicker to score."""
    features, condition_of = binned.grid.features.tolist(), cache(partial(_condition, binned))
    for i, box in enumerate(boxes):
        row = None if explained is None else explained.values_at([i])[0]
        tests, by_feature = [tuple(t) for t in box.tolist() if t[0] != UNUSED], defaultdict(list)
        for test in tests:
            by_feature[features[test[0]]].append(test)
        conditions = []
        for j, own in by_feature.items():
            condition = condition_of(j, math.nan if row is None else float(row[j]), *own)
            if condition.missing and condition.categories is None:
                is_needed = row is not None and math.isnan(row[j])
                if not is_needed and not _covers_a_gap(binned.grid, tests, own[0][0]):
                    condition = replace(condition, missing=False)
            conditions.append(condition)
        yield conditions


def _covers_a_gap(grid: Grid, tests: Sequence[Test], column: int) -> bool:
    rows = np.flatnonzero(grid.columns[column] == grid.missing_bins[column])
    for c, kind, value in tests:
        bins = grid.columns[c, rows].astype(np.int64)
        passes = value >> bins & 1 == 1 if kind == AMONG else (bins > value) != (kind == AT_MOST)
        rows = rows[passes]
    return len(rows) > 0


def _condition(binned: Binned, j: int, cell: float, *tests: Test) -> Condition:
    feature = binned.schema.features[j]
    axes: list[Any] = [binned.axes[column] for column, _, _ in tests]
    if feature.kind == "category":
        codes, negated, missing = _categories(axes, [value for _, _, value in tests])
        listed = [feature.categories[code] for code in codes]
        return Condition(feature.name, categories=listed, negated=negated, missing=missing)
    low, high, missing = -math.inf, math.inf, True
    for axis, (_, kind, value) in zip(axes, tests, strict=True):
        cut = _cut(axis, value, kind == AT_MOST, cell)
        if kind == AT_MOST:
            high, missing = min(high, cut), missing and axis.gap_value <= cut
        else:
            low, missing = max(low, cut), missing and axis.gap_value > cut
    if low >= min(high, LARGEST):
        return Condition.is_missing(feature.name)
    return Condition(feature.name, low, math.inf if high == LARGEST else high, missing=missing)


def _cut(axis: OrderedAxis, bound: int, is_upper: bool, cell: float) -> float:
    """The middle one of the merged cuts, or of those among them that keep `cell` covered."""
    first, last = axis.first.item(bound), axis.last.item(bound)
    middle = axis.cuts.item((first + last) // 2)
    if cell > middle if is_upper else cell <= middle:
        cuts = axis.cuts[first : last + 1]
        cuts = cuts[cuts >= cell] if is_upper else cuts[cuts < cell]
        middle = cuts.item((len(cuts) - 1) // 2)
    return middle


def _categories(axes: Sequence[SetAxis], sets: Sequence[int]) -> tuple[set[int], bool, bool]:
    """The codes to list, whether they are the ones barred, and whether a gap is allowed."""
    barred: set[int] = set()
    allowed: set[int] | None = None
    for axis, bits in zip(axes, sets, strict=True):
        codes = axis.codes.tolist()
        inside = {code for bin_, code in enumerate(codes, FIRST_CATEGORY) if bits >> bin_ & 1}
        barred |= set(codes) - inside
        if not bits >> OTHER & 1:
            allowed = inside if allowed is None else allowed & inside
    missing = all(bits >> MISSING & 1 for bits in sets)
    return (barred, True, missing) if allowed is None else (allowed - barred, False, missing)
