"""Whether a rule holds on every input. The search belongs to a plugin."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fidex_core._util.wording import counted, printable
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.evaluation.check import Results
from fidex_core.evaluation.contrast import shown
from fidex_core.model.reference import Reference
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet

_MOST_SHOWN, _MOST_STORED = 25, 200
_OURS = ("Counterexample: ", "Undecided: ", "It covers no input", "Verdicts are ")


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """The verdict on `rule`, over all inputs that `domain` describes. The rule carries it too.

    "refuted" comes with a `counterexample`, a batch of one row to which the model gives
    `counterexample_label`. "unknown" comes with `bounds`: the narrowest margin by which the model
    gives the rule's label lies between the two, in the units of its trees' sum.
    """

    rule: Rule
    status: Literal["proved", "refuted", "unknown"]
    domain: str
    counterexample: Any = None
    counterexample_label: Any = None
    bounds: tuple[float, float] | None = None
    notes: Sequence[str] = ()

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        return f"{self.rule}\nThe verdict is {printable(self.domain)}"

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False)
class Proofs(Results[Proof]):
    """One `Proof` a rule. `rules` is the set with its verdicts, to print, save or export."""

    rules: RuleSet

    @property
    def status(self) -> str:
        """The worst verdict."""
        found = {proof.status for proof in self}
        return next((status for status in ("refuted", "unknown") if status in found), "proved")

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        counts = Counter(proof.status for proof in self)
        tally = ", ".join(
            f"{counts[s]:,} {s}" for s in ("proved", "refuted", "unknown") if counts[s]
        )
        return (
            f"{self.rules.to_text()}\nOf {counted(len(self), 'rule')}: {tally or 'none to prove'}."
        )

    __repr__ = __str__


def prove(reference: Reference, rules: RuleSet, timeout: float, options: dict[str, Any]) -> Proofs:
    reference.need_live_model("A proof")
    solver = registry().find("solver", "prove")
    proofs = [_marked(reference, p) for p in solver.call(reference, rules, timeout, **options)]
    notes = [note for note in rules.notes if not note.startswith(_OURS)]
    notes += [f"Verdicts are {proof.domain}" for proof in proofs[:1]]
    return Proofs(tuple(proofs), replace(rules, rules=[p.rule for p in proofs], notes=notes))


def _marked(reference: Reference, proof: Proof) -> Proof:
    """A solver gives its counterexample as a `Table`."""
    rule, row = proof.rule, proof.counterexample
    notes = [*(note for note in rule.notes if not note.startswith(_OURS)), *proof.notes]
    details = {name: value for name, value in rule.details.items() if name != "counterexample"}
    if isinstance(row, Table):
        cited = [condition.feature for condition in rule.conditions]
        names = list(dict.fromkeys([*cited, *row.schema.names]))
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
    return replace(proof, rule=replace(rule, status=proof.status, notes=notes, details=details))
