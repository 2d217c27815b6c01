"""Checking each rule against the real network."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Reference, Rule, marked
from fidex_plugins.oas.dense.bins import members
from fidex_plugins.oas.dense.network import forward, margins
from fidex_plugins.oas.search.bounds import Prover
from fidex_plugins.oas.search.space import Draft, Space

_MOST_ENUMERATED, _SAMPLES = 2048, 256


class _Verdict(NamedTuple):
    status: str
    evidence: dict[str, Any]


def judged(reference: Reference, space: Space, drafts: Sequence[Draft]) -> list[Rule]:
    """These drafts as rules that are certified, refuted, uncertain or empirical."""
    prover = Prover(space)
    verdicts = [_Verdict("empirical" if d.is_empirical else "uncertain", {}) for d in drafts]
    suspects = {}
    for i, draft in enumerate(drafts):
        if wrong := space.covered(draft.region) & ~space.of_class[draft.label]:
            row = reference.rows.values[(wrong & -wrong).bit_length() - 1]
            verdicts[i] = _Verdict("refuted", {"counterexample": space.describe(row)})
        elif prover.proves(draft.region, draft.label):
            verdicts[i] = _Verdict("certified", {"proof": "bounds"})
        elif (cells := _all_cells(space, draft)) is not None and prover.proves_each(
            cells, draft.label
        ):
            verdicts[i] = _Verdict("certified", {"proof": "enumeration"})
        elif cells is not None or not draft.is_empirical:
            cells = _some_cells(draft, reference.random_state) if cells is None else cells
            logits = forward(space.layers, space.first_sums(cells))[1]
            suspects[i] = cells[margins(logits, draft.label).argmin()]
    if suspects:
        # Only the model's own answer refutes a rule.
        rows = space.table(np.array(list(suspects.values())))
        for i, row, answer in zip(suspects, rows.values, reference.predict(rows), strict=True):
            if answer != drafts[i].label:
                verdicts[i] = _Verdict("refuted", {"counterexample": space.describe(row)})
    has_categories = not all(group.is_ordered for group in space.groups)
    domain = f"no {'categories or ' * has_categories}gaps that the reference rows lack"
    rules = []
    for draft, (status, evidence) in zip(drafts, verdicts, strict=True):
        is_certified = status == "certified"
        conditions = space.conditions(
            draft.region, open_ended=draft.is_empirical and not is_certified
        )
        rule = Rule(
            conditions, reference.classes[draft.label], details={**draft.details, **evidence}
        )
        rules.append(marked(reference, rule, status, domain=domain * is_certified))
    return rules


def _all_cells(space: Space, draft: Draft) -> NDArray[np.intp] | None:
    """Every input that the rule allows, if the network tells few enough of them apart."""
    sizes = [mask.bit_count() for mask in draft.region]
    if not space.is_exact or prod(sizes) > _MOST_ENUMERATED:
        return None
    rest, columns = np.arange(prod(sizes)), []
    for mask, size in zip(draft.region, sizes, strict=True):
        rest, place = np.divmod(rest, size)
        columns.append(np.array(members(mask))[place])
    return np.column_stack(columns)


def _some_cells(draft: Draft, seed: int) -> NDArray[np.intp]:
    random = np.random.default_rng(seed)
    return np.column_stack([random.choice(members(mask), _SAMPLES) for mask in draft.region])
