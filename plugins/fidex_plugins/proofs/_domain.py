"""The inputs that a proof is about, and the limits that users put on features."""

import datetime
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fidex_core import Condition, DataError, OptionError, Reference, RuleError, listing
from fidex_core.options import refusal
from fidex_plugins.proofs._cells.space import Region, Space


class Inputs:
    """Valid rows, within `ranges`. With `gaps=None`, gaps are where reference rows have any."""

    def __init__(
        self, reference: Reference, space: Space, ranges: Any, gaps: bool | None, whole: bool
    ) -> None:
        if not isinstance(ranges, Mapping | None):
            raise refusal("ranges", ranges, "a dict such as {'age': (18, 100)}")
        if gaps not in (None, True, False) or whole not in (True, False):
            raise OptionError("Expected gaps to be True, False or None, and whole True or False.")
        self._values, self._asked, self._whole = space.values, gaps, whole
        self._schema = schema = space.values.rows.schema
        self._ranges = {
            name: between(reference, name, ends) for name, ends in (ranges or {}).items()
        }
        self._stated = dict(ranges or {})
        grouped = {j for group in reference.made_up.dummies for j in group}
        self._takes_gaps = set(range(len(schema))) - set(space.trees.refuses_missing) - grouped
        self._gaps = {None: set(space.values.with_gaps), True: self._takes_gaps, False: set()}[gaps]

    def region(self, conditions: Sequence[Condition]) -> Region:
        found: dict[int, list[Condition]] = {}
        for condition in (*conditions, *self._ranges.values()):
            found.setdefault(self._schema.position(condition.feature), []).append(condition)
        # A rule that speaks of a gap is about gaps, though no reference row has one.
        cited = {self._schema.position(c.feature) for c in conditions if c.missing}
        gaps = self._gaps | (cited & self._takes_gaps if self._asked is None else set())
        return Region(self._values, found, gaps, self._whole)

    def __str__(self) -> str:
        """It ends the sentence "The verdict is ..."."""
        values, names = self._values, self._schema.names
        alone = [choice[0] for choice in values.source.choices if len(choice) == 1]
        numbers = [j for j in alone if self._schema.features[j].kind == "number"]
        whole = [names[j] for j in numbers if self._whole and values.is_whole(j)]
        groups = [values.source.names[values.source.choice_of[g[0]]] for g in values.source.dummies]
        gaps = [names[j] for j in sorted(self._gaps)]
        parts = [
            *([f"whole numbers in {listing(whole)}"] if whole else []),
            *(
                ["known categories only"]
                if any(f.categories for f in self._schema.features)
                else []
            ),
            *([f"one valid choice among the dummy columns of {listing(groups)}"] if groups else []),
            f"missing values in {listing(gaps)} only" if gaps else "no missing values",
            *(f"{name!r} from {ends[0]} to {ends[1]}" for name, ends in self._stated.items()),
        ]
        return f"about every input with {'; '.join(parts)}."


def between(reference: Reference, name: str, ends: Any) -> Condition:
    """`ends[0] <= x <= ends[1]`, or a gap. Either end may be None."""
    kind = reference.rows.schema.features[reference.rows.schema.position(name)].kind
    is_pair = (
        isinstance(ends, Sequence | np.ndarray) and not isinstance(ends, str) and len(ends) == 2
    )
    try:
        if kind == "category" or not is_pair:
            raise RuleError("not a range")
        low, high = (None if end is None else number_of(name, kind, end) for end in ends)
        low = -math.inf if low is None else math.nextafter(low, -math.inf)
        return Condition(name, low, math.inf if high is None else high, missing=True)
    except RuleError:
        expected = (
            "a list of its categories" if kind == "category" else "(low, high), in that order"
        )
        raise refusal(f"The range of {name!r}", ends, expected) from None


def number_of(name: str, kind: str, value: Any) -> float:
    """A bound as rules hold it. Dates, times and durations may be text."""
    import pandas as pd

    try:
        if isinstance(value, str):
            read: Any = {
                "date": datetime.datetime.fromisoformat,
                "time": datetime.time.fromisoformat,
                "duration": pd.Timedelta,
            }
            value = read.get(kind, float)(value)
    except ValueError as error:
        raise RuleError(f"{value!r} is no {kind}, as {name!r} needs: {error}") from None
    return (
        -math.inf
        if isinstance(value, float) and value == -math.inf
        else Condition(name, high=value).high
    )


def category_called(name: str, value: Any, known: Collection[Any]) -> Any:
    """The category that is `value`, or is typed so."""
    for same in (lambda c: c == value, lambda c: str(c) == str(value)):
        if found := list(filter(same, known)):
            return found[0]
    raise DataError(f"{name!r} has no category {value!r}. Its categories are {listing(known)}.")
