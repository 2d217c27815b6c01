"""What Fidex reached on the reference rows, which its rule keeps while it is made robust."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fidex_core import Condition, Reference, Rule
from fidex_plugins.search.options import SearchOptions
from fidex_plugins.search.robust.bins import Mask


class Guarantee:
    """The `covering` and the `fidelity` of the `options`, as far as Fidex's `rule` has them."""

    def __init__(self, reference: Reference, rule: Rule, options: SearchOptions) -> None:
        self.rows, self.start = reference.rows, rule.conditions
        self.is_right = reference.labels == reference.class_positions([rule.label])[0]
        self.fidelity = min(options.min_fidelity, 1 if rule.fidelity is None else rule.fidelity)
        # As in the paper, the covering gives way before the fidelity does.
        is_faithful = self.fidelity == options.min_fidelity
        self.covering = min(options.min_covering, rule.support or 0) if is_faithful else 0
        self._cuts = max(options.max_iterations, _cuts(self.start))
        self._covers: dict[Condition, Mask] = {}

    def covered(self, conditions: Iterable[Condition]) -> Mask:
        inside = np.ones(len(self.rows), dtype=bool)
        for condition in conditions:
            if condition not in self._covers:
                self._covers[condition] = Rule([condition], None).covers(self.rows)
            inside &= self._covers[condition]
        return inside

    def is_met(self, support: Any, right: Any) -> Any:
        return (support >= self.covering) & (right >= self.fidelity * support - 1e-9)

    def admits(self, conditions: Sequence[Condition]) -> bool:
        inside = self.covered(conditions)
        is_met = self.is_met(np.count_nonzero(inside), np.count_nonzero(inside & self.is_right))
        return bool(is_met) and _cuts(conditions) <= self._cuts

    def nearest(self, wanted: Sequence[Condition], old: Sequence[Condition]) -> list[Condition]:
        """As many of the `wanted` conditions as it admits, with the `old` ones that they need."""
        if self.admits(wanted):
            return list(wanted)
        found = list(old)
        for new in wanted:
            if self.admits(more := [*(c for c in found if c.feature != new.feature), new]):
                found = more
        for spare in (c for c in old if c not in wanted):
            if self.admits(fewer := [c for c in found if c != spare]):
                found = fewer
        return sorted(found, key=lambda c: c not in wanted)


def _cuts(conditions: Sequence[Condition]) -> int:
    return sum(1 + math.isfinite(c.high - c.low) for c in conditions)
