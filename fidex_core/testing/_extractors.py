"""The checks of an extractor."""

import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.errors import FidexError, ModelError
from fidex_core.explainer import Explainer
from fidex_core.model.extractors import LocalExtractor, RuleExtractor, build_extractor
from fidex_core.model.reference import Reference
from fidex_core.rules.ruleset import RuleSet
from fidex_core.testing._cases import Case, Check, CheckFailed
from fidex_core.testing._models import Restricted, awkward_examples, plain_example
from fidex_core.testing._snapshots import Snapshot

_ROWS_EXPLAINED = 12


def check_gives_rules(case: "ExtractorCase") -> None:
    rules = case._rules
    if not any(rule.covers(case._example[1]).any() for rule in rules):
        raise CheckFailed(
            f"None of its {len(rules)} rules covers a reference row. Conditions are "
            "`low < x <= high`, in the units of reference.rows.values."
        )


def check_figures_survive_a_recount(case: "ExtractorCase") -> None:
    _recount(case._rules, case._explainer().reference)


def check_one_seed_gives_one_result(case: "ExtractorCase") -> None:
    extractor = case._build()
    advice = {
        1: "Two runs with one random_state differ. Draw only from "
        "np.random.default_rng(reference.random_state), made anew in each call",
        2: "A second run of one extractor, now with n_jobs=2, differs. Keep no state between "
        "calls, give each task its own seed, and gather results in a fixed order",
    }
    for n_jobs, message in advice.items():
        rules = case._explainer(n_jobs).extract(extractor)
        if (rules.rules, rules.default) != (case._rules.rules, case._rules.default):
            raise CheckFailed(f"{message}.")


def check_needs_are_declared(case: "ExtractorCase") -> None:
    extractor, whole = case._build(), case._explainer()
    whole.extract(extractor)  # A failure with the whole model is not about `needs`.
    bare = Explainer(Restricted(whole.predictor, extractor.needs), case._example[1], n_jobs=1)
    try:
        bare.extract(extractor)
    except ModelError as error:
        raise CheckFailed(f"{error} Add that capability to `needs`.") from error


def check_rules_survive_saving(case: "ExtractorCase") -> None:
    rules = case._rules
    advice = "Keep `settings` and `details` to JSON values, and live objects in `artifacts`."
    with tempfile.TemporaryDirectory() as folder:
        try:
            rules.save(Path(folder, "rules.json"))
            loaded = RuleSet.load(Path(folder, "rules.json"))
        except (FidexError, TypeError) as error:
            raise CheckFailed(f"{error} {advice}") from error
    parts = ("rules", "default", "settings", "details")
    if changed := [part for part in parts if getattr(loaded, part) != getattr(rules, part)]:
        raise CheckFailed(
            f"Saving and loading changed {listing(changed)}. {advice} A tuple comes back as a list."
        )


def check_awkward_rows_work_or_are_refused(case: "ExtractorCase") -> None:
    for title, (model, X) in awkward_examples().items():
        explainer = Explainer(model, X, n_jobs=1, progress=False)
        try:
            rules = explainer.extract(case._build())
        except FidexError:
            continue
        except Exception as error:
            raise CheckFailed(
                f"With {title} it raises {type(error).__name__}: {error}. "
                "Handle them, or raise a DataError that says what is not supported."
            ) from error
        _recount(rules, explainer.reference)


