"""A summary of the whole model: a short list of short rules."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any

import numpy as np

from fidex_core import HyperplaneSource, OptionError, Reference, RuleExtractor, RuleSet
from fidex_core.options import refusal, whole
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import lumping_notes, scored_rules
from fidex_plugins.search.binning.ignored import usable_features
from fidex_plugins.search.kernels.boxes import Array, empty_boxes
from fidex_plugins.search.options import LARGEST_COUNT, feature_names
from fidex_plugins.search.summary.lists import RuleList
from fidex_plugins.search.summary.planning import Plan, best_list, list_of_best_size
from fidex_plugins.search.summary.rows import Rows
from fidex_plugins.search.summary.training import gather

__all__ = ["Summary"]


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
        if self.classes is not None:
            is_one = isinstance(self.classes, str) or not isinstance(self.classes, Collection)
            settled["classes"] = (self.classes,) if is_one else tuple(self.classes)
            if not settled["classes"]:
                raise refusal("classes", [], "at least one class")

    def extract(self, reference: Reference) -> RuleSet:
        features, notes = usable_features(reference, self.include_features, self.exclude_features)
        wanted = self._wanted(reference)
        settings = self._settings(reference, wanted)
        commonest = int(np.bincount(reference.labels).argmax())
        if (reference.labels == commonest).all():
            note = f"The model gives every reference row the class {_name(reference, commonest)!r}."
            return reference.ruleset([], vote="first", settings=settings, notes=[note])

        rng = np.random.default_rng(reference.random_state)
        training = gather(reference, self.made_up_rows, rng)
        binned = Binned(reference, features, training.rows, training.labels)
        labels, defaults = _merged(reference, training.labels[binned.order], wanted)
        rows = Rows(binned, labels, binned.order < training.n_real, training.real_weight)
        classes = [k for k in wanted if k < len(rows.of_class)] if binned.axes else []
        plan = Plan(classes, defaults, self.max_conditions, self.max_length, self.min_covering)
        if self.max_rules is None:
            origins = training.origins[binned.order]
            found, verdict = list_of_best_size(reference, rows, origins, plan, rng)
            notes = [verdict, *notes]
        else:
            found = best_list(reference, rows, self.max_rules, plan, rng)
        if not len(found):
            notes = [
                f"No rule decides min_covering={self.min_covering} reference rows and does "
                "better than the default class.",
                *notes[self.max_rules is None :],
            ]
        return reference.ruleset(
            scored_rules(reference, binned, _boxes(found), [e.label for e in found.entries]),
            default=reference.classes[found.default],
            vote="first",
            hyperplanes=binned.hyperplanes,
            settings=settings,
            notes=[
                *notes,
                *training.notes,
                *_class_notes(reference, wanted, found),
                *lumping_notes(binned),
            ],
        )

    def _wanted(self, reference: Reference) -> list[int]:
        if self.classes is None:
            return list(range(len(reference.classes)))
        wanted = sorted(set(reference.class_positions(list(self.classes)).tolist()))
        if not np.isin(wanted, reference.labels).any():
            names = " or ".join(repr(_name(reference, k)) for k in wanted)
            raise OptionError(f"The model gives no reference row the class {names}.")
        return wanted

    def _settings(self, reference: Reference, wanted: Sequence[int]) -> dict[str, Any]:
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.classes is not None:
            options["classes"] = [reference.classes[k] for k in wanted]
        values = {"extractor": "summary", **options, "random_state": reference.random_state}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _merged(reference: Reference, labels: Array, wanted: Sequence[int]) -> tuple[Array, list[int]]:
    """The labels with all unwanted classes as their commonest, and the defaults to choose from."""
    sizes = np.bincount(reference.labels, minlength=len(reference.classes))
    others = np.setdiff1d(np.flatnonzero(sizes), wanted)
    if not len(others):
        return labels, np.flatnonzero(sizes).tolist()
    default = int(others[sizes[others].argmax()])
    return np.where(np.isin(labels, wanted), labels, default), [default]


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


def _boxes(found: RuleList) -> Array:
    boxes = empty_boxes(len(found), max((len(e.tests) for e in found.entries), default=1))
    for box, entry in zip(boxes, found.entries, strict=True):
        box[: len(entry.tests)] = entry.tests
    return boxes
