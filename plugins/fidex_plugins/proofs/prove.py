"""Proving or refuting a rule on a sum of trees."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fidex_core import Proof, Reference, Rule, RuleSet, listing
from fidex_plugins.proofs._cells.earlier_rules import unfired, with_rules
from fidex_plugins.proofs._cells.kernel import Array, Goal
from fidex_plugins.proofs._cells.loose import around
from fidex_plugins.proofs._cells.refuting import Refuter
from fidex_plugins.proofs._cells.searching import BranchAndBound
from fidex_plugins.proofs._cells.space import Space, Tail, space_of
from fidex_plugins.proofs._domain import ProofDomain
from fidex_plugins.proofs._values import Group, Region

_FIRST_TURN, _NEARING = 200_000, 300_000
_MOST_COMPARED = 256
TIED = "Undecided: some input is too near a tie, which the model may settle by batch."
_COARSE = "Undecided: some input is nearer to a tie than the steps of the search can tell."
_UNCONFIRMED = "Undecided: the sums give a counterexample that the model itself does not confirm."


class Prover:
    """Gives the verdicts on the rules of one set."""

    def __init__(self, reference: Reference, rules: RuleSet) -> None:
        self._reference, self._rules = reference, rules
        self._deciding = rules.deciding(reference.rows) if rules.vote == "first" else None
        self._earlier = [] if self._deciding is None else [rule.conditions for rule in rules][:-1]
        self._spaces: dict[tuple[Group, ...], Space] = {}

    def space(self, domain: ProofDomain) -> Space:
        space = space_of(self._reference, domain.groups)
        if self._earlier and space.groups not in self._spaces:
            trees = with_rules(space.trees, self._earlier, space.values.rows.schema)
            self._spaces[domain.groups] = Space(space.values, trees, space.groups)
        return self._spaces.get(domain.groups, space)

    def verdict(self, k: int, domain: ProofDomain, deadline: float) -> Proof:
        reference, rule, count = self._reference, self._rules[k], len(self._earlier)
        region, earlier = domain.region(rule.conditions), unfired(min(k, count), count)
        claim = Claim(reference, around(self.space(domain), region), rule.label, region, earlier)
        covered = rule.covers(reference.rows) if self._deciding is None else self._deciding == k
        for i in _within(domain, covered & (reference.labels != claim.wanted))[:1]:
            said = reference.classes[reference.labels[i]]
            return Proof(rule, "refuted", "", reference.rows.take([i]), said)
        proof = _searched(claim, rule, covered, deadline)
        if proof.status == "refuted":
            return proof
        if doubt := _doubt_of_categories(claim, rule):
            return Proof(rule, "unknown", "", notes=[doubt])
        is_settled = not proof or (earlier and len(_within(domain, covered)))
        return proof if is_settled else _unless_empty(claim, proof, deadline)


def _within(domain: ProofDomain, chosen: Array) -> Array:
    """The positions of some of the `chosen` reference rows that are in the domain."""
    some = np.flatnonzero(chosen)[:_MOST_COMPARED]
    return some[domain.holds(domain.reference.rows.take(some))] if len(some) else some


def rivals(space: Space, label: Any) -> list[tuple[Array, Array]]:
    """Weights and limits for each way in which the model can give another label."""
    own = [outcome for outcome in space.trees.outcomes if outcome.label == label]
    if len(own) == 1:
        return [
            (-w[None], -limit[None]) for w, limit in zip(own[0].weights, own[0].limits, strict=True)
        ]
    return [(o.weights, o.limits) for o in space.trees.outcomes if o.label != label]


class Claim:
    """That the model gives `label` throughout a region, where no `earlier` rule of a list fires."""

    def __init__(
        self,
        reference: Reference,
        space: Space,
        label: Any,
        region: Region,
        earlier: Sequence[Tail] = (),
    ) -> None:
        self.reference, self.space, self.region, self.earlier = reference, space, region, earlier
        self.label, self.wanted = label, reference.class_positions([label])[0]
        self.box = space.box(region)

    def goals(self) -> Iterator[Goal]:
        return (self.space.goal(*way, self.earlier) for way in rivals(self.space, self.label))


def _searched(claim: Claim, rule: Rule, covered: Array, deadline: float) -> Proof:
    """It is "proved" if there is no counterexample. The caller words the domain."""
    reference, space = claim.reference, claim.space

    def refute(row: Array) -> Proof | None:
        said = reference.predict(table := space.values.rows.with_values(row))[0]
        is_broken = said != claim.wanted
        return Proof(rule, "refuted", "", table, reference.classes[said]) if is_broken else None

    pool = np.flatnonzero(covered) if covered.any() else np.arange(len(covered))
    real = reference.rows.values_at(pool[:: -(-len(pool) // _MOST_COMPARED)])
    refuter = Refuter(space, claim.region, claim.box, real, refute)
    # The rivals take turns, so that a hard one does not hide an easy counterexample.
    searches = [(goal, refuter.search(goal)) for goal in claim.goals()]
    turn, lowest, tied = _FIRST_TURN, -math.inf, False
    while searches:
        results = []
        for goal, search in searches:
            results.append(search.run(deadline, turn))
            if (point := results[-1].point) is not None:
                return if_confirmed(rule, refuter.nearest(goal, point, deadline, _NEARING))
        searches = [
            each for each, result in zip(searches, results, strict=True) if not result.complete
        ]
        lowest, turn = max(lowest, *(result.bounds[0] for result in results)), 2 * turn
        tied = tied or any(result.tied for result in results)
        if searches and time.monotonic() >= deadline:
            highest = max(result.bounds[1] for result in results)
            low, high = -highest, math.inf if claim.earlier else -lowest
            note = f"Undecided: time ran out. The narrowest margin is {low:.3g} to {high:.3g}."
            return Proof(rule, "unknown", "", bounds=(low, high), notes=[note])
    return unless_tied(rule, space, tied)


def if_confirmed(rule: Any, refutation: Proof | None) -> Proof:
    return Proof(rule, "unknown", "", notes=[_UNCONFIRMED]) if refutation is None else refutation


def unless_tied(rule: Any, space: Space, tied: bool) -> Proof:
    note = _COARSE if space.trees.curves else TIED
    return Proof(rule, "unknown", "", notes=[note]) if tied else Proof(rule, "proved", "")


def _doubt_of_categories(claim: Claim, rule: Rule) -> str | None:
    """A category that nobody knows is likely mistyped."""
    schema = claim.space.values.rows.schema
    for c in rule.conditions:
        known = schema.features[schema.position(c.feature)].codes
        if unknown := [value for value in c.listed if value not in known]:
            return (
                f"Undecided: neither the model nor the rows list {listing(unknown)} among the "
                f"categories of {c.feature!r}."
            )
    return doubt_of_unnamed(claim.space, claim.region)


def doubt_of_unnamed(space: Space, region: Region) -> str | None:
    """A category that has no name cannot be tried."""
    schema = space.values.rows.schema
    for j in space.trees.unnamed:
        if all(c.categories is None or c.negated for c in region.conditions.get(j, ())):
            return (
                f"Undecided: the model tests a category of {schema.names[j]!r} that no row has, "
                "and does not name it. Add a row with it, or list the categories in ranges."
            )
    return None


def _unless_empty(claim: Claim, proof: Proof, deadline: float) -> Proof:
    """A rule that covers nothing holds, but says nothing of the model."""
    space, rows = claim.space, claim.reference.rows
    if space.is_empty(claim.box):
        return Proof(proof.rule, "empty", "", notes=["It covers no input of the domain."])
    if not claim.earlier:
        return proof
    goal = space.goal(np.empty((0, len(space.trees.base))), np.empty(0), claim.earlier)
    own = space.point_of(rows.values_at([0])[0])
    found = BranchAndBound(space, goal, claim.box, own, bool).run(deadline)
    if found.point is not None:
        return proof
    if found.complete:
        return Proof(proof.rule, "empty", "", notes=["It covers no input that reaches it."])
    note = "Undecided: time ran out before any input was found to reach it."
    return Proof(proof.rule, "unknown", "", notes=[note])
