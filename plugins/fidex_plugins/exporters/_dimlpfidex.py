"""The rule JSON of the dimlpfidex program, in and out.

Its tests are `x >= t` and `x < t` where ours are `x > cut` and `x <= cut`, so `t` is the float
after `cut`. It knows features and classes by position, and only numbers.
"""

import math
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from fidex_core import Condition, DataError, Reference, Rule, RuleError, RuleSet, Schema, Table

_UNSET = -1

Position = Annotated[int, msgspec.Meta(ge=0)]


class _Antecedent(msgspec.Struct):
    attribute: Position
    at_least: bool = msgspec.field(name="inequality")
    value: float


class _DimlpRule(msgspec.Struct, rename="camel"):
    antecedents: list[_Antecedent]
    output_class: Position
    covered_samples: list[int]
    covering_size: int
    fidelity: float
    accuracy: float
    confidence: float


class _DimlpFile(msgspec.Struct):
    positive_class: int = msgspec.field(name="positive index class")
    threshold: float
    rules: list[_DimlpRule]


def to_dimlpfidex(rules: RuleSet, rows: Any = None) -> bytes:
    if not rules.classes:
        raise RuleError("dimlpfidex's rules give classes, and these give numbers. Use save().")
    if rules.vote == "first" and len({rule.label for rule in rules}) > 1:
        raise RuleError(
            "In these rules the first that fires decides, but dimlpfidex's rules have no order. "
            "Use save() to keep them, or export explainer.score(list(rules)) to drop the order."
        )
    records = [_record(rule, rules) for rule in rules]
    if rows is not None:
        _list_covered(records, rules, Table.for_schema(rules.schema, rows))
    return msgspec.json.encode(_DimlpFile(_UNSET, float(_UNSET), records)) + b"\n"


def _record(rule: Rule, rules: RuleSet) -> _DimlpRule:
    # Its accuracy is the model's on the covered rows, which is the rule's only for a pure rule.
    figures = (rule.fidelity, rule.accuracy if rule.fidelity == 1 else None, rule.confidence)
    return _DimlpRule(
        [test for condition in rule.conditions for test in _antecedents(condition, rules.schema)],
        rules.classes.index(rule.label),
        [],
        rule.support or 0,
        *(float(_UNSET if figure is None else figure) for figure in figures),
    )


def _antecedents(condition: Condition, schema: Schema) -> list[_Antecedent]:
    j = schema.position(condition.feature)
    bounds = ((True, condition.low), (False, condition.high))
    tests = [
        _Antecedent(j, at_least, math.nextafter(bound, math.inf))
        for at_least, bound in bounds
        if math.isfinite(bound)
    ]
    if schema.features[j].kind != "number":
        obstacle = f"a {schema.features[j].kind}"
    elif condition.missing or not tests:
        obstacle = "missing values"
    elif not all(math.isfinite(test.value) for test in tests):
        obstacle = "the largest float"
    else:
        return tests
    raise RuleError(
        f"dimlpfidex cannot express `{condition}`, a test on {obstacle}: it only compares numbers. "
        "Use save() to keep these rules, or extract them from numbers with none missing."
    )


def _list_covered(records: list[_DimlpRule], rules: RuleSet, table: Table) -> None:
    schema, values = table.schema, table.values
    for j in sorted({test.attribute for record in records for test in record.antecedents}):
        if np.isnan(values[:, j]).any():
            raise DataError(
                f"Column {schema.names[j]!r} has missing values, which pass every test in "
                "dimlpfidex and none of these rules' tests. Fill them in, and extract again."
            )
    for positions, rows in rules.matches(table):
        for position, row in zip(positions.tolist(), rows.tolist(), strict=True):
            records[position].covered_samples.append(row)
    for number, (record, rule) in enumerate(zip(records, rules, strict=True), 1):
        record.covering_size = len(record.covered_samples)
        if rule.support not in (None, record.covering_size):
            raise DataError(
                f"Rule {number} covers {record.covering_size:,} of these rows, but its support is "
                f"{rule.support:,}. Pass the reference rows that the rules were scored on."
            )


def load(content: bytes, path: Path, reference: Reference) -> RuleSet:
    try:
        document = msgspec.json.decode(content, type=_DimlpFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise RuleError(
            f"{path} is not dimlpfidex's rule JSON: {error}. Expected what fidexGloRules writes "
            "when its output file ends in .json. For fidex's own files, use RuleSet.load."
        ) from error
    rules = [
        _rule(record, reference, f"Rule {number} of {path}")
        for number, record in enumerate(document.rules, 1)
    ]
    scored = reference.score(rules)
    return reference.ruleset(scored, notes=_notes(document, scored, reference))


def _rule(record: _DimlpRule, reference: Reference, place: str) -> Rule:
    features, classes = reference.rows.schema.features, reference.classes
    if record.output_class >= len(classes):
        raise RuleError(
            f"{place} gives class {record.output_class}, but the model's classes are numbered "
            f"0 to {len(classes) - 1}. The file is for another model."
        )
    intervals: dict[str, tuple[float, float]] = {}
    for test in record.antecedents:
        if test.attribute >= len(features):
            raise RuleError(
                f"{place} tests attribute {test.attribute}, but the features are numbered "
                f"0 to {len(features) - 1}. The file is for other data."
            )
        feature = features[test.attribute]
        if feature.kind != "number":
            raise RuleError(
                f"{place} compares {feature.name!r} with a number, but it is a {feature.kind}. "
                "Give the explainer the same columns that dimlpfidex was given."
            )
        low, high = intervals.get(feature.name, (-math.inf, math.inf))
        cut = math.nextafter(test.value, -math.inf)
        low, high = (max(low, cut), high) if test.at_least else (low, min(high, cut))
        if low >= high:
            raise RuleError(f"{place} can never fire: no {feature.name!r} passes all its tests.")
        intervals[feature.name] = low, high
    conditions = [Condition(name, *interval) for name, interval in intervals.items()]
    return Rule(conditions, classes[record.output_class])


def _notes(document: _DimlpFile, rules: list[Rule], reference: Reference) -> list[str]:
    notes = []
    if document.threshold != _UNSET:
        notes.append(
            f"dimlpfidex found these rules with a decision threshold of {document.threshold:g} for "
            f"class {document.positive_class}. The figures here are for the model's own labels."
        )
    pairs = zip(document.rules, rules, strict=True)
    changed = sum(record.covering_size != rule.support for record, rule in pairs)
    if changed:
        notes.append(
            f"For {changed:,} of {len(rules):,} rules, the support here differs from the file's. "
            "Either these are other rows, or the columns have another order or scale."
        )
    used = sorted({test.attribute for record in document.rules for test in record.antecedents})
    if np.isnan(reference.rows.values[:, used]).any():
        notes.append("A missing value passes no condition here, but every one in dimlpfidex.")
    return notes
