"""A summary of the whole model: a short list of short rules."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fidex_core import HyperplaneSource, Reference, Rule, RuleExtractor, RuleSet, listing
from fidex_core.options import one_of, whole
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import lumping_notes
from fidex_plugins.search.binning.features import usable_features
from fidex_plugins.search.options import LARGEST_COUNT, Options, class_labels, class_positions
from fidex_plugins.search.summary.amounts import CLOSER, Amounts
from fidex_plugins.search.summary.holdout import RecordedHoldout
from fidex_plugins.search.summary.lists import RuleList
from fidex_plugins.search.summary.means import MeanSearch
from fidex_plugins.search.summary.planning import as_rules, checked_list
from fidex_plugins.search.summary.rounding import roundly_binned
from fidex_plugins.search.summary.search import ListLimits, Sides
from fidex_plugins.search.summary.training import TrainingRows, gather

__all__ = ["Summary"]

# The longest list that is tried unasked: so many rules a class, within these limits.
_RULES_A_CLASS, _PAGE, _MOST_UNASKED = 3, 20, 100
_MOST_NAMED = 100
_CHECKED = "Each rule also helps on rows set aside from the search. For more rules, set max_rules."
# A rounder bound of an amount is taken unless this many rows would show it to be worse.
_TELLING_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Summary(Options, RuleExtractor):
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
        super().__post_init__()
        for name in "max_rules", "max_conditions", "max_length", "min_covering":
            self._settle(name, whole, 1, LARGEST_COUNT)
        self._settle("made_up_rows", whole, 0, LARGEST_COUNT)
        self._settle("first_rule", one_of, (False, True))
        self._settle("classes", class_labels)

    def extract(self, reference: Reference) -> RuleSet:
        if self.classes is not None or self.first_rule:
            reference.predictor.need_classes("first_rule" if self.first_rule else "`classes`")
        wanted = class_positions(reference, self.classes)
        settings = self._settings("summary", reference)
        settings["classes"] = wanted and [reference.classes[k] for k in wanted]
        if reference.classes and not np.ptp(reference.labels):
            only = _name(reference, reference.labels[0])
            note = f"The model gives every reference row the class {only!r}."
            return reference.ruleset([], vote="first", settings=settings, notes=[note])

        features, notes = usable_features(reference, self.include_features, self.exclude_features)
        # Recorded answers have no model to be tested on later, so some are held out for good.
        holdout = None if reference.predictor.is_live else RecordedHoldout(reference)
        rng = np.random.default_rng(reference.random_state)
        training = gather(reference, self.made_up_rows, rng, holdout and holdout.searched)
        binned = roundly_binned(reference, features, training.rows)
        if reference.classes:
            rules, default, own = self._list(reference, binned, training, wanted)
        else:
            search = MeanSearch(reference, binned, self.max_length, _TELLING_ROWS)
            limits = self._limits(1)._replace(rules=self.max_rules or self.max_conditions or _PAGE)
            rules, default = Amounts(search, training, limits).run()
            own = [CLOSER] * (not limits.is_sized)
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
        self, reference: Reference, binned: Binned, rows: TrainingRows, wanted: Any
    ) -> tuple[list[Rule], Any, list[str]]:
        sides = Sides.of(reference.labels, wanted)
        if len(sides.defaults) == 2 and not self.first_rule:
            sides = Sides.of(reference.labels, sides.classes[1:])
        limits = self._limits(len(sides.classes) - (len(sides.defaults) > 1))
        found = checked_list(reference, binned, rows, sides, limits)
        notes = [_CHECKED] * (not limits.is_sized) + _left_out(reference, sides, found)
        if not len(found):
            notes = [
                f"No rule decides min_covering={self.min_covering} reference rows and does "
                "better than the default class by more than chance."
            ]
        rules = self._arranged(as_rules(reference, binned, found))
        return rules, reference.classes[found.default], notes

    def _limits(self, count: int) -> ListLimits:
        """For so many classes with rules."""
        if self.max_rules is not None:
            size, each = self.max_rules, np.inf
            usual: float = max(3 * size, 4 * size - 10, self.max_length)
        else:
            each = max(_RULES_A_CLASS, _PAGE // count)
            size, usual = int(min(each * count, _MOST_UNASKED)), np.inf
        each = np.inf if self.first_rule else each
        is_grouped, is_sized = not self.first_rule, bool(self.max_rules or self.max_conditions)
        most = self.max_conditions or usual
        return ListLimits(
            size, most, each, self.max_length, self.min_covering, is_grouped, is_sized
        )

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


def _left_out(reference: Reference, sides: Sides, found: RuleList) -> list[str]:
    left = sorted(set(sides.classes) - {found.default, *found.labels.tolist()})
    names = listing((_name(reference, k) for k in left), _MOST_NAMED)
    return [f"No rule gives {names}, which the model answers for some rows."] if left else []


def _name(reference: Reference, label: int) -> str:
    return reference.basis.class_name(reference.classes[label])
