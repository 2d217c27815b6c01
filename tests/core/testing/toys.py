"""A sound model, adapter, extractor and post-processor, for tests to break in one way each."""

from dataclasses import replace

import numpy as np

from fidex_core import (
    Condition,
    Hyperplanes,
    HyperplaneSource,
    LocalExtractor,
    Predictor,
    Rule,
    RuleExtractor,
)


class Steps:
    """Counts the thresholds that the first two features pass. The third feature is unread."""

    def __init__(self):
        self.thresholds = [np.array([-0.3, 0.1, 0.7]), np.array([0.2])]
        self.verbose = True

    def predict_proba(self, X):
        passed = sum(np.searchsorted(t, X[:, j]) for j, t in enumerate(self.thresholds))
        return np.column_stack([0.9 - passed / 5, 0.1 + passed / 5])

    def predict(self, X):
        return np.where(self.predict_proba(X)[:, 1] > 0.6, "yes", "no")


def steps_and_rows():
    return Steps(), np.random.default_rng(0).normal(size=(80, 3))


class Adapter(Predictor, HyperplaneSource):
    classes = ("no", "yes")

    def __init__(self, model):
        self.model = model

    def predict(self, rows):
        return self.model.predict(rows.native())

    def scores(self, rows):
        return self.model.predict_proba(rows.native())

    def hyperplanes(self, rows):
        return Hyperplanes([*self.model.thresholds, []], ignored=[2])


class Extractor(LocalExtractor):
    """A row's rule is its side of a cut, drawn at random, on the first feature."""

    needs = (HyperplaneSource,)

    def extract(self, reference):
        return self.explain(reference, reference.rows.take(slice(20)))

    def explain(self, reference, rows):
        name, cuts = rows.schema.names[0], reference.hyperplanes().cuts[0]
        rules = []
        for i, (row, k) in enumerate(zip(rows.values, reference.predict(rows), strict=True)):
            cut = self.generator(reference, i, row).choice(cuts)
            side = Condition(name, high=cut) if row[0] <= cut else Condition(name, low=cut)
            rules.append(Rule([side], reference.classes[k]))
        return reference.ruleset(rules)

    def generator(self, reference, i, row):
        return np.random.default_rng([reference.random_state, *row.view(np.uint64)])


class Postprocessor(RuleExtractor):
    def __init__(self, extractor):
        self.extractor = extractor

    @property
    def needs(self):
        return self.extractor.needs

    def extract(self, reference):
        rules = self.extractor.extract(reference)
        return replace(rules, rules=rules.rules[:5])
