"""What comes of challenging a rule or a prediction. The searches belong to the extractor."""

from __future__ import annotations

import datetime
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fidex_core.data.schema import listing
from fidex_core.data.table import Table
from fidex_core.errors import OptionError, PluginError
from fidex_core.interfaces import LocalExtractor
from fidex_core.labelling import class_called
from fidex_core.reference import Reference
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import satisfies
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.rules.text import counted, percent, printable

_CONFIDENCE = 0.95
_CHANGES_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """How a rule stood up to rows that it was not made from.

    Of `n_rows` held-out rows the rule covers `support`. `precision` is the share of those to which
    the model gives the rule's label, `interval` its exact 95% confidence interval, and
    `disagreeing` the positions of the others. Of `n_probes` new rows made to fit the rule, the
    model gives `counterexamples` another label, which `counterexample_labels` holds.
    """

    rule: Rule
    n_probes: int
    counterexamples: Any
    counterexample_labels: Sequence[Any]
    n_rows: int | None = None
    support: int | None = None
    precision: float | None = None
    interval: tuple[float, float] | None = None
    disagreeing: Sequence[int] = ()
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        notes = (f"Note: {note}" for note in self.notes)
        lines = [f"Held-out rows: {self._held_out()}", f"New rows: {self._probes()}", *notes]
        return "\n".join([str(self.rule), *lines])

    __repr__ = __str__

    def _held_out(self) -> str:
        if self.n_rows is None:
            return "none given. Pass X_test to measure precision."
        if not self.support or self.interval is None:
            return f"the rule covers none of {self.n_rows:,}, so its precision is unknown."
        low, high = map(percent, self.interval)
        return (
            f"the rule covers {self.support:,} of {self.n_rows:,}, and the model agrees on "
            f"{self.support - len(self.disagreeing):,}.\n"
            f"   precision {percent(self.precision)}, "
            f"{_CONFIDENCE:.0%} confidence interval {low} to {high}"
        )

    def _probes(self) -> str:
        if not self.n_probes:
            return "none tried."
        tried = f"among {self.n_probes:,} made to fit the rule."
        if not self.counterexample_labels:
            return f"no counterexample {tried} That is not a proof."
        found = counted(len(self.counterexample_labels), "counterexample")
        return f"{found} {tried} See .counterexamples."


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


def check(
    reference: Reference, extractor: LocalExtractor, rule: Rule, held_out: Table | None, probes: int
) -> Check:
    if not isinstance(probes, Integral) or probes < 0:
        raise OptionError(f"probes is {probes!r}. Expected a number of rows, or 0 for none.")
    wanted = reference.class_positions([rule.label])[0]
    tried = extractor.probe(reference, rule, probes) if probes else reference.rows.take(slice(0))
    tried = tried.take(rule.covers(tried))
    said = reference.predict(tried)
    return Check(
        rule,
        len(tried),
        tried.take(said != wanted).native(),
        tuple(reference.classes[k] for k in said[said != wanted]),
        **({} if held_out is None else _held_out_figures(reference, rule, wanted, held_out)),
    )


def _held_out_figures(reference: Reference, rule: Rule, wanted: int, rows: Table) -> dict[str, Any]:
    covered = np.flatnonzero(rule.covers(rows))
    wrong = covered[reference.predict(rows.take(covered)) != wanted]
    figures = {"n_rows": len(rows), "support": len(covered), "disagreeing": tuple(wrong.tolist())}
    if len(covered):
        from scipy.stats import binomtest

        test = binomtest(len(covered) - len(wrong), len(covered))
        figures["precision"] = float(test.statistic)
        figures["interval"] = tuple(map(float, test.proportion_ci(_CONFIDENCE, "exact")))
    if rows._same_rows(reference.rows):
        figures["notes"] = ("These are the reference rows, so they flatter the rule.",)
    return figures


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
