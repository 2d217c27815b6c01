"""Proving or refuting a rule on a sum of trees."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fidex_core import Proof, Reference, Rule, RuleSet, listing
from fidex_plugins.proofs._cells.earlier_rules import unfired, with_rules
from fidex_plugins.proofs._cells.kernel import Goal
from fidex_plugins.proofs._cells.loose import around
from fidex_plugins.proofs._cells.refuting import Refuter, unknown, unless_tied, unnamed
from fidex_plugins.proofs._cells.space import Space, space_of
from fidex_plugins.proofs._domain import ProofDomain
from fidex_plugins.proofs._values import Array, Group, thinned

_FIRST_TURN, _NEARING = 200_000, 300_000
_MOST_COMPARED = 256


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
        """The caller words the domain."""
        reference, rule, rows = self._reference, self._rules[k], self._reference.rows
        labels, wanted = reference.labels, reference.class_positions([rule.label])[0]
        if self._deciding is not None:
            covered = self._deciding == k
        else:
            covered = np.zeros(len(rows), dtype=bool) if rule.support == 0 else rule.covers(rows)

        def refute(values: Array) -> Proof | None:
            (said,) = reference.predict(row := domain.values.rows.with_values(values))
            proof = Proof(rule, "refuted", "", row, reference.classes[said])
            return None if said == wanted else proof

        for i in _within(domain, covered & (labels != wanted))[:1]:
            return Proof(rule, "refuted", "", rows.take([i]), reference.classes[labels[i]])
        region, earlier = domain.region.narrowed(rule.conditions), unfired(k, len(self._earlier))
        space = around(self.space(domain), region)
        pool = np.flatnonzero(covered) if covered.any() else np.arange(len(covered))
        refuter = Refuter(space, region, rows.values_at(thinned(pool, _MOST_COMPARED)), refute)
        goals = [space.goal(*way, earlier) for way in space.rivals(rule.label)]
        proof = _searched(rule, refuter, goals, deadline)
        if proof.status == "refuted":
            return proof
        for doubt in *_mistyped(rule, space), *unnamed(space, region):
            return unknown(rule, doubt)
        # A rule that covers nothing holds, but says nothing of the model.
        if proof and space.is_empty(refuter.box):
            return Proof(rule, "empty", notes=["It covers no input of the domain."])
        if proof and earlier and not len(_within(domain, covered)):
            goal = space.goal(np.empty((0, len(space.trees.base))), np.empty(0), earlier)
            search = refuter.search(goal)
            if search.run(deadline) is None and search.is_done:
                return Proof(rule, "empty", notes=["It covers no input that reaches it."])
            if search.point is None:
                return unknown(rule, "time ran out before any input was found to reach it.")
        return proof


def _within(domain: ProofDomain, chosen: Array) -> Array:
    """The positions of some of the `chosen` reference rows that are in the domain."""
    some = np.flatnonzero(chosen)[:_MOST_COMPARED]
    return some[domain.holds(domain.reference.rows.take(some))] if len(some) else some


def _searched(rule: Rule, refuter: Refuter, goals: list[Goal], deadline: float) -> Proof:
    """The rivals take turns, so that a hard one does not hide an easy counterexample."""
    searches, turn = list(map(refuter.search, goals)), _FIRST_TURN
    while not all(search.is_done for search in searches):
        if turn > _FIRST_TURN and time.monotonic() >= deadline:
            high, low = -np.max([search.bounds() for search in searches], axis=0)
            # The point with the narrowest margin so far may be one that an earlier rule takes.
            high = math.inf if len(goals[0].limits) > 1 else high
            note = f"time ran out. The narrowest margin is {low:.3g} to {high:.3g}."
            return replace(unknown(rule, note), bounds=(float(low), float(high)))
        for goal, search in zip(goals, searches, strict=True):
            if (point := search.run(deadline, turn)) is not None:
                return refuter.verdict(rule, goal, point, deadline, _NEARING)
        turn *= 2
    return unless_tied(rule, refuter.space, any(search.tied for search in searches))


def _mistyped(rule: Rule, space: Space) -> Iterator[str]:
    """A category that nobody knows is likely mistyped."""
    schema = space.values.rows.schema
    for c in rule.conditions:
        known = schema.features[schema.position(c.feature)].codes
        if new := listing(value for value in c.listed if value not in known):
            where = f"among the categories of {c.feature!r}"
            yield f"neither the model nor the rows list {new} {where}."
