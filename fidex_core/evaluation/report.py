"""How well a rule set stands in for a model. docs/metrics.md defines each figure."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial, reduce
from operator import iadd
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import counted, listing, number_text, percent, printable
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.evaluation.intervals import exact_interval
from fidex_core.evaluation.marking import doubt_of_verdicts, is_judged_on
from fidex_core.model.labelling import UNKNOWN, Answers, ask, class_called, positions_among
from fidex_core.model.reference import Reference
from fidex_core.model.scoring import count_covered
from fidex_core.rules.decided import Counts, Decided, count_decided, merged
from fidex_core.rules.fit import count_errors, fit_figures, r2_text
from fidex_core.rules.rule import Basis, Rule
from fidex_core.rules.ruleset import RuleSet

if TYPE_CHECKING:
    import pandas as pd

_CLASSES_PRINTED = 20
# With none, one miss in a million rows would flag a rule that was pure on the reference rows.
_SLACK = 0.02

# The shares that are printed below the classes, and what each counts.
_MEANINGS = {
    "coverage": "some rule fires; the other rows get the default",
    "conflict": "rules of several classes fire",
    "stand_in_fidelity": "the rules give the answer of the model that they describe",
    "accuracy": "the rules give the true answer",
    "model_accuracy": "the model gives the true answer",
}
# For a regressor, what is compared by the figures whose names start so.
_COMPARED = {
    "": "the rules against the model",
    "baseline_": "always answering {} against the model",
    "true_": "the rules against the true values",
    "model_": "the model against the true values",
}
_VERDICTS = {
    "in doubt": "In doubt, as clearly worse on these rows",
    "inconclusive": "Inconclusive, as these rows do not show that they are mostly right",
    "untested": "Untested, as none of these rows met them",
}
_HOLDS_UP = {"holds up": True, "in doubt": False}


@dataclass(frozen=True)
class ClassReport:
    """One class. The model gives it to `n_rows`, and the rules to the share `recall` of those.

    `precision` is the share that the model gives it, of the rows to which the rules give it.
    `fidelity` is `recall` by another name.
    """

    label: Any
    name: str
    n_rules: int
    n_rows: int
    fidelity: float | None
    explained: float | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """Shares of `n_rows` rows, measured against `model`. Accuracies are None without labels.

    A regressor has `r2` and `mean_error` instead, and the same for a constant. Its `fidelity` and
    `baseline` are those two R².
    """

    model: str
    n_rows: int
    on_reference_rows: bool
    n_rules: int
    mean_conditions: float
    fidelity: float
    baseline: float
    explained: float | None = None
    coverage: float | None = None
    conflict: float | None = None
    paper_fidelity: float | None = None
    per_class: Sequence[ClassReport] = ()
    accuracy: float | None = None
    model_accuracy: float | None = None
    paper_accuracy: float | None = None
    accuracy_when_agree: float | None = None
    stand_in_fidelity: float | None = None
    r2: float | None = None
    mean_error: float | None = None
    baseline_r2: float | None = None
    baseline_mean_error: float | None = None
    true_r2: float | None = None
    true_mean_error: float | None = None
    model_r2: float | None = None
    model_mean_error: float | None = None
    notes: Sequence[str] = ()
    _rules: RuleSet = field(compare=False)
    _decided: Sequence[Decided] = field(compare=False)
    _covered: Sequence[Decided] = field(compare=False)

    def is_of(self, rules: RuleSet) -> bool:
        """Whether these are the rules that were measured."""
        return self._rules._digest == rules._digest

    @property
    def per_rule(self) -> "pd.DataFrame":
        """For each rule by its number, then "default": its `rows` here, and how well it holds.

        They are all that it covers, or for ELSE IF those that reach it, as in print. `decides`
        counts each row for one rule only. `low` and `high` bound its `fidelity`, with 95%
        confidence. `claimed` is its fidelity on the reference rows. `holds_up` is False where even
        `high` is 2 points short of that, or under 50%. Else it is True if `low` is over 50%, and
        missing where the rows show neither.

        An amount has the means on its rows: of the model's `prediction`, and of the rules' `sum`.
        """
        import pandas as pd

        index = [*range(1, len(self._rules) + 1), "default"]
        if self.r2 is not None:
            base = Rule((), self._rules.default, basis=self._rules.basis)
            lines = (
                {"rule": rule.text, "label": rule.label, "rows": entry.rows}
                | {name: mean for name, (mean, _) in entry.measures.items()}
                for rule, entry in zip([*self._rules, base], self._covered, strict=True)
            )
            return pd.DataFrame(lines, index=index)
        rules, (*decided, default) = self._rules, self._decided
        pairs = zip(rules, decided, self._covered, strict=True)
        found = [*(reached if rule.after else covered for rule, reached, covered in pairs), default]
        claims = [rule.stated.fidelity for rule in rules]
        claimed = np.array([*claims, rules.decided and rules.decided[-1].fidelity], dtype=float)
        rows, agreeing = np.array([entry[:2] for entry in found]).T
        low, high = np.where(rows > 0, exact_interval(agreeing, rows), np.nan)
        tests = rows == 0, high < np.fmax(claimed - _SLACK, 0.5), low <= 0.5
        verdict = np.select(tests, ["untested", "in doubt", "inconclusive"], "holds up")
        otherwise = f"ELSE {printable(rules.answer_name(rules.default))}"
        columns = {
            "rule": [*(rule.text for rule in rules), otherwise],
            "label": [*(rule.label for rule in rules), rules.default],
            "rows": rows,
            "decides": [entry.rows for entry in self._decided],
            "fidelity": np.array([entry.fidelity for entry in found], dtype=float),
            "low": low,
            "high": high,
            "accuracy": np.array([entry.accuracy for entry in found], dtype=float),
            "claimed": claimed,
            "holds_up": pd.array([*map(_HOLDS_UP.get, verdict)], "boolean"),
            "verdict": verdict,
        }
        return pd.DataFrame(columns, index=index)

    @property
    def figures(self) -> list[tuple[str, str, str]]:
        """The name, text and meaning of each printed figure. Fidelity and its baseline lead."""
        if (mean := self._rules.basis.mean) is not None:
            kinds: Any = {"r2": r2_text, "mean_error": partial(number_text, digits=3)}
            return [
                (start + kind, text(value), meaning.format(number_text(mean, 4)))
                for kind, text in kinds.items()
                for start, meaning in _COMPARED.items()
                if (value := getattr(self, start + kind)) is not None
            ]
        commonest = printable(max(self.per_class, key=lambda entry: entry.n_rows).name)
        meanings = {
            "fidelity": "the rules give the model's answer",
            "baseline": f"always answering {commonest} gives the model's answer",
            **_MEANINGS,
        }
        unsaid = ("coverage", "conflict") if self._rules.vote == "first" else ()
        return [
            (name, percent(share), meaning)
            for name, meaning in meanings.items()
            if (share := getattr(self, name)) is not None and name not in unsaid
        ]

    @property
    def remarks(self) -> list[str]:
        """Sentences on what the shares do not show, then the notes."""
        said = []
        if self.fidelity <= self.baseline < 1:
            usual = "commonest" if self.per_class else "mean"
            said.append(f"The rules do no better than always giving the {usual} answer.")
        if self.per_class and not self.on_reference_rows:
            *of_rules, of_default = self.per_rule["verdict"]
            for verdict, sentence in _VERDICTS.items():
                names = ["the default"] if of_default == verdict else []
                if numbers := [k for k, own in enumerate(of_rules, 1) if own == verdict]:
                    names.append(f"rule{'s' * (len(numbers) > 1)} {listing(numbers, 10)}")
                said += [f"{sentence}: {', and '.join(names)}."] if names else []
        return [*said, *self.notes]

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values."""
        found = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        found["per_class"] = tuple(map(asdict, self.per_class))
        found["per_rule"] = json.loads(self.per_rule.to_json(orient="records"))
        return found

    def __str__(self) -> str:
        shown = self.per_class
        if len(shown) > _CLASSES_PRINTED:
            shown = sorted(shown, key=lambda entry: -entry.n_rows)[:_CLASSES_PRINTED]
        names = [printable(entry.name) for entry in shown]
        width = max(17, *map(len, names + [name for name, *_ in self.figures]))
        table = [f"  {'class':<{width}} precision  recall {'rows':>8} {'rules':>6}"] * bool(shown)
        table += (
            f"  {name:<{width}} {percent(entry.precision):>9} {percent(entry.recall):>7} "
            f"{entry.n_rows:>8,} {entry.n_rules:>6,}"
            for name, entry in zip(names, shown, strict=True)
        )
        if len(shown) < len(self.per_class):
            table.append(f"  ... and {len(self.per_class) - len(shown):,} rarer ones, in per_class")
        shares = [f"  {n:<{width}} {figure:>9}  {text}" for n, figure, text in self.figures]
        notes = (f"Note: {printable(note)}" for note in self.remarks)
        rows = counted(self.n_rows, "reference row" if self.on_reference_rows else "row")
        heading = (
            f"{counted(self.n_rules, 'rule')} of {self.mean_conditions:.1f} conditions on average, "
            f"against {printable(self.model)} on {rows}"
        )
        return "\n".join([heading, *shares[:2], *table, *shares[2:], *notes])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return registry().find("exporter", "notebook").call(self)


