"""Checking each rule against the real network."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from fidex_core import Reference, Rule, marked
from fidex_plugins.oas.bins import members
from fidex_plugins.oas.bounds import IntervalProver
from fidex_plugins.oas.network import margins
from fidex_plugins.oas.space import BinSpace, Draft

_MOST_ENUMERATED, _SAMPLES = 2048, 256


def judged(reference: Reference, space: BinSpace, drafts: Sequence[Draft]) -> list[Rule]:
    """These drafts as rules that are certified, refuted, uncertain or empirical."""
    prover, groups = IntervalProver(space), space.groups
    evidence = [_evidence(prover, draft, reference.random_state) for draft in drafts]
    suspects = {i: found.pop("suspect") for i, found in enumerate(evidence) if "suspect" in found}
    # Only the model's own answer refutes a rule.
    answers = reference.predict(space.rows.with_values([*suspects.values()])) if suspects else ()
    # A counterexample leaves out the features that the network does not read: they may name people.
    read = [j for j, weights in enumerate(space.weights) if len(weights)]
    for (i, row), answer in zip(suspects.items(), answers, strict=True):
        if answer != drafts[i].label:
            evidence[i]["counterexample"] = {
                groups[j].feature.name: groups[j].value(row[j]) for j in read
            }
    has_categories = not all(group.is_ordered for group in groups)
    domain = f"no {'categories or ' * has_categories}gaps that the reference rows lack"
    rules = []
    for (region, label, is_empirical, details), found in zip(drafts, evidence, strict=True):
        is_proved, unsettled = "proof" in found, "empirical" if is_empirical else "uncertain"
        status = "certified" if is_proved else "refuted" if found else unsettled
        is_open = is_empirical and not is_proved
        conditions = [groups[j].condition(region[j], is_open) for j in space.constrained(region)]
        rule = Rule(conditions, reference.classes[label], details={**details, **found})
        rules.append(marked(reference, rule, status, domain=domain * is_proved))
    return rules


def _evidence(prover: IntervalProver, draft: Draft, seed: int) -> dict[str, Any]:
    """A proof, or else the row on which the model is likeliest to break the rule, if any."""
    space, allowed = prover.space, list(map(members, draft.region))
    if wrong := space.contradicting(draft):
        return {"suspect": space.rows.values[(wrong & -wrong).bit_length() - 1]}
    if prover.proves(draft.region, draft.label):
        return {"proof": "bounds"}
    if space.is_exact and prod(map(len, allowed)) <= _MOST_ENUMERATED:
        cells = np.array(list(product(*allowed)))
        if prover.proves_each(cells, draft.label):
            return {"proof": "enumeration"}
    elif draft.is_empirical:
        return {}
    else:
        random = np.random.default_rng(seed)
        cells = np.column_stack([random.choice(bins, _SAMPLES) for bins in allowed])
    worst = cells[margins(space.logits(cells), draft.label).argmin()]
    return {"suspect": [group.typical[b] for group, b in zip(space.groups, worst, strict=True)]}
