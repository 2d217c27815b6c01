"""The front door: a model and its rows go in, rules and reports come out."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, overload

from fidex_core._util.files import FilePath, file_path
from fidex_core._util.wording import listing, printable
from fidex_core.data.containers import is_partitioned
from fidex_core.data.representation import represented
from fidex_core.data.schema import Schema, sort_key
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import DataError, FidexWarning, OptionError, RuleError
from fidex_core.evaluation.audit import Audit, audit
from fidex_core.evaluation.check import Check, Checks, check
from fidex_core.evaluation.contrast import Contrast, as_frame, contrasts, towards_rules
from fidex_core.evaluation.proof import Proof, Proofs, prove
from fidex_core.evaluation.reasons import reasons
from fidex_core.evaluation.report import Report, measure, other_model
from fidex_core.model import guard
from fidex_core.model.adapting import adapt
from fidex_core.model.extractors import LocalExtractor, RuleExtractor, build_extractor, check_needs
from fidex_core.model.labelling import class_called
from fidex_core.model.predictor import Predictor
from fidex_core.model.reference import Reference
from fidex_core.partitioned.frames import Partitions, sample_of
from fidex_core.partitioned.search import MOST_ROWS, LargeTable, evaluate
from fidex_core.rules.matching import Matcher, check_fit
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.rules.storage import read_bytes

if TYPE_CHECKING:
    import pandas as pd

Extractor = str | RuleExtractor


class Explainer:
    """Explains `model` with rules that are found and scored on the reference rows `X`.

    `model` is a fitted classifier, the path of a model file, a function or a `Predictor`. `X` is an
    array, a pandas or polars frame, a sparse matrix, a list of texts, or a batch or a folder of
    images, usually the training rows. True labels `y` only add accuracies. With a `representation`,
    such as "regions", rules speak of features that are computed from the rows; text gets "words".
    `progress=None` shows a bar for long runs on a terminal. One `random_state` gives one result,
    whatever `n_jobs`.

    A Dask frame need not fit in memory: `y` is then a column's name, rules are found on a sample,
    and their figures are counted on all rows.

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
        representation: str | None = None,
        representation_options: Mapping[str, Any] | None = None,
        n_jobs: int = -1,
        random_state: int = 0,
        progress: bool | None = None,
    ) -> None:
        if not isinstance(random_state, Integral) or not 0 <= random_state < 2**63:
            raise OptionError(f"random_state is {random_state!r}. Expected a whole number from 0.")
        threads = _thread_count(n_jobs)
        _check_class_names(class_names)
        predictor = adapt(model, adapter, adapter_options)
        inputs, seed = predictor.inputs, int(random_state)
        read = partial(Table.from_data, inputs=inputs, feature_names=feature_names)
        options = dict(representation_options or {})
        refer = partial(_refer, representation, options, (class_names, threads, seed, progress))
        self._large: LargeTable | None = None
        if is_partitioned(X):
            self._large = LargeTable(Partitions(X, y, threads), predictor, read, refer, seed)
            X = self._large.reference.rows
        self.reference: Reference = (
            self._large.reference if self._large else refer(predictor, read(X), y)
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
        return self._explained(self._local(extractor, options), self._row(row))[0]

    def explain_rows(self, X: Any, extractor: Extractor = "fidex", **options: Any) -> RuleSet:
        """One rule for each row, in order."""
        rows = self._rows(X)
        rules = self._explained(self._local(extractor, options), rows)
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
        pairs = Matcher([rule.conditions for rule in own], table.schema).pairs(table)
        agreeing = [own[i] for fired, _ in pairs for i in fired]
        if agreeing:
            return replace(rules, rules=agreeing)
        found = self._explained(local, table)
        note = "No rule of the set fires on this row and agrees with the model; this one is new."
        return replace(found, notes=(note, *found.notes))

    def summarize(self, max_rules: int | None = None, **options: Any) -> RuleSet:
        """What the whole model does, as a short list in which the first rule that fires decides.

        With no `max_rules`, it stops where more rules no longer help.
        """
        return self.extract("summary", max_rules=max_rules, **options)

    def extract(self, extractor: Extractor = "fidexglo", **options: Any) -> RuleSet:
        """What the whole model does: by default, rules that explain every reference row."""
        ready = self._ready(extractor, options)
        if self._large and options.get("checkpoint"):
            raise OptionError(
                "A Dask frame is searched in several rounds, and takes no checkpoint."
            )
        return (
            self._large.search(ready.extract, None)
            if self._large
            else ready.extract(self.reference)
        )

    def evaluate(self, rules: RuleSet, X: Any = None, y: Any = None) -> Report:
        """How well `rules` stand in for the model on the rows `X`, or on the reference rows."""
        self._check_ruleset(rules)
        reference = self.reference
        if is_partitioned(X):
            return evaluate(rules, reference, Partitions(X, y, reference.n_jobs), self._large)
        if X is None and self._large:
            if y is not None:
                raise OptionError(
                    "Give y for a Dask frame to the Explainer, or pass the frame too."
                )
            return self._large.evaluate(rules)
        if X is None and y is None:
            return measure(rules, reference, reference.answers)
        rows = reference.rows if X is None else self._rows(X)
        return measure(rules, reference, reference._answers_for(rows, y))

    @overload
    def score(self, rules: Rule) -> Rule: ...
    @overload
    def score(self, rules: Iterable[Rule]) -> RuleSet: ...
    def score(self, rules: Rule | Iterable[Rule]) -> Rule | RuleSet:
        """A rule, or several as a `RuleSet`, with figures counted on the reference rows."""
        if isinstance(rules, Rule):
            return self.score([rules])[0]
        scored = self._scored(rules)
        return self._large.scored(scored) if self._large else scored

    def _scored(self, rules: Iterable[Rule]) -> RuleSet:
        given = list(rules) if isinstance(rules, Iterable) else [rules]
        if not all(isinstance(rule, Rule) for rule in given):
            raise OptionError(
                "Expected a Rule or several, such as Rule([Condition('age', low=40)], 'yes'). "
                "Rule text is never parsed."
            )
        reference = self.reference._speaking_of(given)
        asked = {rule.basis.question for rule in given if rule.basis}
        for question in asked - {self.reference.basis.question}:
            warnings.warn(self._other_question(question), FidexWarning, stacklevel=3)
        bare = list(map(self._bare, given))
        if isinstance(rules, RuleSet):
            return reference.ruleset(bare, default=rules.default, vote=rules.vote)
        return reference.ruleset(bare)

    def reasons(self, X: Any, top: int = 4) -> pd.DataFrame:
        """For each row, up to `top` features that pushed the model to its answer, strongest first.

        `effect` is how far the log odds of the answer fall, on average, when the feature takes the
        values of reference rows. For a model with no probabilities, it is the share of those values
        that change the answer. The frame has the index of `X`. A row may have no reason.
        """
        return reasons(self._sampled("reasons"), self._rows(X), _count("top", top))

    def audit(self, rules: RuleSet, X_test: Any = None, *, groups: Any = None) -> Audit:
        """How much the model and the rules use each feature, and how they fare by group.

        `groups` is the name of a feature, several names, or values from outside, one for each row.
        """
        self._check_ruleset(rules)
        rows = self.reference.rows if X_test is None else self._held_out("audit", X_test)
        return audit(self._sampled("audit"), rules, rows, groups)

    @overload
    def check(self, rule: Rule, X_test: Any = ..., **options: Any) -> Check: ...
    @overload
    def check(self, rule: Iterable[Rule], X_test: Any = ..., **options: Any) -> Checks: ...
    def check(  # type: ignore[misc]
        self, rule: Any, X_test: Any = None, *, probes: int = 2000, extractor: Extractor = "fidex"
    ) -> Check | Checks:
        """Challenge a rule, or each of a set: on held-out rows, and on `probes` made-up ones."""
        held_out = None if X_test is None else self._held_out("check", X_test)
        local, rules = self._local(extractor, {}), self._own(rule)
        found = check(self._sampled("check")._speaking_of(rules), local, rules, held_out, probes)
        return found[0] if isinstance(rule, Rule) else found

    @overload
    def prove(self, rule: Rule, timeout: float = ..., **options: Any) -> Proof: ...
    @overload
    def prove(self, rule: Iterable[Rule], timeout: float = ..., **options: Any) -> Proofs: ...
    def prove(self, rule: Any, timeout: float = 10, **options: Any) -> Proof | Proofs:
        """Whether a tree model gives a rule's label to every input that the rule covers.

        Each rule of a set gets `timeout` seconds, and in a first-rule list only the inputs that
        reach it. `ranges={"age": (18, 100)}` narrows the inputs. `gaps=True` lets every feature be
        missing, and `whole=False` lets features of whole numbers take fractions.
        """
        found = prove(self._sampled("prove"), self._own(rule), _seconds(timeout), options)
        return found[0] if isinstance(rule, Rule) else found

    def contrast(
        self,
        row: Any,
        rules: RuleSet | None = None,
        *,
        target: Any = None,
        fixed: Collection[str] = (),
        limits: Mapping[str, Any] | None = None,
        n: int = 1,
        timeout: float = 10,
        extractor: Extractor = "fidex",
    ) -> Contrast:
        """The fewest, then the smallest, changes that give the row another class, or `target`.

        The `fixed` features keep their values. `limits` gives a feature "increase", "decrease",
        a range `(low, high)` or a list of the values that it may take. Up to `n` ways are found,
        each changing other features. With `rules`, the row is changed to meet the nearest of them.
        """
        table, local, reference = (
            self._row(row),
            self._local(extractor, {}),
            self._sampled("contrast"),
        )
        options = {"limits": limits, "n": _count("n", n), "timeout": _seconds(timeout)}
        is_plain = not limits and n == 1
        if rules is None and is_plain and type(local).contrast is not LocalExtractor.contrast:
            rules = reference.cached(Explainer.contrast, self.extract)
        if rules is None:
            return next(contrasts(reference, table, local, target, fixed, **options))
        self._check_ruleset(rules)
        if not is_plain:
            raise OptionError("limits and n are for a search of the model itself. Leave out rules.")
        return towards_rules(reference, local, table, rules, target, fixed)

    def contrast_rows(
        self,
        X: Any,
        *,
        target: Any = None,
        fixed: Collection[str] = (),
        limits: Mapping[str, Any] | None = None,
        n: int = 1,
        timeout: float = 10,
    ) -> pd.DataFrame:
        """`contrast` for each row, as a frame with the index of `X` and one line for each way."""
        rows = self._rows(X)
        options = {"limits": limits, "n": _count("n", n), "timeout": _seconds(timeout)}
        found = contrasts(self._sampled("contrast_rows"), rows, None, target, fixed, **options)
        return as_frame(self.reference, rows, found)

    def load_dimlpfidex(self, path: FilePath) -> RuleSet:
        """Read the rule JSON of the dimlpfidex program, and score it on the reference rows."""
        return self.load_rules("dimlpfidex", path)

    def load_rules(self, name: str, path: FilePath) -> RuleSet:
        """Read rules in the format of the exporter `name`, and score them on the reference rows."""
        entry = registry().find("exporter", name)
        if getattr(entry.spec, "loader", None) is None:
            raise OptionError(f"The {name} exporter writes rules, but cannot read them back.")
        rules = entry.load("loader")(read_bytes(path), file_path(path), self.reference)
        return self._large.scored(rules) if self._large else rules

    def _explained(self, extractor: LocalExtractor, rows: Table) -> RuleSet:
        if self._large is None:
            return extractor.explain(self.reference, rows)
        # Each round's sample has categories of its own.
        return self._large.search(
            lambda r: extractor.explain(r, r.rows.conform(rows.native())), rows
        )

    def _sampled(self, method: str) -> Reference:
        """The reference, for a method that does not go through all of a Dask frame."""
        if self._large and (size := len(self.reference.rows)) < self._large.n_rows:
            warnings.warn(
                f"{method} takes a sample of {size:,} of the {self._large.n_rows:,} rows for its "
                "reference rows.",
                FidexWarning,
                stacklevel=3,
            )
        return self.reference

    def _held_out(self, method: str, X: Any) -> Table:
        if is_partitioned(X):
            X, count = sample_of(X, MOST_ROWS, self.reference.random_state)
            if len(X) < count:
                warnings.warn(
                    f"{method} takes a sample of {len(X):,} of the {count:,} rows of X_test.",
                    FidexWarning,
                    stacklevel=3,
                )
        return self._rows(X)

    def _own(self, rules: Any) -> RuleSet:
        """One rule or several, as a set that is scored on the reference rows."""
        basis = self.reference.basis
        if isinstance(rules, RuleSet):
            self._check_ruleset(rules)
            return rules if rules.basis is basis else self._scored(rules)
        if isinstance(rules, Rule) and rules.basis is basis and rules._counted is not None:
            return RuleSet([rules], basis, rules.label)
        return self._scored([rules] if isinstance(rules, Rule) else rules)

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
        check_needs(built, self.reference)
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


def _refer(
    representation: str | None,
    options: Mapping[str, Any],
    settings: tuple[Any, ...],
    predictor: Predictor,
    rows: Table,
    y: Any = None,
) -> Reference:
    rows = represented(rows, predictor.inputs, representation, options)
    return Reference(predictor, rows, y, *settings)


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


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise OptionError(f"{name} is {value!r}. Expected a whole number from 1.")
    return int(value)


def _seconds(timeout: Any) -> float:
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) >= 0):
        raise OptionError(f"timeout is {timeout!r}. Expected seconds, or None for no limit.")
    return float("inf" if timeout is None else timeout)


def _thread_count(n_jobs: int) -> int:
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise OptionError(f"n_jobs is {n_jobs!r}. Expected a number of threads, or -1 for all.")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))
