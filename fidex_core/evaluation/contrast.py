"""What would have to change for another answer. The search belongs to a plugin."""

from __future__ import annotations

import datetime
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fidex_core._text import counted, listing, printable
from fidex_core.data.table import Table
from fidex_core.errors import OptionError, PluginError
from fidex_core.model.extractors import LocalExtractor
from fidex_core.model.labelling import class_called
from fidex_core.model.reference import Reference
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import satisfies
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

_CHANGES_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """What would have to change for the model to give a row something other than `label`.

    `rule` is the nearest rule of another class, and `unmet` those of its conditions that the row
    fails. `row` is the changed row: the rule covers it, and the model gives it the rule's label.
    `changes` maps each changed feature to its old and new value, with None for a missing one.
    If nothing was found, the contrast is false, `rule` and `row` are None, and `reason` says why.
    """

    label: Any
    rule: Rule | None
    unmet: Sequence[Condition]
    row: Any
    changes: Mapping[str, tuple[Any, Any]]
    fixed: Sequence[str]
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.rule is not None

    def __str__(self) -> str:
        fixed = [f"Held fixed: {listing(self.fixed, 4)}"] if self.fixed else []
        if self.rule is None or self.rule.basis is None:
            return "\n".join([f"No contrast found: {self.reason}", *fixed])
        old, new = (printable(self.rule.basis.class_name(k)) for k in (self.label, self.rule.label))
        purposes = {condition.feature: f"to meet {condition}" for condition in self.unmet}
        lines = [
            f"   {printable(name)}: {_shown(before)} -> {_shown(after)}, "
            f"{purposes.get(name, 'for the model to agree')}"
            for name, (before, after) in self.changes.items()
        ]
        if len(lines) > _CHANGES_PRINTED:
            lines[_CHANGES_PRINTED:] = [f"   ... and {len(lines) - _CHANGES_PRINTED:,} more"]
        head = f"The model says {old}. With {counted(len(self.changes), 'change')} it says {new}:"
        return "\n".join([head, *lines, *fixed, "The changed row falls under:", str(self.rule)])

    __repr__ = __str__


def contrast(
    reference: Reference,
    extractor: LocalExtractor,
    row: Table,
    rules: RuleSet,
    target: Any,
    fixed: Collection[str],
) -> Contrast:
    if not isinstance(fixed, Iterable | None):
        raise OptionError(f"fixed is {fixed!r}. Expected a list of feature names.")
    names = {fixed} if isinstance(fixed, str) else set(() if fixed is None else fixed)
    fixed = tuple(sorted(names, key=row.schema.position))
    label = reference.classes[reference.predict(row)[0]]
    wanted = set(reference.classes) - {label}
    kind = f"a class other than {printable(reference.basis.class_name(label))}"
    if target is not None:
        target = _target_label(reference, target)
        wanted &= {target}
        kind = f"class {printable(reference.basis.class_name(target))}"
    rivals = [rule for rule in rules if rule.label in wanted]
    found = extractor.contrast(reference, row, rivals, fixed) if rivals else None
    if found is None:
        if target == label:
            reason = f"the model already gives this row {kind}."
        elif not rivals:
            reason = f"there is no rule of {kind}."
        else:
            reason = (
                f"the model confirmed no change that meets a rule of {kind}. Another may exist."
            )
        return Contrast(label, None, (), None, {}, fixed, reason)

    rule, changed = found
    said = reference.classes[reference.predict(changed)[0]]
    if said != rule.label or not rule.covers(changed)[0]:
        raise PluginError(f"{type(extractor).__name__} gave a contrast that does not hold.")
    if rule.basis is not reference.basis:
        (rule,) = reference.score([Rule(rule.conditions, rule.label)])
    unmet = tuple(c for c in rule.conditions if not satisfies(c, row.schema, row.values)[0])
    before, after = row.values[0], changed.values[0]
    differing = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
    changes = {row.schema.names[j]: (_cell(row, j), _cell(changed, j)) for j in differing.tolist()}
    # Those that the rule asks for come first.
    changes = {condition.feature: changes[condition.feature] for condition in unmet} | changes
    return Contrast(label, rule, unmet, changed.native(), changes, fixed)


def _target_label(reference: Reference, target: Any) -> Any:
    names = reference.basis.class_names
    label = class_called(target, reference.classes, names)
    if label not in reference.classes:
        raise OptionError(
            f"target is {target!r}, but the classes are {listing(names or reference.classes)}."
        )
    return label


def _cell(row: Table, j: int) -> Any:
    """One value of a row, as a person would write it."""
    feature, value = row.schema.features[j], float(row.values[0, j])
    if math.isnan(value):
        return None
    if feature.kind == "category":
        return feature.categories[int(value)]
    if feature.kind == "date":
        return datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=value)
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def _shown(value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return printable(value)
