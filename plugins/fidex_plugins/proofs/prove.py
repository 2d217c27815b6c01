"""Proving or refuting a rule on a sum of trees."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fidex_core import Proof, Reference, Rule, RuleSet, Table
from fidex_plugins.proofs._cells.kernel import Array, Goal
from fidex_plugins.proofs._cells.searching import Search, compile_kernel
from fidex_plugins.proofs._cells.space import Region, Space, space_of
from fidex_plugins.proofs._domain import Inputs

_FIRST_TURN, _NEARING = 200_000, 300_000
_MOST_COMPARED = 256


def prove(
    reference: Reference,
    rules: RuleSet,
    timeout: float,
    *,
    ranges: Mapping[str, Any] | None = None,
    gaps: bool | None = None,
    whole: bool = True,
) -> Iterator[Proof]:
    is_list = rules.vote == "first"
    space = space_of(reference, [rule.conditions for rule in rules[:-1]] if is_list else ())
    inputs = Inputs(reference, space, ranges or rules.settings.get("ranges"), gaps, whole)
    compile_kernel(space)
    deciding, domain = rules.deciding(reference.rows) if is_list else None, str(inputs)
    with reference.progress(len(rules), "Proving") as advance:
        for k, rule in enumerate(rules):
            covered = rule.covers(reference.rows) if deciding is None else deciding == k
            claim = Claim(reference, space, rule.label, inputs.region(rule.conditions), k * is_list)
            yield _verdict(claim, rule, domain, covered, time.monotonic() + timeout)
            advance(1)


def rivals(space: Space, label: Any) -> list[tuple[Array, Array]]:
    """Weights and limits for each way in which the model can give another label."""
    own = [outcome for outcome in space.trees.outcomes if outcome.label == label]
    if len(own) == 1:
        return [
            (-w[None], -limit[None]) for w, limit in zip(own[0].weights, own[0].limits, strict=True)
        ]
    return [(o.weights, o.limits) for o in space.trees.outcomes if o.label != label]


class Claim:
    """That the model gives `label` throughout a region, where none of the first `shields` fires."""

    def __init__(
        self, reference: Reference, space: Space, label: Any, region: Region, shields: int
    ) -> None:
        self.reference, self.space, self.region, self._shields = reference, space, region, shields
        self.label, self.wanted = label, reference.class_positions([label])[0]
        self.box = space.box(region)

    def goals(self) -> Iterator[Goal]:
        return (self.space.goal(*way, self._shields) for way in rivals(self.space, self.label))

    def table(self, point: Array, near: Array) -> Table:
        return self.space.values.rows.with_values(self.space.row_of(point, self.region, near))

    def search(self, goal: Goal, near: Array, own: Array, **options: Any) -> Search:
        def is_refuted(point: Array) -> bool:
            return bool(self.reference.predict(self.table(point, near))[0] != self.wanted)

        return Search(self.space, goal, self.box, own, is_refuted, **options)

    def holds(self, points: Array, rows: Array) -> Array:
        """Which of these rows lie in the region: their cells may only overlap it."""
        inside = np.asarray(self.box[points].all(axis=1))
        for j in self.region.conditions:
            inside &= self.region.admits([j], rows[:, [j]])
        return inside


def _verdict(claim: Claim, rule: Rule, domain: str, covered: Array, deadline: float) -> Proof:
    reference, space = claim.reference, claim.space
    wrong = np.flatnonzero(covered & (reference.labels != claim.wanted))[:_MOST_COMPARED]
    if len(wrong):
        values = reference.rows.values_at(wrong)
        for i in wrong[claim.holds(space.point_of(values), values)][:1]:
            return Proof(
                rule,
                "refuted",
                domain,
                reference.rows.take([i]),
                reference.classes[reference.labels[i]],
            )
    if not np.logical_or.reduceat(claim.box, space.forest.cell_starts[:-1]).all():
        return Proof(rule, "proved", domain, notes=["It covers no input of the domain."])

    pool = np.flatnonzero(covered) if covered.any() else np.arange(len(covered))
    real = reference.rows.values_at(pool[:: -(-len(pool) // _MOST_COMPARED)]).astype(np.float64)
    points = space.point_of(real)
    # The rivals take turns, so that a hard one does not hide an easy counterexample.
    searches = [(goal, claim.search(goal, real[0], points[0])) for goal in claim.goals()]
    turn, lowest = _FIRST_TURN, -math.inf
    while searches:
        results = []
        for goal, search in searches:
            results.append(search.run(deadline, turn))
            if (point := results[-1].point) is not None:
                return _refuted(claim, rule, domain, goal, point, real, points, deadline)
        searches = [
            each for each, result in zip(searches, results, strict=True) if not result.complete
        ]
        lowest, turn = max(lowest, *(result.bounds[0] for result in results)), 2 * turn
        if searches and time.monotonic() >= deadline:
            highest = max(result.bounds[1] for result in results)
            low, high = -highest, math.inf if claim._shields else -lowest
            note = f"Undecided: time ran out. The narrowest margin is {low:.3g} to {high:.3g}."
            return Proof(rule, "unknown", domain, bounds=(low, high), notes=[note])
    return Proof(rule, "proved", domain)


def _refuted(
    claim: Claim,
    rule: Rule,
    domain: str,
    goal: Goal,
    point: Array,
    real: Array,
    points: Array,
    deadline: float,
) -> Proof:
    """The counterexample, moved back towards the most alike real row while it stays one."""
    alike = int((points == point).sum(axis=1).argmax())
    near, own = real[alike], points[alike]
    costs = claim.space.costs(claim.region, near, own)
    search = claim.search(goal, near, own, costs=costs, cap=costs[point].sum())
    nearer = search.run(deadline, _NEARING).point
    for each in [point] if nearer is None else [nearer, point]:
        row = claim.table(each, near)
        # Read back from the user's own types, which may be narrower than ours.
        row = claim.space.values.rows.conform(row.native())
        said = claim.reference.predict(row)[0]
        if said != claim.wanted and rule.covers(row)[0]:
            return Proof(rule, "refuted", domain, row, claim.reference.classes[said])
    note = "Undecided: the trees give a counterexample that the model itself does not confirm."
    return Proof(rule, "unknown", domain, notes=[note])
