"""A summary of the whole model: a short list of short rules."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any

import numpy as np

from fidex_core import HyperplaneSource, Reference, Rule, RuleExtractor, RuleSet, listing
from fidex_core.options import one_of, whole
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import lumping_notes
from fidex_plugins.search.binning.ignored import usable_features
from fidex_plugins.search.options import (
    LARGEST_COUNT,
    class_labels,
    class_positions,
    feature_names,
)
from fidex_plugins.search.summary.amounts import Amounts
from fidex_plugins.search.summary.lists import RuleList
from fidex_plugins.search.summary.means import MeanSearch
from fidex_plugins.search.summary.planning import Sides, as_rules, checked_list
from fidex_plugins.search.summary.rounding import cuts_with_round_ones
from fidex_plugins.search.summary.search import Limits, Style
from fidex_plugins.search.summary.training import TrainingRows, gather

__all__ = ["Summary"]

# The share of a class that a condition must mend. It must also beat noise, which grows as a root.
_PRICE, _NOISE = 0.001, 0.045
_DRAWN, _EXCHANGES = 30, 800
# The longest list that is tried unasked: so many rules a class, within these limits.
_RULES_A_CLASS, _PAGE, _MOST_UNASKED = 3, 20, 100
_MOST_NAMED = 100
# The share of a regressor's variance that a condition must explain, with no limit and within one.
_VARIANCE, _VARIANCE_WITHIN_LIMIT = 0.005, 0.0003
_CLOSER = f"Each condition had to explain {_VARIANCE:.1%} of the variance. For more, set max_rules."


@dataclass(frozen=True, kw_only=True)
class Summary(RuleExtractor):
    """A few short rules for the whole model. They need not be pure.

    For two classes, each rule gives the rarer one, and is true in any order. For more, the rules
    are grouped by class, and the first that fires decides. For a regressor, each adds an amount.

    It is searched on the reference rows and on made-up rows that the model labels, so that it
    follows what the model reads. Its figures count reference rows only.
    """

    max_rules: Annotated[
        int | None, "The most rules. Without it, the list ends where more rules stop helping."
    ] = None
    max_conditions: Annotated[
        int | None, "The most conditions in all. With max_rules, 3 a rule, and 4 from the 11th on."
    ] = None
    max_length: Annotated[int, "The most conditions in one rule."] = 5
    min_covering: Annotated[int, "The fewest reference rows that a rule may decide."] = 2
    classes: Annotated[Collection[Any] | None, "Give rules for these classes only."] = None
    first_rule: Annotated[bool, "Give an ordered list, with the classes in any order."] = False
    include_features: Annotated[Collection[str] | None, "Use only these features."] = None
    exclude_features: Annotated[Collection[str], "Never use these features."] = ()
    made_up_rows: Annotated[
        int | None, "Rows to make up and ask the model about. Without it, up to 30,000."
    ] = None

    needs = (HyperplaneSource,)
    takes_regressors = True

    def __post_init__(self) -> None:
        settled = self.__dict__
        for name, least in ("max_rules", 1), ("max_conditions", 1), ("made_up_rows", 0):
            if settled[name] is not None:
                settled[name] = whole(name, settled[name], least, LARGEST_COUNT)
        for name in "max_length", "min_covering":
            settled[name] = whole(name, settled[name], 1, LARGEST_COUNT)
        settled["exclude_features"] = feature_names("exclude_features", self.exclude_features)
        if self.include_features is not None:
            settled["include_features"] = feature_names("include_features", self.include_features)
        settled["first_rule"] = one_of("first_rule", self.first_rule, (False, True))
        settled["classes"] = class_labels(self.classes)

    def extract(self, reference: Reference) -> RuleSet:
        features, notes = usable_features(reference, self.include_features, self.exclude_features)
        if self.classes is not None or self.first_rule:
            reference.predictor.need_classes("first_rule" if self.first_rule else "`classes`")
        if not reference.classes:
            return self._amounts(reference, features, notes)
        wanted = class_positions(reference, self.classes)
        settings = self._settings(reference, wanted)
        commonest = int(np.bincount(reference.labels).argmax())
        if (reference.labels == commonest).all():
            note = f"The model gives every reference row the class {_name(reference, commonest)!r}."
            return reference.ruleset([], vote="first", settings=settings, notes=[note])

        rng = np.random.default_rng(reference.random_state)
        training = gather(reference, self.made_up_rows, rng)
        cuts = cuts_with_round_ones(reference)
        binned = Binned(reference, features, training.rows, training.labels, cuts)
        sides = Sides.of(reference, wanted)
        if len(sides.defaults) == 2 and not self.first_rule:
            sides = Sides.of(reference, sides.classes[1:])
        limits = self._limits(len(sides.classes) - (len(sides.defaults) > 1))
        style = Style(_PRICE, _noise(training), (0.0, 0.0), _DRAWN, _EXCHANGES, not self.first_rule)
        found = checked_list(reference, binned, training, sides, limits, style, rng)
        if self.max_rules is None:
            notes = [_note_on_size(found, limits), *notes]
        if not len(found):
            notes = [
                f"No rule decides min_covering={self.min_covering} reference rows and does "
                "better than the default class by more than chance.",
                *notes[self.max_rules is None :],
            ]
        return reference.ruleset(
            self._arranged(as_rules(reference, binned, found)),
            default=reference.classes[found.default],
            vote="first",
            hyperplanes=binned.hyperplanes,
            settings=settings,
            notes=[
                *notes,
                *training.notes,
                *_left_out(reference, sides, found),
                *lumping_notes(binned),
            ],
        )

    def _amounts(self, reference: Reference, features: list[int], notes: list[str]) -> RuleSet:
        rows = gather(reference, self.made_up_rows, np.random.default_rng(reference.random_state))
        search = MeanSearch(reference, features, self.max_length, rows.rows)
        size = self.max_rules or self.max_conditions
        limits = self._limits(1)._replace(rules=size or _PAGE)
        share = _VARIANCE_WITHIN_LIMIT if size else _VARIANCE
        rules, base = Amounts(search, rows, limits, share).run()
        notes = [*[_CLOSER] * (not size), *notes, *rows.notes, *lumping_notes(search.binned)]
        settings = self._settings(reference, None)
        cuts = search.binned.hyperplanes
        return reference.ruleset(
            rules, default=base, hyperplanes=cuts, settings=settings, notes=notes
        )

    def _limits(self, count: int) -> Limits:
        """For so many classes with rules."""
        if self.max_rules is not None:
            size, each = self.max_rules, np.inf
            usual: float = max(3 * size, 4 * size - 10, self.max_length)
        else:
            each = max(_RULES_A_CLASS, _PAGE // count)
            size, usual = int(min(each * count, _MOST_UNASKED)), np.inf
        each = np.inf if self.first_rule else each
        return Limits(size, self.max_conditions or usual, each, self.max_length, self.min_covering)

    def _arranged(self, rules: list[Rule]) -> list[Rule]:
        """The widest rules of a class first, and in each, the features that most rules cite."""
        cited = Counter(condition.feature for rule in rules for condition in rule.conditions)
        ranks = {feature: rank for rank, (feature, _) in enumerate(cited.most_common())}
        groups = [rule.label for rule in rules]
        if not self.first_rule:
            rules = sorted(rules, key=lambda rule: (groups.index(rule.label), -(rule.support or 0)))
        return [
            Rule(sorted(rule.conditions, key=lambda c: ranks[c.feature]), rule.label)
            for rule in rules
        ]

    def _settings(self, reference: Reference, wanted: Sequence[int] | None) -> dict[str, Any]:
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        if wanted is not None:
            options["classes"] = [reference.classes[k] for k in wanted]
        values = {"extractor": "summary", **options, "random_state": reference.random_state}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _noise(training: TrainingRows) -> float:
    """The weight that some condition mends by chance: any one row, and more among many."""
    sizes = np.bincount(training.labels)
    usual = (sizes.sum() - sizes.max()) / max(np.count_nonzero(sizes) - 1, 1)
    return max(training.real_weight + 0.1, _NOISE * usual**0.5)


def _note_on_size(found: RuleList, limits: Limits) -> str:
    most_of_a_class = np.bincount(found.labels).max(initial=0)
    is_full = len(found) == limits.rules or most_of_a_class == limits.rules_a_class
    advice = " More might help too: for a longer list, set max_rules."
    return "Each rule also helps on rows set aside from the search." + advice * bool(is_full)


def _left_out(reference: Reference, sides: Sides, found: RuleList) -> list[str]:
    left = sorted(set(sides.classes) - {found.default, *found.labels.tolist()})
    names = listing((_name(reference, k) for k in left), _MOST_NAMED)
    share = np.isin(reference.labels, left).mean()
    note = f"No rule gives {names}, the model's answer for {share:.1%} of the reference rows."
    return [note] if left and len(found) else []


def _name(reference: Reference, label: int) -> str:
    return reference.basis.class_name(reference.classes[label])
