"""Checks of the options that users give."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from fidex_core import OptionError, RuleExtractor


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise OptionError(f"{name} is {value!r}. Expected a whole number {_range(least, most)}.")
    return int(value)


def number(name: str, value: Any, most: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not 0 <= value <= most:
        raise OptionError(f"{name} is {value!r}. Expected a number {_range(0, most)}.")
    return float(value)


def one_of(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise OptionError(f"{name} is {value!r}. Expected {' or '.join(map(repr, choices))}.")
    return choices[choices.index(value)]


def wrapped(owner: str, extractor: Any) -> RuleExtractor:
    if not isinstance(extractor, RuleExtractor):
        raise OptionError(
            f"{owner} wraps an extractor, as in {owner}(OAS()), but got {extractor!r}."
        )
    return extractor


def settings(extractor: RuleExtractor) -> dict[str, Any]:
    return {name: value for name, value in vars(extractor).items() if name != "extractor"}


def call_text(extractor: RuleExtractor) -> str:
    """The call that builds an extractor whose attributes are its options."""
    options = ", ".join(f"{name}={value!r}" for name, value in vars(extractor).items())
    return f"{type(extractor).__name__}({options})"


def _range(least: float, most: float) -> str:
    return f"from {least}" + (f" to {most}" if most < math.inf else "")
