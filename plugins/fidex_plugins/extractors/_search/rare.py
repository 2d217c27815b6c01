"""Naming rare categories, as a last resort for rules that the bins leave impure."""

from collections.abc import Sequence

import numpy as np

from fidex_core import Condition, Reference, Rule, Table
from fidex_plugins.extractors._search.boxes import Array
from fidex_plugins.extractors._search.gain import MOST_LISTED
from fidex_plugins.extractors._search.options import SearchOptions


def with_rare_categories(
    reference: Reference,
    lumped: Sequence[int],
    rules: Sequence[Rule],
    options: SearchOptions,
    explained: Table | None = None,
) -> list[Rule]:
    """The rules, each made pure where a short list of names or ids keeps all its right rows."""
    mended = list(rules)
    for i, rule in enumerate(rules if lumped else ()):
        is_impure = 0 < (rule.fidelity or 0) < options.min_fidelity
        if is_impure and len(rule.conditions) < options.max_iterations:
            row = None if explained is None else explained.take([i])
            mended[i] = _mended(reference, lumped, rule, row)
    return mended


def _mended(reference: Reference, lumped: Sequence[int], rule: Rule, row: Table | None) -> Rule:
    rows = reference.rows
    inside = np.flatnonzero(rule.covers(rows))
    is_right = reference.labels[inside] == reference.class_positions([rule.label])[0]
    schema, found = (row or rows).schema, []
    for j in lumped:
        feature, cells = schema.features[j], rows.values[inside, j]
        right, wrong = _codes(cells[is_right]), _codes(cells[~is_right])
        right |= set() if row is None else _codes(row.values[:, j])
        listed = min(right, wrong, key=len) - {-1}
        if right & wrong or len(listed) > MOST_LISTED:
            continue
        categories = {feature.categories[code] for code in listed}
        others = [c for c in rule.conditions if c.feature != feature.name]
        negated = len(wrong) < len(right)
        for earlier in (c for c in rule.conditions if c.feature == feature.name and negated):
            before, negated = set(earlier.categories or ()), earlier.negated
            categories = before | categories if negated else before - categories
        condition = Condition(
            feature.name, categories=categories, negated=negated, missing=-1 in right
        )
        # Of equal lists, a ticket shared by a family says more than a name.
        found.append((len(listed), len(feature.categories), j, [*others, condition]))
    return reference.score([Rule(min(found)[-1], rule.label)], row)[0] if found else rule


def _codes(cells: Array) -> set[int]:
    return set(np.nan_to_num(cells, nan=-1).astype(int).tolist())
