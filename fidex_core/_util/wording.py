"""Values as text for people: escaped, rounded and counted."""

import unicodedata
from collections.abc import Iterable
from typing import Any

# Control codes and direction overrides would act on a terminal instead of showing in it.
_ACTIVE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(value: Any) -> str:
    """A name, category or label as it is, but for control characters, which are spelt out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(letter)[1:-1]
        if unicodedata.category(letter) in _ACTIVE_CATEGORIES or letter in _DIRECTION_OVERRIDES
        else letter
        for letter in text
    )


def percent(share: float | None, decimals: int = 1) -> str:
    """A rounded share. It reads 100% or 0% only when it is exactly that."""
    if share is None:
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0:
        return f"-{percent(-share, decimals)}"
    least = 0.01 / 10**decimals
    return f"{min(max(share, least), 1 - least):.{decimals}%}"


def number_text(number: float, digits: int = 15) -> str:
    """Such as "83,000" or "0.25": rounded to so many significant digits."""
    return f"{float(f'{number:.{digits}g}'):z,.15g}"


def counted(count: int, noun: str) -> str:
    """Such as "1 rule" or "1,200 rules"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(values: Iterable[Any], most: int = 8) -> str:
    """A few values, for a message."""
    texts = [repr(value) for value in values]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
