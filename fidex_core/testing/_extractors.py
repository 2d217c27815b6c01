"""The checks of an extractor, and of a post-processor around one."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest.mock import Mock

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.errors import FidexError, ModelError
from fidex_core.explainer import Explainer
from fidex_core.model.extractors import LocalExtractor, RuleExtractor, build_extractor
from fidex_core.model.reference import Reference
from fidex_core.model.wrapper import Wrapper
from fidex_core.rules.ruleset import RuleSet
from fidex_core.testing._cases import ModelCase, quiet, saved_and_loaded
from fidex_core.testing._models import awkward_examples, plain_example

_ROWS_EXPLAINED = 12


@dataclass(eq=False)
class ExtractorCase(ModelCase):
    """The extractor of this registered name, built with `options`.

    `make()` returns a fitted model and a few hundred rows; it is called once, when a check first
    needs it. The default is a small model that offers cuts and scores.
    """

    make: Callable[[], tuple[Any, Any]] = plain_example

    def check_gives_rules(self) -> None:
        rules = self._rules
        assert any(rule.covers(self._example[1]).any() for rule in rules), (
            f"None of its {len(rules)} rules covers a reference row. Conditions are "
            "`low < x <= high`, in the units of reference.rows.values."
        )

    def check_figures_survive_a_recount(self) -> None:
        _recount(self._rules, self._explainer().reference)

    def check_one_seed_gives_one_result(self) -> None:
        extractor, first = self._build(), self._rules
        advice = {
            1: "Two runs with one random_state differ. Draw only from "
            "np.random.default_rng(reference.random_state), made anew in each call",
            2: "A second run of one extractor, now with n_jobs=2, differs. Keep no state between "
            "calls, give each task its own seed, and gather results in a fixed order",
        }
        for n_jobs, message in advice.items():
            rules = self._explainer(n_jobs).extract(extractor)
            assert (rules.rules, rules.default) == (first.rules, first.default), f"{message}."

    def check_needs_are_declared(self) -> None:
        extractor, whole = self._build(), self._explainer()
        whole.extract(extractor)  # A failure with the whole model is not about `needs`.
        bare = _Restricted(whole.predictor)
        bare.offered = extractor.needs
        try:
            quiet(bare, self._example[1]).extract(extractor)
        except ModelError as error:
            raise AssertionError(f"{error} Add that capability to `needs`.") from error

    def check_rules_survive_saving(self) -> None:
        rules = self._rules
        advice = "Keep `settings` and `details` to JSON values, and live objects in `artifacts`."
        try:
            loaded = saved_and_loaded(rules)
        except (FidexError, TypeError) as error:
            raise AssertionError(f"{error} {advice}") from error
        parts = ("rules", "default", "settings", "details")
        changed = [part for part in parts if getattr(loaded, part) != getattr(rules, part)]
        assert not changed, (
            f"Saving and loading changed {listing(changed)}. {advice} A tuple comes back as a list."
        )

    def check_awkward_rows_work_or_are_refused(self) -> None:
        for title, (model, X) in awkward_examples().items():
            explainer = quiet(model, X)
            try:
                rules = explainer.extract(self._build())
            except FidexError:
                continue
            except Exception as error:
                raise AssertionError(
                    f"With {title} it raises {type(error).__name__}: {error}. "
                    "Handle them, or raise a DataError that says what is not supported."
                ) from error
            _recount(rules, explainer.reference)

    def check_local_rules_fit_their_rows(self) -> None:
        extractor, explainer = self._build(), self._explainer()
        if not isinstance(extractor, LocalExtractor):
            return
        reference = explainer.reference
        # Half are reference rows, and half new ones that mix their values.
        known = reference.rows.values[: _ROWS_EXPLAINED // 2]
        mixed = np.random.default_rng(0).permuted(known, axis=0)
        rows = reference.rows.with_values(np.concatenate([known, mixed]))
        rules = explainer.explain_rows(rows, extractor)
        assert len(rules) == len(rows), (
            f"{len(rows)} rows got {len(rules)} rules. Give one a row, in order."
        )
        for i, (rule, k) in enumerate(zip(rules, reference.predict(rows), strict=True)):
            assert rule.covers(rows)[i] and rule.label == reference.classes[k], (
                f"The row {rows.values[i].tolist()}, labelled {reference.classes[k]!r}, got the "
                f"rule {rule.text}. A rule must cover its row and have the model's label."
            )
        _recount(rules, reference)
        backwards = self._explainer(2).explain_rows(rows.take(slice(None, None, -1)), extractor)
        assert backwards.rules[::-1] == rules.rules, (
            "A row's rule depends on which rows came before it. Seed each row's search from "
            "reference.random_state and the row's values, not from its position."
        )

    def _build(self) -> RuleExtractor:
        return build_extractor(self.name, self.options)

    def _use_plugin(self) -> None:
        self._explainer().extract(self._build())

    @cached_property
    def _truth(self) -> list[Any]:
        reference = quiet(*self._example).reference
        # True labels that are wrong for every fifth row, so that accuracy is not fidelity.
        shifted = reference.labels + (np.arange(len(reference.rows)) % 5 == 0)
        return [reference.classes[k] for k in shifted % len(reference.classes)]

    def _explainer(self, n_jobs: int = 1) -> Explainer:
        return quiet(*self._example, self._truth, n_jobs=n_jobs)

    @cached_property
    def _rules(self) -> RuleSet:
        rules = self._explainer().extract(self._build())
        assert isinstance(rules, RuleSet), (
            f"extract returned a {type(rules).__name__}. Return reference.ruleset(rules)."
        )
        return rules


@dataclass(eq=False, kw_only=True)
class PostprocessorCase(ExtractorCase):
    """The post-processor of this registered name, around the extractor `wraps` or its name."""

    wraps: str | RuleExtractor = "fidexglo"

    def check_wrapped_needs_are_passed_on(self) -> None:
        declared = self._build().needs
        dropped = [kind.__name__ for kind in self._inner().needs if kind not in declared]
        assert not dropped, (
            f"The wrapped extractor needs {listing(dropped)}. Let `needs` return the wrapped "
            "extractor's needs as well as your own."
        )

    def check_wrapped_extractor_is_run(self) -> None:
        inner = self._inner()
        vars(inner)["extract"] = spy = Mock(wraps=inner.extract)
        self._explainer().extract(build_extractor(inner, {}, {self.name: self.options}))
        assert spy.called, "The given extractor never ran. Start from its extract(reference)."

    def _inner(self) -> RuleExtractor:
        return copy.copy(build_extractor(self.wraps, {}))

    def _build(self) -> RuleExtractor:
        return build_extractor(self._inner(), {}, {self.name: self.options})


class _Restricted(Wrapper):
    name = "A model that offers just what `needs` lists"
    offered: Sequence[type] = ()

    def capability(self, kind: Any) -> Any:
        is_offered = any(issubclass(offer, kind) for offer in self.offered)
        return super().capability(kind) if is_offered else None


def _recount(rules: RuleSet, reference: Reference) -> None:
    if rules.stand_in is not None:
        reference = reference.with_predictor(rules.stand_in)
    for rule in rules:
        inside = rule.covers(reference.rows)
        k = reference.class_positions([rule.label])[0]
        each_row = {
            "fidelity": reference.labels == k,
            "accuracy": None if reference.truth is None else reference.truth == k,
            "confidence": None if reference.scores is None else reference.scores[:, k],
        }
        means = {n: x[inside].mean() for n, x in each_row.items() if x is not None and inside.any()}
        for figure, true in {"support": inside.sum(), **means}.items():
            said = getattr(rule, figure)
            assert said is not None and math.isclose(said, true, rel_tol=0, abs_tol=1e-5), (
                f"The rule {rule.text} reports {figure} {said}, but a recount gives {true}. "
                "Leave the counting to reference.ruleset, and pass a rule through "
                "reference.score again after changing it."
            )
