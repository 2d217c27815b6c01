"""A test on one feature."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from fidex_core._util.wording import printable
from fidex_core.data.schema import Plain, Schema, plain, sort_key
from fidex_core.data.times import to_microseconds
from fidex_core.errors import RuleError
from fidex_core.rules.bounds import Printed, PrintedWhole, print_in_full, read_printed

_NUMERAL = re.compile(r"\s*[-+]?[\d.][-+.:,/ \de]*")
# What would blur a category in a list, and alone after an equals sign.
_UNCLEAR = re.compile(r"^$|^\s|\s$|, ")
_UNCLEAR_ALONE = re.compile(_UNCLEAR.pattern + r"|[<>=]| (AND|THEN|or|adds|subtracts) ")


@dataclass(frozen=True, repr=False)
class Condition:
    """`low < x <= high`, or membership of a set of categories, on the feature of this name.

    `negated` turns the set into "none of these", which a category never seen before satisfies.
    `missing` says whether a missing value satisfies the condition. With neither bounds nor
    categories, the condition is "is not missing". Bounds may be dates, times or durations.
    """

    feature: str
    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    categories: Collection[Plain] | None = None
    negated: bool = False
    missing: bool = False
    # Short forms of the two bounds, set when the rule is scored on reference rows.
    _printed: tuple[Printed | None, Printed | None] = field(
        default=(None, None), compare=False, init=False
    )

    def __post_init__(self) -> None:
        (low, low_text), (high, high_text) = self._bound(self.low), self._bound(self.high)
        settled: dict[str, Any] = {"low": low, "high": high, "_printed": (low_text, high_text)}
        if not low < high:
            raise RuleError(
                f"The condition on {self.feature!r} needs low < high, but has {low} and {high}."
            )
        if self.categories is not None:
            is_set = isinstance(self.categories, Iterable) and not isinstance(self.categories, str)
            if not is_set or (low, high) != (-math.inf, math.inf):
                raise RuleError(
                    f"The condition on {self.feature!r} takes either bounds or a set of "
                    "categories, such as categories={'red'}."
                )
            settled["categories"] = frozenset(map(plain, self.categories))
        elif self.negated:
            raise RuleError(f"The condition on {self.feature!r} has no categories to negate.")
        self.__dict__.update(settled)

    def _bound(self, bound: Any) -> tuple[float, Printed | None]:
        if type(bound) is float:
            return bound, None
        if time := to_microseconds(bound):
            return time[1], print_in_full(*time)
        if not isinstance(bound, float | int | np.number):
            raise RuleError(
                f"A bound on {self.feature!r} must be a number or date, a time of day or a "
                f"duration, not {bound!r}."
            )
        try:
            return float(bound), None
        except OverflowError:
            raise RuleError(f"A bound on {self.feature!r} is too large for a float.") from None

    @classmethod
    def is_missing(cls, feature: str) -> Condition:
        """The condition that only a missing value satisfies."""
        return cls(feature, categories=(), missing=True)

    @property
    def side(self) -> str:
        """Which bounds it has: "above" a lower one, "below" an upper one, or else "between"."""
        has_low, has_high = math.isfinite(self.low), math.isfinite(self.high)
        return "between" if has_low == has_high else "above" if has_low else "below"

    @property
    def is_whole(self) -> bool:
        """Whether its bounds were shortened on rows that hold only whole numbers."""
        return PrintedWhole in map(type, self._printed)

    @property
    def listed(self) -> list[Plain]:
        """The categories, in the order in which they print."""
        return sorted(self.categories or (), key=sort_key)

    @property
    def terms(self) -> tuple[Any, ...]:
        """All that decides which values satisfy it."""
        return self.feature, self.low, self.high, self.listed, self.negated, self.missing

    def window(self, schema: Schema) -> tuple[int, int, int, int] | None:
        """Of images, the top, left, height and width of the pixel or the region that it tests."""
        j, used = schema.position(self.feature), schema.representation
        if used is not None:
            return used.window(int(used.part_of[j]))
        where = np.unravel_index(j, schema.image_shape or ())
        top, left = (int(at) for axis, at in enumerate(where) if axis != schema.channel_axis)
        return top, left, 1, 1

    def comparisons(self, kind: str = "number") -> dict[str, str]:
        """Its exact bounds in their shortest text, such as `{">=": "18"}`, for this `kind`."""
        ends = zip((self.low, self.high), ((">=", ">"), ("<", "<=")), strict=True)
        exact = ((print_in_full(kind, b), signs) for b, signs in ends if math.isfinite(b))
        return {signs[printed.goes_left]: printed.text for printed, signs in exact}

    def as_typed(self, kind: str = "number") -> Condition:
        """Itself, with bounds that scoring does not shorten. `kind` is that of its feature."""
        low, high = (
            printed or (print_in_full(kind, bound) if math.isfinite(bound) else None)
            for bound, printed in zip((self.low, self.high), self._printed, strict=True)
        )
        return self._with_printed(low, high)

    def as_printed(self, kind: str = "number") -> Condition:
        """The reverse: with its exact bounds moved to where they print."""
        ends = [self.low, self.high]
        for k, printed in enumerate(self._printed):
            if printed and printed.text:
                short = read_printed(kind, printed.text)[0]
                ends[k] = short if printed.goes_left else math.nextafter(short, -math.inf)
        return replace(self, low=ends[0], high=ends[1])._with_printed(*self._printed)

    def _with_printed(self, low: Printed | None, high: Printed | None) -> Condition:
        twin = object.__new__(Condition)
        twin.__dict__.update(self.__dict__, _printed=(low, high))
        return twin

    @property
    def wording(self) -> tuple[str, str, str]:
        """Its text in three pieces: before the feature's name, that name, and after it."""
        name = printable(self.feature)
        if _NUMERAL.fullmatch(name):
            name = f"column {name}"
        if Printed("") in self._printed:
            return "NOT " * (self.side == "below"), name, ""
        # "x != a or missing" would read as "neither a nor missing".
        if self.categories and len(self.categories) == 1 and not (self.negated and self.missing):
            value = _category_text(self.listed[0], _UNCLEAR_ALONE)
            before, after = "", f" {'!=' if self.negated else '='} {value}"
        elif self.categories:
            listed = ", ".join(_category_text(value, _UNCLEAR) for value in self.listed)
            before, after = "", f" {'not in' if self.negated else 'in'} {{{listed}}}"
        elif self.categories is not None and not self.negated:
            return "", name, " is missing" if self.missing else " in {}"
        elif (self.low, self.high) == (-math.inf, math.inf):
            return "", name, " is anything" if self.missing else " is not missing"
        else:
            before, after = self._interval_texts()
        return (
            (f"({before}", name, f"{after} or missing)") if self.missing else (before, name, after)
        )

    def __str__(self) -> str:
        return "".join(self.wording)

    def __repr__(self) -> str:
        return f"<Condition {self}>"

    def _interval_texts(self) -> tuple[str, str]:
        low, high = self.as_typed()._printed
        upper = f" {'<=' if high.goes_left else '<'} {high.text}" if high else ""
        if low is None:
            return "", upper
        if high is None:
            return "", f" {'>' if low.goes_left else '>='} {low.text}"
        if (low.text, low.goes_left, high.goes_left) == (high.text, False, True):
            return "", f" = {low.text}"
        return f"{low.text} {'<' if low.goes_left else '<='} ", upper


def _category_text(category: Plain, unclear: re.Pattern[str]) -> str:
    text = printable(category)
    return f'"{text}"' if unclear.search(text) else text
