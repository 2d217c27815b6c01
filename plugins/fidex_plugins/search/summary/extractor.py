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
from fidex_plugins.search.summary.holdout import RecordedHoldout
from fidex_plugins.search.summary.lists import RuleList
from fidex_plugins.search.summary.means import MeanSearch
from fidex_plugins.search.summary.planning import as_rules, checked_list
from fidex_plugins.search.summary.rounding import cuts_with_round_ones
from fidex_plugins.search.summary.search import Limits, Sides
from fidex_plugins.search.summary.training import TrainingRows, gather

__all__ = ["Summary"]

# The longest list that is tried unasked: so many rules a class, within these limits.
_RULES_A_CLASS, _PAGE, _MOST_UNASKED = 3, 20, 100
_MOST_NAMED = 100
# The share of a regressor's variance that a condition must explain, with no limit and within one.
_VARIANCE, _VARIANCE_IF_SIZED = 0.005, 0.0003
_CLOSER = f"Each condition had to explain {_VARIANCE:.1%} of the variance. For more, set max_rules."
_CHECKED = "Each rule also helps on rows set aside from the search. For more rules, set max_rules."
# A rounder bound of an amount is taken unless this many rows would show it to be worse.
_TELLING_ROWS = 1000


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
        if self.classes is not None or self.first_rule:
            reference.predictor.need_classes("first_rule" if self.first_rule else "`classes`")
        wanted = class_positions(reference, self.classes)
        settings = self._settings(reference, wanted)
        if reference.classes and not np.ptp(reference.labels):
            only = _name(reference, reference.labels[0])
            note = f"The model gives every reference row the class {only!r}."
            return reference.ruleset([], vote="first", settings=settings, notes=[note])

        features, notes = usable_features(reference, self.include_features, self.exclude_features)
        # Recorded answers have no model to be tested on later, so some are held out for good.
        holdout = None if reference.predictor.is_live else RecordedHoldout(reference)
        rng = np.random.default_rng(reference.random_state)
        training = gather(reference, self.made_up_rows, rng, holdout and holdout.searched)
        if reference.classes:
            binned, rules, default, own = self._list(reference, features, training, wanted)
        else:
            binned, rules, default, own = self._amounts(reference, features, training)
        found = reference.ruleset(
            rules,
            default=default,
            vote="first",
            hyperplanes=binned.hyperplanes,
            settings=settings,
            notes=[*own, *notes, training.note, *lumping_notes(binned)],
        )
        return holdout.tested(found) if holdout else found

    def _list(
        self, reference: Reference, features: list[int], rows: TrainingRows, wanted: Any
    ) -> tuple[Binned, list[Rule], Any, list[str]]:
        cuts = cuts_with_round_ones(reference)
        binned = Binned(reference, features, rows.rows, rows.labels, cuts)
        sides = Sides.of(reference.labels, wanted)
        if len(sides.defaults) == 2 and not self.first_rule:
            sides = Sides.of(reference.labels, sides.classes[1:])
        limits = self._limits(len(sides.classes) - (len(sides.defaults) > 1))
        is_sized = bool(self.max_rules or self.max_conditions)
        found = checked_list(reference, binned, rows, sides, limits, not self.first_rule, is_sized)
        notes = [_CHECKED] * (not is_sized) + _left_out(reference, sides, found)
        if not len(found):
            notes = [
                f"No rule decides min_covering={self.min_covering} reference rows and does "
                "better than the default class by more than chance."
            ]
        rules = self._arranged(as_rules(reference, binned, found))
        return binned, rules, reference.classes[found.default], notes

    def _amounts(
        self, reference: Reference, features: list[int], rows: TrainingRows
    ) -> tuple[Binned, list[Rule], float, list[str]]:
        search = MeanSearch(reference, features, self.max_length, _TELLING_ROWS, rows.rows)
        size = self.max_rules or self.max_conditions
        limits = self._limits(1)._replace(rules=size or _PAGE)
        rules, base = Amounts(search, rows, limits, _VARIANCE_IF_SIZED if size else _VARIANCE).run()
        return search.binned, rules, base, [_CLOSER] * (not size)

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


def _left_out(reference: Reference, sides: Sides, found: RuleList) -> list[str]:
    left = sorted(set(sides.classes) - {found.default, *found.labels.tolist()})
    names = listing((_name(reference, k) for k in left), _MOST_NAMED)
    return [f"No rule gives {names}, which the model answers for some rows."] if left else []


def _name(reference: Reference, label: int) -> str:
    return reference.basis.class_name(reference.classes[label])
