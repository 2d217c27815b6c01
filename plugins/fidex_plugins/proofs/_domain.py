"""The inputs that a proof is about, and how users write bounds and categories."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core import Condition, DataError, OptionError, Reference, RuleError, Table, listing
from fidex_core.capabilities import checked_trees
from fidex_core.options import refusal
from fidex_plugins.proofs._values import Array, Group, Region, Values, values_of

# True for all that the option can mean, False for none, or names. None leaves it to the model.
Names = bool | Collection[Any] | None
OPTIONS = ("gaps", "whole", "dummies")
_MOST_NAMED = 30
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
    def values(self) -> Values:
        return values_of(self.reference)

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
        schema = self.reference.rows.schema
        names = given if isinstance(given, Collection) else ()
        if isinstance(given, str):
            starts = tuple(given + separator for separator in "_=:. ")
            names = [name for name in schema.names if name.startswith(starts)]
        group = tuple(sorted(set(map(schema.position, names))))
        if len(group) < 2:
            expected = "the start of the columns' names, as 'job' of job_a and job_b, or their list"
            raise refusal("A group in dummies", given, expected)
        if not self.are_choices(group, self.reference.rows.columns(group)):
            raise OptionError(
                f"dummies takes {listing(names)} for one choice, but a reference row has more "
                "than one of them on, or a value that is neither on nor off."
            )
        return group

    def are_choices(self, group: Group, cells: Array) -> bool:
        """Whether each row has at most one of these dummy columns on, and the others off."""
        off, on = self.values.switches(group)
        return bool(((cells == off) | (cells == on)).all() and (cells != off).sum(axis=1).max() < 2)

    @cached_property
    def _whole(self) -> list[int]:
        seen = {j for j in self.values.numbers if self.values.whole[j]}
        found = self.values.integers if self.whole is None else set()
        for j in set(named := self._named(self.whole)) - seen:
            name = self.reference.rows.schema.names[j]
            raise OptionError(f"whole names {name!r}, but the rows hold other values there.")
        return sorted(found.union(seen if self.whole is True else named).difference(*self.groups))

    @cached_property
    def _gaps(self) -> list[int]:
        """A group of dummy columns has its gap, in which all are off, at its first column."""
        every = range(len(self.reference.rows.schema))
        allowed = set(every if self.gaps in (None, True) else self._named(self.gaps))
        refusing = checked_trees(self.reference).trees.refuses_missing
        taken = allowed.difference(refusing, *self.groups)
        return sorted(taken | {group[0] for group in self.groups if allowed & set(group)})

    def _named(self, option: Names) -> list[int]:
        names = option if isinstance(option, Collection) else ()
        return [j for name in names for j in self.reference.made_up.positions(name)]

    @cached_property
    def _ranges(self) -> list[Condition]:
        schema, found = self.values.rows.schema, []
        for name, ends in (self.ranges or {}).items():
            known = schema.features[j := schema.position(name)].categories
            if known and isinstance(ends, Collection) and not isinstance(ends, str) and len(ends):
                listed = [category_called(name, value, known) for value in ends]
                found.append(Condition(name, categories=listed, missing=True))
            else:
                # A range that holds no value is a slip, which must not pass for its gap alone.
                c = between(name, schema.features[j].kind, ends)
                low, high = np.array([[c.low], [c.high]])
                first, last = self.values.domain(j).ends(low, high, j in self._whole)
                found.append(replace(c, missing=bool(first <= last)))
        return found

    @cached_property
    def region(self) -> Region:
        region = Region.like_the_data(self.values)
        gaps, whole = np.zeros((2, len(region.gaps)), dtype=bool)
        gaps[self._gaps] = whole[self._whole] = True
        one_on = {g for g in self.groups if not gaps[g[0]] and not self.values.shows_none(g)}
        wider = replace(region, gaps=gaps, whole=whole, listed=self.values.codes, one_on=one_on)
        return wider.narrowed(self._ranges)

    def holds(self, rows: Table) -> Array:
        """Which of these rows are in the domain. One that is no valid choice fails them all."""
        region, cells = self.region, rows.values.astype(np.float64)
        inside = region.holds(range(cells.shape[1]), cells)
        inside &= ~(cells[:, region.whole] % 1 > 0).any(axis=1)
        for group in self.groups:
            own = cells[:, group]
            inside &= region.holds(group, own) & self.are_choices(group, own)
        return inside

    @cached_property
    def narrowings(self) -> dict[str, Any]:
        """The options that would rule out inputs which the rows do not show."""
        schema, dummies = self.reference.rows.schema, self.dummies or True
        ranges = {schema.names[j]: schema.features[j].categories for j in self.values.others}
        ranges |= self.ranges or {}
        options: Any = {"gaps": False, "whole": True, "dummies": dummies, "ranges": ranges}
        narrowed = {name: replace(self, **{name: value}) for name, value in options.items()}
        return {name: options[name] for name in options if narrowed[name]._key != self._key}

    @property
    def _key(self) -> tuple[Any, ...]:
        return self._gaps, self._whole, self.groups, list(self.ranges or ())

    def _names(self, columns: Iterable[int]) -> list[str]:
        return [self.reference.rows.schema.names[j] for j in columns]

    @property
    def terms(self) -> dict[str, Any]:
        """What a mark records of it, besides its text."""
        whole, dummies = self._names(self._whole), list(map(self._names, self.groups))
        terms = {"ranges": self.ranges, "whole": whole, "dummies": dummies}
        gaps = {} if self.gaps in (None, True) else {"gaps": self._names(self._gaps)}
        return {name: value for name, value in terms.items() if value} | gaps

    @cached_property
    def text(self) -> str:
        """It completes "every input with"."""

        def named(columns: Iterable[int]) -> str:
            return listing(self._names(columns), _MOST_NAMED)

        values = self.values
        parts = [f"whole numbers in {named(self._whole)}"] * bool(self._whole)
        typed = set(values.numbers).difference(values.integers, *self.groups).union(self._whole)
        for dtype in dict.fromkeys(values.dtypes[sorted(typed)].tolist()):
            own = (j for j in sorted(typed) if values.dtypes[j] == dtype)
            parts += [f"{dtype} values in {named(own)}"] * (np.dtype(dtype).itemsize < 8)
        if any(len(codes) and j not in values.others for j, codes in values.codes.items()):
            but = f", except in {named(values.others)}" * bool(values.others)
            parts.append(f"known categories only{but}")
        for group in self.groups:
            count = "exactly" if group in self.region.one_on else "at most"
            parts.append(f"{count} one of the dummy columns {named(group)} on")
        gaps = sorted(set(self._gaps).difference(*self.groups))
        if gaps and self.gaps in (None, True):
            parts.append("missing values allowed wherever the model takes them")
        else:
            only = f"missing values allowed in {named(gaps)} only"
            parts.append(only if gaps else "no missing values")
        for (name, ends), c in zip((self.ranges or {}).items(), self._ranges, strict=True):
            sides = zip(("from", "up to" if c.side == "below" else "to"), ends, strict=False)
            words = " ".join(f"{word} {end}" for word, end in sides if end not in _NO_END)
            if words or c.categories:
                among = f"among {listing(c.listed, len(c.listed))}"
                parts.append(f"{name!r} {among if c.categories else words}")
        return "; ".join(parts)


def between(name: str, kind: str, ends: Any) -> Condition:
    """`ends[0] <= x <= ends[1]`, or a gap. Either end may be None."""
    if kind == "category":
        raise refusal(f"The range of {name!r}", ends, "a list of its categories")
    if isinstance(ends, Sequence | np.ndarray) and not isinstance(ends, str) and len(ends) == 2:
        with suppress(RuleError):
            low, high = (
                far if end is None else number_of(name, kind, end)
                for end, far in zip(ends, (-math.inf, math.inf), strict=True)
            )
            return Condition(name, math.nextafter(low, -math.inf), high, missing=True)
    raise refusal(f"The range of {name!r}", ends, "(low, high), in that order")


def number_of(name: str, kind: str, value: Any) -> float:
    """A bound as rules hold it. Dates, times and durations may be text."""
    import pandas as pd

    read: Any = {
        "date": datetime.fromisoformat,
        "time": time.fromisoformat,
        "duration": pd.Timedelta,
    }
    try:
        value = read.get(kind, float)(value) if isinstance(value, str) else value
    except ValueError as error:
        raise RuleError(f"{value!r} is no {kind}, as {name!r} needs: {error}") from None
    is_lowest = isinstance(value, float) and value == -math.inf
    return -math.inf if is_lowest else Condition(name, high=value).high


def category_called(name: str, value: Any, known: Collection[Any]) -> Any:
    """The category that is `value`, or is typed so."""
    for same in (lambda c: c == value, lambda c: str(c) == str(value)):
        if found := list(filter(same, known)):
            return found[0]
    raise DataError(f"{name!r} has no category {value!r}. Its categories are {listing(known)}.")


def dummy_levels(group: str, names: Sequence[str]) -> dict[str, int]:
    """The place of each dummy column, by its name and by what follows the group's in it."""
    short = {name.removeprefix(group).lstrip("_=:. "): k for k, name in enumerate(names)}
    return short | {name: k for k, name in enumerate(names)}
