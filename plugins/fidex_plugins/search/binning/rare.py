"""Naming rare categories, as a last resort for rules that the bins leave impure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fidex_core import Condition, Reference, Rule, Table
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.kernels.gain import MOST_LISTED
from fidex_plugins.search.options import SearchOptions

_GAP = -1


def with_rare_categories(
    reference: Reference,
    lumped: Sequence[int],
    rules: Sequence[Rule],
    options: SearchOptions,
    explained: Table | None = None,
) -> list[Rule]:
    """The rules, made pure where a short list of names or ids keeps the rows that need them."""
    impure = [
        i
        for i, rule in enumerate(rules if lumped else ())
        if (rule.fidelity or 0) < options.min_fidelity
        and len(rule.conditions) < options.max_iterations
    ]
    mended, needy = list(rules), np.zeros(len(reference.rows), dtype=bool)
    if impure and explained is None:
        needy = ~reference.ruleset(r for r in rules if r.fidelity == 1).covers(reference.rows)
    for i in impure:
        row = None if explained is None else explained.take([i])
        mended[i] = _mended(reference, lumped, rules[i], row, needy)
    return mended


def _mended(
    reference: Reference, lumped: Sequence[int], rule: Rule, row: Table | None, needy: Array
) -> Rule:
    rows = reference.rows
    inside = np.flatnonzero(rule.covers(rows))
    is_right = reference.labels[inside] == reference.class_positions([rule.label])[0]
    schema, found = (row or rows).schema, []
    for j in lumped:
        feature, cells = schema.features[j], rows.columns([j])[inside, 0]
        wrong = _codes(cells[~is_right])
        needed = _codes(cells[is_right & needy[inside]] if row is None else row.columns([j])[:, 0])
        spare = _codes(cells[is_right]) - wrong
        if needed & wrong or not spare:
            continue
        # From the choice that keeps most rows to the one that keeps fewest.
        choices = [(wrong, True), (needed | spare, False)]
        choices = [*sorted(choices, key=lambda c: (len(c[0]), c[1])), (needed, False)]
        for codes, negated in choices:
            if len(codes) <= MOST_LISTED and (negated or codes & spare):
                listed = {feature.categories[code] for code in codes - {_GAP}}
                missing = _GAP in (needed | spare if negated else codes)
                test = Condition(feature.name, categories=listed, negated=negated, missing=missing)
                # Of equal lists, a ticket shared by a family says more than a name.
                found.append((len(codes), len(feature.categories), j, test))
                break
    if not found:
        return rule
    return reference.score([Rule(_narrowed(rule, min(found)[-1]), rule.label)], row)[0]


def _narrowed(rule: Rule, test: Condition) -> list[Condition]:
    for earlier in rule.conditions:
        if earlier.feature == test.feature and test.negated:
            before, barred = set(earlier.categories or ()), set(test.categories or ())
            listed = before | barred if earlier.negated else before - barred
            test = replace(test, categories=listed, negated=earlier.negated)
    return [*(c for c in rule.conditions if c.feature != test.feature), test]


def _codes(cells: Array) -> set[int]:
    return set(np.nan_to_num(cells, nan=_GAP).astype(int).tolist())
