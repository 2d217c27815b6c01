"""Refute on the reference rows if they can, and only then search all inputs."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fidex_core import Invariant, Monotone, Proof
from fidex_plugins.proofs._cells.kernel import Array, Goal
from fidex_plugins.proofs._cells.searching import BranchAndBound
from fidex_plugins.proofs._cells.space import Space
from fidex_plugins.proofs._domain import ProofDomain
from fidex_plugins.proofs._pairs.differences import Difference
from fidex_plugins.proofs._pairs.pairs import Pairs
from fidex_plugins.proofs._pairs.sweep import swept
from fidex_plugins.proofs.prove import TIED, UNCONFIRMED, doubt_of_unnamed

_FIRST_TURN, _NEARING, _MOST_COMPARED = 3_000_000, 3_000_000, 256


def verdict(
    claim: Monotone | Invariant, j: int, timeout: float, domain: ProofDomain, deadline: float
) -> Proof:
    """`j` is a column of the claim's feature. The caller words the domain."""
    pairs = Pairs(claim, j, domain)
    if len(pairs.columns) > 1 and claim.feature in pairs.rows.schema.names:
        note = f"{claim.feature!r} is one of several dummy columns. Name their group."
        return Proof(claim, "empty", "", notes=[note])
    if pairs.is_empty():
        return Proof(pairs.claim, "empty", "", notes=["The domain has no two such inputs."])
    proof, affected, tried = swept(pairs, timeout, (time.monotonic() + deadline) / 2)
    proof = _searched(pairs, deadline) if proof is None else proof
    if proof.status == "refuted":
        rows = f"{tried:,} {'' if tried == len(pairs.rows) else 'sampled '}reference rows"
        note = (
            f"Another value of {claim.feature} alone breaks the claim for {affected:,} of {rows}."
        )
        return replace(proof, affected=affected, notes=[note])
    if doubt := doubt_of_unnamed(pairs.space, pairs.region):
        return Proof(pairs.claim, "unknown", "", notes=[doubt])
    return proof


def _searched(pairs: Pairs, deadline: float) -> Proof:
    """If the answer changes between two levels, it does so between two neighbouring ones."""
    note = "Undecided: no reference row breaks it, but some term of the model moves that way."
    if not pairs.space.trees.is_plain:
        with suppress(TimeoutError, RecursionError):
            if _no_term_harms(pairs, deadline):
                return Proof(pairs.claim, "proved", "")
        return Proof(pairs.claim, "unknown", "", notes=[note])
    classes = pairs.reference.classes
    labels = classes if pairs.towards is None else [classes[pairs.towards]]
    # The steps take turns, so that a hard one does not hide an easy counterexample.
    waiting, tied = [(k, _FIRST_TURN) for k in range(len(pairs.cells) - 1)], False
    with suppress(TimeoutError, RecursionError):
        for k, turn in waiting:
            step, complete = _Step(pairs, k), True
            for space, goal in Difference(pairs, k, deadline).goals(labels):
                result = step.search(space, goal, 0).run(deadline, turn)
                if result.point is not None:
                    return step.refuted(space, goal, result.point, deadline)
                complete, tied = complete and result.complete, tied or result.tied
            waiting += [] if complete else [(k, 4 * turn)]
        return Proof(pairs.claim, "unknown" if tied else "proved", "", notes=[TIED] * tied)
    return Proof(pairs.claim, "unknown", "", notes=["Undecided: time ran out."])


def _no_term_harms(pairs: Pairs, deadline: float) -> bool:
    """Whether every tree and curve keeps still along the feature, or moves only as claimed."""
    trees, j = pairs.space.trees, pairs.columns[0]
    label = None if pairs.towards is None else pairs.reference.classes[pairs.towards]
    own = [outcome.weights for outcome in trees.outcomes if outcome.label == label]
    may_rise: Any = False
    may_fall: Any = False
    if len(own) == 1 and (trees.mix is None or trees.mix_rises):
        may_rise, may_fall = (own[0] >= 0).all(axis=0), (own[0] <= 0).all(axis=0)
    gains = [Difference(pairs, k, deadline).gains for k in range(len(pairs.cells) - 1)]
    for curve in (curve for curve in trees.curves if curve.feature in pairs.columns):
        numbers = pairs.levels[:, pairs.columns.index(curve.feature)]
        if pairs.axis.levels is None:
            edges = np.unique([-math.inf, *curve.breaks, math.inf])
            ends = pairs.space.values.domain(j).ends(
                edges[:-1], edges[1:], pairs.region.is_whole(j)
            )
            outer = [pairs.region.nearest(j, edges[:-1], edges[1:], far) for far in (-1e39, 1e39)]
            numbers = np.unique(np.concatenate([*ends, *outer, numbers]))
            numbers = numbers[pairs.region.admits([j], numbers[:, None])]
        heights = curve.function(numbers)
        gains.append(np.outer(np.diff(heights[~np.isnan(heights)]), curve.weights))
    return all((((gain <= 0) | may_rise) & ((gain >= 0) | may_fall)).all() for gain in gains)


class _Step:
    """The pairs that go from level `k` to the next. A point stands for the first of the two."""

    def __init__(self, pairs: Pairs, k: int) -> None:
        self._pairs, self._k, self.box = pairs, k, pairs.box.copy()
        self.box[pairs.axis.cells] = False
        self.box[pairs.cells[k]] = True
        some = np.arange(0, len(pairs.rows), math.ceil(len(pairs.rows) / _MOST_COMPARED))
        self._real = pairs.rows.values_at(some).astype(np.float64)

    def search(
        self, space: Space, goal: Goal, i: int, beaten: Array | None = None
    ) -> BranchAndBound:
        """Near real row `i`. With a point to be `beaten`, for the one that is nearest."""
        near = self._real[i]
        own = space.point_of(near)
        costs = np.empty(0) if beaten is None else space.costs(self._pairs.region, near, own)
        cap = math.inf if beaten is None else costs[beaten].sum()
        return BranchAndBound(
            space, goal, self.box, own, lambda at: self._confirmed(at, i) is not None, costs, cap
        )

    def _confirmed(self, point: Array, i: int) -> Proof | None:
        pairs = self._pairs
        high = pairs.moved(pairs.space.row_of(point, pairs.region, self._real[i]), self._k + 1)
        return pairs.refuted_by(pairs.moved(high, self._k), high)

    def refuted(self, space: Space, goal: Goal, point: Array, deadline: float) -> Proof:
        """The counterexample, moved back towards the most alike real row while it stays one."""
        alike = int((space.point_of(self._real) == point).sum(axis=1).argmax())
        nearer = self.search(space, goal, alike, point).run(deadline, _NEARING).point
        for each in [point] if nearer is None else [nearer, point]:
            if (proof := self._confirmed(each, alike)) is not None:
                return proof
        return Proof(self._pairs.claim, "unknown", "", notes=[UNCONFIRMED])
