"""What a contrast may do to each feature, and what that costs."""

import math
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from itertools import dropwhile
from typing import Any

import numpy as np

from fidex_core import Condition, OptionError, Reference, RuleError
from fidex_core.options import number, refusal
from fidex_plugins.proofs._domain import between, category_called, dummy_levels, number_of
from fidex_plugins.proofs._values import Array, Group, Region, differ, values_of

_EXPECTED = "'increase', 'decrease', a range (low, high), or a list of values"
_LEAST_COST, _MOST_COST = 0.001, 1e6


class Limits:
    """A feature may always keep its value, and is never made missing.

    `costs` holds that of a change to each column, scaled to the smallest whole numbers. `groups`
    are the dummy groups that a limit names.
    """

    def __init__(
        self, reference: Reference, fixed: Collection[str], limits: Any, costs: Any
    ) -> None:
        if not isinstance(limits, Mapping | None):
            raise refusal("limits", limits, "a dict such as {'age': 'increase'}")
        self._positions, self._values = reference.made_up.positions, values_of(reference)
        self._schema, region = self._values.rows.schema, Region.like_the_data(self._values)
        for j, code in reference.predictor.inputs.gap_codes.items():
            codes = self._schema.features[j].codes
            # Where 0 stands for a gap, it is still how a flag is turned off.
            is_flag = code == 0 and np.isin(self._values.rows.distinct(j), (0, 1)).all()
            if not is_flag and (code in codes or not (codes or isinstance(code, str))):
                region.gap_codes[j] = codes.get(code, code)
        self._rises: dict[int, bool] = {}
        self.groups: list[Group] = []
        # No gap is ever allowed, so "is missing" leaves no other value at all.
        self._conditions, self._listed = list(map(Condition.is_missing, fixed)), region.listed
        for name, limit in (limits or {}).items():
            self._read(name, limit)
        one_on = {g for g in reference.made_up.dummies if not self._values.shows_none(g)}
        self._region = replace(region.narrowed(self._conditions), one_on=one_on | {*self.groups})
        self.costs = self._read_costs({} if costs is None else costs)

    def _read_costs(self, costs: Any) -> Array:
        if not isinstance(costs, Mapping):
            raise refusal("costs", costs, "a dict such as {'debt': 2}")
        found = np.ones(len(self._schema))
        for name, cost in costs.items():
            if number(f"The cost of {name!r}", cost, _MOST_COST) < _LEAST_COST:
                raise refusal(f"The cost of {name!r}", cost, f"at least {_LEAST_COST}")
            found[list(self._positions(name))] = cost
        steps = np.round(found / _LEAST_COST).astype(np.int64)
        return np.asarray(steps / np.gcd.reduce(steps))

    def prices(self, columns: Sequence[int], levels: Array, row: Array) -> Array:
        """For each row of values for the `columns`, its cost, and after the point its size.

        The sizes of a way add up to less than 1. A number that is not round counts as a big change.
        """
        j, changed = columns[0], differ(levels, row[list(columns)])
        sizes: Any = 0.5
        if self._values.is_number(columns):
            domain, ends = self._values.domain(j), levels[:, 0]
            # Beyond the data no row is passed, but nearer is still better.
            known = self._values.rows.distinct(j)
            apart = np.nan_to_num(abs(ends - row[j])) / ((len(known) and np.ptp(known)) or 1)
            sizes = domain.distance(row[j], ends) + 1e-3 * apart / (1 + apart)
            sizes += 0.5 * (j not in self._listed) * (domain.rounded(ends) != ends)
        total = changed @ self.costs[list(columns)] + sizes / (3 * len(row))
        return np.where(changed.any(axis=1), total, 0)

    def _read(self, name: str, limit: Any) -> None:
        columns, title = self._positions(name), f"The limit on {name!r}"
        feature, is_number = self._schema.features[j := columns[0]], self._values.is_number(columns)
        if isinstance(limit, str) and limit.lower() in ("increase", "decrease"):
            if not is_number and (len(columns) > 1 or not self._values.order(j)):
                expected = "a list, as neither the column's type nor an encoder orders its values"
                raise refusal(title, limit, expected)
            self._rises[j] = limit.lower() == "increase"
            return
        listed: Any = [limit] if isinstance(limit, str) and not is_number else limit
        if not isinstance(listed, Collection) or isinstance(listed, Mapping | str):
            raise refusal(title, limit, _EXPECTED)
        if is_number and isinstance(limit, tuple):
            self._conditions.append(between(name, feature.kind, limit))
        elif is_number:
            try:
                self._listed[j] = np.unique([number_of(name, feature.kind, v) for v in listed])
            except RuleError:
                raise refusal(title, limit, _EXPECTED) from None
            if not isinstance(limit, Set) and len(listed) == 2:
                self._refuse_if_like_a_range(j, *listed)
        elif len(columns) == 1:
            known = [category_called(name, value, feature.categories) for value in listed]
            self._conditions.append(Condition(name, categories=known))
        else:
            levels = dummy_levels(name, [self._schema.names[k] for k in columns])
            chosen = {levels[category_called(name, value, levels)] for value in listed}
            self.groups.append(columns)
            for k, ends in enumerate(self._values.switches(columns).T):
                self._listed[columns[k]] = ends[: 1 + (k in chosen)]

    def _refuse_if_like_a_range(self, j: int, one: Any, other: Any) -> None:
        """Two values pass only where they are all that a range between them would hold."""
        known, ends = self._values.rows.distinct(j), self._listed[j]
        inside = known[(ends[0] <= known) & (known <= ends[-1])]
        is_next = np.ptp(ends) <= 1 and not (np.r_[known, ends] % 1).any()
        if len(ends) == 2 and not is_next and not np.array_equal(inside, ends):
            raise OptionError(
                f"The limit on {self._schema.names[j]!r} may be a range or two values. Write "
                f"({one}, {other}) for the range, which is {one}..{other} on the command line, or "
                f"{{{one}, {other}}} for the two."
            )

    def region(self, row: Array) -> Region:
        """It is like the data."""
        sides = (self._side(j, row[j], rises) for j, rises in self._rises.items())
        return replace(self._region.narrowed(sides), kept=row)

    def _side(self, j: int, value: float, rises: bool) -> Condition:
        feature = self._schema.features[j]
        if feature.kind == "category":
            order = list(self._values.order(j) or ())[:: 1 if rises else -1]
            further = dropwhile(lambda category: feature.codes.get(category) != value, order)
            return Condition(feature.name, categories=list(further))
        if not math.isfinite(value):
            return Condition.is_missing(feature.name)
        ends = (math.nextafter(value, -math.inf), math.inf) if rises else (-math.inf, value)
        return Condition(feature.name, *ends)