def check_local_rules_fit_their_rows(case: "ExtractorCase") -> None:
    extractor, explainer = case._build(), case._explainer()
    if not isinstance(extractor, LocalExtractor):
        return
    reference = explainer.reference
    # Half are reference rows, and half new ones that mix their values.
    known = reference.rows.values[: _ROWS_EXPLAINED // 2]
    mixed = np.random.default_rng(0).permuted(known, axis=0)
    rows = reference.rows.with_values(np.concatenate([known, mixed]))
    rules = explainer.explain_rows(rows, extractor)
    if len(rules) != len(rows):
        raise CheckFailed(f"{len(rows)} rows got {len(rules)} rules. Give one a row, in order.")
    for i, (rule, k) in enumerate(zip(rules, reference.predict(rows), strict=True)):
        if not rule.covers(rows)[i] or rule.label != reference.classes[k]:
            raise CheckFailed(
                f"The row {rows.values[i].tolist()}, labelled {reference.classes[k]!r}, got the "
                f"rule {rule.text}. A rule must cover its row and have the model's label."
            )
    _recount(rules, reference)
    backwards = case._explainer(2).explain_rows(rows.take(slice(None, None, -1)), extractor)
    if backwards.rules[::-1] != rules.rules:
        raise CheckFailed(
            "A row's rule depends on which rows came before it. Seed each row's search from "
            "reference.random_state and the row's values, not from its position."
        )


def check_model_and_data_are_unchanged(case: "ExtractorCase") -> None:
    case._explainer().extract(case._build())
    if changes := case._example[2].changes():
        raise CheckFailed(
            f"The extractor changed {listing(changes)}. Work on a copy; rules about a changed "
            "model come from reference.with_predictor(copy) and name it as `stand_in`."
        )


def _recount(rules: RuleSet, reference: Reference) -> None:
    if rules.stand_in is not None:
        reference = reference.with_predictor(rules.stand_in)
    for rule in rules:
        inside = rule.covers(reference.rows)
        k = reference.class_positions([rule.label])[0]
        counted: dict[str, Any] = {"support": int(inside.sum())}
        if inside.any():
            counted["fidelity"] = float(np.mean(reference.labels[inside] == k))
        if inside.any() and reference.truth is not None:
            counted["accuracy"] = float(np.mean(reference.truth[inside] == k))
        if inside.any() and reference.scores is not None:
            counted["confidence"] = float(reference.scores[inside, k].mean())
        for figure, true in counted.items():
            said = getattr(rule, figure)
            if said is None or not math.isclose(said, true, rel_tol=0, abs_tol=1e-5):
                raise CheckFailed(
                    f"The rule {rule.text} reports {figure} {said}, but a recount gives {true}. "
                    "Leave the counting to reference.ruleset, and pass a rule through "
                    "reference.score again after changing it."
                )


@dataclass(eq=False)
class ExtractorCase(Case):
    """The extractor of this registered name, built with `options`.

    `make()` returns a fitted model and a few hundred rows; it is called once, when a check first
    needs it. The default is a small model that offers cuts and scores.
    """

    make: Callable[[], tuple[Any, Any]] = plain_example
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)

    _checks: ClassVar[tuple[Check, ...]] = (
        check_gives_rules,
        check_figures_survive_a_recount,
        check_one_seed_gives_one_result,
        check_needs_are_declared,
        check_rules_survive_saving,
        check_awkward_rows_work_or_are_refused,
        check_local_rules_fit_their_rows,
        check_model_and_data_are_unchanged,
    )

    def _build(self) -> RuleExtractor:
        return build_extractor(self.name, self.options)

    @cached_property
    def _example(self) -> tuple[Any, Any, Snapshot, list[Any]]:
        model, X = self.make()
        reference = Explainer(model, X, progress=False).reference
        # True labels that are wrong for every fifth row, so that accuracy is not fidelity.
        shifted = reference.labels + (np.arange(len(reference.rows)) % 5 == 0)
        y = [reference.classes[k] for k in shifted % len(reference.classes)]
        return model, X, Snapshot(model=model, X=X), y

    def _explainer(self, n_jobs: int = 1) -> Explainer:
        model, X, _, y = self._example
        return Explainer(model, X, y, n_jobs=n_jobs, progress=False)

    @cached_property
    def _rules(self) -> RuleSet:
        rules = self._explainer().extract(self._build())
        if not isinstance(rules, RuleSet):
            raise CheckFailed(
                f"extract returned a {type(rules).__name__}. Return reference.ruleset(rules)."
            )
        return rules
