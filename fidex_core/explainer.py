"""The front door: a model and its rows go in, rules and reports come out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from fidex_core._util.files import FilePath, file_path
from fidex_core._util.progress import waiting
from fidex_core._util.wording import printable
from fidex_core.data.representation import represented
from fidex_core.data.table import Table
from fidex_core.dataset import held_out, open_dataset, report, row_like, rows_like, sampled
from fidex_core.discovery.docstrings import lists_options
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError, warn
from fidex_core.evaluation.audit import Audit, audit
from fidex_core.evaluation.check import Check, Checks, check
from fidex_core.evaluation.claims import Claim
from fidex_core.evaluation.contrast import Contrast, as_frame, contrasts
from fidex_core.evaluation.marking import confirmed, doubt_of_verdicts, is_judged_on
from fidex_core.evaluation.proof import Proof, Proofs, prove
from fidex_core.evaluation.reasons import importance, reasons
from fidex_core.evaluation.report import Report, other_model
from fidex_core.model import guard
from fidex_core.model.adapting import adapt, take_source
from fidex_core.model.extractors import Extractor, extractor_for, local_extractor_for
from fidex_core.model.given_rules import check_ruleset, rescored, scored_on
from fidex_core.model.predictor import Predictor
from fidex_core.model.reference import Reference
from fidex_core.options import distinct_names, seconds, threads, whole
from fidex_core.rules.matching import Matcher
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.rules.storage import read_bytes

if TYPE_CHECKING:
    import pandas as pd


class Explainer:
    """Explains `model` with rules that are found and scored on the reference rows `X`.

    `model` is a classifier, a regressor, a model file, a function or a `Predictor`. `X` is an
    array, a pandas or polars frame, a sparse matrix, a list of texts, or a batch or a folder of
    images, usually the training rows. True labels `y` only add accuracies. With a `representation`,
    such as "regions", rules speak of features that are computed from the rows; text gets "words".
    Unless `progress=False`, a long run says what it does, and on a terminal shows a bar. One
    `random_state` gives one result, whatever `n_jobs`.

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
        seed, n_jobs = whole("random_state", random_state, 0, 2**63 - 1), threads(n_jobs)
        names = None if class_names is None else distinct_names("class_names", class_names)
        with waiting("Loading the model", progress):
            predictor = adapt(model, adapter, adapter_options)
        source = take_source(predictor)
        read = partial(Table.from_data, inputs=predictor.inputs, feature_names=feature_names)
        options = dict(representation_options or {})
        refer = partial(_refer, representation, options, (names, n_jobs, seed, progress))
        with waiting("Reading and labelling the reference rows", progress):
            self._data = open_dataset(predictor, X, y, read, refer, n_jobs, seed)
            self.reference: Reference = self._data.reference
            doubts = list(guard.doubts(self.reference, source, self._data.given))
        for doubt in doubts:
            warn(doubt)
            self.reference.notes.append(doubt)

    @property
    def predictor(self) -> Predictor:
        """The model, as its adapter presents it."""
        return self.reference.predictor

    def __repr__(self) -> str:
        return f"Explainer({printable(self.reference.basis.subject)}, {self.reference.rows})"

    @lists_options("extractor", "robust-fidex")
    def explain(self, row: Any, extractor: Extractor = "robust-fidex", **options: Any) -> Rule:
        """Why the model gives this row its label: one rule that covers it.

        By default it holds on all the reference rows that it covers, and is tested on made-up ones.
        """
        local = local_extractor_for(self.reference, extractor, options)
        with self._waiting("Explaining the row"):
            return self._data.explain(local, row_like(self._data, row))[0]

    @lists_options("extractor", "robust-fidex")
    def explain_rows(
        self, X: Any, extractor: Extractor = "robust-fidex", **options: Any
    ) -> RuleSet:
        """One rule for each row, in order."""
        rows = rows_like(self._data, X)
        with self._waiting("Explaining the rows"):
            local = local_extractor_for(self.reference, extractor, options)
            rules = self._data.explain(local, rows)
        if len(rules) == len(rows):
            rules.__dict__["_row_index"] = rows.index
        return rules

    @lists_options("extractor", "robust-fidex")
    def explain_with(
        self, rules: RuleSet, row: Any, extractor: Extractor = "robust-fidex", **options: Any
    ) -> RuleSet:
        """Those of `rules` that fire on the row and agree with the model.

        If none does, the result holds one new local rule, and a note says so.
        """
        check_ruleset(self.reference, rules)
        doubt = other_model(rules.basis, self.reference.basis)
        if doubt and not is_judged_on(self.reference, rules):
            warn(doubt)
        local = local_extractor_for(self.reference, extractor, options)
        table = row_like(self._data, row)
        label = self.reference.classes[self.reference.predict(table)[0]]
        own = [rule for rule in rules if rule.label == label]
        pairs = Matcher([rule.conditions for rule in own], table.schema).pairs(table)
        agreeing = [own[i] for fired, _ in pairs for i in fired if own[i].is_reached(table)[0]]
        if agreeing:
            notes = filter(None, [*rules.notes, doubt_of_verdicts(self.reference, agreeing)])
            checked = [confirmed(self.reference, rule) for rule in agreeing]
            return replace(rules, rules=checked, notes=list(notes))
        with self._waiting("Explaining the row"):
            found = self._data.explain(local, table)
        note = "No rule of the set fires on this row and agrees with the model; this one is new."
        return replace(found, notes=(note, *found.notes))

    @lists_options("extractor", "summary")
    def summarize(self, max_rules: int | None = None, **options: Any) -> RuleSet:
        """What the whole model does, in a few short rules: of two classes, the reasons for one.

        A regressor's rules each add an amount to a base.
        With no `max_rules`, it stops where more rules no longer help.
        """
        return self.extract("summary", max_rules=max_rules, **options)

    @lists_options("extractor", "fidexglo")
    def extract(self, extractor: Extractor = "fidexglo", **options: Any) -> RuleSet:
        """What the whole model does: by default, rules that explain every reference row."""
        with self._waiting("Searching for rules"):
            return self._data.extract(extractor_for(self.reference, extractor, options))

    def evaluate(self, rules: RuleSet, X: Any = None, y: Any = None) -> Report:
        """How well `rules` stand in for the model on the rows `X`, or on the reference rows."""
        check_ruleset(self.reference, rules)
        with self._waiting("Evaluating the rules"):
            return report(self._data, rules, X, y)

    @overload
    def score(self, rules: Rule) -> Rule: ...
    @overload
    def score(self, rules: Iterable[Rule]) -> RuleSet: ...
    def score(self, rules: Rule | Iterable[Rule]) -> Rule | RuleSet:
        """A rule, or several as a `RuleSet`, with figures counted on the reference rows."""
        if isinstance(rules, Rule):
            return self.score([rules])[0]
        with self._waiting("Scoring the rules"):
            return self._data.scored(rescored(self.reference, rules))

    def reasons(self, X: Any, top: int | None = 4, background: Any = None) -> pd.DataFrame:
        """For each row, up to `top` features that pushed the model to its answer, strongest first.

        `effect` is the interventional Shapley value against the rows of `background`, or else the
        reference rows. With `top=None` all features are listed, and add up with `base` to the score
        on its `scale`. `error` is a standard error, 0 where exact. The frame has the index of `X`.
        """
        top = None if top is None else whole("top", top)
        others = None if background is None else rows_like(self._data, background)
        reference = sampled(self._data, "reasons", needs_classes=False)
        with self._waiting("Computing reasons"):
            return reasons(reference, rows_like(self._data, X), top, others)

    def importance(self, X: Any, background: Any = None) -> pd.DataFrame:
        """The features by their mean absolute `effect` in the `reasons` for these rows."""
        others = None if background is None else rows_like(self._data, background)
        reference = sampled(self._data, "importance", needs_classes=False)
        with self._waiting("Computing reasons"):
            return importance(reference, rows_like(self._data, X), others)

    def mistakes(self, X: Any, y: Any, **options: Any) -> RuleSet:
        """Where the model errs most on rows that it was not trained on, whose true answers are `y`.

        This is `find_slices`, with its options, on the wrong labels or on the absolute errors.
        """
        with self._waiting("Searching for mistakes"):
            return registry().find("solver", "mistakes").call(self.reference, X, y, **options)

    def audit(
        self, rules: RuleSet, X_test: Any = None, y: Any = None, *, groups: Any = None
    ) -> Audit:
        """How much the model and the rules use each feature, and how they fare by group.

        `groups` is the name of a feature, several names, or values from outside, one for each row.
        True labels `y` add each group's error rates.
        """
        check_ruleset(self.reference, rules)
        rows = self.reference.rows
        if X_test is not None:
            rows, y = held_out(self._data, "audit", X_test, y)
        with self._waiting("Auditing the rules"):
            return audit(sampled(self._data, "audit"), rules, rows, y, groups)

    @overload
    def check(self, rule: Rule, X_test: Any = ..., **options: Any) -> Check: ...
    @overload
    def check(self, rule: Iterable[Rule], X_test: Any = ..., **options: Any) -> Checks: ...
    def check(  # type: ignore[misc]
        self, rule: Any, X_test: Any = None, *, probes: int = 2000
    ) -> Check | Checks:
        """Challenge a rule, or each of a set: on held-out rows, and on `probes` made-up ones."""
        rows = None if X_test is None else held_out(self._data, "check", X_test)[0]
        reference = sampled(self._data, "check")
        with self._waiting("Checking the rules"):
            rules = scored_on(reference, rule)
            found = check(reference._speaking_of(rules), rules, rows, probes)
        return found[0] if isinstance(rule, Rule) else found

    @overload
    def prove(self, rule: Rule | Claim, timeout: float = ..., **options: Any) -> Proof: ...
    @overload
    def prove(
        self, rule: Iterable[Rule | Claim], timeout: float = ..., **options: Any
    ) -> Proofs: ...
    @lists_options("solver", "prove")
    def prove(
        self, rule: Any, timeout: float = 10, *, solver: str = "prove", **options: Any
    ) -> Proof | Proofs:
        """Whether a rule, or a claim such as `Monotone` or `Invariant`, holds on every input.

        Each of several gets `timeout` seconds, and a rule of a first-rule list only the inputs that
        reach it. `ranges={"age": (18, 100)}` narrows the inputs. So do `gaps=False`, `whole=True`
        and `dummies=True`, each of which also takes a list of names. `solver` names a plugin's.
        """
        reference = sampled(self._data, "prove")
        with self._waiting("Proving"):
            found = prove(reference, rule, seconds("timeout", timeout), solver, options)
        return found[0] if isinstance(rule, Rule | Claim) else found

    def contrast(
        self,
        row: Any,
        rules: RuleSet | None = None,
        *,
        target: Any = None,
        fixed: Collection[str] = (),
        changeable: Collection[str] | None = None,
        limits: Mapping[str, Any] | None = None,
        costs: Mapping[str, float] | None = None,
        margin: float = 0,
        n: int = 1,
        timeout: float = 10,
        extractor: Extractor = "fidex",
    ) -> Contrast:
        """The fewest, then the smallest, changes that give the row another class, or `target`.

        The `fixed` features keep their values, or all but the `changeable` ones. `limits` gives a
        feature "increase", "decrease", a range `(low, high)` or a set of values. `costs` says how
        many changes one to a feature counts for. The score must pass the threshold by `margin`.
        Up to `n` ways are found, each changing other features. With `rules`, each meets one.
        """
        reference = sampled(self._data, "contrast")
        table, local = row_like(self._data, row), local_extractor_for(reference, extractor, {})
        if rules is not None:
            check_ruleset(reference, rules)
        options = {"target": target, "fixed": fixed, "changeable": changeable, "rules": rules}
        options |= {"limits": limits, "costs": costs, "margin": margin, "n": n, "timeout": timeout}
        with self._waiting("Contrasting the row"):
            return next(contrasts(reference, table, local, options))

    def contrast_rows(
        self,
        X: Any,
        *,
        target: Any = None,
        fixed: Collection[str] = (),
        changeable: Collection[str] | None = None,
        limits: Mapping[str, Any] | None = None,
        costs: Mapping[str, float] | None = None,
        margin: float = 0,
        n: int = 1,
        timeout: float = 10,
    ) -> pd.DataFrame:
        """`contrast` for each row, as a frame with the index of `X` and one line for each way."""
        rows = rows_like(self._data, X)
        options = {"target": target, "fixed": fixed, "changeable": changeable, "rules": None}
        options |= {"limits": limits, "costs": costs, "margin": margin, "n": n, "timeout": timeout}
        with self._waiting("Contrasting the rows"):
            found = contrasts(sampled(self._data, "contrast_rows"), rows, None, options)
            return as_frame(self.reference, rows, found)

    def load_dimlpfidex(self, path: FilePath) -> RuleSet:
        """Read the rule JSON of the dimlpfidex program, and score it on the reference rows."""
        return self.load_rules("dimlpfidex", path)

    def load_rules(self, name: str, path: FilePath) -> RuleSet:
        """Read rules in the format of the exporter `name`, and score them on the reference rows."""
        self.predictor.need_classes("load_rules")
        entry = registry().find("exporter", name)
        if getattr(entry.spec, "loader", None) is None:
            raise OptionError(f"The {name} exporter writes rules, but cannot read them back.")
        rules = entry.load("loader")(read_bytes(path), file_path(path), self.reference)
        return self._data.scored(rules)

    def _waiting(self, title: str) -> AbstractContextManager[None]:
        return waiting(title, self.reference._show_progress)


def _refer(
    representation: str | None,
    options: Mapping[str, Any],
    settings: tuple[Any, ...],
    predictor: Predictor,
    rows: Table,
    y: Any,
) -> Reference:
    rows = represented(rows, predictor.inputs, representation, options)
    return Reference(predictor, rows, y, *settings)
