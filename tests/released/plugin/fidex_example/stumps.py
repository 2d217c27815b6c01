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
