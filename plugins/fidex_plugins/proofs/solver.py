"""The "prove" solver: a verdict on each rule and each claim, within one domain."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fidex_core import Invariant, Monotone, Proof, Reference, RuleSet
from fidex_plugins.proofs._cells.searching import compile_kernel
from fidex_plugins.proofs._domain import OPTIONS, Names, ProofDomain
from fidex_plugins.proofs._pairs.pairs import located
from fidex_plugins.proofs._pairs.verdict import verdict
from fidex_plugins.proofs.prove import Prover

# For each option of a domain, the inputs that it rules out, and how to ask for that.
_NARROWINGS = {
    "gaps": ("a missing value", "gaps=False (--no-gaps)"),
    "whole": ("a fraction", "whole=True (--whole)"),
    "dummies": ("dummy columns that are no valid choice", "dummies=True (--dummies)"),
    "ranges": ("a category that no row has", "ranges that list the categories"),
}


def prove(
    reference: Reference,
    rules: RuleSet,
    timeout: float,
    *,
    claims: Sequence[Monotone | Invariant] = (),
    ranges: Mapping[str, Any] | None = None,
    gaps: Names = None,
    whole: Names = None,
    dummies: Names = None,
) -> Iterator[Proof]:
    given = zip(OPTIONS, (gaps, whole, dummies), strict=True)
    # A policy may set the options too.
    options = (rules.settings.get(name) if value is None else value for name, value in given)
    domain = ProofDomain(reference, rules.ranges if ranges is None else ranges, *options)
    prover = Prover(reference, rules)
    tasks = [(partial(prover.verdict, k), domain) for k in range(len(rules))]
    for claim in claims:
        own, column = located(domain, claim.feature)
        tasks.append((partial(verdict, claim, column, timeout), own))
    compile_kernel(prover.space(domain))
    with reference.progress(len(tasks), "Proving") as advance:
        for judge, own in tasks:
            in_time = partial(judge, deadline=time.monotonic() + timeout)
            yield replace(_explained(in_time, own), domain=own.text, terms=own.terms)
            advance(1)


def _explained(judge: Callable[[ProofDomain], Proof], domain: ProofDomain) -> Proof:
    """A refutation needs no gap, fraction or the like, or else says that it does."""

    def is_inside(narrowings: Mapping[str, Any]) -> bool:
        return bool(replace(domain, **narrowings).holds(proof.counterexample).all())

    proof = judge(domain)
    if proof.status != "refuted" or not (needed := domain.narrowings) or is_inside(needed):
        return proof
    plain = judge(replace(domain, **needed))
    if not plain:
        plain = replace(plain, affected=proof.affected, notes=proof.notes)
        return plain if plain.status == "refuted" else proof
    for name in list(needed):
        fewer = {other: value for other, value in needed.items() if other != name}
        if fewer and not is_inside(fewer) and judge(replace(domain, **fewer)):
            needed = fewer
    inputs, options = zip(*(_NARROWINGS[name] for name in needed), strict=True)
    note = f"Only inputs with {' or '.join(inputs)} break it. It is proved with "
    return replace(proof, notes=[*proof.notes, f"{note}{' and '.join(options)}."])
