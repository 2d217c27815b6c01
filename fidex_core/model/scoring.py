"""Counting what rules cover among the reference rows, and shortening their bounds for print."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from fidex_core.data.table import Table
from fidex_core.rules.bounds import Printed, print_clock, print_number
from fidex_core.rules.condition import Condition
from fidex_core.rules.decided import Counts
from fidex_core.rules.examples import examples
from fidex_core.rules.matching import Index, Matcher, Pairs
from fidex_core.rules.rule import Basis, Rule

if TYPE_CHECKING:
    from fidex_core.model.labelling import Answers
    from fidex_core.model.reference import Reference


class BoundPrinter:
    """Gives conditions short bounds that put every reference row on the same side."""

    def __init__(self, rows: Table) -> None:
        self.rows = rows
        self._whole: dict[int, bool] = {}
        self._known: dict[tuple[int, float], tuple[Printed, float, float]] = {}

    def shorten(self, condition: Condition, also: np.ndarray | None = None) -> Condition:
        """`also` is one more encoded row that must stay on its side."""
        j = self.rows.schema.position(condition.feature)
        value = math.nan if also is None else float(also[j])
        return condition._with_printed(
            self._print(j, condition.low, value), self._print(j, condition.high, value)
        )

    def _print(self, j: int, bound: float, value: float) -> Printed | None:
        if not math.isfinite(bound):
            return None
        if (j, bound) not in self._known:
            below, above = self._neighbours(j, bound)
            self._known[j, bound] = self._between(j, bound, below, above, True), below, above
        printed, below, above = self._known[j, bound]
        if below < value < above:
            below, above = (value, above) if value <= bound else (below, value)
            return self._between(j, bound, below, above, value.is_integer())
        return printed

    def _neighbours(self, j: int, bound: float) -> tuple[float, float]:
        if not self.rows.is_sparse and self.rows.values.dtype == np.uint8:
            self._whole[j] = True
            return math.floor(bound), math.floor(bound) + 1
        values = self.rows.distinct(j)
        if j not in self._whole:
            self._whole[j] = bool((values == np.floor(values)).all())
        place = int(values.searchsorted(bound, side="right"))
        below = float(values[place - 1]) if place else -math.inf
        return below, float(values[place]) if place < len(values) else math.inf

    def _between(self, j: int, bound: float, below: float, above: float, whole: bool) -> Printed:
        feature = self.rows.schema.features[j]
        if feature.statement and 0 <= bound < 1:
            return Printed("")
        if feature.kind != "number":
            return print_clock(feature.kind, bound, below, above)
        return print_number(bound, below, above, whole and self._whole[j])


def count_covered(
    rules: Sequence[Rule], classes: Index, answers: Answers, n_jobs: int = 1
) -> Counts:
    """`classes` holds the position of each rule's label."""
    rows, labels, scores, truth, measures = answers
    matcher = Matcher([rule.conditions for rule in rules], rows.schema)

    def count(pairs: Iterable[Pairs]) -> Counts:
        counts = Counts(len(rules))
        for rule, row in pairs:
            said = classes[rule]
            columns = {
                "agreeing": labels[row] == said,
                "right": None if truth is None else truth[row] == said,
                "score": None if scores is None else scores[row, said],
            }
            counts.add(rule, columns)
            counts.measure(rule, measures, row)
        return counts

    total, blocks = Counts(len(rules)), matcher.blocks(rows)
    with ThreadPoolExecutor(n_jobs) as pool:
        for counts in (pool.map if len(blocks) > 1 else map)(count, blocks):
            total += counts
    return total


def score(reference: Reference, rules: Sequence[Rule], explained: Table | None) -> list[Rule]:
    classes = reference.class_positions([rule.label for rule in rules])
    counts = count_covered(rules, classes, reference.answers, reference.n_jobs)
    printer = reference.cached(BoundPrinter, lambda: BoundPrinter(reference.rows))
    shown = examples(rules, reference.rows, explained)
    settled = [
        {"label": reference.classes[k], "example": e} for k, e in zip(classes, shown, strict=True)
    ]
    return with_figures(rules, counts, reference.basis, printer, explained, settled)


def with_figures(
    rules: Sequence[Rule],
    counts: Counts,
    basis: Basis,
    printer: BoundPrinter,
    explained: Table | None,
    settled: Sequence[Mapping[str, Any]] = (),
) -> list[Rule]:
    """`settled` holds further fields for each rule."""
    shortened: dict[int, Condition] = {}
    scored = []
    for i, draft in enumerate(rules):
        if explained is None:
            for condition in draft.conditions:
                if id(condition) not in shortened:
                    shortened[id(condition)] = printer.shorten(condition)
            conditions = [shortened[id(condition)] for condition in draft.conditions]
        else:
            own = explained.values_at([i])[0]
            conditions = [printer.shorten(c, own) for c in draft.conditions]
        # Not `replace`: the draft has passed the checks, which cost more than the counting.
        rule = object.__new__(Rule)
        rule.__dict__.update(
            {**draft.__dict__, **(settled[i] if settled else {})},
            conditions=tuple(conditions),
            support=counts.count("rows", i),
            fidelity=counts.mean("agreeing", i),
            accuracy=counts.mean("right", i),
            confidence=counts.mean("score", i),
            measures=counts.measures(i),
            basis=basis,
        )
        scored.append(rule._as_counted())
    return scored
