"""The front door: a model and its rows go in, rules and reports come out."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, overload

from fidex_core._text import FilePath, file_path, listing, printable
from fidex_core.data.schema import Schema, sort_key
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import DataError, FidexWarning, OptionError, RuleError
from fidex_core.evaluation.report import Report, measure, other_model
from fidex_core.model import guard
from fidex_core.model.adapting import adapt
from fidex_core.model.extractors import LocalExtractor, RuleExtractor, build_extractor, check_needs
from fidex_core.model.labelling import class_called
from fidex_core.model.predictor import Predictor
from fidex_core.model.reference import Reference
from fidex_core.rules.matching import check_fit, matches
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.rules.storage import read_bytes

if TYPE_CHECKING:
    from fidex_core.evaluation.check import Check
    from fidex_core.evaluation.contrast import Contrast

Extractor = str | RuleExtractor


class Explainer:
    """Explains `model` with rules that are found and scored on the reference rows `X`.

    `model` is a fitted classifier, the path of a model file, a function or a `Predictor`. `X` is an
    array, a pandas or polars frame, a sparse matrix or a batch of images, usually the training
    rows. True labels `y` only add accuracies. `progress=None` shows a bar for long runs on a
    terminal. One `random_state` gives one result, whatever `n_jobs`.

    Wherever an extractor is named by a string, further keywords are its options. The keyword
    `postprocessors` wraps it: a list of names, innermost first, or `{name: {option: value}}`.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[str] | None = None,
        adapter: str | None = None,
        adapter_options: Mapping[str, Any] | None = None,
        n_jobs: int = -1,
        random_state: int = 0,
        progress: bool | None = None,
    ) -> None:
        if not isinstance(random_state, Integral) or not 0 <= random_state < 2**63:
            raise OptionError(f"random_state is {random_state!r}. Expected a whole number from 0.")
        threads = _thread_count(n_jobs)
        _check_class_names(class_names)
        predictor = adapt(model, adapter, adapter_options)
        rows = Table.from_data(X, predictor.inputs, feature_names)
        self.reference: Reference = Reference(
            predictor, rows, y, class_names, threads, int(random_state), progress
        )
        is_plain = adapter is None and not adapter_options and not isinstance(model, Predictor)
        for doubt in guard.doubts(self.reference, model if is_plain else None, X):
            warnings.warn(doubt, FidexWarning, stacklevel=2)
            self.reference.notes.append(doubt)

    @property
    def predictor(self) -> Predictor:
        """The model, as its adapter presents it."""
        return self.reference.predictor

    def __repr__(self) -> str:
        return f"Explainer({printable(self.reference.basis.subject)}, {self.reference.rows})"

    def explain(self, row: Any, extractor: Extractor = "fidex", **options: Any) -> Rule:
        """Why the model gives this row its label: one rule that covers it."""
        return self._local(extractor, options).explain(self.reference, self._row(row))[0]

    def explain_rows(self, X: Any, extractor: Extractor = "fidex", **options: Any) -> RuleSet:
        """One rule for each row, in order."""
        rows = self._rows(X)
        rules = self._local(extractor, options).explain(self.reference, rows)
        if len(rules) == len(rows):
            rules.__dict__["_row_index"] = rows.index
        return rules

    def explain_with(
        self, rules: RuleSet, row: Any, extractor: Extractor = "fidex", **options: Any
    ) -> RuleSet:
        """Those of `rules` that fire on the row and agree with the model.

        If none does, the result holds one new local rule, and a note says so.
        """
        self._check_ruleset(rules)
        if doubt := other_model(rules.basis, self.reference.basis):
            warnings.warn(doubt, FidexWarning, stacklevel=2)
        local = self._local(extractor, options)
        table = self._row(row)
        label = self.reference.classes[self.reference.predict(table)[0]]
        own = [rule for rule in rules if rule.label == label]
        pairs = matches([rule.conditions for rule in own], table.schema, table.values)
        agreeing = [own[i] for fired, _ in pairs for i in fired]
        if agreeing:
            return replace(rules, rules=agreeing)
        found = local.explain(self.reference, table)
        note = "No rule of the set fires on this row and agrees with the model; this one is new."
        return replace(found, notes=(note, *found.notes))

    def summarize(self, max_rules: int | None = None, **options: Any) -> RuleSet:
        """What the whole model does, as a short list in which the first rule that fires decides.

        With no `max_rules`, it stops where more rules no longer help.
        """
        return self.extract("summary", max_rules=max_rules, **options)

    def extract(self, extractor: Extractor = "fidexglo", **options: Any) -> RuleSet:
        """What the whole model does: by default, rules that explain every reference row."""
        return self._ready(extractor, options).extract(self.reference)

    def evaluate(self, rules: RuleSet, X: Any = None, y: Any = None) -> Report:
        """How well `rules` stand in for the model on the rows `X`, or on the reference rows."""
        self._check_ruleset(rules)
        reference = self.reference
        rows = reference.rows if X is None else self._rows(X)
        truth = reference.truth if X is None and y is None else reference.read_truth(y, len(rows))
        return measure(rules, reference, rows, truth)

    @overload
    def score(self, rules: Rule) -> Rule: ...
    @overload
    def score(self, rules: Iterable[Rule]) -> RuleSet: ...
    def score(self, rules: Rule | Iterable[Rule]) -> Rule | RuleSet:
        """A rule, or several as a `RuleSet`, with figures counted on the reference rows."""
        if isinstance(rules, Rule):
            return self.score([rules])[0]
        given = list(rules) if isinstance(rules, Iterable) else [rules]
        if not all(isinstance(rule, Rule) for rule in given):
            raise OptionError(
                "Expected a Rule or several, such as Rule([Condition('age', low=40)], 'yes'). "
                "Rule text is never parsed."
            )
        asked = {rule.basis.question for rule in given if rule.basis}
        for question in asked - {self.reference.basis.question}:
            warnings.warn(self._other_question(question), FidexWarning, stacklevel=2)
        bare = list(map(self._bare, given))
        if isinstance(rules, RuleSet):
            return self.reference.ruleset(bare, default=rules.default, vote=rules.vote)
        return self.reference.ruleset(bare)

    def check(
        self, rule: Rule, X_test: Any = None, *, probes: int = 2000, extractor: Extractor = "fidex"
    ) -> Check:
        """Challenge a rule: on held-out rows, and with up to `probes` new rows made to fit it."""
        from fidex_core.evaluation.check import check

        if not isinstance(rule, Rule):
            raise OptionError(f"Expected one Rule, such as rules[0], not a {type(rule).__name__}.")
        if rule.basis is not self.reference.basis:
            rule = self.score(rule)
        held_out = None if X_test is None else self._rows(X_test)
        return check(self.reference, self._local(extractor, {}), rule, held_out, probes)

    def contrast(
        self,
        row: Any,
        rules: RuleSet | None = None,
        *,
        target: Any = None,
        fixed: Collection[str] = (),
        extractor: Extractor = "fidex",
    ) -> Contrast:
        """The nearest rule of another class, or of `target`, and a changed row that confirms it.

        The `fixed` features keep their values. Without `rules`, a rule set is extracted and kept.
        """
        from fidex_core.evaluation.contrast import contrast

        table = self._row(row)
        if rules is None:
            rules = self.reference.cached(Explainer.contrast, self.extract)
        self._check_ruleset(rules)
        return contrast(self.reference, self._local(extractor, {}), table, rules, target, fixed)

    def load_dimlpfidex(self, path: FilePath) -> RuleSet:
        """Read the rule JSON of the dimlpfidex program, and score it on the reference rows."""
        return self.load_rules("dimlpfidex", path)

    def load_rules(self, name: str, path: FilePath) -> RuleSet:
        """Read rules in the format of the exporter `name`, and score them on the reference rows."""
        entry = registry().find("exporter", name)
        if getattr(entry.spec, "loader", None) is None:
            raise OptionError(f"The {name} exporter writes rules, but cannot read them back.")
        return entry.load("loader")(read_bytes(path), file_path(path), self.reference)

    def _check_ruleset(self, rules: Any) -> None:
        if not isinstance(rules, RuleSet):
            raise OptionError(
                f"Expected a RuleSet, but got a {type(rules).__name__}. Read a file with "
                "RuleSet.load(path), or make one from your own with explainer.score([rule, ...])."
            )
        if rules.basis.question != self.reference.basis.question:
            raise RuleError(
                f"{self._other_question(rules.basis.question)} Ask the model the same question, "
                "or count them anew with explainer.score(rules)."
            )

    def _other_question(self, theirs: str | None) -> str:
        asked, now = (
            q or "the model's own decision" for q in (theirs, self.reference.basis.question)
        )
        return f"The rules were made for another question ({asked}) than this one ({now})."

    def _bare(self, rule: Rule) -> Rule:
        """A rule without its misses and verdicts, which were about other rows or another model."""
        basis = self.reference.basis
        if rule.basis is None:
            _warn_of_unknown_categories(rule, basis.schema)
        return Rule(rule.conditions, class_called(rule.label, basis.classes, basis.class_names))

    def _ready(self, extractor: Extractor, options: Mapping[str, Any]) -> RuleExtractor:
        options = dict(options)
        postprocessors = options.pop("postprocessors", None) or ()
        built = build_extractor(extractor, options, postprocessors)
        check_needs(built, self.predictor)
        return built

    def _local(self, extractor: Extractor, options: Mapping[str, Any]) -> LocalExtractor:
        built = self._ready(extractor, options)
        if not isinstance(built, LocalExtractor):
            raise OptionError(
                f"{type(built).__name__} describes the whole model, not single rows. "
                "Pass it to extract(), and its rules to explain_with()."
            )
        return built

    def _rows(self, X: Any) -> Table:
        rows = self.reference.rows.conform(X)
        if not len(rows):
            raise DataError("The data has no rows.")
        return rows

    def _row(self, row: Any) -> Table:
        table = self._rows(row)
        if len(table) != 1:
            raise DataError(f"Expected one row, but got {len(table)}. Use explain_rows for many.")
        return table


def _warn_of_unknown_categories(rule: Rule, schema: Schema) -> None:
    for condition in rule.conditions:
        feature = schema.features[check_fit(condition, schema)]
        unknown = sorted(set(condition.categories or ()) - set(feature.codes), key=sort_key)
        if unknown:
            warnings.warn(
                f"A rule lists {listing(unknown)}, which no reference row has in {feature.name!r}. "
                f"Its categories are {listing(feature.categories)}.",
                FidexWarning,
                stacklevel=4,
            )


def _check_class_names(names: Any) -> None:
    if names is None:
        return
    is_list = isinstance(names, Collection) and not isinstance(names, str | Mapping | Set)
    if not is_list or len(set(map(str, names))) < len(names):
        raise OptionError(
            f"class_names is {names!r}. Expected a list of different names, in the order of the "
            "model's classes."
        )


def _thread_count(n_jobs: int) -> int:
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise OptionError(f"n_jobs is {n_jobs!r}. Expected a number of threads, or -1 for all.")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))
