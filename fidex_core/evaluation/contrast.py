"""What would have to change for another answer. The search belongs to a plugin."""

from __future__ import annotations

import copy
import datetime
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fidex_core._util.wording import counted, listing, percent, printable
from fidex_core.capabilities import TreeEnsemble
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError, PluginError
from fidex_core.evaluation.marking import confirmed
from fidex_core.model.extractors import LocalExtractor
from fidex_core.model.labelling import class_called, measures_of
from fidex_core.model.reference import Reference
from fidex_core.options import number, seconds, whole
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
    feature to its old and new value, with None for a missing one. They take the model's `score` to
    `new_score`, on this `scale`, if it has one. `rule` covers the changed row and not the old one,
    which fails the conditions `unmet`. `alternatives` are further ways; to loop over a contrast
    gives it and them.

    If nothing was found, the contrast is false, `rule` and `row` are None, and `reason` says why.
    `proved` says that no way has fewer changes, or with costs cheaper ones, or that there is none.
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
    score: float | None = None
    new_score: float | None = None
    scale: str | None = None
    _basis: Basis | None = None
    # What the search can say of the ways, and which features it had to leave alone.
    _verdict: Sequence[str] = ()
    _held: Sequence[str] = ()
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
        if not self or self._basis is None:
            return "\n".join([f"No contrast found: {self.reason}", *self._held])
        name = self._basis.class_name
        lines: list[str] = []
        for way in self:
            start = "Or with" if lines else f"The model says {printable(name(self.label))}. With"
            count = counted(len(way.changes), "change")
            lines += [f"{start} {count} it says {printable(name(way.new_label))}:", *way._lines()]
        lines += [*self._verdict, *self._held]
        if self.rule is not None and not self.alternatives:
            lines += ["The changed row falls under:", str(self.rule)]
        return "\n".join(lines)

    __repr__ = __str__

    def _lines(self) -> list[str]:
        unmet = () if self._set_by_model else self.unmet
        purposes = {condition.feature: f", to meet {condition}" for condition in unmet}
        otherwise = ", for the model to agree" if purposes else ""
        lines = [
            f"   {printable(name)}: {_arrow(before, after)}" + purposes.get(name, otherwise)
            for name, (before, after) in self.changes.items()
        ]
        if len(lines) > _CHANGES_PRINTED:
            lines[_CHANGES_PRINTED:] = [f"   ... and {len(lines) - _CHANGES_PRINTED:,} more"]
        if self.scale is not None:
            is_share, scores = self.scale.startswith("probability"), (self.score, self.new_score)
            old, new = (percent(score, 2) if is_share else f"{score:,.7g}" for score in scores)
            lines.append(f"That takes the {printable(self.scale)} from {old} to {new}.")
        return lines


class _Remembering(Reference):
    """Asks once about a row that the search, its check and its rule confirm in turn."""

    def __init__(self, reference: Reference) -> None:
        vars(self).update(vars(reference))
        self._last: tuple[Any, ...] = None, None, None

    def ask(self, rows: Table) -> Any:
        if len(rows) != 1 or rows.raw is not None:
            return super().ask(rows)
        key = rows.values_at([0]).tobytes()
        if (last := self._last)[0] is not rows.schema or last[1] != key:
            last = self._last = rows.schema, key, super().ask(rows)
        return copy.deepcopy(last[2])

    def predict(self, rows: Table) -> Any:
        return self.ask(rows)[0] if len(rows) == 1 else super().predict(rows)


