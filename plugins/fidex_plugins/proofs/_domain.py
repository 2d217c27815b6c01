"""The inputs that a proof is about, and the limits that users put on features."""

import datetime
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core import Condition, DataError, OptionError, Reference, RuleError, Table, listing
from fidex_core.capabilities import checked_trees
from fidex_core.options import refusal
from fidex_plugins.proofs._values import Array, Group, Region, values_of

# True for all that the option can mean, False for none, or names. None leaves it to the model.
Names = bool | Collection[Any] | None
OPTIONS = ("gaps", "whole", "dummies")
_NO_END = None, -math.inf, math.inf


@dataclass(frozen=True, eq=False)
class ProofDomain:
    """All that the model takes, less what the types of the columns and these options rule out."""

    reference: Reference
    ranges: Mapping[str, Any] | None = None
    gaps: Names = None
    whole: Names = None
    dummies: Names = None

    def __post_init__(self) -> None:
        if not isinstance(self.ranges, Mapping | None):
            raise refusal("ranges", self.ranges, "a dict such as {'age': (18, 100)}")
        for name in OPTIONS:
            value = getattr(self, name)
            if isinstance(value, str) or not isinstance(value, bool | Collection | None):
                raise refusal(name, value, "True, False or a list of names")

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        """The groups of dummy columns, of which at most one is on."""
        if not isinstance(self.dummies, Collection):
            return tuple(self.reference.made_up.dummies) if self.dummies else ()
        groups = sorted(map(self.group, self.dummies))
        if len(set().union(*groups)) < sum(map(len, groups)):
            raise refusal("dummies", self.dummies, "groups that share no column")
        return tuple(groups)

    def group(self, given: Any) -> Group:
        """The dummy columns of these names, or of names that start so."""
        values, schema = values_of(self.reference), self.reference.rows.schema
        names = given if isinstance(given, Collection) else ()
        if isinstance(given, str):
            starts = tuple(given + separator for separator in "_=:. ")
            names = [name for name in schema.names if name.startswith(starts)]
        group = tuple(sorted(set(map(schema.position, names))))
        if len(group) < 2:
            expected = "the start of the columns' names, as 'job' of job_a and job_b, or their list"
            raise refusal("A group in dummies", given, expected)
        if not self.are_choices(group, values.rows.columns(group)):
            raise OptionError(
                f"dummies takes {listing(names)} for one choice, but a reference row has more "
                "than one of them on, or a value that is neither on nor off."
            )
        return group

    def are_choices(self, group: Group, cells: Array) -> bool:
        """Whether each row has at most one of these dummy columns on, and the others off."""
        off, on = self.reference.made_up.switches(group)
        return bool(((cells == off) | (cells == on)).all() and (cells != off).sum(axis=1).max() < 2)

    @cached_property
    def _whole(self) -> list[int]:
        values, names = values_of(self.reference), self.reference.rows.schema.names
        found = set(values.integers) if self.whole is None or self.whole is True else set()
        if self.whole is True:
            found |= {j for j in values.numbers if values.domain(j).is_whole}
        for j in self._named(self.whole):
            if j not in values.numbers or not values.domain(j).is_whole:
                raise OptionError(
                    f"whole names {names[j]!r}, but the rows hold other values there."
                )
            found.add(j)
        return sorted(found.difference(*self.groups))

    @cached_property
    def _gaps(self) -> set[int]:
        """A group of dummy columns has its gap, in which all are off, at its first column."""
        every = range(len(self.reference.rows.schema))
        allowed = set(every if self.gaps in (None, True) else self._named(self.gaps))
        taken = allowed.difference(checked_trees(self.reference).trees.refuses_missing)
        return taken.difference(*self.groups) | {g[0] for g in self.groups if allowed & set(g)}

    def _named(self, option: Names) -> list[int]:
        names = option if isinstance(option, Collection) else ()
        return [j for name in names for j in self.reference.made_up.positions(name)]

    @cached_property
    def _ranges(self) -> list[Condition]:
        values, found = values_of(self.reference), []
        for name, ends in (self.ranges or {}).items():
            known = values.rows.schema.features[j := values.rows.schema.position(name)].categories
            if known and isinstance(ends, Collection) and not isinstance(ends, str) and len(ends):
                listed = [category_called(name, value, known) for value in ends]
                found.append(Condition(name, categories=listed, missing=True))
            else:
                # A range that holds no value is a slip, which must not pass for its gap alone.
                c = between(self.reference, name, ends)
                low, high = np.array([c.low, c.high])
                first, last = values.domain(j).ends(low, high, j in self._whole)
                found.append(replace(c, missing=bool(first <= last)))
        return found

    def region(self, conditions: Sequence[Condition]) -> Region:
        values = values_of(self.reference)
        found: dict[int, list[Condition]] = {}
        for condition in (*conditions, *self._ranges):
            found.setdefault(values.rows.schema.position(condition.feature), []).append(condition)
        return Region(values, found, self._gaps, set(self._whole))

    def holds(self, rows: Table) -> Array:
        """Which of these rows are in the domain. One that is no valid choice fails them all."""
        region, cells = self.region(()), rows.values.astype(np.float64)
        doubted = {*np.flatnonzero(np.isnan(cells).any(axis=0)).tolist(), *region.conditions}
        inside = np.asarray(~(cells[:, self._whole] % 1 > 0).any(axis=1))
        for columns in (*self.groups, *zip(doubted)):
            inside &= region.admits(columns, cells[:, columns])
        return inside & all(self.are_choices(group, cells[:, group]) for group in self.groups)

    @cached_property
    def narrowings(self) -> dict[str, dict[str, Any]]:
        """Options that would rule out inputs which the rows do not show, by what those hold."""
        values, schema = values_of(self.reference), self.reference.rows.schema
        listed = {schema.names[j]: schema.features[j].categories for j in values.others}
        options: dict[str, dict[str, Any]] = {
            "a missing value": {"gaps": False},
            "a fraction": {"whole": True},
            "dummy columns that are no valid choice": {"dummies": self.dummies or True},
            "a category that no row has": {"ranges": {**listed, **(self.ranges or {})}},
        }
        return {what: o for what, o in options.items() if replace(self, **o)._key != self._key}

    @property
    def _key(self) -> tuple[Any, ...]:
        return self._gaps, self._whole, self.groups, self._ranges

    @cached_property
    def terms(self) -> dict[str, Any]:
        """What a mark records of it."""
        names = self.reference.rows.schema.names
        terms: dict[str, Any] = {
            "ranges": self.ranges,
            "whole": [names[j] for j in self._whole],
            "dummies": [[names[j] for j in group] for group in self.groups],
        }
        gaps = {} if self.gaps in (None, True) else {"gaps": [names[j] for j in sorted(self._gaps)]}
        return {name: value for name, value in terms.items() if value} | gaps

    @cached_property
    def text(self) -> str:
        """It completes "every input with"."""
        values, names = values_of(self.reference), self.reference.rows.schema.names
        parts = [f"whole numbers in {listing(names[j] for j in self._whole)}"] * bool(self._whole)
        typed = set(values.numbers).difference(values.integers, *self.groups).union(self._whole)
        narrow: dict[Any, list[str]] = {}
        for j in sorted(typed):
            if (dtype := values.domain(j).dtype).itemsize < 8:
                narrow.setdefault(dtype, []).append(names[j])
        parts += [f"{dtype.name} values in {listing(held)}" for dtype, held in narrow.items()]
        if any(
            f.categories and j not in values.others
            for j, f in enumerate(values.rows.schema.features)
        ):
            but = f", except in {listing(names[j] for j in values.others)}" * bool(values.others)
            parts.append(f"known categories only{but}")
        for group in self.groups:
            has_none = group[0] in self._gaps or values.shows_none(group)
            count = "at most" if has_none else "exactly"
            parts.append(f"{count} one of the dummy columns {listing(names[j] for j in group)} on")
        gaps = [names[j] for j in sorted(self._gaps.difference(*self.groups))]
        if gaps and self.gaps in (None, True):
            parts.append("missing values wherever the model takes them")
        else:
            parts.append(f"missing values in {listing(gaps)} only" if gaps else "no missing values")
        for (name, ends), c in zip((self.ranges or {}).items(), self._ranges, strict=True):
            sides = zip(("from", "up to" if c.side == "below" else "to"), ends, strict=False)
            words = " ".join(f"{word} {end}" for word, end in sides if end not in _NO_END)
            if words or c.categories:
                parts.append(f"{name!r} {f'among {listing(c.listed)}' if c.categories else words}")
        return "; ".join(parts)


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
