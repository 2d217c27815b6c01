"""What the page needs to answer a case that its reader types in, as `predict` would."""

import math
from typing import Any

from fidex_core import Condition, RuleSet, printable


def case_form(rules: RuleSet, class_positions: dict[Any, int]) -> dict[str, Any] | None:
    """The `fields` to fill in and the `logic` for the script, or None if a case cannot be typed."""
    schema = rules.schema
    listed: dict[str, list[Any]] = {}
    for condition in (condition for rule in rules for condition in rule.conditions):
        listed.setdefault(condition.feature, []).extend(condition.listed)
    if schema.image_shape or schema.representation or not listed or not rules.basis.model:
        return None
    fields = {}
    for place, name in enumerate(sorted(listed, key=schema.position)):
        # As in a rule file, values that no rule lists stay out: they may be names or addresses.
        values = dict.fromkeys(sorted(listed[name], key=str))
        kind = schema.features[schema.position(name)].kind
        fields[name] = {"place": place, "kind": kind, "codes": {v: k for k, v in enumerate(values)}}
    is_sum = rules.vote == "sum"
    logic = {
        "isList": rules.vote == "first",
        "isSum": is_sum,
        "fallback": rules.default if is_sum else class_positions[rules.default],
        "classes": [printable(rules.answer_name(label)) for label in rules.classes],
        "rules": [
            [
                rule.label if is_sum else class_positions[rule.label],
                rule.votes,
                [_test(c, fields[c.feature]) for c in rule.conditions],
            ]
            for rule in rules
        ],
    }
    return {"fields": fields, "logic": logic}


def _test(condition: Condition, field: dict[str, Any]) -> list[Any]:
    """The field, whether a gap passes, then two bounds, or codes and whether they are barred."""
    start = [field["place"], condition.missing]
    if condition.categories is not None:
        return [*start, [field["codes"][value] for value in condition.listed], condition.negated]
    return [*start, *(b if math.isfinite(b) else None for b in (condition.low, condition.high))]
