"""Whether a rule holds on every input. The search belongs to a plugin."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from fidex_core._util.wording import counted
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.evaluation.check import Results
from fidex_core.evaluation.contrast import shown
from fidex_core.evaluation.marking import marked
from fidex_core.model.predictor import HyperplaneSource
from fidex_core.model.reference import Reference
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

_MOST_SHOWN, _MOST_STORED = 25, 200
_WORST_FIRST = ("refuted", "empty", "unknown", "proved")


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """The verdict on `rule`, over all inputs that `domain` describes. The rule carries it too.

    "refuted" comes with a `counterexample`, a batch of one row to which the model gives
    `counterexample_label`. "unknown" comes with `bounds`: the narrowest margin by which the model
    gives the rule's label lies between the two, in the units of its trees' sum. "empty" is for a
    rule that covers no input. `ranges`, and the features that are `whole`, are part of the domain.
    """

    rule: Rule
    status: Literal["proved", "refuted", "unknown", "empty"]
    domain: str
    counterexample: Any = None
    counterexample_label: Any = None
    bounds: tuple[float, float] | None = None
    notes: Sequence[str] = ()
    _: KW_ONLY
    ranges: Mapping[str, Any] = field(default_factory=dict)
    whole: Collection[str] = ()

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        return str(self.rule)

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False)
class Proofs(Results[Proof]):
    """One `Proof` a rule. `rules` is the set with its verdicts, to print, save or export."""

    rules: RuleSet

    @property
    def status(self) -> str:
        """The worst verdict, or "empty" if there is none."""
        found = {proof.status for proof in self}
        return next((status for status in _WORST_FIRST if status in found), "empty")

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        counts = Counter[str](proof.status for proof in self)
        tally = ", ".join(f"{counts[s]:,} {s}" for s in reversed(_WORST_FIRST) if counts[s])
        return (
            f"{self.rules.to_text()}\nOf {counted(len(self), 'rule')}: {tally or 'none to prove'}."
        )

    __repr__ = __str__


def prove(reference: Reference, rules: RuleSet, timeout: float, options: dict[str, Any]) -> Proofs:
    reference.need_live_model("A proof")
    solver = registry().find("solver", "prove")
    found, is_list = solver.call(reference, rules, timeout, **options), rules.vote == "first"
    listed = list(rules)
    proofs = [_marked(reference, p, listed[:k] if is_list else None) for k, p in enumerate(found)]
    return Proofs(tuple(proofs), replace(rules, rules=[proof.rule for proof in proofs]))


def _marked(reference: Reference, proof: Proof, earlier: Sequence[Rule] | None) -> Proof:
    """A solver gives its counterexample as a `Table`."""
    rule, row = proof.rule.unmarked() if proof.rule.mark else proof.rule, proof.counterexample
    notes, details = list(rule.notes), dict(rule.details)
    if isinstance(row, Table):
        # The rule is saved and shared, and the row may be a real one: keep only what matters.
        cited = [condition.feature for condition in rule.conditions]
        has_cuts = reference.predictor.capability(HyperplaneSource) is not None
        ignored = set(reference._declared_hyperplanes().ignored if has_cuts else ())
        read = (name for j, name in enumerate(row.schema.names) if j not in ignored)
        names = list(dict.fromkeys([*cited, *read]))
        cells = {name: row.cell(0, name) for name in names[:_MOST_STORED]}
        texts = [f"{name} = {shown(cells[name])}" for name in names[:_MOST_SHOWN]]
        more = f" and {len(names) - len(texts):,} more features" if len(names) > len(texts) else ""
        said = reference.basis.class_name(proof.counterexample_label)
        notes.append(f"Counterexample: the model says {said} for {', '.join(texts)}{more}.")
        if len(cells) == len(names):
            details["counterexample"] = {
                name: value if isinstance(value, int | float | str | None) else str(value)
                for name, value in cells.items()
            }
        proof = replace(proof, counterexample=row.native())
    rule = replace(rule, notes=[*notes, *proof.notes], details=details)
    terms: Any = {"domain": proof.domain, "ranges": proof.ranges, "whole": proof.whole}
    rule = marked(reference, rule, proof.status, earlier=earlier, **terms)
    unless = rule.mark and rule.mark.earlier
    domain = f"{proof.domain}, where no earlier rule fires ({unless})" if unless else proof.domain
    return replace(proof, rule=rule, domain=domain)
