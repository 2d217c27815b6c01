"""Counting what rules cover among the reference rows, and shortening their bounds for print."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fidex_core.data.table import Table
from fidex_core.rules.bounds import Printed, print_date, print_number
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import matches
from fidex_core.rules.rule import Rule

if TYPE_CHECKING:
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
        if self.rows.values.dtype == np.uint8:
            self._whole[j] = True
            return math.floor(bound), math.floor(bound) + 1
        values = self.rows.distinct(j)
        if j not in self._whole:
            self._whole[j] = bool((values == np.floor(values)).all())
        place = int(values.searchsorted(bound, side="right"))
        below = float(values[place - 1]) if place else -math.inf
        return below, float(values[place]) if place < len(values) else math.inf

    def _between(self, j: int, bound: float, below: float, above: float, whole: bool) -> Printed:
        if self.rows.schema.features[j].kind == "date":
            return print_date(bound, below, above)
        return print_number(bound, below, above, whole and self._whole[j])


def score(reference: Reference, rules: Sequence[Rule], explained: Table | None) -> list[Rule]:
    classes = reference.class_positions([rule.label for rule in rules])
    totals = np.zeros((4, len(rules)))
    table = reference.rows
    for rule, row in matches([rule.conditions for rule in rules], table.schema, table.values):
        said = classes[rule]
        totals[0] += np.bincount(rule, minlength=len(rules))
        totals[1] += np.bincount(rule, reference.labels[row] == said, len(rules))
        if reference.truth is not None:
            totals[2] += np.bincount(rule, reference.truth[row] == said, len(rules))
        if reference.scores is not None:
            totals[3] += np.bincount(rule, reference.scores[row, said], len(rules))

    printer = reference.cached(BoundPrinter, lambda: BoundPrinter(table))
    shortened: dict[int, Condition] = {}
    scored = []
    for i, (support, faithful, right, confident) in enumerate(totals.T.tolist()):
        draft = rules[i]
        if explained is None:
            for condition in draft.conditions:
                if id(condition) not in shortened:
                    shortened[id(condition)] = printer.shorten(condition)
            conditions = [shortened[id(condition)] for condition in draft.conditions]
        else:
            conditions = [printer.shorten(c, explained.values[i]) for c in draft.conditions]
        scored.append(
            Rule(
                conditions,
                reference.classes[classes[i]],
                support=int(support),
                fidelity=faithful / support if support else None,
                accuracy=right / support if support and reference.truth is not None else None,
                confidence=(
                    confident / support if support and reference.scores is not None else None
                ),
                missed=draft.missed,
                status=draft.status,
                details=draft.details,
                notes=draft.notes,
                cuts=draft.cuts,
                basis=reference.basis,
                _list_default=draft._list_default,
            )._as_counted()
        )
    return scored
