"""Policies: rules and claims as JSON, easy to write by hand. docs/proofs.md shows the form."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from fidex_core import (
    Condition,
    Feature,
    FidexError,
    Invariant,
    Monotone,
    Reference,
    Rule,
    RuleError,
    RuleSet,
    listing,
)
from fidex_plugins.proofs._domain import OPTIONS, category_called, number_of
from fidex_plugins.proofs._values import values_of

_OPERATORS = (">", ">=", "<", "<=", "=", "in", "not in", "missing")


class _PolicyRule(msgspec.Struct, forbid_unknown_fields=True):
    premise: dict[str, Any] = msgspec.field(name="if")
    then: Any
    name: str = ""


class _Policy(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    rules: list[_PolicyRule] = []
    ranges: dict[str, list[Any]] = {}
    gaps: bool | list[str] | None = None
    whole: bool | list[str] | None = None
    dummies: bool | list[str | list[str]] | None = None
    claims: list[Monotone | Invariant] = []
    first_rule_decides: bool = False


def to_policy(rules: RuleSet) -> str:
    features = dict(zip(rules.schema.names, rules.schema.features, strict=True))
    records = [
        {
            **({"name": rule.name} if rule.name else {}),
            "if": {c.feature: _written(c, features[c.feature]) for c in rule.conditions},
            "then": rule.label,
        }
        for rule in rules
    ]
    if any(rule.mark and rule.mark.ranges != rules.ranges for rule in rules):
        raise RuleError(
            "These rules were judged within different ranges, but a policy has one set of them. "
            "Prove them together, or export each group by itself."
        )
    about = {"first_rule_decides": rules.vote == "first", "ranges": rules.ranges}
    about |= {name: rules.settings[name] for name in OPTIONS if name in rules.settings}
    as_json = partial(json.dumps, default=str)
    text = as_json(about)[:-1]
    for key, items in {"rules": records, "claims": rules.settings.get("claims")}.items():
        lines = ",\n".join(f"  {as_json(item)}" for item in items or ())
        text += f', "{key}": [\n{lines}\n]' * bool(items)
    return text + "}\n"


def _written(condition: Condition, feature: Feature) -> Any:
    if condition == Condition.is_missing(feature.name):
        return None
    tests: dict[str, Any] = {"missing": True} if condition.missing else {}
    if condition.categories is not None:
        return {"not in" if condition.negated else "in": condition.listed} | tests
    for operator, text in condition.comparisons(feature.kind).items():
        tests[operator] = json.loads(text) if feature.kind == "number" else text
    return tests


def load(content: bytes, path: Path, reference: Reference) -> RuleSet:
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
        document = {"rules": document} if isinstance(document, list) else document
        policy = msgspec.convert(document, _Policy)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        example = '{"rules": [{"if": {"age": {">=": 30}, "job": ["clerk"]}, "then": "good"}]}'
        raise RuleError(
            f"{path} is not a policy: {error}. Expected JSON such as {example}"
        ) from error
    if not policy.rules and not policy.claims:
        raise RuleError(f"{path} holds no rules, and no claims.")
    schema, rules = values_of(reference).rows.schema, []
    for number, record in enumerate(policy.rules, 1):
        try:
            features = (schema.features[schema.position(name)] for name in record.premise)
            conditions = list(map(_read, features, record.premise.values()))
            then = str(record.then) if isinstance(record.then, list | dict) else record.then
            label = reference.classes[reference.class_positions([then])[0]]
        except FidexError as error:
            raise RuleError(f"{path}, rule {number}: {error}") from error
        rules.append(Rule(conditions, label, name=record.name))
    settings = msgspec.to_builtins(msgspec.structs.replace(policy, rules=[]))
    vote = "first" if settings.pop("first_rule_decides", False) else "support"
    return reference.ruleset(rules, vote=vote, settings=settings)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"{max(names, key=names.count)!r} is given twice in one object")
    return found


def _read(feature: Feature, tests: Any) -> Condition:
    name = feature.name
    if tests is None:
        return Condition.is_missing(name)
    if not isinstance(tests, dict):
        tests = {"in" if isinstance(tests, list) else "=": tests}
    if unknown := [operator for operator in tests if operator not in _OPERATORS]:
        raise RuleError(f"{name!r} has {listing(unknown)}. Expected {listing(_OPERATORS, 9)}.")
    missing = tests.pop("missing", False)
    if not isinstance(missing, bool):
        raise RuleError(f'"missing" of {name!r} is {missing!r}. Expected true or false.')
    if feature.kind == "category":
        if len(tests) > 1 or not set(tests) <= {"=", "in", "not in"}:
            raise RuleError(f'{name!r} holds categories. Give it one of "=", "in" and "not in".')
        operator, listed = next(iter(tests.items()), ("not in", []))
        listed = listed if isinstance(listed, list) else [listed]
        known = [category_called(name, value, feature.categories) for value in listed]
        return Condition(name, categories=known, negated=operator == "not in", missing=missing)
    low, high = -math.inf, math.inf
    for operator, value in tests.items():
        if operator in ("in", "not in"):
            raise RuleError(f'{name!r} is ordered. Give it bounds, such as {{">=": 1, "<=": 3}}.')
        bound = number_of(name, feature.kind, value)
        under = math.nextafter(bound, -math.inf)
        low = max(low, {">": bound, ">=": under, "=": under}.get(operator, low))
        high = min(high, {"<=": bound, "<": under, "=": bound}.get(operator, high))
    return Condition(name, low, high, missing=missing).as_typed(feature.kind)
