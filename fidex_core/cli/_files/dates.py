"""Dates, times and durations as text. A spelling with two readings is never guessed."""

import re
import warnings
from collections.abc import Sequence
from datetime import time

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
TIME = re.compile(r"\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
DURATION = re.compile(r"-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?")  # as pandas writes one
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_CELLS_TO_GUESS_FROM = 20


def look_like_dates(cells: Sequence[str], spelling: str | None) -> bool:
    """Whether most of these stripped cells are dates."""
    count = sum(bool(_DATE.fullmatch(cell)) for cell in cells)
    if spelling is not None:
        count = max(count, int(_parse(cells, spelling).notna().sum()))
    return count > len(cells) / 2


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


def read_time(cell: str) -> time | None:
    moment = pd.to_datetime(f"2000-01-01 {cell}", errors="coerce") if TIME.fullmatch(cell) else None
    return None if moment is None or pd.isna(moment) else moment.time()


def read_duration(cell: str) -> pd.Timedelta | None:
    """A bare number has no unit, and 1:30 could be hours or minutes."""
    has_unit = cell.count(":") == 2 or (":" not in cell and re.search("[a-df-z]", cell, re.I))
    length = pd.to_timedelta(cell, errors="coerce") if has_unit else None
    return None if pd.isna(length) else length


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
    # Many cells share few shapes, such as 0000-00-00, so the patterns look at those.
    shapes = set("\0".join(cells).encode().translate(_ZEROS).decode().split("\0"))
    if spelling == "ISO8601" and not all(map(_DATE.fullmatch, shapes)):
        # pandas would also take a bare number for a year.
        cells = [cell if _DATE.fullmatch(cell) else "" for cell in cells]
    zoned = cells if any(map(_OFFSET.search, shapes)) else ()
    offsets = {found and found[1] for found in map(_OFFSET.search, zoned)}
    try:
        return pd.to_datetime(
            list(cells), format=spelling, cache=False, errors="coerce", utc=len(offsets) > 1
        )
    except (ValueError, re.error) as error:
        raise OptionError(f"Dates cannot be read with the format {spelling!r}: {error}") from error
