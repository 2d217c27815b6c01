"""From the points of a search to counterexamples that are like real rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fidex_core import Proof
from fidex_plugins.proofs._cells.kernel import Goal
from fidex_plugins.proofs._cells.searching import BranchAndBound
from fidex_plugins.proofs._cells.space import Space
from fidex_plugins.proofs._values import Array, Region

# It gives the refutation for an encoded row, if the model confirms it.
Refute = Callable[[Array], Proof | None]


class Refuter:
    """Searches the `box` of a region, near some `real` rows."""

    def __init__(self, space: Space, region: Region, real: Array, refute: Refute) -> None:
        self.space, self._region, self.box = space, region, space.box(region)
        self._real, self._refute = real.astype(np.float64), refute
        self._points = space.point_of(self._real)

    def search(self, goal: Goal, i: int = 0, **options: Any) -> BranchAndBound:
        """Near real row `i`."""

        def confirm(point: Array) -> bool:
            return self._refuted_at(i, point) is not None

        return BranchAndBound(self.space, goal, self.box, self._points[i], confirm, **options)

    def nearest(self, goal: Goal, point: Array, deadline: float, effort: int) -> Proof | None:
        """The refutation, moved back towards the most alike real row while it stays one."""
        i = int((self._points == point).sum(axis=1).argmax())
        costs = self.space.costs(self._real[i], self._points[i])
        caps = [costs[point].sum()]
        if not self.space.trees.is_plain:
            # Curves have cells far beyond the rows, so for them few changes are tried first.
            caps, effort = [*range(2, math.ceil(caps[0])), *caps], 8 * effort
        found = (self.search(goal, i, costs=costs, cap=cap).run(deadline, effort) for cap in caps)
        proof = self._refuted_at(i, next((each for each in found if each is not None), point))
        return self._refuted_at(i, point) if proof is None else proof

    def _refuted_at(self, i: int, point: Array) -> Proof | None:
        return self._refute(self.space.row_of(point, self._region, self._real[i]))
