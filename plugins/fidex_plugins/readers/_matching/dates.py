"""Dates, times and durations as text. A spelling with two readings is never guessed."""

import re
import warnings
from contextlib import suppress
from datetime import time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from fidex_core import DataError, OptionError
from fidex_plugins.readers._matching.cells import Cells, filled
from fidex_plugins.readers._matching.numbers import matches

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",  # 2024-01-31
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",  # 31.1.2024
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # 1/31/24
    rf"\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?",  # 31 Jan 2024
    rf"{_MONTH} \d\d?,? \d{{4}}",  # January 31, 2024
)
_DATE = rf"(?i)^({'|'.join(_DAYS)})([T ]\d\d?:\d\d.*)?$"
_OFFSET = r":\d\d(?:\.\d+)? ?(?P<offset>Z|[+-]\d\d(?::?\d\d)?)$"
_DURATION = r"^-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?$"  # as pandas writes one
TIME = r"(?i)^\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?$"


def kind_of(sample: list[str], spelling: str | None) -> str | None:
    """Whether most of these cells are dates, or all are durations."""
    cells = pa.array(sample)
    if matches(cells, _DATE).mean() > 0.5 or (spelling and _share(cells, spelling) > 0.5):
        return "date"
    return "duration" if matches(cells, _DURATION).all() else None


def could_be_serials(name: str, numbers: Any) -> bool:
    """A spreadsheet counts days from 1900. Only the name tells such a count from an amount."""
    is_named_so = re.search(r"(?i)^date|(date|day|time|stamp|_at|_on)$", name.strip())
    return bool(is_named_so) and 10_000 < np.nanmin(numbers) <= np.nanmax(numbers) < 60_000


def as_dates(cells: Cells) -> pd.Series:
    given = cells.request.date_format
    # Arrow is quick with plain ISO 8601, but slow to fail. Most columns need no stripping.
    for prepared in () if given else (lambda text: text, filled):
        with suppress(pa.ArrowInvalid):
            prepared(cells.text[:1000]).cast("timestamp[us]")
            return pd.Series(np.array(prepared(cells.text).cast("timestamp[us]")))
    text = filled(cells.text)
    distinct = pc.unique(text).drop_null()
    spellings = [*([given] if given else _guesses(cells.sample[:20])), "ISO8601"]
    shares = {each: _share(distinct[:1000], each) for each in spellings}
    readings = {s: _parse(distinct, s) for s in spellings if shares[s] == max(shares.values())}
    best = min(readings.values(), key=lambda dates: dates.isna().sum())
    if best.hasnans:
        raise cells.refusal(
            "dates of one spelling",
            distinct[int(best.isna().argmax())].as_py(),
            "Correct it, or give the spelling with --date-format, such as '%d/%m/%y'. "
            f"For text, pass {cells.flag('text')}.",
        )
    for other in () if given else readings.values():
        if not other.hasnans and (other != best).any():
            j = int((other != best).argmax())
            raise DataError(
                f"In column {cells.name!r}, {distinct[j].as_py()!r} could be {best[j]:%d %B %Y} or "
                f"{other[j]:%d %B %Y}. Pass --date-format {' or '.join(map(repr, readings))}."
            )
    places = np.asarray(pc.index_in(text, distinct).fill_null(-1))
    return pd.Series(best.array.take(places, allow_fill=True))


def as_time(cell: str) -> time | None:
    moment = pd.to_datetime(f"2000-01-01 {cell}", errors="coerce") if re.match(TIME, cell) else None
    return None if moment is None or pd.isna(moment) else moment.time()


def as_duration(cell: str) -> pd.Timedelta | None:
    """A bare number has no unit, and 1:30 could be hours or minutes."""
    has_unit = cell.count(":") == 2 or (":" not in cell and re.search("[a-df-z]", cell, re.I))
    length = pd.to_timedelta(cell, errors="coerce") if has_unit else None
    return None if pd.isna(length) else length


def _guesses(sample: list[str]) -> list[str]:
    cells = [cell for cell in sample if re.match(_DATE, cell) and not cell[:4].isdecimal()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a date defies `dayfirst`
        found = [guess_datetime_format(cell, first) for cell in cells for first in (True, False)]
    # A two-digit year could be in either century, and could stand first or last.
    return [spelling for spelling in dict.fromkeys(found) if spelling and "%Y" in spelling]


def _share(cells: Any, spelling: str) -> float:
    return float(_parse(cells, spelling).notna().sum() / max(1, len(cells)))


def _parse(cells: Any, spelling: str) -> pd.DatetimeIndex:
    """One offset from UTC is kept, since a model may use the local hour. Several become UTC."""
    if spelling == "ISO8601":  # pandas would also take a bare number for a year
        cells = pc.if_else(matches(cells, _DATE), cells, None)
    offsets = pc.unique(pc.struct_field(pc.extract_regex(cells.drop_null(), _OFFSET), 0))
    try:
        return pd.to_datetime(
            np.asarray(cells), format=spelling, cache=False, errors="coerce", utc=len(offsets) > 1
        )
    except (ValueError, re.error) as error:
        raise OptionError(f"Dates cannot be read with the format {spelling!r}: {error}") from error
