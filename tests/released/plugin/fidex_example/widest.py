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
