"""Dates as a text file writes them. A spelling with two readings is never guessed."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fidex_core.errors import DataError, OptionError

_DATE = re.compile(
    r"""(?: \d{4}([-/.])\d\d?\1\d\d?                    # 2024-01-31
          | \d\d?([-/.])\d\d?\2\d{4}                    # 31.1.2024
          | \d\d?/\d\d?/\d\d | \d\d([-.])\d\d\3\d\d     # 1/31/24
          | \d\d?[-\ ]MONTH[-\ ]\d\d(?:\d\d)?           # 31 Jan 2024
          | MONTH\ \d\d?,?\ \d{4}                       # January 31, 2024
        )(?:[T\ ]\d\d?:\d\d.*)?
    """.replace("MONTH", "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"),
    re.VERBOSE | re.IGNORECASE,
)
_OFFSET = re.compile(r"(?<=:\d\d)(?:\.\d+)? ?(Z|[+-]\d\d(?::?\d\d)?)$")
_CELLS_TO_GUESS_FROM = 20


def look_like_dates(cells: Sequence[str], spelling: str | None) -> bool:
    """Whether most of these stripped cells are dates."""
    sample = cells[:1000]
    count = sum(bool(_DATE.fullmatch(cell)) for cell in sample)
    if spelling is not None:
        count = max(count, int(_parse(sample, spelling).notna().sum()))
    return count > len(sample) / 2


def read_dates(name: str, cells: Sequence[str], spelling: str | None) -> pd.DatetimeIndex:
    """The best reading of these cells, with NaT for those that do not follow it."""
    if spelling is not None:
        spellings = [spelling, "ISO8601"]
    else:
        spellings = [*_guesses(cells[:_CELLS_TO_GUESS_FROM]), "ISO8601"]
    readings = {each: _parse(cells, each) for each in spellings}
    fitting = {each: dates for each, dates in readings.items() if not dates.hasnans}
    best = max(readings.values(), key=lambda dates: dates.notna().sum())
    if spelling is None:
        for dates in fitting.values():
            if (dates != best).any():
                j = (dates != best).argmax()
                raise DataError(
                    f"In column {name!r}, {cells[j]!r} could be {best[j]:%d %B %Y} or "
                    f"{dates[j]:%d %B %Y}. Pass --date-format {' or '.join(map(repr, fitting))}."
                )
    return best


def _guesses(cells: Sequence[str]) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a date defies `dayfirst`
        found = [
            guess_datetime_format(cell, dayfirst=day_first)
            for cell in cells
            if _DATE.fullmatch(cell) and not cell[:4].isdecimal()
            for day_first in (True, False)
        ]
    # A two-digit year could be in either century, and could stand first or last.
    return [spelling for spelling in dict.fromkeys(found) if spelling and "%Y" in spelling]


def _parse(cells: Sequence[str], spelling: str) -> pd.DatetimeIndex:
    """One offset from UTC is kept, since a model may use the local hour. Several become UTC."""
    if spelling == "ISO8601":  # pandas would also take a bare number for a year
        cells = [cell if _DATE.fullmatch(cell) else "" for cell in cells]
    offsets = {found and found[1] for found in map(_OFFSET.search, cells)}
    try:
        return pd.to_datetime(list(cells), format=spelling, errors="coerce", utc=len(offsets) > 1)
    except (ValueError, re.error) as error:
        raise OptionError(f"Dates cannot be read with the format {spelling!r}: {error}") from error
