"""The options that Fidex and FidexGlo share."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

import numpy as np

from fidex_core import OptionError, Reference, RuleError, listing
from fidex_core.options import number, one_of, refusal, whole

MOST_ROUNDS, LARGEST_COUNT = 10_000, 10**9


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    strategy: Annotated[
        Literal["compact", "paper"], "'compact' for few rules, or 'paper' for short ones."
    ] = "compact"
    min_covering: Annotated[int, "The fewest rows that a rule should cover."] = 2
    max_iterations: Annotated[int, "The most cuts in one rule."] = 20
    min_fidelity: Annotated[float, "The share of its rows on which a rule should hold."] = 1.0
    feature_dropout: Annotated[float, "The share of features skipped at each step."] = 0.0
    hyperplane_dropout: Annotated[float, "The share of cuts skipped at each step."] = 0.0
    include_features: Annotated[Collection[str] | None, "Use only these features."] = None
    exclude_features: Annotated[Collection[str], "Never use these features."] = ()
    augment: Annotated[int, "Made-up rows to add for each real one, labelled by the model."] = 0

    def __post_init__(self) -> None:
        self.__dict__.update(
            strategy=one_of("strategy", self.strategy, ("compact", "paper")),
            min_covering=whole("min_covering", self.min_covering, 1, LARGEST_COUNT),
            max_iterations=whole("max_iterations", self.max_iterations, 1, MOST_ROUNDS),
            min_fidelity=number("min_fidelity", self.min_fidelity, 1, but=0),
            feature_dropout=number("feature_dropout", self.feature_dropout, 1, but=1),
            hyperplane_dropout=number("hyperplane_dropout", self.hyperplane_dropout, 1, but=1),
            exclude_features=feature_names("exclude_features", self.exclude_features),
            augment=whole("augment", self.augment, 0, LARGEST_COUNT),
        )
        if (included := self.include_features) is not None:
            self.__dict__["include_features"] = feature_names("include_features", included)

    def _settings(self, extractor: str, reference: Reference) -> dict[str, Any]:
        """The options that decide the result, as JSON values."""
        options = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        values = {"extractor": extractor, **options, "random_state": reference.random_state}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def class_labels(value: Any) -> tuple[Any, ...] | None:
    """One class or several, as JSON values in a fixed order."""
    if value is None:
        return None
    is_several = isinstance(value, Collection) and not isinstance(value, str)
    given = list(value) if is_several else [value]
    labels = [label.item() if isinstance(label, np.generic) else label for label in given]
    if not labels or not all(isinstance(label, str | int | float) for label in labels):
        raise refusal("classes", value, "a class, or a list of classes")
    return tuple(sorted(set(labels), key=repr))


def class_positions(reference: Reference, classes: Collection[Any] | None) -> list[int] | None:
    """The positions of the `classes` that rules are asked for, in order."""
    if classes is None:
        return None
    try:
        wanted = sorted(set(reference.class_positions(list(classes)).tolist()))
    except RuleError:
        known = listing(map(reference.basis.class_name, reference.classes))
        raise refusal("classes", list(classes), f"some of {known}") from None
    if not np.isin(wanted, reference.labels).any():
        raise OptionError(
            f"The model gives no reference row the class {listing(classes)}, so there is "
            "nothing to find rules for. Pass rows that hold some."
        )
    return wanted


def feature_names(option: str, value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else () if value is None else value
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise refusal(option, value, "a list of feature names")
    return tuple(sorted(map(str, set(names))))
