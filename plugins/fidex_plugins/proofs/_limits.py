"""What a contrast may do to each feature."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fidex_core import Condition, FidexWarning, Reference, RuleError
from fidex_core.options import refusal
from fidex_plugins.proofs._domain import between, category_called, number_of
from fidex_plugins.proofs._values import Array, Group, Region, values_of

_EXPECTED = "'increase', 'decrease', a range (low, high), or a list of values"


class Limits:
    """A feature may always keep its value, and is never made missing."""

    def __init__(self, reference: Reference, fixed: Collection[str], limits: Any) -> None:
        if not isinstance(limits, Mapping | None):
            raise refusal("limits", limits, "a dict such as {'age': 'increase'}")
        self._reference, self._values = reference, values_of(reference)
        self._schema = self._values.rows.schema
        self._fixed = {self._schema.position(name) for name in fixed}
        self._directions: dict[int, str] = {}
        self._conditions: dict[int, list[Condition]] = {}
        # The numbers that may take a few values only, and the dummy groups that a limit names.
        self.listed: dict[int, Array] = {}
        self.groups: list[Group] = []
        self._gap_codes = {}
        for j, code in reference.predictor.inputs.gap_codes.items():
            codes = self._schema.features[j].codes
            if code in codes or not (codes or isinstance(code, str)):
                self._gap_codes[j] = float(codes.get(code, code))
        for name, limit in (limits or {}).items():
            self._read(name, reference.made_up.positions(name), limit)

    def _read(self, name: str, columns: tuple[int, ...], limit: Any) -> None:
        j, feature = columns[0], self._schema.features[columns[0]]
        is_ordered = len(columns) == 1 and feature.kind != "category"
        if isinstance(limit, str) and limit.lower() in ("increase", "decrease"):
            if len(columns) > 1 or any(isinstance(value, str) for value in feature.categories):
                raise refusal(
                    f"The limit on {name!r}", limit, "a list, as its values have no order"
                )
            self._directions[j] = limit.lower()
            return
        if (
            not isinstance(limit, Collection)
            or isinstance(limit, Mapping)
            or (isinstance(limit, str) and is_ordered)
        ):
            raise refusal(f"The limit on {name!r}", limit, _EXPECTED)
        listed = [limit] if isinstance(limit, str) else list(limit)
        if is_ordered and isinstance(limit, tuple):
            self._conditions[j] = [between(self._reference, name, limit)]
        elif is_ordered:
            try:
                self.listed[j] = np.unique(
                    [number_of(name, feature.kind, value) for value in listed]
                )
            except RuleError:
                raise refusal(f"The limit on {name!r}", limit, _EXPECTED) from None
            if isinstance(limit, Sequence) and len(limit) == 2:
                self._warn_if_like_a_range(j, *limit)
        elif len(columns) == 1:
            known = [category_called(name, value, feature.categories) for value in listed]
            self._conditions[j] = [Condition(name, categories=known)]
        else:
            self._read_dummies(name, columns, listed)

    def _warn_if_like_a_range(self, j: int, one: Any, other: Any) -> None:
        known, ends = self._values.rows.distinct(j), self.listed[j]
        if ((ends[0] < known) & (known < ends[-1])).any():
            warnings.warn(
                f"The limit on {self._schema.names[j]!r} is a list, so it allows only those two "
                f"values. Write ({one!r}, {other!r}) for a range, or {{{one!r}, {other!r}}} for "
                "the two.",
                FidexWarning,
                stacklevel=2,
            )

    def _read_dummies(self, name: str, columns: tuple[int, ...], listed: list[Any]) -> None:
        names = self._schema.names
        levels = {names[j].removeprefix(name).lstrip("_=:. "): j for j in columns}
        levels |= {names[j]: j for j in columns}
        chosen = {levels[category_called(name, value, levels)] for value in listed}
        self.groups.append(columns)
        for j, (off, on) in zip(columns, self._values.source.switches(columns).T, strict=True):
            self.listed[j] = np.array([off, on] if j in chosen else [off])

    def region(self, row: Array) -> Region:
        """It is like the data."""
        found = {j: list(conditions) for j, conditions in self._conditions.items()}
        for j in self._fixed:
            # No gap is ever allowed, so "is missing" leaves no other value at all.
            found.setdefault(j, []).append(Condition.is_missing(self._schema.names[j]))
        for j, direction in self._directions.items():
            found.setdefault(j, []).append(self._side(j, row[j], direction))
        return Region(self._values, found, listed=self.listed, kept=row, gap_codes=self._gap_codes)

    def _side(self, j: int, value: float, direction: str) -> Condition:
        feature, rises = self._schema.features[j], direction == "increase"
        if not math.isfinite(value):
            return Condition.is_missing(feature.name)
        if feature.kind == "category":
            own: Any = feature.categories[min(int(value), len(feature.categories) - 1)]
            return Condition(
                feature.name,
                categories=[c for c in feature.categories if c == own or (c > own) == rises],
            )
        return (
            Condition(feature.name, math.nextafter(value, -math.inf))
            if rises
            else Condition(feature.name, high=value)
        )

    def levels(self, columns: tuple[int, ...], region: Region) -> Array | None:
        """The values that a choice may take, one row each, or None if they are a range."""
        levels = self._values.levels(columns)
        if levels is None and columns[0] in self.listed:
            levels = self.listed[columns[0]][:, None]
        elif levels is not None and columns in self.groups:
            levels = levels[:-1]
        return None if levels is None else levels[region.admits(columns, levels)]
