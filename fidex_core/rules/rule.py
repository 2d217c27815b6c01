"""One IF-THEN rule."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import counted, number_text, percent, printable
from fidex_core.data.representation import Example
from fidex_core.data.schema import Inputs, Plain, Schema, plain
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import RuleError
from fidex_core.rules.condition import Condition
from fidex_core.rules.decided import After, Decided, Measures, measure_texts
from fidex_core.rules.mark import Mark
from fidex_core.rules.matching import covered

_FIGURES = "support", "fidelity", "accuracy", "confidence"
# What a changed rule loses, group by group, unless the change gave it new ones.
_FINDINGS = _FIGURES, ["status"], ["missed"], ["notes"], ["measures"], ["finding"]
# The `details` that back a verdict, and go with it.
_EVIDENCE = ("counterexample", "proof")


@dataclass(frozen=True)
class Basis:
    """What the figures of a rule were measured on: which model, and which rows.

    `question` and `adapter_options` are the predictor's. `digests` of the rows, of the model's
    labels for them and of its scores tell whether two models are one.

    Rules about a number have no `classes`. A regressor has a `mean` prediction for the rows, and
    its rules are amounts. With no `model` either, they are slices, and `question` is their heading.
    """

    schema: Schema = field(compare=False)  # a file keeps only the categories that rules list
    classes: tuple[Plain, ...]
    model: str
    n_rows: int
    class_names: tuple[str, ...] | None = None
    _: KW_ONLY
    question: str | None = None
    mean: float | None = None
    adapter_options: Mapping[str, Any] = field(default_factory=dict, compare=False)
    digests: tuple[str, ...] | None = field(default=None, compare=False)

    @property
    def subject(self) -> str:
        """The model, with the question put to it."""
        if not self.model:
            return self.question or ""
        if self.question is None:
            return self.model
        # Saved rules are matched to a model by these two texts, so only print rewords them.
        names = dict(zip(map(str, self.classes), self.class_names or (), strict=False))
        asked = re.sub(r"[^, ][^,]*(?= where )", lambda m: names.get(m[0], m[0]), self.question)
        return f"{self.model.replace(' against ', ' versus ')} ({asked})"

    def class_name(self, label: Any) -> str:
        """What to call a label in print."""
        if not self.classes:
            return number_text(label)
        if self.class_names is None or label not in self.classes:
            return str(label)
        return self.class_names[self.classes.index(label)]


@dataclass(frozen=True, repr=False)
class Rule:
    """IF all `conditions` hold THEN the model says `label`.

    `support` counts the reference rows that the rule covers. Of those, `fidelity` is the share that
    the model gives `label`, `accuracy` the share whose true label it is, and `confidence` the mean
    score of `label`. Each is None where it is unknown. `missed` lists the targets that the search
    could not meet, `status` is a one-word verdict and `mark` its terms, `notes` are sentences on
    this rule, and `details` other findings. `measures` are the mean and the spread, on its rows, of
    what the question measures. `name` is what its author calls it. `cuts` is as in `RuleSet`.
    `example` is an image or a text to show it on, and is not saved.

    In a first-rule list, a rule behind one of another class has `after`, and reads ELSE IF, also
    out of its list. Its figures in print are then `stated`: those of the rows that reach it.

    For a regressor, `label` is an amount that the rule adds. For a slice it is a mean, which
    `finding` puts into words, with the figures in `notes`.

    A copy with other conditions or another label has no figures or verdict until it is scored.
    """

    conditions: Sequence[Condition]
    label: Any
    _: KW_ONLY
    name: str = ""
    finding: str = ""
    support: int | None = None
    fidelity: float | None = None
    accuracy: float | None = None
    confidence: float | None = None
    missed: Sequence[str] = ()
    status: str | None = None
    mark: Mark | None = None
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    notes: Sequence[str] = ()
    measures: Measures = field(default_factory=dict, hash=False)
    cuts: Literal["model", "data"] | None = field(default=None, compare=False)
    basis: Basis | None = field(default=None, compare=False)
    example: Example | None = field(default=None, compare=False)
    after: After | None = field(default=None, compare=False)
    # These two follow a rule through `dataclasses.replace`: the rule as it was counted, and the
    # default class of the first-rule list that it is from.
    _counted: Rule | None = field(default=None, compare=False)
    _list_default: Any = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.conditions, Iterable):
            raise RuleError(f"A rule takes a list of conditions, not {self.conditions!r}.")
        conditions = tuple(self.conditions)
        if not all(isinstance(condition, Condition) for condition in conditions):
            raise RuleError("A rule is built from Condition objects. Rule text is never parsed.")
        features = [condition.feature for condition in conditions]
        if len(set(features)) < len(features):
            raise RuleError(
                f"A rule has one condition a feature, but {max(features, key=features.count)!r} "
                "has several. Give one condition both `low` and `high`."
            )
        self.__dict__.update(
            conditions=conditions,
            label=plain(self.label),
            missed=tuple(self.missed),
            notes=tuple(self.notes),
        )
        if self.mark and self.mark._claim != (conditions, self.label):
            self.__dict__.update(self._without_verdict())
        elif self.mark and self.mark.status != self.status:
            self.__dict__["mark"] = None
        old = self._counted
        if old is not None and (old.conditions, old.label) != (conditions, self.label):
            bare = Rule(conditions, self.label)
            for names in _FINDINGS:
                if all(getattr(self, name) == getattr(old, name) for name in names):
                    self.__dict__.update({name: getattr(bare, name) for name in names})
            self.__dict__.update(_counted=None, after=None, example=None)
        elif old is not None:
            self._as_counted()

    def unmarked(self) -> Rule:
        """This rule without its verdict, or the notes and details that back it."""
        return replace(self, **self._without_verdict())

    def _without_verdict(self) -> dict[str, Any]:
        details = {key: value for key, value in self.details.items() if key not in _EVIDENCE}
        return {"status": None, "mark": None, "notes": (), "details": details}

    def _as_counted(self) -> Rule:
        """Record, on a rule just made, that its figures are those of its conditions."""
        self.__dict__["_counted"] = self._with(_counted=None)
        return self

    def _with(self, **fields: Any) -> Rule:
        """A copy, without the checks of `replace`, which take longer than a small search."""
        twin = object.__new__(Rule)
        twin.__dict__.update(self.__dict__, **fields)
        return twin

    def covers(self, X: Any) -> NDArray[np.bool_]:
        """For each row of `X`, or for the one row, whether all conditions hold."""
        return covered(self.conditions, self._read(X))

    def is_reached(self, X: Any) -> NDArray[np.bool_]:
        """For each row, False if this is an ELSE IF rule and an earlier one takes the row."""
        earlier = self.after.premises[: self.after.n_earlier] if self.after else ()
        taken = [Rule(each, self.label, basis=self.basis).covers(X) for each in earlier]
        return ~np.any(taken, axis=0) if taken else covered((), self._read(X))

    def _read(self, X: Any) -> Table:
        """With no schema to go by, the conditions tell which columns hold categories."""
        if self.basis is not None:
            return Table.for_schema(self.basis.schema, X)
        if isinstance(X, Table):
            return X
        X = X[None] if isinstance(X, np.ndarray) and X.ndim == 1 else X
        rows, coded = Table.from_data(X), dict[int, Any]()
        for condition in (c for c in self.conditions if c.categories):
            j = rows.schema.position(condition.feature)
            lists_text = any(isinstance(value, str) for value in condition.listed)
            is_number = rows.schema.features[j].kind == "number"
            if is_number and not (lists_text and len(rows.distinct(j))):
                coded[j] = ()
        return Table.from_data(X, Inputs(categories=coded)) if coded else rows

    @property
    def premise(self) -> str:
        """The text between IF and THEN."""
        return " AND ".join(map(str, self.conditions)) or "TRUE"

    @property
    def keyword(self) -> str:
        return "ELSE IF" if self.after else "IF"

    @property
    def stated(self) -> Rule | Decided:
        """What holds the `support`, `fidelity`, `accuracy` and `measures` of its printed line."""
        return (self.after and self.after.decided) or self

    @property
    def _is_amount(self) -> bool:
        return self.basis is not None and self.basis.mean is not None

    @property
    def conclusion(self) -> str:
        """The text after the premise: a class, an amount or a finding."""
        if self._is_amount:
            return f"{'subtracts' if self.label < 0 else 'adds'} {number_text(abs(self.label))}"
        label = self.basis.class_name(self.label) if self.basis else self.label
        return printable(self.finding or label)

    @property
    def text(self) -> str:
        """The rule alone, without its figures."""
        if self._is_amount:
            return f"{self.premise} {self.conclusion}"
        return f"{self.keyword} {self.premise} THEN {self.conclusion}"

    @property
    def votes(self) -> int:
        """Its weight in a vote: the binary digits of its support, so 3 for 4 to 7 rows.

        With the support itself, one wide rule would outvote any number of narrow ones. A rule that
        covers no reference row, or is wrong at least half of the time, still beats the default.
        """
        if self.fidelity is not None and self.fidelity <= 0.5:
            return 1
        return int(self.support or 1).bit_length()

    @property
    def verdict(self) -> str:
        """Its status, with the inputs that it is about. Empty if it has none."""
        return str(self.mark or self.status or "")

    @property
    def remarks(self) -> list[str]:
        """Its name, its verdict, the targets that it missed, and its notes."""
        missed = (f"missed: {miss}" for miss in self.missed)
        return list(map(printable, filter(None, [self.name, self.verdict, *missed, *self.notes])))

    def figures(self, with_basis: bool = True, adds: int | None = None) -> list[str]:
        """The lines that go under the rule's text. `with_basis` names the rows and the model.

        `adds` is the number of its rows that no earlier rule covers.
        """
        own, basis = self.stated, self.basis if with_basis else None
        if own.support is None or self.finding:
            return self.remarks
        is_listed = self.after or self._list_default is not None or self._is_amount
        rows = f"{own.support:,}"
        if basis:
            rows += f" of {basis.n_rows:,} reference rows"
        elif is_listed:
            rows = counted(own.support, "row")
        if self.after:
            earlier = counted(self.after.n_earlier, "earlier rule")
            rows += f" {'with no regard to' if own is self else 'after'} {earlier}"
        parts = [f"{'covers' if is_listed else 'support'} {rows}"]
        model = printable(basis.subject) if basis else ""
        if not self._is_amount:
            parts.append(f"fidelity {percent(own.fidelity)}" + f" to {model}" * bool(basis))
        elif basis:
            parts.insert(0, f"one term of a sum that stands for {model}")
        if own.accuracy is not None:
            parts.append(f"accuracy {percent(own.accuracy)}")
        if self.confidence is not None and not is_listed:
            parts.append(f"confidence {self.confidence:.2f}")
        parts += measure_texts(own.measures)
        if adds is not None:
            parts.append(f"adds {counted(adds, 'row')}")
        if with_basis and self.cuts == "data" and not (basis and basis.schema.representation):
            parts.append("bounds not from the model's own cuts")
        remarks = self.remarks
        if self.status and self.verdict == self.status:  # a verdict of one word joins the figures
            parts.append(printable(self.status))
            remarks.remove(parts[-1])
        return [", ".join(parts), *remarks]

    def _highlighted_texts(self) -> list[str]:
        """The texts that it explains, with the words that it tests in square brackets."""
        return [
            printable(f"{name}: " + "".join(f"[{p}]" if k % 2 else p for k, p in enumerate(pieces)))
            for name, pieces in (self.example.texts if self.example else {}).items()
        ]

    def __str__(self) -> str:
        return "\n   ".join([self.text, *self.figures(), *self._highlighted_texts()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return registry().find("exporter", "notebook").call(self)
