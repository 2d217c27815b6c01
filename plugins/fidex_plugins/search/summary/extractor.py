"""A summary of the whole model: a short list of short rules."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any

import numpy as np

from fidex_core import HyperplaneSource, Reference, RuleExtractor, RuleSet
from fidex_core.options import whole
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import lumping_notes
from fidex_plugins.search.binning.ignored import usable_features
from fidex_plugins.search.options import (
    LARGEST_COUNT,
    class_labels,
    class_positions,
    feature_names,
)
from fidex_plugins.search.summary.lists import RuleList
from fidex_plugins.search.summary.planning import Sides, as_rules, checked_list
from fidex_plugins.search.summary.search import Limits, Style
from fidex_plugins.search.summary.training import gather

__all__ = ["Summary"]

# The share of a class that a condition must mend, if the list picks its size and if that is given.
_PRICE, _PRICE_WITHIN_LIMIT = 0.001, 0.001
_ALONE, _EXCHANGES = (0.0, 0.0), 200
# The longest list that is tried unasked: so many rules a class, within these limits.
_RULES_A_CLASS, _PAGE, _MOST_UNASKED = 3, 20, 100


@dataclass(frozen=True, kw_only=True)
class Summary(RuleExtractor):
    """A short list in which the first rule that fires decides. Rules need not be pure.

    It is searched on the reference rows and on made-up rows that the model labels, so that it
    follows what the model reads. Its figures count reference rows only.
    """

    max_rules: Annotated[
        int | None, "The most rules. Without it, the list ends where more rules stop helping."
    ] = None
    max_conditions: Annotated[
        int | None, "The most conditions in all. Without it, 3 a rule, and 4 from the 11th on."
    ] = None
    max_length: Annotated[int, "The most conditions in one rule."] = 5
    min_covering: Annotated[int, "The fewest reference rows that a rule may decide."] = 2
    classes: Annotated[Collection[Any] | None, "Give rules for these classes only."] = None
    include_features: Annotated[Collection[str] | None, "Use only these features."] = None
    exclude_features: Annotated[Collection[str], "Never use these features."] = ()
    made_up_rows: Annotated[
        int | None, "Rows to make up and ask the model about. Without it, up to 30,000."
    ] = None

    needs = (HyperplaneSource,)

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
        settled["classes"] = class_labels(self.classes)

    def extract(self, reference: Reference) -> RuleSet:
        features, notes = usable_features(reference, self.include_features, self.exclude_features)
        wanted = class_positions(reference, self.classes)
        settings = self._settings(reference, wanted)
        commonest = int(np.bincount(reference.labels).argmax())
        if (reference.labels == commonest).all():
            note = f"The model gives every reference row the class {_name(reference, commonest)!r}."
            return reference.ruleset([], vote="first", settings=settings, notes=[note])

        rng = np.random.default_rng(reference.random_state)
        training = gather(reference, self.made_up_rows, rng)
        binned = Binned(reference, features, training.rows, training.labels)
        sides = Sides.of(reference, wanted)
        limits = self._limits(len(sides.classes))
        price = _PRICE if self.max_rules is None else _PRICE_WITHIN_LIMIT
        found = checked_list(
            reference, binned, training, sides, limits, Style(price, _ALONE, _EXCHANGES), rng
        )
        if self.max_rules is None:
            notes = [_note_on_size(len(found), limits.rules), *notes]
        if not len(found):
            notes = [
                f"No rule decides min_covering={self.min_covering} reference rows and does "
                "better than the default class.",
                *notes[self.max_rules is None :],
            ]
        return reference.ruleset(
            as_rules(reference, binned, found),
            default=reference.classes[found.default],
            vote="first",
            hyperplanes=binned.hyperplanes,
            settings=settings,
            notes=[
                *notes,
                *training.notes,
                *_class_notes(reference, sides.classes, found),
                *lumping_notes(binned),
            ],
        )

    def _limits(self, n_classes: int) -> Limits:
        size = self.max_rules or min(max(_RULES_A_CLASS * n_classes, _PAGE), _MOST_UNASKED)
        conditions = self.max_conditions or max(3 * size, 4 * size - 10, self.max_length)
        return Limits(size, conditions, np.inf, self.max_length, self.min_covering)

    def _settings(self, reference: Reference, wanted: Sequence[int] | None) -> dict[str, Any]:
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        if wanted is not None:
            options["classes"] = [reference.classes[k] for k in wanted]
        values = {"extractor": "summary", **options, "random_state": reference.random_state}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _note_on_size(size: int, most: int) -> str:
    if size < most:
        return "The list ends where more rules stopped helping, on rows set aside."
    return "Every rule helped on rows set aside, and more might: for a longer list, set max_rules."


def _class_notes(reference: Reference, wanted: Sequence[int], found: RuleList) -> list[str]:
    present = set(np.unique(reference.labels).tolist())
    notes = []
    if len(present - set(wanted)) > 1:
        notes.append(
            "Only the classes asked for have rules. The default stands for all other classes, "
            "and is named after the commonest."
        )
    left = sorted(present & set(wanted) - {found.default, *(e.label for e in found.entries)})
    if left and len(found):
        names = ", ".join(repr(_name(reference, k)) for k in left[:5])
        more = f" and {len(left) - 5:,} more classes" if len(left) > 5 else ""
        share = np.isin(reference.labels, left).mean()
        notes.append(f"No rule gives {names}{more}, the model's answer for {share:.1%} of rows.")
    return notes


def _name(reference: Reference, label: int) -> str:
    return reference.basis.class_name(reference.classes[label])