class Totals(NamedTuple):
    """A report's counts: by the model's class, by the rule that decides, and by each that fires.

    A regressor's errors are counted as of one class, and its base as a last rule that always fires.
    """

    of_class: Counts
    decided: Counts
    covered: Counts

    @classmethod
    def added(cls, parts: Sequence["Totals"]) -> "Totals":
        return cls(*(reduce(iadd, own, Counts(own[0].size)) for own in zip(*parts, strict=True)))

    def total(self, key: str) -> int:
        return int(np.sum(self.of_class.sums.get(key, 0)))


def measure(rules: RuleSet, reference: Reference, answers: Answers) -> Report:
    reference.class_positions(rules.classes)  # which refuses rules of other classes
    sums = sum_up(rules, reference.classes, answers, reference.basis.class_names)[0]
    return as_report(rules, reference, sums, answers.rows._same_rows(reference.rows))


def sum_up(
    rules: RuleSet, classes: Sequence[Any], answers: Answers, names: Sequence[str] | None
) -> tuple[Totals, NDArray[np.bool_], NDArray[np.bool_]]:
    """Also the rows that the rules miss, and those on which a rule of another class fires."""

    def placed(labels: Sequence[Any]) -> NDArray[np.intp]:
        return positions_among(classes, [class_called(label, classes, names) for label in labels])

    if rules.vote == "sum":
        none = np.zeros(len(answers.rows), dtype=bool)
        return _sum_up_amounts(rules, answers), none, none
    rows, measures, rest = answers.rows, answers.measures, placed(rules.rest)
    said, truth = merged(answers.labels, rest), merged(answers.truth, rest)
    to_model_class = placed(rules.classes)
    own = Table.for_schema(rules.schema, rows)
    winner, of_rules = rules._voting.tally(own)
    deciding, winner = rules._voting.deciding(own, winner), to_model_class[winner]
    fired = np.zeros((len(rows), len(classes)), dtype=bool)
    fired[:, to_model_class] = of_rules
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
        holds["stand_in_fidelity"] = winner == merged(its_own, rest)
    of_class = Counts(len(classes)).add(said, holds, {})
    decided = count_decided(len(rules), deciding, winner, said, truth, measures)
    labels = to_model_class[rules._voting.classes]
    sums = Totals(of_class, decided, count_covered(rules, labels, answers._replace(rows=own)))
    return sums, (winner != said) | (~explained & (rules.vote != "first")), holds["disputed"]


