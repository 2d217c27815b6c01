"""What would have to change for another answer. The search belongs to a plugin."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fidex_core._util.wording import counted, listing, printable
from fidex_core.capabilities import TreeEnsemble
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError, PluginError
from fidex_core.evaluation.marking import confirmed
from fidex_core.model.extractors import LocalExtractor
from fidex_core.model.labelling import class_called
from fidex_core.model.reference import Reference
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered
from fidex_core.rules.rule import Basis, Rule
from fidex_core.rules.ruleset import RuleSet

if TYPE_CHECKING:
    import pandas as pd

_CHANGES_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """What would have to change for the model to give a row something other than `label`.

    `row` is the changed row, to which the model gives `new_label`. `changes` maps each changed
    feature to its old and new value, with None for a missing one. `rule` covers the changed row,
    and `unmet` are those of its conditions that the old one fails. `alternatives` are further ways;
    to loop over a contrast gives it and them.

    If nothing was found, the contrast is false, `rule` and `row` are None, and `reason` says why.
    `proved` says that no way has fewer changes, or else that there is none at all.
    `timed_out` says that the search was stopped. A model that is too slow for it gets no `rule`.
    """

    label: Any
    rule: Rule | None
    unmet: Sequence[Condition]
    row: Any
    changes: Mapping[str, tuple[Any, Any]]
    fixed: Sequence[str]
    reason: str | None = None
    new_label: Any = None
    proved: bool = False
    alternatives: Sequence[Contrast] = ()
    timed_out: bool = False
    _basis: Basis | None = None
    # Where the model set the changes, the rule only describes the result: to meet it may not do.
    _set_by_model: bool = False

    def __bool__(self) -> bool:
        return self.reason is None

    def __iter__(self) -> Iterator[Contrast]:
        return iter([self, *self.alternatives] if self else [])

    def __len__(self) -> int:
        return bool(self) + len(self.alternatives)

    def __getitem__(self, index: int) -> Contrast:
        return list(self)[index]

    def __str__(self) -> str:
        fixed = [f"Held fixed: {listing(self.fixed, 4)}"] if self.fixed else []
        if self._basis is None:
            return "\n".join([f"No contrast found: {self.reason}", *fixed])
        name = self._basis.class_name
        lines: list[str] = []
        for way in self:
            start = "Or with" if lines else f"The model says {printable(name(self.label))}. With"
            count = counted(len(way.changes), "change")
            lines += [f"{start} {count} it says {printable(name(way.new_label))}:", *way._lines()]
        if self.proved:
            lines.append("Proved: no way within the limits has fewer changes.")
        if self.timed_out:
            lines.append("The time ran out, so fewer or smaller changes may do.")
        if self.alternatives or self.rule is None:
            return "\n".join([*lines, *fixed])
        return "\n".join([*lines, *fixed, "The changed row falls under:", str(self.rule)])

    __repr__ = __str__

    def _lines(self) -> list[str]:
        unmet = () if self._set_by_model else self.unmet
        purposes = {condition.feature: f", to meet {condition}" for condition in unmet}
        otherwise = ", for the model to agree" if purposes else ""
        lines = [
            f"   {printable(name)}: {shown(before)} -> {shown(after)}"
            + purposes.get(name, otherwise)
            for name, (before, after) in self.changes.items()
        ]
        if len(lines) > _CHANGES_PRINTED:
            lines[_CHANGES_PRINTED:] = [f"   ... and {len(lines) - _CHANGES_PRINTED:,} more"]
        return lines


def contrasts(
    reference: Reference,
    rows: Table,
    extractor: LocalExtractor | None,
    target: Any,
    fixed: Any,
    rules: RuleSet | None = None,
    **options: Any,
) -> Iterator[Contrast]:
    """The solver's answer for each row. With an `extractor`, the best way gets a rule.

    With `rules`, each way meets one of them instead.
    """
    reference.need_live_model("A contrast")
    reference, rows = reference._remembering().widened(rows)
    fixed, target = _names(reference, fixed), _target_label(reference, target)
    if _is_too_slow_for_a_rule(reference, options["timeout"]):
        extractor = None
    solver = registry().find("solver", "contrast")
    answers = solver.call(reference, rows, target=target, fixed=fixed, rules=rules, **options)
    labels = [reference.classes[k] for k in reference.predict(rows)]
    for i, (label, (proved, timed_out, found)) in enumerate(zip(labels, answers, strict=True)):
        ways: list[Contrast] = []
        row = rows.take([i])
        for changed, *taken in found:
            rule = None
            if rules is not None:
                rule = _rule_met(reference, rules, row, changed)
            elif extractor is not None and not ways and not timed_out:
                rule = extractor.explain(reference, changed)[0]
            rule = rule and confirmed(reference, rule)
            way = _way(reference, row, label, rule, changed, fixed, *taken)
            ways.append(replace(way, _set_by_model=rules is None))
        if ways:
            yield replace(ways[0], proved=proved, timed_out=timed_out, alternatives=tuple(ways[1:]))
            continue
        kind = _kind(reference, label, target)
        aim = f"gives {kind}" if rules is None else f"meets a rule of {kind}"
        reason = f"the model confirmed no change within the limits that {aim}. One may exist."
        if target == label:
            reason = f"the model already gives this row {kind}."
        elif rules is not None and not any(
            r.label != label and target in (None, r.label) for r in rules
        ):
            reason = f"there is no rule of {kind}."
        elif proved:
            reason = f"it is proved that no change within the limits {aim}."
        elif timed_out:
            reason = f"the time ran out before a change was found that {aim}. Raise timeout."
        proved = proved and target != label
        yield Contrast(label, None, (), None, {}, fixed, reason, proved=proved, timed_out=timed_out)


def _is_too_slow_for_a_rule(reference: Reference, timeout: float) -> bool:
    """To learn which of its features a black box ignores, it is asked about all rows again."""
    is_slow = reference._seconds_to_label > max(timeout, 1) / 3
    is_table = reference.made_up.parts is None
    return is_slow and is_table and reference.predictor.capability(TreeEnsemble) is None


def _rule_met(reference: Reference, rules: RuleSet, row: Table, changed: Table) -> Rule:
    """Of the rules that the changed row meets, the one that accounts for most of its changes."""
    label = reference.classes[reference.predict(changed)[0]]
    met = [rules[k] for fired, _ in rules.matches(changed) for k in sorted(fired.tolist())]
    return max(
        (rule for rule in met if rule.label == label),
        key=lambda rule: (len(_unmet(rule, row)), rule.support or 0),
    )


def _unmet(rule: Rule | None, row: Table) -> tuple[Condition, ...]:
    return tuple(c for c in (rule.conditions if rule else ()) if not covered([c], row)[0])


def as_frame(reference: Reference, rows: Table, found: Iterable[Contrast]) -> pd.DataFrame:
    import pandas as pd

    name, records, places = reference.basis.class_name, [], []
    for i, contrast in enumerate(found):
        for number, way in enumerate(contrast or [contrast], 1):
            texts = (f"{f}: {shown(old)} -> {shown(new)}" for f, (old, new) in way.changes.items())
            new_label = name(way.new_label) if way else None
            about = len(way.changes), "; ".join(texts) or way.reason, way.proved, way.changes
            records.append((number, name(way.label), new_label, bool(way), *about))
            places.append(i)
    index = pd.RangeIndex(len(rows)) if rows.index is None else rows.index
    columns = ["rank", "label", "new_label", "found", "n_changes", "text", "proved", "changes"]
    return pd.DataFrame(records, index[places], columns)


def _way(
    reference: Reference,
    row: Table,
    label: Any,
    rule: Rule | None,
    changed: Table,
    fixed: Sequence[str],
    taken: Sequence[int] | None = None,
) -> Contrast:
    if rule is not None and rule.basis is not reference.basis:
        (rule,) = reference.score([Rule(rule.conditions, rule.label)])
    unmet = _unmet(rule, row)
    new = int(reference.predict(changed)[0])
    if taken is None:
        # The model gets a typed number in its column's type, and that rounding is no change.
        moved = reference.made_up.differences(changed.conform(row.native()), changed)
        changes = {name: (row.cell(0, name), after) for name, (_, after) in moved.items()}
    else:  # each part is told by one of its features
        moves = changed.values[0].astype(np.float64) - row.values[0]
        parts = (list(reference.made_up.choices[choice]) for choice in taken)
        told = (reference._telling(own, moves[own], new) for own in parts)
        changes = {row.schema.names[j]: (row.cell(0, j), changed.cell(0, j)) for j in told}
    # Those that the rule asks for come first.
    changes = {c.feature: changes[c.feature] for c in unmet if c.feature in changes} | changes
    said = reference.classes[new]
    if said == label:
        raise PluginError("The search gave a contrast that the model does not confirm.")
    return Contrast(
        label, rule, unmet, changed.native(), changes, fixed, new_label=said, _basis=reference.basis
    )


def _names(reference: Reference, fixed: Any) -> tuple[str, ...]:
    """The fixed features in the table's order. The name of a dummy group stands for its columns."""
    if not isinstance(fixed, Iterable | None):
        raise OptionError(f"fixed is {fixed!r}. Expected a list of feature names.")
    names = [fixed] if isinstance(fixed, str) else () if fixed is None else fixed
    places = {j for name in names for j in reference.made_up.positions(name)}
    return tuple(reference.rows.schema.names[j] for j in sorted(places))


def _kind(reference: Reference, label: Any, target: Any) -> str:
    name = printable(reference.basis.class_name(label if target is None else target))
    return f"a class other than {name}" if target is None else f"class {name}"


def _target_label(reference: Reference, target: Any) -> Any:
    names = reference.basis.class_names
    label = None if target is None else class_called(target, reference.classes, names)
    if target is not None and label not in reference.classes:
        raise OptionError(
            f"target is {target!r}, but the classes are {listing(names or reference.classes)}."
        )
    return label


def shown(value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return printable(value)
