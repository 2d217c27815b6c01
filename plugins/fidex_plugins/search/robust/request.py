"""All that the search for one robust rule is given."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fidex_core import Condition, Reference, Rule, Table
from fidex_plugins.search.robust.bins import Mask

# Conditions can single out fewer images than this that all get the label by chance.
FEWEST_IMAGES = 30


@dataclass
class Request:
    """The rule must cover `row`, and may cite the `features` at these positions.

    The search begins at any conditions of `start`, and then stops at the first rule that holds.
    Every rule that it tries keeps this `covering` and `fidelity` on the reference rows.
    """

    reference: Reference
    row: Table
    label: int
    features: Sequence[int]
    min_precision: float
    max_conditions: int
    max_calls: float
    start: Sequence[Condition] | None = None
    covering: int = 0
    fidelity: float = 0.0
    max_cuts: float = math.inf

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.reference.random_state)
        self._covers, parts = dict[Condition, Mask](), self.reference.made_up.parts
        if parts is not None and parts.window(0):
            labels = self.reference.labels[self.covered(self.start or ())]
            can_keep = np.count_nonzero(labels == self.label) > 1.5 * FEWEST_IMAGES
            self.covering = max(self.covering, FEWEST_IMAGES * bool(can_keep))

    def covered(self, conditions: Iterable[Condition]) -> Mask:
        """Which reference rows meet them."""
        inside = np.ones(len(self.reference.rows), dtype=bool)
        for condition in conditions:
            if condition not in self._covers:
                self._covers[condition] = Rule([condition], None).covers(self.reference.rows)
            inside &= self._covers[condition]
        return inside

    def admits(self, conditions: Sequence[Condition]) -> bool:
        if len(conditions) > self.max_conditions or cuts_in(conditions) > self.max_cuts:
            return False
        is_right = self.reference.labels[self.covered(conditions)] == self.label
        is_faithful = is_right.sum() >= self.fidelity * len(is_right) - 1e-9
        return len(is_right) >= self.covering and bool(is_faithful)


def cuts_in(conditions: Sequence[Condition]) -> int:
    return sum(1 + math.isfinite(c.high - c.low) for c in conditions)
