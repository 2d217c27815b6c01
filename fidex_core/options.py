"""Checks of the options that users give."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

from fidex_core._util.wording import listing
from fidex_core.errors import OptionError

__all__ = [
    "distinct_names",
    "number",
    "one_of",
    "refusal",
    "seconds",
    "settings",
    "threads",
    "whole",
]

Choice = TypeVar("Choice")


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= value <= most:
        raise refusal(name, value, f"a whole number {_range(least, most)}")
    return int(value)


def number(name: str, value: Any, most: float = math.inf, *, but: float | None = None) -> float:
    """A finite number from 0 to `most`. `but` leaves out one of those ends."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not 0 <= value <= most or value == but:
        exception = "" if but is None else f", other than {but}"
        raise refusal(name, value, f"a number {_range(0, most)}{exception}")
    return float(value)


def one_of(name: str, value: Any, choices: Sequence[Choice]) -> Choice:
    """The choice that is spelt as `value`, in any case: the command line reads `true` as True."""
    for choice in choices:
        if str(value).lower() == str(choice).lower():
            return choice
    raise refusal(name, value, " or ".join(map(repr, choices)))


def seconds(name: str, value: Any) -> float:
    """A time limit, which is infinite for None."""
    if value is not None and not (isinstance(value, Real) and float(value) >= 0):
        raise refusal(name, value, "seconds, or None for no limit")
    return math.inf if value is None else float(value)


def threads(n_jobs: Any) -> int:
    """The number of threads for an `n_jobs`, where -1 is all cores and -2 all but one."""
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise refusal("n_jobs", n_jobs, "a number of threads, or -1 for all")
    if int(n_jobs) > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))


def distinct_names(name: str, value: Any) -> tuple[str, ...]:
    expected = "a list of different names, in the model's order"
    # A set has no order, so its names would land in the wrong places.
    if not isinstance(value, Iterable) or isinstance(value, str | Mapping | set | frozenset):
        raise refusal(name, value, expected)
    names = tuple(map(str, value))
    if twice := [each for each, count in Counter(names).items() if count > 1]:
        raise OptionError(f"{name} repeats {listing(twice)}. Expected {expected}.")
    return names


def refusal(name: str, value: Any, expected: str) -> OptionError:
    return OptionError(f"{name} is {value!r}. Expected {expected}.")


def settings(extractor: object) -> dict[str, Any]:
    return {name: value for name, value in vars(extractor).items() if name != "extractor"}


def _range(least: float, most: float) -> str:
    return f"from {least}" + (f" to {most:,}" if most < math.inf else "")
