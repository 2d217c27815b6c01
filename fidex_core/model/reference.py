"""All that an extractor works from: the model, the rows, and the model's answers for them."""

import copy
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.files import digest
from fidex_core._util.progress import progress_bar
from fidex_core._util.wording import listing
from fidex_core.data.representation import represent
from fidex_core.data.schema import DerivedFeatures, plain
from fidex_core.data.table import Table
from fidex_core.errors import ModelError, RuleError
from fidex_core.model import cut_check, labelling, scoring
from fidex_core.model.cuts import Hyperplanes
from fidex_core.model.labelling import Answers, Index, Said, as_model_error, ask
from fidex_core.model.matching import aligned, in_class_order
from fidex_core.model.predictor import HyperplaneSource, Predictor, describe_capability, why_not
from fidex_core.rules.decided import count_decided, merged
from fidex_core.rules.examples import backdrops, examples
from fidex_core.rules.fit import count_errors
from fidex_core.rules.rule import Basis, Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.sampling.inputs import made_up_for

Value = TypeVar("Value")
_ROWS_DIGESTED, _DIGITS_DIGESTED = 32, 6


class Reference:
    """The reference rows, labelled once by the model. `Explainer` makes it.

    `labels` holds the model's class for each row and `truth` the true one (or None), both as
    positions in `classes`. `scores` is rows × classes, or None. An extractor seeds itself from
    `random_state` and uses at most `n_jobs` threads. `notes` are doubts about the model, which
    every rule set repeats. `made_up` makes new rows like these. If `rows` are the features of a
    representation, the predictor gets `rows.raw`.

    A regressor has no `classes`, its `labels` are all 0, and its one score is its prediction.
    """

    def __init__(
        self,
        predictor: Predictor,
        rows: Table,
        y: Any,
        class_names: Sequence[str] | None,
        n_jobs: int,
        random_state: int,
        show_progress: bool | None,
    ) -> None:
        self.rows = rows
        self.made_up = made_up_for(rows)
        self.n_jobs = n_jobs
        self.random_state = random_state
        self._show_progress = show_progress
        options = dict(predictor.adapter_options)
        with as_model_error(predictor.name, "take these rows"):
            predictor = predictor.bind(rows.model_input)
            self.classes = tuple(plain(label) for label in predictor.classes)
        if class_names is not None:
            class_names = tuple(map(str, in_class_order("class_names", class_names, self.classes)))
        self.basis = Basis(
            rows.schema, self.classes, "", len(rows), class_names, adapter_options=options
        )
        self._label_with(predictor)
        self._learn_truth(y)

    def _learn_truth(self, y: Any) -> None:
        *_, self.truth, self._measures = self._answers_for(self.rows, y)

    @property
    def answers(self) -> Answers:
        """The rows, with all that is known of each."""
        return Answers(self.rows, self.labels, self.scores, self.truth, self._measures)

    def _answers_for(self, rows: Table, y: Any) -> Answers:
        y = aligned("y", y, rows.index)
        truth = self.read_truth(y, len(rows))
        labels, scores = (self.predict(rows), None) if self.classes else self.ask(rows)
        measures = labelling.measures_of(self.predictor, rows, y, scores)
        return Answers(rows, labels, None, truth, measures)

    def _label_with(self, predictor: Predictor) -> None:
        self.predictor = predictor
        started = time.monotonic()
        self.labels, self.scores = ask(predictor, self.rows, True, self._show_progress)
        self._seconds_to_label = time.monotonic() - started
        self.labels.flags.writeable = False
        some = self.rows.take(slice(None, None, -(-len(self.rows) // _ROWS_DIGESTED)))
        scores = np.empty(0) if self.scores is None else self.scores
        digested = some.values.astype(float), self.labels, scores.round(_DIGITS_DIGESTED)
        self.basis = replace(
            self.basis,
            model=predictor.name,
            question=predictor.question,
            mean=None if self.classes else float(scores.mean()),
            digests=tuple(digest(part.tobytes()) for part in digested),
        )
        self.notes: list[str] = []
        self._cache: dict[Hashable, Any] = {}

    def read_truth(self, y: Any, n_rows: int) -> Index | None:
        """True labels of `n_rows` rows as positions in `classes`, with -1 for any other label."""
        y = None if y is None or not self.classes else self.predictor.true_labels(y)
        names = self.basis.class_names
        return None if y is None else labelling.read_truth(y, n_rows, self.classes, names)

    def with_predictor(self, predictor: Predictor) -> Self:
        """The same rows labelled by another model of the same classes, such as a retrained one."""
        other = copy.copy(self)
        other._label_with(predictor.bind(self.rows.model_input))
        return other

    def widened(self, rows: Table) -> tuple[Self, Table]:
        """This reference and `rows`, with features for parts that only they have, such as words."""
        old = self.rows.representation
        if old is None or rows.raw is None or self.rows.raw is None:
            return self, rows
        if (settings := old.widen(rows.raw)) == old.settings:
            return self, rows
        wider: Any = self.seen_as(old.name, settings)
        return wider, rows.raw.represented(wider.rows.schema.representation)

    def _speaking_of(self, rules: Iterable[Rule]) -> Self:
        """This reference, with features as these rules mean them: other words, or other scales."""
        if (own := self.rows.schema.representation) is None:
            return self
        cited: dict[int, tuple[DerivedFeatures, set[str]]] = {}
        for rule in rules:
            if rule.basis and (theirs := rule.basis.schema.representation):
                names = cited.setdefault(id(theirs), (theirs, set()))[1]
                names.update(condition.feature for condition in rule.conditions)
        meant = [
            (self if r.settings == own.settings else self.seen_as(r.name, r.settings), names)
            for r, names in cited.values()
        ]
        for chosen in self, *(other for other, _ in meant):
            if all(_agree(chosen.rows, other.rows, names) for other, names in meant):
                return chosen
        raise RuleError(
            f"These rules speak of {own.name} with different settings. Pass each set by itself."
        )

    def _telling(self, features: Sequence[int], change: NDArray[Any], label: int) -> int:
        """Of one part's features, that whose `change` most goes the way of the class's rows."""
        values = self.rows.columns(features).astype(np.float64)
        spread, is_own = values.std(axis=0) + 1e-9, self.labels == label
        steps = change / spread
        if is_own.any():
            leaning = steps * (values[is_own].mean(axis=0) - values.mean(axis=0)) / spread
            if (leaning > 0).any():
                return features[int(np.nanargmax(leaning))]
        return features[int(np.nan_to_num(abs(steps), nan=np.inf).argmax())]

    def seen_as(self, name: str, settings: Mapping[str, Any]) -> Self:
        """The same rows and answers, with the features of another representation."""
        other, raw = copy.copy(self), self.rows.model_input
        other.rows = raw.represented(represent(name, self.rows.schema.raw, settings))
        other.basis = replace(self.basis, schema=other.rows.schema)
        other.made_up, other._cache = made_up_for(other.rows), {}
        return other

    def ask(self, rows: Table) -> Said:
        """The model's class for other rows, as `predict` gives it, and its scores or None."""
        if rows is self.rows:
            return self.labels, self.scores
        return ask(self.predictor, rows, self.scores is not None, self._show_progress)

    def need_live_model(self, purpose: str) -> None:
        """Refuse a `purpose`, such as "A contrast", if the model cannot be asked about new rows."""
        if not self.predictor.is_live:
            raise ModelError(
                f"{purpose} needs the model's answers for new rows, but these are recorded "
                "predictions. Pass the model itself."
            )

    def predict(self, rows: Table) -> Index:
        """The model's class for other rows, as positions in `classes`."""
        if rows is self.rows:
            return self.labels
        return ask(self.predictor, rows, False, self._show_progress)[0]

    def class_positions(self, labels: Sequence[Any]) -> Index:
        """The position in `classes` of each of these labels, or names of classes."""
        names = self.basis.class_names
        called = {x: labelling.class_called(x, self.classes, names) for x in set(labels)}
        positions = labelling.positions_among(self.classes, [called[label] for label in labels])
        if (positions == labelling.UNKNOWN).any():
            raise RuleError(
                f"The label {labels[int(positions.argmin())]!r} is not among the model's "
                f"classes, {listing(self.classes)}."
            )
        return positions

    def capability(self, kind: type[Value]) -> Value:
        """The predictor's capability of this kind. List the kind in the extractor's `needs`."""
        if (used := self.rows.schema.representation) and kind is not HyperplaneSource:
            raise ModelError(
                f"This needs the model's {describe_capability(kind)}, and so rules about its raw "
                f"input. These are about {used.title or used.name}."
            )
        if (offer := self.predictor.capability(kind)) is None:
            lack = f"{self.predictor.name}, as given, has no {describe_capability(kind)}."
            raise ModelError(lack + why_not(self.predictor, kind))
        return offer

    def hyperplanes(self) -> Hyperplanes:
        """The model's cuts for these rows, worked out once."""
        found = self._declared_hyperplanes()
        check = partial(cut_check.checked, found, self.answers, self.predict)
        return self.cached(Hyperplanes, check) if found.own and self.predictor.is_live else found

    def _declared_hyperplanes(self) -> Hyperplanes:
        return self.cached(HyperplaneSource, self._find_hyperplanes)

    def _find_hyperplanes(self) -> Hyperplanes:
        rows, raw = self.rows, self.rows.raw
        if raw is None:
            return self._hyperplanes_of(rows)
        cuts, ignored = list(Hyperplanes.from_data(rows).cuts), []
        shared = set() if raw.schema.image_shape else set(raw.schema.names) & set(rows.schema.names)
        if shared and self.predictor.capability(HyperplaneSource) is not None:
            inner = self._hyperplanes_of(raw)
            for j, k in ((rows.schema.position(n), raw.schema.position(n)) for n in shared):
                cuts[j] = inner.cuts[k]
                ignored += [j] * (k in inner.ignored)
        used: Any = rows.schema.representation
        note = f"{used.title or used.name}, which are computed from the model's raw input."
        notes = [f"The rules speak of {note} {used.legend}".strip()]
        return Hyperplanes(cuts, own=False, ignored=ignored, notes=notes)

    def _hyperplanes_of(self, rows: Table) -> Hyperplanes:
        with as_model_error(self.predictor.name, "give its cuts"):
            found = self.capability(HyperplaneSource).hyperplanes(rows)
        if len(found.cuts) != len(rows.schema):
            raise ModelError(
                f"{self.predictor.name} gave cuts for {len(found.cuts)} features, "
                f"but the rows have {len(rows.schema)}."
            )
        return found

    def cached(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Keep what `build` returns, such as binned rows, for later calls with this key."""
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def progress(self, total: int, title: str) -> AbstractContextManager[Callable[[int], object]]:
        """`with reference.progress(n, "Searching") as advance:` shows a bar if the user wants."""
        return progress_bar(total, title, self._show_progress)

    def score(self, rules: Iterable[Rule], explained: Table | None = None) -> list[Rule]:
        """These rules with their figures counted on the reference rows, and short printed bounds.

        `explained` holds one row for each rule, which the printed rule must cover too.
        """
        rules = [self._without_foreign_mark(rule) if rule.mark else rule for rule in rules]
        classes = self.class_positions([rule.label for rule in rules])
        counts = scoring.count_covered(rules, classes, self.answers, self.n_jobs)
        for i, example in enumerate(examples(rules, self.rows, explained)):
            label = self.classes[classes[i]] if self.classes else rules[i].label
            if label is not rules[i].label or example is not rules[i].example:  # a copy is slow
                rules[i] = rules[i]._with(label=label, example=example)
        return scoring.with_figures(rules, counts, self.basis, self._printer, explained)

    def _without_foreign_mark(self, rule: Rule) -> Rule:
        # Equal digests would not do: another model may answer these rows alike.
        is_foreign = rule.basis and rule.basis.digests is not self.basis.digests
        return rule.unmarked() if is_foreign else rule

    @property
    def _printer(self) -> scoring.BoundPrinter:
        return self.cached(scoring.BoundPrinter, lambda: scoring.BoundPrinter(self.rows))

    def ruleset(
        self,
        rules: Iterable[Rule],
        *,
        default: Any = None,
        hyperplanes: Hyperplanes | None = None,
        **fields: Any,
    ) -> RuleSet:
        """A `RuleSet` of these rules, scoring them unless `score` already has.

        Rules of a first-rule list keep its `vote` and `default`, unless those are given. For
        others, `default` is the model's commonest class. Pass the `hyperplanes` that bounds were
        taken from, so that the result says whose they are. `fields` go to `RuleSet`.

        A regressor's rules add up, by default from a base of 0.
        """
        rules = list(rules)
        if any(rule.basis is not self.basis or rule._counted is None for rule in rules):
            rules = self.score(rules)
        listed = {rule._list_default for rule in rules}
        is_list = len(listed) == 1 and None not in listed
        if is_list and fields.setdefault("vote", "first") == "first":
            default = listed.pop() if default is None else default
        if not self.classes:
            fields["vote"], default = "sum", default or 0.0
        elif default is None:
            default = self.classes[np.bincount(self.labels).argmax()]
        if hyperplanes is not None:
            origin = ["The cuts are not the model's own, so a bound is not where its answer steps."]
            notes = hyperplanes.notes or ([] if hyperplanes.own else origin)
            fields["cuts"] = "model" if hyperplanes.own else "data"
            fields["notes"] = [*notes, *fields.get("notes", ())]
            fields["details"] = {**hyperplanes.details, **fields.get("details", {})}
        fields["notes"] = list(dict.fromkeys([*self.notes, *fields.get("notes", ())]))
        made = RuleSet(rules, self.basis, default, **fields)
        if made.vote == "sum":
            sums = made.predict(self.rows)
            return made._with_fit(count_errors(sums, self.basis.mean, self._measures))
        if made.vote != "first":
            return made
        deciding = made.deciding(self.rows)
        said = self.class_positions([*(rule.label for rule in made), made.default])[deciding]
        rest = self.class_positions(made.rest)
        labels, truth = merged(self.labels, rest), merged(self.truth, rest)
        counts = count_decided(len(made), deciding, said, labels, truth, self._measures)
        made = made._with_decided(counts, np.bincount(labels))
        if self.rows.schema.raw.image_size:  # only now is it known which images reach each rule
            for rule, example in zip(made, backdrops(made, self.rows, deciding), strict=True):
                if rule.after and not (rule.example and rule.example.is_explained):
                    rule.__dict__["example"] = example
        return made


def _agree(one: Table, other: Table, names: Collection[str]) -> bool:
    """Whether both have these features, with the same values."""
    if one is other:
        return True
    if not set(names) <= set(one.schema.names) & set(other.schema.names):
        return False
    pairs = ([t.columns([t.schema.position(name)]) for t in (one, other)] for name in names)
    return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs)
