"""Models that hold other models, described by the use that they make of each column."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fidex_core import Hyperplanes, HyperplaneSource, Inputs, Predictor, Table
from fidex_plugins.models._black_box import BlackBox
from fidex_plugins.models._estimator import EstimatorPredictor
from fidex_plugins.models._splits import NO_CUTS, Cuts, gather


@dataclass(frozen=True)
class Use:
    """How the rest of a model reads one column.

    `hidden_by` names a part that reads it and whose cuts are unknown. `categories` is None unless
    the column is read as categorical, and `as_dtype` says that no encoder does so, but the model.
    """

    cuts: Cuts = field(default_factory=lambda: NO_CUTS)
    hidden_by: str | None = None
    numeric: bool = False
    categories: Sequence[Any] | None = None
    as_dtype: bool = False


# From the position of a column to its use, or to None if nothing reads it.
Uses = Callable[[int], Use | None]


class Composite(EstimatorPredictor):
    @abstractmethod
    def uses(self, rows: Table) -> Uses:
        """The use of each column of `rows`, with its cuts."""

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        read = listed(self.uses(rows), len(rows.schema))
        hidden = {j: use.hidden_by for j, use in read.items() if use.hidden_by}
        return gather(rows, {j: use.cuts for j, use in read.items()}, hidden)


def listed(uses: Uses, width: int) -> dict[int, Use]:
    return {j: use for j in range(width) if (use := uses(j)) is not None}


def hidden_by(name: str) -> Uses:
    use = Use(hidden_by=name)
    return lambda j: use


def merged(found: Iterable[tuple[int, Use | None]]) -> Uses:
    """One use a column, from all the places that read it."""
    groups: dict[int, list[Use]] = {}
    for j, use in found:
        if use is not None:
            groups.setdefault(int(j), []).append(use)
    return {j: _union(group) for j, group in groups.items()}.get


def declared_uses(inputs: Inputs) -> Uses:
    """What a model says of its columns before it has seen rows: their kinds, but no cuts."""
    numeric = set(inputs.numeric)
    return lambda j: Use(
        numeric=j in numeric, categories=inputs.categories.get(j), as_dtype=j in inputs.categories
    )


def with_kinds(inputs: Inputs, uses: Uses) -> Inputs:
    read = listed(uses, inputs.count or 0)
    categories = {j: use.categories for j, use in read.items() if use.categories is not None}
    numeric = [j for j, use in read.items() if use.numeric and j not in categories]
    return replace(inputs, categories=categories, numeric=numeric)


def inner_uses(predictor: Predictor, make_rows: Callable[[], Table]) -> Uses:
    """The uses of a model inside another, whichever adapter took it."""
    if isinstance(predictor, BlackBox):
        return hidden_by(predictor.name)
    rows = make_rows()
    predictor = predictor.bind(rows)
    if isinstance(predictor, Composite):
        return predictor.uses(rows)
    source = predictor.capability(HyperplaneSource)  # type: ignore[type-abstract]
    if source is None:
        return hidden_by(predictor.name)
    found = source.hyperplanes(rows)
    hider = None if found.own else predictor.name
    return {j: Use(cuts, hider) for j, cuts in enumerate(found.cuts) if j not in found.ignored}.get


def _union(group: list[Use]) -> Use:
    if len(group) == 1:
        return group[0]
    known = [use.categories for use in group if use.categories is not None]
    return Use(
        np.unique(np.concatenate([use.cuts for use in group])),
        next((use.hidden_by for use in group if use.hidden_by), None),
        any(use.numeric for use in group),
        list(dict.fromkeys(value for values in known for value in values)) if known else None,
        all(use.as_dtype for use in group),
    )