def contrasts(
    reference: Reference, rows: Table, extractor: LocalExtractor | None, options: dict[str, Any]
) -> Iterator[Contrast]:
    """The solver's answer for each row. With an `extractor`, the best way gets a rule.

    `options` are those of `Explainer.contrast`. With `rules`, each way meets one of them instead.
    """
    margin, timeout = number("margin", options["margin"]), seconds("timeout", options["timeout"])
    options |= {"margin": margin, "timeout": timeout, "n": whole("n", options["n"])}
    reference.need_live_model("A contrast")
    reference, rows = _Remembering(reference).widened(rows)
    fixed, held = _fixed(reference, options["fixed"], options.pop("changeable"))
    target, rules = _target_label(reference, options["target"]), options["rules"]
    options |= {"fixed": fixed, "target": target}
    extractor = None if _is_too_slow_for_a_rule(reference, timeout) else extractor
    answers = registry().find("solver", "contrast").call(reference, rows, **options)
    shared: Any = {"_basis": reference.basis, "_held": held, "_set_by_model": rules is None}
    by = f" by a margin of {margin:g}" if margin else ""
    (said, scores), ruled = reference.ask(rows), {rule.label for rule in rules or ()}
    for i, (proved, is_smallest, timed_out, found) in zip(range(len(rows)), answers, strict=True):
        row, label, ways = rows.take([i]), reference.classes[said[i]], list[Contrast]()
        blank = Contrast(label, None, (), None, {}, fixed, **shared)
        before = None if scores is None else scores[i]
        for changed, *parts in found:
            way = _way(reference, blank, row, before, changed, *parts)
            if rules is not None:
                way = _with_rule(reference, row, changed, way, _rule_met(rules, row, changed, way))
            elif extractor is not None and not ways and not timed_out:
                rule = extractor.explain(reference, changed)[0]
                way = _with_rule(reference, row, changed, way, rule)
            ways.append(way)
        name = printable(reference.basis.class_name(label if target is None else target))
        kind = f"a class other than {name}" if target is None else f"class {name}"
        aim = (f"gives {kind}" if rules is None else f"meets a rule of {kind}") + by
        outcome: dict[str, Any] = {"proved": proved and target != label, "timed_out": timed_out}
        if ways:
            better, equal = ("cheaper", "as cheap") if options["costs"] else ("fewer", "as few")
            that = f" that {aim}" * bool(margin or target is not None)
            claim = f"Proved: no way within the limits{that} has {better} changes"
            claim += f", nor {equal} but smaller ones in round values like the data's" * is_smallest
            late = f"The time ran out, so {better} or smaller changes may do."
            verdict = [f"{claim}."] if proved else [late] * timed_out
            yield replace(ways[0], alternatives=tuple(ways[1:]), _verdict=verdict, **outcome)
            continue
        reason = f"the model confirmed no change within the limits that {aim}. One may exist."
        if target == label:
            reason = f"the model already gives this row {kind}."
        elif rules is not None and not any(target in (None, x) for x in ruled - {label}):
            reason = f"there is no rule of {kind}."
        elif proved:
            reason = f"it is proved that no change within the limits {aim}."
        elif timed_out:
            reason = f"the time ran out before a change was found that {aim}. Raise timeout."
        yield replace(blank, reason=reason, **outcome)


def _is_too_slow_for_a_rule(reference: Reference, timeout: float) -> bool:
    """To learn which of its features a black box ignores, it is asked about all rows again."""
    is_slow = reference._seconds_to_label > max(timeout, 1) / 3
    is_table = reference.made_up.parts is None
    return is_slow and is_table and reference.predictor.capability(TreeEnsemble) is None


def _rule_met(rules: RuleSet, row: Table, changed: Table, way: Contrast) -> Rule:
    """Of the rules that the changed row meets, the one that accounts for most of its changes."""
    met = [rules[k] for fired, _ in rules.matches(changed) for k in sorted(fired.tolist())]
    met = [rule for rule in met if rule.label == way.new_label]
    return max(met, key=lambda rule: (len(_unmet(rule, row)), rule.support or 0))


def _unmet(rule: Rule, row: Table) -> tuple[Condition, ...]:
    return tuple(c for c in rule.conditions if not covered([c], row)[0])


def _with_rule(
    reference: Reference, row: Table, changed: Table, way: Contrast, rule: Rule
) -> Contrast:
    """A rule that would cover the old `row` too, as printed, is narrowed at the least loss."""
    rule, kinds = confirmed(reference, rule), {f.name: f.kind for f in row.schema.features}
    if rule.basis is not reference.basis:
        (rule,) = reference.score([Rule(rule.conditions, rule.label)])
    if covered([c.as_printed(kinds[c.feature]) for c in _unmet(rule, row)], row)[0]:
        printed = list(way.changes.items())[:_CHANGES_PRINTED]
        narrowed = (_narrowed(reference, rule, changed, *change) for change in printed)
        apart = (each for each in narrowed if _unmet(each, row) and not _unmet(each, changed))
        if (widest := max(apart, key=lambda each: each.support or 0, default=None)) is None:
            return way
        rule = widest
    unmet = _unmet(rule, row)
    # Those that the rule asks for come first.
    first = {c.feature: way.changes[c.feature] for c in unmet if c.feature in way.changes}
    return replace(way, rule=rule, unmet=unmet, changes={**first, **way.changes})


def _narrowed(
    reference: Reference, rule: Rule, changed: Table, name: str, change: tuple[Any, Any]
) -> Rule:
    """`rule`, for values of one feature that go as far as this `change` does."""
    (old, new), j = change, changed.schema.position(name)
    feature, others = changed.schema.features[j], {c.feature: c for c in rule.conditions}
    own, value = others.pop(name, Condition(name)), float(changed.columns([j])[0, 0])
    own = replace(own, missing=False)
    if feature.kind == "category" or new is None:
        own = Condition(name, categories=[new] * (new is not None), missing=new is None)
    elif old is not None:
        side = {"low": math.nextafter(value, -math.inf)} if new > old else {"high": value}
        own = replace(own, **side)  # type: ignore[arg-type]
    # What was noted of the wider rule may not hold of this one, so it is told as that rule's.
    notes = [f"Before it was narrowed on {name}: {note}" for note in rule.notes]
    narrow = Rule([*others.values(), own], rule.label, name=rule.name, notes=notes)
    (rule,) = reference.score([narrow], changed)
    if feature.kind == "category" or feature.statement or None in change:
        return rule
    # The new bound prints as the advice does, and not as far off as the reference rows allow.
    *kept, own = rule.conditions
    typed = new if feature.kind == "number" else value
    advised = Condition(name, math.nextafter(typed, -math.inf), typed).as_typed(feature.kind)
    low, high = (advised, own) if new > old else (own, advised)
    return replace(rule, conditions=[*kept, own._with_printed(low._printed[0], high._printed[1])])


