"""How well a rule set stands in for a model. docs/metrics.md defines each figure."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import counted, listing, percent, printable
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError
from fidex_core.evaluation.intervals import exact_interval
from fidex_core.evaluation.marking import doubt_of_verdicts
from fidex_core.model.labelling import UNKNOWN, Answers, ask, class_called, positions_among
from fidex_core.model.reference import Reference
from fidex_core.rules.decided import Counts, Decided, count_decided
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

        if self._rules is None:
            raise OptionError("Only a report from explainer.evaluate has figures for each rule.")
        rules = self._rules
        own = rules.decided or rules
        claimed = np.array([entry.fidelity for entry in own] + [None] * (own is rules), dtype=float)
        rows, agreeing = np.array([entry[:2] for entry in self._decided]).T
        low, high = exact_interval(agreeing, rows)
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


class Sums(NamedTuple):
    """What a report is made of: by the model's class, and by the rule that decides."""

    of_class: Counts
    decided: Counts

    @classmethod
    def added(cls, parts: Sequence["Sums"]) -> "Sums":
        of_class, decided = (Counts(counts.size) for counts in parts[0])
        for part in parts:
            of_class += part.of_class
            decided += part.decided
        return cls(of_class, decided)

    def total(self, key: str) -> int:
        return int(self.of_class.sums[key].sum())


def measure(rules: RuleSet, reference: Reference, answers: Answers) -> Report:
    reference.class_positions(rules.classes)  # which refuses rules of other classes
    sums = sum_up(rules, reference.classes, answers, reference.basis.class_names)[0]
    return as_report(rules, reference, sums, answers.rows._same_rows(reference.rows))


def sum_up(
    rules: RuleSet, classes: Sequence[Any], answers: Answers, names: Sequence[str] | None
) -> tuple[Sums, NDArray[np.bool_], NDArray[np.bool_]]:
    """Also the rows that the rules miss, and those on which a rule of another class fires."""

    def placed(labels: Sequence[Any]) -> NDArray[np.intp]:
        return positions_among(classes, [class_called(label, classes, names) for label in labels])

    rows, said, _, truth, measures = answers
    to_model_class = placed(rules.classes)
    own = Table.for_schema(rules.schema, rows)
    votes = rules._voters.tally(own)
    deciding = rules._voters.deciding(own, votes.winner)
    winner = to_model_class[votes.winner]
    fired = np.zeros((len(rows), len(classes)), dtype=bool)
    fired[:, to_model_class] = votes.fired
    classes_fired = fired.sum(axis=1)
    explained = fired[np.arange(len(rows)), said]
    paper_faithful = explained | (classes_fired == 0)
    holds = {
        "fidelity": winner == said,
        "explained": explained,
        "coverage": classes_fired > 0,
        "conflict": classes_fired > 1,
        "paper_fidelity": paper_faithful,
        "disputed": classes_fired > explained,
    }
    if truth is not None:
        lone_class = np.where(classes_fired == 1, fired.argmax(axis=1), UNKNOWN - 1)
        holds |= {
            "accuracy": winner == truth,
            "model_accuracy": said == truth,
            "paper_accuracy": np.where(paper_faithful, said, lone_class) == truth,
            "accuracy_when_agree": (said == truth) & paper_faithful,
        }
    if rules.stand_in is not None:
        its_own = placed(list(rules.stand_in.classes))[ask(rules.stand_in, rows, False, False)[0]]
        holds["stand_in_fidelity"] = winner == its_own
    of_class = Counts(len(classes))
    of_class.add(said, holds)
    sums = Sums(of_class, count_decided(len(rules), deciding, winner, said, truth, measures))
    return sums, (winner != said) | (~explained & (rules.vote != "first")), holds["disputed"]


def as_report(rules: RuleSet, reference: Reference, sums: Sums, on_reference_rows: bool) -> Report:
    counts, n_rows = sums.of_class, sums.total("rows")
    shares: dict[str, Any] = {
        key: sums.total(key) / n_rows for key in MEANINGS if key in counts.sums
    }
    if "accuracy_when_agree" in shares:
        agreeing = sums.total("paper_fidelity")
        shares["accuracy_when_agree"] = (
            sums.total("accuracy_when_agree") / agreeing if agreeing else None
        )
    rule_classes = positions_among(reference.classes, [rule.label for rule in rules])
    per_class = tuple(
        ClassReport(
            label,
            reference.basis.class_name(label),
            int((rule_classes == k).sum()),
            counts.count("rows", k),
            counts.mean("fidelity", k),
            counts.mean("explained", k),
        )
        for k, label in enumerate(reference.classes)
    )
    doubts = [other_model(rules.basis, reference.basis)]
    if rules.stand_in is None:  # or else the rules already say that they describe a copy
        doubts.append(doubt_of_verdicts(reference, rules))
    return Report(
        model=reference.basis.subject,
        n_rows=n_rows,
        on_reference_rows=on_reference_rows,
        n_rules=len(rules),
        mean_conditions=sum(len(rule.conditions) for rule in rules) / max(1, len(rules)),
        per_class=per_class,
        notes=(*reference.notes, *filter(None, doubts)),
        _rules=replace(rules, artifacts={}, stand_in=None),
        _decided=sums.decided.decided(),
        **shares,
    )


def other_model(theirs: Basis, ours: Basis) -> str | None:
    """A sentence, if rules were made for another model than the one that they now meet."""
    their_rows, their_labels, *their_scores = theirs.digests or (None, None)
    our_rows, our_labels, *our_scores = ours.digests or (None, None)
    same_rows = their_rows and (their_rows, theirs.n_rows) == (our_rows, ours.n_rows)
    if same_rows and their_labels != our_labels:
        return "The rules describe a different model: it gave the same reference rows other labels."
    if theirs.model != ours.model:
        # A library may load a model as another class than it saved, so the answers must tell.
        if not (same_rows and their_scores):
            return f"The rules were made for {theirs.model}, and this model is {ours.model}."
        if their_scores != our_scores:
            return f"The rules describe {theirs.model}, a different model from {ours.model}."
    elif their_rows and our_rows and theirs.adapter_options != ours.adapter_options:
        return (
            f"The rules were made with the adapter options {dict(theirs.adapter_options)}, "
            f"but this model has {dict(ours.adapter_options)}."
        )
    return None
