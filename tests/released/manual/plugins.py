"""What this package adds to fidex. Strings only, so that finding it imports nothing heavy."""

import fidex_core

FIDEX_API_VERSION = 1


@fidex_core.hookimpl
def fidex_adapters() -> list[fidex_core.AdapterSpec]:
    return [
        fidex_core.AdapterSpec(
            "bernoulli-nb",
            "fidex_example.bernoulli:BernoulliPredictor",
            summary="Bernoulli naive Bayes, cut at its own threshold",
            requires=["sklearn"],
            install="scikit-learn",
            model_classes=["sklearn.naive_bayes.BernoulliNB"],
        )
    ]


"""An adapter for Bernoulli naive Bayes, which sees each feature only as `x > binarize`."""

import numpy as np
from sklearn.naive_bayes import BernoulliNB

from fidex_core import (
    Hyperplanes,
    HyperplaneSource,
    Inputs,
    ModelError,
    Predictor,
    Table,
    float32_cuts,
)


class BernoulliPredictor(Predictor, HyperplaneSource):
    name = "BernoulliNB"

    def __init__(self, model: BernoulliNB) -> None:
        if not hasattr(model, "classes_"):
            raise ModelError("This BernoulliNB is not fitted. Call its fit method first.")
        self.model = model

    @property
    def classes(self) -> list:
        return list(self.model.classes_)

    @property
    def inputs(self) -> Inputs:
        count = self.model.n_features_in_
        names = getattr(self.model, "feature_names_in_", None)
        return Inputs(None if names is None else list(names), count, numeric=range(count))

    def predict(self, rows: Table) -> np.ndarray:
        return self.model.predict(rows.native())

    def scores(self, rows: Table) -> np.ndarray:
        return self.model.predict_proba(rows.native())

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cut = self.model.binarize
        if cut is None:  # The model then reads the values as they are.
            return Hyperplanes.from_data(rows)
        if np.asarray(rows.native()).dtype == np.float32:  # It compares in the rows' own type.
            cut = float32_cuts(np.float32(cut))
        return Hyperplanes([np.array([cut])] * len(rows.schema))


from sklearn.datasets import load_digits
from sklearn.naive_bayes import BernoulliNB

from fidex_core.testing import AdapterCase, PackageCase, parametrize_with_checks


def fit(dtype="float64"):
    X, y = load_digits(n_class=3, return_X_y=True)
    X = (X[:, 26:38] / 10).astype(dtype)
    return BernoulliNB(binarize=0.6).fit(X, y), X


@parametrize_with_checks(
    [
        AdapterCase("bernoulli-nb", fit),
        AdapterCase("bernoulli-nb", lambda: fit("float32"), id="float32"),
        PackageCase("fidex-example"),
    ]
)
def test_adapter(check):
    check()


"""An extractor that gives each class its best rule of one condition."""

import numpy as np

from fidex_core import Condition, HyperplaneSource, Reference, Rule, RuleExtractor, RuleSet


class Stumps(RuleExtractor):
    needs = (HyperplaneSource,)

    def extract(self, reference: Reference) -> RuleSet:
        hyperplanes = reference.hyperplanes()
        sides = [
            [side]
            for name, cuts in zip(reference.rows.schema.names, hyperplanes.cuts, strict=True)
            for cut in cuts
            for side in (Condition(name, high=cut), Condition(name, low=cut))
        ]
        best = []
        for k in np.unique(reference.labels):
            rules = reference.score(Rule(side, reference.classes[k]) for side in [[], *sides])
            best.append(max(rules, key=right_minus_wrong))
        return reference.ruleset(best, hyperplanes=hyperplanes, settings={"extractor": "stumps"})


def right_minus_wrong(rule: Rule) -> float:
    return rule.support * (2 * rule.fidelity - 1) if rule.support else -np.inf


@fidex_core.hookimpl
def fidex_extractors() -> list[fidex_core.ExtractorSpec]:
    return [fidex_core.ExtractorSpec("stumps", "fidex_example.stumps:Stumps")]


"""A post-processor that keeps the rules of each class that cover most rows."""

from collections.abc import Sequence
from dataclasses import replace

from fidex_core import OptionError, Reference, RuleExtractor, RuleSet


class Widest(RuleExtractor):
    def __init__(self, extractor: RuleExtractor, per_class: int = 3) -> None:
        if not isinstance(per_class, int) or per_class < 1:
            raise OptionError(f"per_class is {per_class!r}. Expected a whole number from 1.")
        self.extractor = extractor
        self.per_class = per_class

    @property
    def needs(self) -> Sequence[type]:
        return self.extractor.needs

    def extract(self, reference: Reference) -> RuleSet:
        rules = self.extractor.extract(reference)
        kept = set()
        for label in rules.classes:
            own = [rule for rule in rules if rule.label == label]
            kept.update(sorted(own, key=lambda rule: -rule.support)[: self.per_class])
        return replace(
            rules,
            rules=[rule for rule in rules if rule in kept],
            settings={**rules.settings, "per_class": self.per_class},
            notes=[*rules.notes, f"These are the widest {len(kept)} of {len(rules)} rules."],
        )


@fidex_core.hookimpl
def fidex_postprocessors() -> list[fidex_core.PostprocessorSpec]:
    return [fidex_core.PostprocessorSpec("widest", "fidex_example.widest:Widest")]


from fidex_core.testing import ExtractorCase, PostprocessorCase, parametrize_with_checks


@parametrize_with_checks([ExtractorCase("stumps"), PostprocessorCase("widest", wraps="fidexglo")])
def test_rules(check):
    check()


from fidex_core import AdapterSpec, Explainer, register
from fidex_core.testing import run_checks

register(AdapterSpec("my-bayes", BernoulliPredictor, model_classes=[BernoulliNB], priority=1))
run_checks(AdapterCase("my-bayes", fit))

model, X = fit()
print(Explainer(model, X).extract(Stumps()))