def as_frame(reference: Reference, rows: Table, found: Iterable[Contrast]) -> pd.DataFrame:
    import pandas as pd

    name, records, places = reference.basis.class_name, [], []
    for i, contrast in enumerate(found):
        for rank, way in enumerate(contrast or [contrast], 1):
            texts = (f"{f}: {_arrow(*change)}" for f, change in way.changes.items())
            new_label = name(way.new_label) if way else None
            about = len(way.changes), "; ".join(texts) or way.reason, way.proved, way.changes
            scores = way.score, way.new_score, way.scale
            records.append((rank, name(way.label), new_label, bool(way), *about, *scores))
            places.append(i)
    index = pd.RangeIndex(len(rows)) if rows.index is None else rows.index
    columns = ["rank", "label", "new_label", "found", "n_changes", "text", "proved", "changes"]
    return pd.DataFrame(records, index[places], [*columns, "score", "new_score", "scale"])


def _way(
    reference: Reference,
    blank: Contrast,
    row: Table,
    scores: Any,
    changed: Table,
    parts: Any = None,
) -> Contrast:
    """`scores` are those of the old `row`."""
    (new,), new_scores = reference.ask(changed)
    if (label := reference.classes[new]) == blank.label:
        raise PluginError("The search gave a contrast that the model does not confirm.")
    if parts is None:
        # The model gets a typed number in its column's type, and that rounding is no change.
        moved = reference.made_up.differences(changed.conform(row.native()), changed)
        told: Iterable[int] = map(row.schema.position, moved)
    else:  # each part is told by one of its features
        moves = changed.values[0].astype(np.float64) - row.values[0]
        members = (list(reference.made_up.choices[part]) for part in parts)
        told = (reference._telling(own, moves[own], new) for own in members)
    changes = {row.schema.names[j]: (_typed(row, j), _typed(changed, j)) for j in told}
    way = replace(blank, row=changed.native(), changes=changes, new_label=label)
    if new_scores is not None:
        scale = f"probability of {reference.basis.class_name(label)}"
        before, after = scores[new], new_scores[0, new]
    elif reference.predictor.decision_edges and reference._measures:  # the number that bands divide
        scale = next(iter(reference._measures))
        before, after = (
            measures_of(reference.predictor, t, None)[scale][0] for t in (row, changed)
        )
    else:
        return way
    return replace(way, score=float(before), new_score=float(after), scale=scale)


def _typed(row: Table, j: int) -> Any:
    """A value as a person would type it: among single floats, 0.1 and not 0.10000000149."""
    value, dtype = row.cell(0, j), row.dtypes[j]
    is_narrow = isinstance(value, float) and dtype in (np.float32, np.float16)
    return float(str(dtype.type(value))) if is_narrow else value


def _fixed(reference: Reference, fixed: Any, changeable: Any) -> tuple[tuple[str, ...], list[str]]:
    """The fixed features in the table's order, and a line that tells them."""
    names, places = reference.rows.schema.names, _places(reference, "fixed", fixed)
    if changeable is None:
        held = tuple(names[j] for j in sorted(places))
        return held, [f"Held fixed: {listing(held, 4)}"] * bool(held)
    free = _places(reference, "changeable", changeable)
    if both := [names[j] for j in sorted(free & places)]:
        raise OptionError(f"Both fixed and changeable name {listing(both)}.")
    line = f"Free to change: {listing([names[j] for j in sorted(free)], 8) or 'nothing'}"
    if reference.made_up.parts is not None:  # a region changes with all its features
        free = {k for j in free for k in reference.made_up.choices[reference.made_up.choice_of[j]]}
    return tuple(name for j, name in enumerate(names) if j in places or j not in free), [line]


def _places(reference: Reference, option: str, given: Any) -> set[int]:
    """The name of a dummy group stands for its columns."""
    if not isinstance(given, Iterable | None):
        raise OptionError(f"{option} is {given!r}. Expected a list of feature names.")
    names = [given] if isinstance(given, str) else () if given is None else given
    return {j for name in names for j in reference.made_up.positions(name)}


def _target_label(reference: Reference, target: Any) -> Any:
    names = reference.basis.class_names
    label = None if target is None else class_called(target, reference.classes, names)
    if target is not None and label not in reference.classes:
        raise OptionError(
            f"target is {target!r}, but the classes are {listing(names or reference.classes)}."
        )
    return label


def _arrow(old: Any, new: Any) -> str:
    """The new value is in full, so that it works as printed."""
    return f"{shown(old)} -> {new if isinstance(new, float) else shown(new)}"


def shown(value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return printable(value)
