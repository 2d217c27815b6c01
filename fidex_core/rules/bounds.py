"""Short printed forms of exact bounds."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import NamedTuple

import numpy as np

_FEWEST_DIGITS = 3
_LARGEST_PLAIN = 1e15
# Microseconds in each unit that a date may be printed in.
_DATE_UNITS = (("D", 86_400_000_000), ("m", 60_000_000), ("s", 1_000_000), ("us", 1))


class Printed(NamedTuple):
    """A bound as people see it. `goes_left` tells `x <= text` from `x < text`."""

    text: str
    goes_left: bool = True


def print_number(bound: float, below: float, above: float, whole: bool) -> Printed:
    """The short form of `bound` that still separates its neighbours, `below <= bound < above`.

    `whole` says that the feature holds only whole numbers.
    """
    if whole and abs(bound) < _LARGEST_PLAIN:
        if 0 < math.ceil(bound) - bound < 1e-6 * max(1, abs(bound)) < 0.25:
            return Printed(str(math.ceil(bound)), goes_left=False)
        return Printed(str(math.floor(bound)))
    for short in _roundings(bound):
        if below <= short <= above and math.isfinite(short):
            # Equality goes to the side on which the exact bound puts that number.
            return Printed(number_text(short), goes_left=short <= bound)
    return Printed(number_text(bound))


def print_date(bound: float, below: float, above: float) -> Printed:
    """The same for microseconds since 1970, in the largest unit that will do."""
    for unit, size in _DATE_UNITS:
        count = math.floor(bound) // size
        for short in (count * size, (count + 1) * size):
            if below <= short <= above:
                text = np.datetime_as_string(np.datetime64(short, "us"), unit=unit)  # type: ignore[call-overload]
                return Printed(str(text).replace("T", " "), goes_left=short <= bound)
    return Printed(number_text(bound))


def number_text(number: float) -> str:
    """The fewest digits that read back as this very number."""
    return repr(number + 0.0).removesuffix(".0")


def _roundings(bound: float) -> Iterator[float]:
    if abs(bound) < 1e-30:
        yield 0.0
    # Digits before the point cost nothing to print, so keep them all.
    integer_digits = len(str(int(abs(bound)))) if abs(bound) < _LARGEST_PLAIN else 0
    for digits in range(max(_FEWEST_DIGITS, integer_digits), 17):
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING):
            yield float(Context(prec=digits, rounding=rounding).create_decimal_from_float(bound))
