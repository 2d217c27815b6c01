"""A claim holds if no term moves against it. Otherwise rows are tried, and then all inputs."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from fidex_core import Invariant, Monotone, Proof
from fidex_plugins.proofs._cells.refuting import Refuter, unknown, unless_tied, unnamed
from fidex_plugins.proofs._domain import ProofDomain
from fidex_plugins.proofs._pairs.bisection import bisected
from fidex_plugins.proofs._pairs.differences import Difference
from fidex_plugins.proofs._pairs.pairs import Pairs
from fidex_plugins.proofs._pairs.sweep import swept
from fidex_plugins.proofs._values import Array, thinned

_TURN, _MOST_COMPARED, _MOST_TIES = 3_000_000, 256, 16


def verdict(
    claim: Monotone | Invariant, j: int, timeout: float, domain: ProofDomain, deadline: float
) -> Proof:
    """`j` is a column of the claim's feature. The caller words the domain."""
    pairs = Pairs(claim, j, domain)
    if len(pairs.columns) > 1 and claim.feature in pairs.rows.schema.names:
        note = f"{claim.feature!r} is one of several dummy columns. Name their group."
        return Proof(claim, "empty", notes=[note])
    if pairs.is_empty():
        return Proof(pairs.claim, "empty", notes=["The domain has no two such inputs."])
    proof, affected, tried = Proof(pairs.claim, "proved"), 0, 0
    if steps := _doubted_steps(pairs, (time.monotonic() + deadline) / 2):
        found, affected, tried = swept(pairs, timeout, (time.monotonic() + deadline) / 2)
        proof = _searched(pairs, steps, deadline) if found is None else found
    if proof.status == "refuted":
        rows = f"{affected:,} of {tried:,}{' sampled' * (tried < len(pairs.rows))} reference rows"
        usual = ", within its given or observed range," * bool(pairs.curves)
        note = f"Another value of {claim.feature} alone{usual} breaks the claim for {rows}."
        return replace(proof, affected=affected, notes=[note])
    for doubt in unnamed(pairs.space, pairs.region):
        return unknown(pairs.claim, doubt)
    return proof


def _doubted_steps(pairs: Pairs, deadline: float) -> range:
    """If the answer changes between two levels, it does so in some step from one to the next."""
    for k in range(len(pairs.levels) - 1):
        with suppress(TimeoutError, RecursionError):
            if not Difference(pairs, k, deadline).ways:
                continue
        return range(k, len(pairs.levels) - 1)
    return range(0)


def _searched(pairs: Pairs, steps: range, deadline: float) -> Proof:
    rows, trees = pairs.rows, pairs.space.trees
    real = rows.values_at(thinned(range(len(rows)), _MOST_COMPARED))
    if not trees.is_plain:  # Their cells give only bounds, in which a narrow gain gets lost.
        i, k = np.random.default_rng(0).integers([len(real), len(steps)], size=(4 * len(real), 2)).T
        if (proof := bisected(pairs, real[i], steps[0] + k, deadline)) is not None:
            return proof
    ties: list[tuple[int, Array]] = []

    def refute(k: int, row: Array) -> Proof | None:
        ties.append((k, row))
        return pairs.refuted_at(k, row)

    # The steps take turns, so that a hard one does not hide an easy counterexample.
    waiting, tied = [(k, _TURN) for k in steps], False
    try:
        for k, turn in waiting:
            if not (difference := Difference(pairs, k, deadline)).ways:
                continue
            space, complete = difference.doubled(), True
            refuter = Refuter(space, pairs.region, real, partial(refute, k))
            own = refuter.box[space.axes[pairs.place].cells]
            own[:] = np.arange(len(own)) == pairs.cells[k] - pairs.axis.start
            for goal in difference.goals(space):
                search = refuter.search(goal, with_ties=bool(trees.curves))
                if (point := search.run(deadline, turn)) is not None:
                    return refuter.verdict(pairs.claim, goal, point, deadline, _TURN)
                complete, tied = complete and search.is_done, tied or search.tied
            if trees.curves and len(ties) > _MOST_TIES:
                break
            if time.monotonic() >= deadline and not complete:
                raise TimeoutError
            waiting += [] if complete else [(k, 4 * turn)]
    except (TimeoutError, RecursionError):
        return unknown(pairs.claim, "time ran out.")
    if trees.curves and ties:
        tied_steps, tied_rows = map(np.array, zip(*ties, strict=True))
        if (proof := bisected(pairs, tied_rows, tied_steps, deadline)) is not None:
            return proof
    return unless_tied(pairs.claim, pairs.space, tied or bool(trees.curves and ties))
