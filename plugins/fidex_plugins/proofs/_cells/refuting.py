"""From the points of a search to verdicts, and counterexamples that are like real rows."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fidex_core import Proof
from fidex_plugins.proofs._cells.kernel import Goal
from fidex_plugins.proofs._cells.searching import BranchAndBound
from fidex_plugins.proofs._cells.space import Space
from fidex_plugins.proofs._values import Array, Region

# It gives the refutation for an encoded row, if the model confirms it.
Refute = Callable[[Array], Proof | None]
TIED = "some input is too near a tie, which the model may settle by batch."
_COARSE = "some input is nearer to a tie than the steps of the search can tell."
_UNCONFIRMED = "the sums give a counterexample that the model itself does not confirm."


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

    def verdict(self, rule: Any, goal: Goal, point: Array, deadline: float, effort: int) -> Proof:
        """The refutation, moved back towards the most alike real row while it stays one."""
        i = int((self._points == point).sum(axis=1).argmax())
        costs = self.space.costs(self._real[i], self._points[i])
        caps = [costs[point].sum()]
        if not self.space.trees.is_plain:
            # Curves have cells far beyond the rows, so for them few changes are tried first.
            caps, effort = [*range(2, math.ceil(caps[0])), *caps], 8 * effort
        found = (self.search(goal, i, costs=costs, cap=cap).run(deadline, effort) for cap in caps)
        proof = self._refuted_at(i, next((each for each in found if each is not None), point))
        proof = self._refuted_at(i, point) if proof is None else proof
        return unknown(rule, _UNCONFIRMED) if proof is None else proof

    def _refuted_at(self, i: int, point: Array) -> Proof | None:
        return self._refute(self.space.row_of(point, self._region, self._real[i]))


def unknown(rule: Any, why: str) -> Proof:
    return Proof(rule, "unknown", notes=[f"Undecided: {why}"])


def unless_tied(rule: Any, space: Space, tied: bool) -> Proof:
    why = _COARSE if space.trees.curves else TIED
    return unknown(rule, why) if tied else Proof(rule, "proved")


def unnamed(space: Space, region: Region) -> Iterator[str]:
    """A doubt for each category that has no name, and so cannot be tried."""
    for j in sorted(set(space.trees.unnamed).difference(region.closed)):
        yield (
            f"the model tests a category of {space.values.rows.schema.names[j]!r} that no row has, "
            "and does not name it. Add a row with it, or list the categories in ranges."
        )