def _sum_up_amounts(rules: RuleSet, answers: Answers) -> Totals:
    rows = Table.for_schema(rules.schema, answers.rows)
    sums, terms = rules.predict(rows), [*rules, Rule((), rules.default)]
    answers = answers._replace(rows=rows, measures={**answers.measures, "sum": sums})
    covered = count_covered(terms, np.zeros(len(terms), dtype=np.intp), answers)
    return Totals(count_errors(sums, rules.basis.mean, answers.measures), Counts(0), covered)


def _shares(rules: RuleSet, reference: Reference, sums: Totals) -> dict[str, Any]:
    if rules.vote == "sum":
        figures = fit_figures(sums.of_class)
        return {"fidelity": figures["r2"], "baseline": figures["baseline_r2"], **figures}
    n_rows, per_class = sums.total("rows"), tuple(_class_reports(rules, reference, sums))
    names = sums.of_class.sums.keys() - {"rows", "disputed"}
    shares: dict[str, Any] = {name: sums.total(name) / n_rows for name in names}
    if "accuracy_when_agree" in shares:
        right, agreeing = sums.total("accuracy_when_agree"), sums.total("paper_fidelity")
        shares["accuracy_when_agree"] = right / agreeing if agreeing else None
    baseline = max(entry.n_rows for entry in per_class) / n_rows
    return {"baseline": baseline, "per_class": per_class, **shares}


