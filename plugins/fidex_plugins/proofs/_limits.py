"""What a contrast may do to each feature, and what that costs."""

import math
from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any

import numpy as np

from fidex_core import Condition, OptionError, Reference, RuleError
from fidex_core.options import number, refusal
from fidex_plugins.proofs._domain import between, category_called, number_of
from fidex_plugins.proofs._values import Array, Group, Region, values_of

_EXPECTED = "'increase', 'decrease', a range (low, high), or a list of values"
_LEAST_COST, _MOST_COST = 0.001, 1e6


class Limits:
    """A feature may always keep its value, and is never made missing.

    `costs` holds that of a change to each column, scaled to the smallest whole numbers.
    """

    def __init__(
        self, reference: Reference, fixed: Collection[str], limits: Any, costs: Any
    ) -> None:
        if not isinstance(limits, Mapping | None):
            raise refusal("limits", limits, "a dict such as {'age': 'increase'}")
        self._reference, self._values = reference, values_of(reference)
        self._schema = self._values.rows.schema
        self._fixed = {self._schema.position(name) for name in fixed}
        self._directions: dict[int, str] = {}
        self._orders: dict[int, Sequence[Any]] = {}
        self._conditions: dict[int, list[Condition]] = {}
        # The numbers that may take a few values only, and the dummy groups that a limit names.
        self.listed: dict[int, Array] = {}
        self.groups: list[Group] = []
        self._gap_codes = {}
        for j, code in reference.predictor.inputs.gap_codes.items():
            codes = self._schema.features[j].codes
            # Where 0 stands for a gap, it is still how a flag is turned off.
            is_flag = code == 0 and np.isin(self._values.rows.distinct(j), (0, 1)).all()
            if not is_flag and (code in codes or not (codes or isinstance(code, str))):
                self._gap_codes[j] = float(codes.get(code, code))
        for name, limit in (limits or {}).items():
            self._read(name, reference.made_up.positions(name), limit)
        self.costs = self._read_costs({} if costs is None else costs)

    def _read_costs(self, costs: Any) -> Array:
        if not isinstance(costs, Mapping):
            raise refusal("costs", costs, "a dict such as {'debt': 2}")
        found = np.ones(len(self._schema))
        for name, cost in costs.items():
            if number(f"The cost of {name!r}", cost, _MOST_COST) < _LEAST_COST:
                raise refusal(f"The cost of {name!r}", cost, f"at least {_LEAST_COST}")
            found[list(self._reference.made_up.positions(name))] = cost
        steps = np.round(found / _LEAST_COST).astype(np.int64)
        return np.asarray(steps / np.gcd.reduce(steps))

    def prices(self, columns: Sequence[int], levels: Array, row: Array) -> Array:
        """For each row of values for the `columns`, its cost, and after the point its size.

        The sizes of a way add up to less than 1. A number that is not round counts as a big change.
        """
        j, own = columns[0], row[list(columns)]
        changed = (levels != own) & ~(np.isnan(levels) & np.isnan(own))
        sizes: Any = 0.5
        if len(columns) == 1 and self._schema.features[j].kind != "category":
            sizes = np.nan_to_num(self._values.distances(j, row[j], levels[:, 0]))
            if j not in self.listed:
                sizes += 0.5 * (self._values.domain(j).rounded(levels[:, 0]) != levels[:, 0])
        total = changed @ self.costs[list(columns)] + sizes / (3 * len(row))
        return np.where(changed.any(axis=1), total, 0)

    def _read(self, name: str, columns: tuple[int, ...], limit: Any) -> None:
        j, feature = columns[0], self._schema.features[columns[0]]
        is_ordered = len(columns) == 1 and feature.kind != "category"
        if isinstance(limit, str) and limit.lower() in ("increase", "decrease"):
            if not is_ordered:
                self._orders[j] = self._order_of(name, columns, limit)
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
            if not isinstance(limit, Set) and len(listed) == 2:
                self._refuse_if_like_a_range(j, *listed)
        elif len(columns) == 1:
            known = [category_called(name, value, feature.categories) for value in listed]
            self._conditions[j] = [Condition(name, categories=known)]
        else:
            self._read_dummies(name, columns, listed)

    def _order_of(self, name: str, columns: tuple[int, ...], limit: str) -> Sequence[Any]:
        if len(columns) == 1 and (order := self._values.order(columns[0])):
            return order
        expected = "a list, as neither the column's type nor an encoder orders its values"
        raise refusal(f"The limit on {name!r}", limit, expected)

    def _refuse_if_like_a_range(self, j: int, one: Any, other: Any) -> None:
        """Two values pass only where they are all that a range between them would hold."""
        known, ends = self._values.rows.distinct(j), self.listed[j]
        inside = known[(ends[0] <= known) & (known <= ends[-1])]
        is_next = np.ptp(ends) <= 1 and not (np.r_[known, ends] % 1).any()
        if len(ends) == 2 and not is_next and not np.array_equal(inside, ends):
            raise OptionError(
                f"The limit on {self._schema.names[j]!r} may be a range or two values. Write "
                f"({one}, {other}) for the range, which is {one}..{other} on the command line, or "
                f"{{{one}, {other}}} for the two."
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
            order, own = list(self._orders[j]), feature.categories[int(value) :][:1]
            place = order.index(own[0]) if own and own[0] in order else None
            further = [] if place is None else order[place:] if rises else order[:place]
            return Condition(feature.name, categories=further)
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
