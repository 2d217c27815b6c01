"""The options that the extractors share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

import numpy as np

from fidex_core import OptionError, Reference, RuleError, listing
from fidex_core.options import number, one_of, refusal, whole

MOST_ROUNDS, LARGEST_COUNT = 10_000, 10**9


class Options:
    """Of an extractor that is a frozen dataclass of its options, with a choice of features."""

    def __post_init__(self) -> None:
        self._settle("include_features", feature_names)
        self._settle("exclude_features", feature_names)

    def _settle(self, name: str, check: Callable[..., Any], *terms: Any, **more: Any) -> None:
        """Check an option, and keep its plain form. It may be None if that is its default."""
        if (value := getattr(self, name)) is not None or getattr(type(self), name) is not None:
            self.__dict__[name] = check(name, value, *terms, **more)

    def _settings(self: Any, extractor: str, reference: Reference) -> dict[str, Any]:
        """The options that decide the result, as JSON values."""
        options = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        values = {"extractor": extractor, **options, "random_state": reference.random_state}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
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
        super().__post_init__()
        self._settle("strategy", one_of, ("compact", "paper"))
        self._settle("min_covering", whole, 1, LARGEST_COUNT)
        self._settle("max_iterations", whole, 1, MOST_ROUNDS)
        self._settle("min_fidelity", number, 1, but=0)
        self._settle("feature_dropout", number, 1, but=1)
        self._settle("hyperplane_dropout", number, 1, but=1)
        self._settle("augment", whole, 0, LARGEST_COUNT)


def class_labels(option: str, value: Any) -> tuple[Any, ...]:
    """One class or several, as JSON values in a fixed order."""
    is_several = isinstance(value, Collection) and not isinstance(value, str)
    given = list(value) if is_several else [value]
    labels = [label.item() if isinstance(label, np.generic) else label for label in given]
    if not labels or not all(isinstance(label, str | int | float) for label in labels):
        raise refusal(option, value, "a class, or a list of classes")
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