def as_report(
    rules: RuleSet, reference: Reference, sums: Totals, on_reference_rows: bool
) -> Report:
    doubts = [] if is_judged_on(reference, rules) else [other_model(rules.basis, reference.basis)]
    if rules.rest:
        doubts.append(f"The {len(rules.rest):,} classes that were not asked about count as one.")
    if rules.stand_in is None:  # or else the rules already say that they describe a copy
        doubts.append(doubt_of_verdicts(reference, rules))
    return Report(
        model=reference.basis.subject,
        n_rows=sums.total("rows"),
        on_reference_rows=on_reference_rows,
        n_rules=len(rules),
        mean_conditions=sum(len(rule.conditions) for rule in rules) / max(1, len(rules)),
        notes=(*reference.notes, *filter(None, doubts)),
        _rules=replace(rules, artifacts={}, stand_in=None),
        _decided=sums.decided.decided(),
        _covered=sums.covered.decided(),
        **_shares(rules, reference, sums),
    )


def _class_reports(rules: RuleSet, reference: Reference, sums: Totals) -> Iterator[ClassReport]:
    answers = reference.class_positions(rules.classes)[rules._voting.classes]
    rest = reference.class_positions(rules.rest).tolist()
    for k, label in enumerate(reference.classes):
        if k in rest[1:]:
            continue
        given = int(sums.decided.sums["rows"][answers == k].sum())
        recall = sums.of_class.mean("fidelity", k)
        yield ClassReport(
            label,
            rules.answer_name(rules.default) if k in rest else reference.basis.class_name(label),
            n_rules=int((answers[:-1] == k).sum()),
            n_rows=sums.of_class.count("rows", k),
            fidelity=recall,
            explained=sums.of_class.mean("explained", k),
            precision=sums.of_class.count("fidelity", k) / given if given else None,
            recall=recall,
        )


def other_model(theirs: Basis, ours: Basis) -> str | None:
    """A sentence, if rules were made for another model than the one that they now meet."""
    their_rows, their_labels, *their_scores = theirs.digests or (None, None)
    our_rows, our_labels, *our_scores = ours.digests or (None, None)
    same_rows = their_rows and (their_rows, theirs.n_rows) == (our_rows, ours.n_rows)
    if same_rows and (their_labels != our_labels if ours.classes else their_scores != our_scores):
        named = f"{theirs.model}, " * (theirs.model != ours.model)
        answers = "labels" if ours.classes else "numbers"
        return (
            f"The rules describe {named}a different model: it gave the same rows other {answers}."
        )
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
