"""Verdicts that are bound to one rule and one model."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fidex_core.capabilities import DenseLayers, checked_trees
from fidex_core.data.schema import plain
from fidex_core.data.table import Table
from fidex_core.errors import FidexError
from fidex_core.model.reference import Reference
from fidex_core.rules.condition import Condition
from fidex_core.rules.mark import GUARANTEES, Mark, list_digests
from fidex_core.rules.rule import Rule

_EARLIER_QUOTED = 5


def marked(reference: Reference, rule: Rule, status: str, **terms: Any) -> Rule:
    """`rule` with a verdict on the model of `reference`, and printed bounds that keep it true.

    The `terms` are those of a `Mark`: `domain`, which completes "every input with", and any of
    `ranges`, `whole`, `dummies` and `gaps`.
    """
    claim = rule.conditions, rule.label
    mark = Mark(status=status, model=fingerprint(reference), _claim=claim, **as_json(terms))
    conditions = [reference._printer.shorten(c, mark=mark) for c in rule.conditions]
    basis = rule.basis or reference.basis
    return replace(rule, conditions=conditions, status=status, mark=mark, basis=basis)


def in_a_list(reference: Reference, rules: Sequence[Any], rows: Sequence[Any]) -> list[Rule]:
    """These marked rules, each judged behind those before it. `rows` are their counterexamples.

    What one rule leaves out falls to the next. So a bound is short only if no proved rule grows,
    no rule before a proved one shrinks, and no counterexample changes sides.
    """
    printer, schema = reference._printer, reference.rows.schema
    blank = np.full(len(schema), np.nan)
    cells = np.array([row.values[0] if isinstance(row, Table) else blank for row in rows])
    holds = [rule.status in ("proved", "empty") for rule in rules]
    is_unread = any(row is not None and not isinstance(row, Table) for row in rows)

    def shortest(k: int, c: Condition) -> Condition:
        j, mark = schema.position(c.feature), rules[k].mark
        for status in () if is_unread else ("unknown", "proved", "refuted"):  # each rounds its way
            short = printer.shorten(c, mark=replace(mark, status=status))
            read = short.as_printed(schema.features[j].kind)
            grows = holds[k] and (read.low < c.low or read.high > c.high)
            shrinks = any(holds[k + 1 :]) and (read.low > c.low or read.high < c.high)
            old, new = (
                (each.low < cells[k:, j]) & (cells[k:, j] <= each.high) for each in (c, read)
            )
            if not (grows or shrinks or (old != new).any()):
                return short
        return printer.in_full(c, c.feature in mark.whole)

    lines = [[shortest(k, c) for c in rule.conditions] for k, rule in enumerate(rules)]
    quoted, listed = [Rule(line, None).premise for line in lines[:_EARLIER_QUOTED]], []
    for k, (rule, place) in enumerate(zip(rules, list_digests(lines), strict=False)):
        earlier = "; ".join(quoted[:k] + [f"and {k - len(quoted):,} more"] * (k > len(quoted)))
        mark = replace(rule.mark, earlier=earlier, _place=place)
        listed.append(replace(rule, conditions=lines[k], mark=mark))
    return listed


def confirmed(reference: Reference, rule: Rule) -> Rule:
    """`rule`, without its verdict unless that is known to be about the model of `reference`."""
    if rule.basis is reference.basis:
        return rule
    if rule.mark is None:
        return rule.unmarked() if (rule.status or "").startswith(GUARANTEES) else rule
    is_own = rule.mark.model and rule.mark.model == fingerprint(reference)
    return rule if is_own else rule.unmarked()


def doubt_of_verdicts(reference: Reference, rules: Iterable[Rule]) -> str | None:
    """A sentence, if some of these rules have verdicts that may be about another model."""
    claims = getattr(rules, "details", {}).get("claims", ())
    is_own = all(claim["model"] == fingerprint(reference) for claim in claims)
    if is_own and all(confirmed(reference, rule) is rule for rule in rules):
        return None
    return "The rules' verdicts are not known to hold for this model. Prove or extract them again."


def is_judged_on(reference: Reference, rules: Any) -> bool:
    """Whether a set's verdicts show that it is about this model, whatever its name and rows."""
    models = {rule.mark.model for rule in rules if rule.mark}
    models |= {claim["model"] for claim in rules.details.get("claims", ())}
    return any(models) and models == {fingerprint(reference)}


def fingerprint(reference: Reference) -> str:
    """A digest of the model's trees or layers, which saving and loading do not change.

    It is empty for a model that offers neither.
    """

    def work_out() -> str:
        for parts in _parts_of_trees, _parts_of_layers:
            with suppress(FidexError):
                found = hashlib.sha256(ascii(reference.classes).encode())
                for part in parts(reference):
                    is_array = isinstance(part, np.ndarray)
                    found.update((part + 0.0).astype("<f8").tobytes() if is_array else b"")
                    found.update(ascii(part.shape if is_array else part).encode())
                return found.hexdigest()[:24]
        return ""

    return reference.cached(fingerprint, work_out)


def _parts_of_trees(reference: Reference) -> Iterator[Any]:
    """Features and categories go by name, since their numbers depend on the reference rows."""
    rows, trees, *_ = checked_trees(reference)
    features, is_split = rows.schema.features, trees.feature != trees.NONE
    tested, ranks = np.unique(trees.feature[is_split], return_inverse=True)
    yield from ([features[j].name for j in tested], ranks, is_split, trees.roots)
    yield from (part[is_split] for part in (trees.left, trees.right, trees.missing_left))
    yield from (trees.cut[is_split & (trees.category_set == trees.NONE)], trees.values[~is_split])
    for node in np.flatnonzero(is_split & (trees.category_set != trees.NONE)):
        left = trees.category_sets[trees.category_set[node]]
        names = features[trees.feature[node]].categories
        yield bool(left[-1]), sorted(str(names[k]) for k in np.flatnonzero(left != left[-1]))
    yield trees.base
    # Functions are known by their values.
    probes = np.sinh(np.linspace(-16, 16, 257))
    for j, weights, _, function, breaks in trees.curves:
        yield from (features[j].name, weights, np.nan_to_num(function(probes)), breaks)
    if trees.mix:
        sums = np.random.default_rng(0).logistic(size=(1024, len(trees.base)))
        sums *= np.geomspace(0.1, 300, len(sums))[:, None]
        yield trees.mixed(np.array([sums, sums])).astype(np.float32)
    for outcome in trees.outcomes:
        yield from (plain(outcome.label), outcome.weights, outcome.limits, outcome.strict)


def _parts_of_layers(reference: Reference) -> Iterator[Any]:
    """The steps before a network are known only by what they make of the reference rows."""
    network, rows = reference.capability(DenseLayers), reference.rows
    for layer in network.layers():
        yield from (layer.weights, layer.bias, layer.activation, layer.slope)
    wiring = network.wiring(rows)
    yield [rows.schema.names[j] for j in wiring.sources]
    yield from (np.asarray(wiring.cuts[j]) for j in sorted(wiring.cuts))
    yield np.asarray(network.encode(rows))


def as_json(value: Any) -> Any:
    """An option of a domain as a file holds it. An infinite end of a range is None."""
    if isinstance(value, Mapping):
        return {name: as_json(each) for name, each in value.items()}
    if isinstance(value, Real | np.bool_):
        return plain(value) if math.isfinite(value) else None
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(as_json, sorted(value, key=str) if isinstance(value, Set) else value))
    return None if value is None else str(value)
