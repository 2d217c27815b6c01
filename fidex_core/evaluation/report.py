"""How well a rule set stands in for a model. docs/metrics.md defines each figure."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._text import counted, percent, printable
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.model.labelling import UNKNOWN, ask, positions_among
from fidex_core.model.reference import Reference
from fidex_core.rules.ruleset import RuleSet
from fidex_core.rules.voting import tally

# What each share of the report counts, in the order of printing.
MEANINGS = {
    "fidelity": "the rules alone give the model's answer",
    "stand_in_fidelity": "the rules alone give the answer of the model that they describe",
    "explained": "a rule of the model's class fires",
    "coverage": "some rule fires",
    "conflict": "rules of several classes fire",
    "paper_fidelity": "a rule of the model's class fires, or none does",
    "accuracy": "the rules alone are right",
    "model_accuracy": "the model is right",
    "paper_accuracy": "the rules are right, with the model to settle gaps and conflicts",
    "accuracy_when_agree": "the model is right, among rows that count for paper_fidelity",
}


@dataclass(frozen=True)
class ClassReport:
    """The figures for the rows to which the model gives one class."""

    label: Any
    name: str
    n_rules: int
    n_rows: int
    fidelity: float | None
    explained: float | None


@dataclass(frozen=True, repr=False)
class Report:
    """Shares of `n_rows` rows, measured against `model`. Accuracies are None without labels."""

    model: str
    n_rows: int
    on_reference_rows: bool
    n_rules: int
    mean_conditions: float
    fidelity: float
    explained: float
    coverage: float
    conflict: float
    paper_fidelity: float
    per_class: Sequence[ClassReport]
    accuracy: float | None = None
    model_accuracy: float | None = None
    paper_accuracy: float | None = None
    accuracy_when_agree: float | None = None
    stand_in_fidelity: float | None = None
    notes: Sequence[str] = ()

    @property
    def shares(self) -> list[tuple[str, float, str]]:
        """The name, value and meaning of each share that is known, in the order of printing."""
        found = ((name, getattr(self, name), meaning) for name, meaning in MEANINGS.items())
        return [entry for entry in found if entry[1] is not None]

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values."""
        return asdict(self)

    def __str__(self) -> str:
        rows = counted(self.n_rows, "reference row" if self.on_reference_rows else "row")
        lines = [
            f"{counted(self.n_rules, 'rule')} of {self.mean_conditions:.1f} conditions on average, "
            f"against {printable(self.model)} on {rows}"
        ]
        lines += (f"  {name:<20}{percent(share):>6}  {text}" for name, share, text in self.shares)
        names = [printable(entry.name) for entry in self.per_class]
        width = max(19, *map(len, names))
        lines.append(f"  {'class':<{width}} {'rules':>6} {'rows':>8} {'fidelity':>9} explained")
        lines += (
            f"  {name:<{width}} {entry.n_rules:>6,} {entry.n_rows:>8,} "
            f"{percent(entry.fidelity):>9} {percent(entry.explained):>9}"
            for name, entry in zip(names, self.per_class, strict=True)
        )
        return "\n".join([*lines, *(f"Note: {printable(note)}" for note in self.notes)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return registry().find("exporter", "notebook").call(self)


def measure(
    rules: RuleSet, reference: Reference, rows: Table, truth: NDArray[np.intp] | None
) -> Report:
    said = reference.predict(rows)
    to_model_class = reference.class_positions(rules.classes)
    votes = tally(rules, rows)
    winner = to_model_class[votes.winner]
    fired = np.zeros((len(rows), len(reference.classes)), dtype=bool)
    fired[:, to_model_class] = votes.fired
    classes_fired = fired.sum(axis=1)
    explained = fired[np.arange(len(rows)), said]
    paper_faithful = explained | (classes_fired == 0)

    optional: dict[str, Any] = {}
    if truth is not None:
        lone_class = np.where(classes_fired == 1, fired.argmax(axis=1), UNKNOWN - 1)
        optional = {
            "accuracy": _share(winner == truth),
            "model_accuracy": _share(said == truth),
            "paper_accuracy": _share(np.where(paper_faithful, said, lone_class) == truth),
            "accuracy_when_agree": _share((said == truth)[paper_faithful]),
        }
    if rules.stand_in is not None:
        to_same_class = reference.class_positions(list(rules.stand_in.classes))
        its_own = to_same_class[ask(rules.stand_in, rows, False, False)[0]]
        optional["stand_in_fidelity"] = _share(winner == its_own)
    if rules.basis.model != reference.basis.model:
        optional["notes"] = (
            f"The rules describe {rules.basis.model}; these figures are against "
            f"{reference.basis.model}.",
        )

    rule_classes = positions_among(reference.classes, [rule.label for rule in rules])
    per_class = tuple(
        ClassReport(
            label,
            reference.basis.class_name(label),
            int((rule_classes == k).sum()),
            int((said == k).sum()),
            _share(winner[said == k] == k),
            _share(explained[said == k]),
        )
        for k, label in enumerate(reference.classes)
    )
    return Report(
        model=reference.basis.model,
        n_rows=len(rows),
        on_reference_rows=rows._same_rows(reference.rows),
        n_rules=len(rules),
        mean_conditions=sum(len(rule.conditions) for rule in rules) / max(1, len(rules)),
        fidelity=float((winner == said).mean()),
        explained=float(explained.mean()),
        coverage=float((classes_fired > 0).mean()),
        conflict=float((classes_fired > 1).mean()),
        paper_fidelity=float(paper_faithful.mean()),
        per_class=per_class,
        **optional,
    )


def _share(holds: NDArray[np.bool_]) -> float | None:
    return float(holds.mean()) if len(holds) else None
