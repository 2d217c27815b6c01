"""Short printed forms of exact bounds."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fidex_core.data.times import DAY

_FEWEST_DIGITS = 3
_LARGEST_PLAIN = 1e15
_LATEST = 2.0**62  # microseconds that numpy can surely print
# Microseconds in each unit that a bound may be rounded to.
_SIZES = {"days": DAY, "h": 3_600_000_000, "min": 60_000_000, "s": 1_000_000, "ms": 1000, "us": 1}
_UNITS = {"date": ("days", "min", "s", "us"), "time": ("h", "min", "s", "us"), "duration": _SIZES}


class Printed(NamedTuple):
    """A bound as people see it. `goes_left` tells `x <= text` from `x < text`.

    The bound on a statement has no text.
    """

    text: str
    goes_left: bool = True


class PrintedWhole(Printed):
    """On a feature of whole numbers, where `x > 40` and `x >= 41` say the same."""


def print_number(bound: float, below: float, above: float, whole: bool) -> Printed:
    """The short form of `bound` that still separates its neighbours, `below <= bound < above`.

    `whole` says that the feature holds only whole numbers.
    """
    if whole and abs(bound) < _LARGEST_PLAIN:
        is_just_under = 0 < math.ceil(bound) - bound < 1e-6 * max(1, abs(bound)) < 0.25
        if math.floor(bound) < below or (is_just_under and math.ceil(bound) <= above):
            return PrintedWhole(str(math.ceil(bound)), goes_left=False)
        return PrintedWhole(str(math.floor(bound)))
    for short in _roundings(bound):
        if below <= short <= above and math.isfinite(short):
            # Equality goes to the side on which the exact bound puts that number.
            return Printed(_exact_text(short), goes_left=short <= bound)
    return Printed(_exact_text(bound))


@lru_cache(4096)
def print_in_full(kind: str, bound: float) -> Printed:
    """The shortest form that puts every possible value on the same side as `bound` does."""
    if kind != "number":
        return print_time(kind, bound, math.floor(bound), math.floor(bound) + 1)
    text, next_text = _exact_text(bound), _exact_text(math.nextafter(bound, math.inf))
    # A last digit saved by chance is no reason to show another number.
    is_shorter = len(next_text) + 1 < len(text) and next_text != "inf"
    return Printed(next_text, goes_left=False) if is_shorter else Printed(text)


def print_time(kind: str, bound: float, below: float, above: float) -> Printed:
    """The same for a date, a time of day or a duration, in the largest unit that will do."""
    for unit in _UNITS[kind] if abs(bound) < _LATEST else ():
        count = math.floor(bound) // _SIZES[unit]
        for short in (count * _SIZES[unit], (count + 1) * _SIZES[unit]):
            # A duration has no natural unit, so days would turn 11 hours into "0 days".
            is_near = kind != "duration" or abs(short - bound) <= abs(bound) / 10 + 1
            if below <= short <= above and is_near and (kind != "time" or 0 <= short < DAY):
                return Printed(_time_text(kind, short, unit), goes_left=short <= bound)
    return Printed(_exact_text(bound))


def _time_text(kind: str, microseconds: int, unit: str) -> str:
    if kind == "duration":
        count = microseconds // _SIZES[unit]
        return f"{count} {unit.removesuffix('s') if (count, unit) == (1, 'days') else unit}"
    shown: Any = {"days": "D", "h": "m", "min": "m"}.get(unit, unit)
    text = str(np.datetime_as_string(np.datetime64(microseconds, "us"), unit=shown))
    return text.partition("T")[2] if kind == "time" else text.replace("T", " ")


def read_printed(kind: str, text: str) -> tuple[float, float]:
    """The number that a printed bound stands for, and how far off the exact one may be."""
    if kind == "duration":
        count, unit = text.split()
        size = _SIZES.get(unit, DAY)
        return float(count) * size, size
    if kind in ("date", "time"):
        moment = np.datetime64(f"1970-01-01 {text}" if kind == "time" else text, "us")
        return float(moment.astype(np.int64)), DAY if kind == "date" else _SIZES["h"]
    return float(text), max(abs(float(text)) / 99, float(text).is_integer())


def _exact_text(number: float) -> str:
    """The fewest digits that read back as this very number."""
    return repr(number + 0.0).removesuffix(".0")


def _roundings(bound: float) -> Iterator[float]:
    if abs(bound) < 1e-30:
        yield 0.0
    # Digits before the point cost nothing to print, so keep them all.
    integer_digits = len(str(int(abs(bound)))) if abs(bound) < _LARGEST_PLAIN else 0
    for digits in range(max(_FEWEST_DIGITS, integer_digits), 17):
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING):
            yield float(Context(digits, rounding).create_decimal_from_float(bound))
