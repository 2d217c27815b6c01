"""How well a rule set stands in for a model. docs/metrics.md defines each figure."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._text import counted, listing, percent, printable
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError
from fidex_core.model.labelling import UNKNOWN, Answers, ask, positions_among
from fidex_core.model.reference import Reference
from fidex_core.rules.decided import Decided, count_decided
from fidex_core.rules.rule import Basis
from fidex_core.rules.ruleset import RuleSet

if TYPE_CHECKING:
    import pandas as pd

_CLASSES_PRINTED = 20
# With none, one miss in a million rows would flag a rule that was pure on the reference rows.
_SLACK = 0.02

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
    _rules: RuleSet | None = field(default=None, compare=False)
    _decided: Sequence[Decided] = field(default=(), compare=False)

    def is_of(self, rules: RuleSet) -> bool:
        """Whether these are the rules that were measured."""
        if self._rules is None:
            return self.n_rules == len(rules)
        return self._rules._digest == rules._digest

    @property
    def per_rule(self) -> "pd.DataFrame":
        """For each rule by its number, then "default": the rows that it decides, and how well.

        `low` and `high` bound its `fidelity` there, with 95% confidence. `claimed` is its fidelity
        on the reference rows. `holds_up` is False where even `high` is 2 points short of that, or
        under 50%.
        """
        import pandas as pd
        from scipy.special import betaincinv

        if self._rules is None:
            raise OptionError("Only a report from explainer.evaluate has figures for each rule.")
        rules = self._rules
        own = rules.decided or rules
        claimed = np.array([entry.fidelity for entry in own] + [None] * (own is rules), dtype=float)
        rows, agreeing = np.array([entry[:2] for entry in self._decided]).T
        wrong = rows - agreeing
        low = np.where(agreeing > 0, betaincinv(np.maximum(agreeing, 1), wrong + 1, 0.025), 0)
        high = np.where(wrong > 0, betaincinv(agreeing + 1, np.maximum(wrong, 1), 0.975), 1)
        default = f"ELSE {printable(rules.basis.class_name(rules.default))}"
        columns = {
            "rule": [*(rule.text for rule in rules), default],
            "label": [*(rule.label for rule in rules), rules.default],
            "rows": rows,
            "fidelity": np.array([entry.fidelity for entry in self._decided], dtype=float),
            "low": np.where(rows > 0, low, np.nan),
            "high": np.where(rows > 0, high, np.nan),
            "accuracy": np.array([entry.accuracy for entry in self._decided], dtype=float),
            "claimed": claimed,
            "holds_up": high >= np.fmax(claimed - _SLACK, 0.5),
        }
        return pd.DataFrame(columns, index=[*range(1, len(rules) + 1), "default"])

    @property
    def shares(self) -> list[tuple[str, float, str]]:
        """The name, value and meaning of each share that is known, in the order of printing."""
        found = ((name, getattr(self, name), meaning) for name, meaning in MEANINGS.items())
        return [entry for entry in found if entry[1] is not None]

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values."""
        found = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        found["per_class"] = tuple(map(asdict, self.per_class))
        if self._rules is not None:
            found["per_rule"] = json.loads(self.per_rule.to_json(orient="records"))
        return found

    def __str__(self) -> str:
        rows = counted(self.n_rows, "reference row" if self.on_reference_rows else "row")
        lines = [
            f"{counted(self.n_rules, 'rule')} of {self.mean_conditions:.1f} conditions on average, "
            f"against {printable(self.model)} on {rows}"
        ]
        lines += (f"  {name:<20}{percent(share):>6}  {text}" for name, share, text in self.shares)
        shown = self.per_class
        if len(shown) > _CLASSES_PRINTED:
            shown = sorted(shown, key=lambda entry: -entry.n_rows)[:_CLASSES_PRINTED]
        names = [printable(entry.name) for entry in shown]
        width = max(19, *map(len, names))
        lines.append(f"  {'class':<{width}} {'rules':>6} {'rows':>8} {'fidelity':>9} explained")
        lines += (
            f"  {name:<{width}} {entry.n_rules:>6,} {entry.n_rows:>8,} "
            f"{percent(entry.fidelity):>9} {percent(entry.explained):>9}"
            for name, entry in zip(names, shown, strict=True)
        )
        if len(shown) < len(self.per_class):
            lines.append(f"  ... and {len(self.per_class) - len(shown):,} rarer ones, in per_class")
        if self._rules is not None and not self.on_reference_rows:
            weak = self.per_rule.query("not holds_up").index
            if len(weak):
                numbers = listing(weak.tolist(), 10).replace("'default'", "the default")
                lines.append(f"  These rules do not hold up here (see per_rule): {numbers}")
        return "\n".join([*lines, *(f"Note: {printable(note)}" for note in self.notes)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return registry().find("exporter", "notebook").call(self)


def measure(rules: RuleSet, reference: Reference, answers: Answers) -> Report:
    rows, said, _, truth, measures = answers
    to_model_class = reference.class_positions(rules.classes)
    own = Table.for_schema(rules.schema, rows)
    votes = rules._voters.tally(own)
    deciding = rules._voters.deciding(own, votes.winner)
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
        model=reference.basis.subject,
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
        notes=(*reference.notes, *filter(None, [other_model(rules.basis, reference.basis)])),
        _rules=replace(rules, artifacts={}, stand_in=None),
        _decided=count_decided(len(rules), deciding, winner, said, truth, measures).decided(),
        **optional,
    )


def other_model(theirs: Basis, ours: Basis) -> str | None:
    """A sentence, if rules were made for another model than the one that they now meet."""
    if theirs.model != ours.model:
        return f"The rules describe {theirs.model}, a different model from {ours.model}."
    if theirs.digests is None or ours.digests is None:
        return None
    if theirs.adapter_options != ours.adapter_options:
        return (
            f"The rules were made with the adapter options {dict(theirs.adapter_options)}, "
            f"but this model has {dict(ours.adapter_options)}."
        )
    same_rows = (theirs.digests[0], theirs.n_rows) == (ours.digests[0], ours.n_rows)
    if same_rows and theirs.digests[1] != ours.digests[1]:
        return "The rules describe a different model: it gave the same reference rows other labels."
    return None


def _share(holds: NDArray[np.bool_]) -> float | None:
    return float(holds.mean()) if len(holds) else None
