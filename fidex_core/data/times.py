"""Dates, durations and times of day, all encoded as microseconds."""

import datetime
from typing import Any, Literal

import numpy as np

TimeKind = Literal["date", "duration", "time"]

DAY = 86_400_000_000
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)


def to_microseconds(value: Any) -> tuple[TimeKind, float] | None:
    """The kind and the encoding of one value, or None if it is none of the three."""
    if isinstance(value, np.timedelta64):
        return "duration", float(value / np.timedelta64(1, "us"))
    if isinstance(value, datetime.timedelta):
        return "duration", value / _MICROSECOND
    if isinstance(value, datetime.time) and value.tzinfo is None:
        moment = datetime.datetime.combine(_EPOCH, value, datetime.UTC)
        return "time", (moment - _EPOCH) / _MICROSECOND
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return "date", float((value - _EPOCH) // _MICROSECOND)
    if isinstance(value, datetime.date | np.datetime64):
        return "date", float(np.datetime64(value).astype("datetime64[us]").astype(np.int64))
    return None


def from_microseconds(kind: str, count: float) -> Any:
    if kind == "duration":
        return count * _MICROSECOND
    if kind == "time":
        return (_EPOCH + min(max(count, 0), DAY - 1) * _MICROSECOND).time()
    # Past the year 9999 numpy gives a number, so such a date stays numpy's.
    stamp = np.datetime64(int(count), "us")
    moment = stamp.item()
    return stamp if isinstance(moment, int) else moment if count % DAY else moment.date()


def spellings(value: Any) -> list[str]:
    """The texts of a date or a duration as a category, which differ from library to library."""
    found = None if getattr(value, "tzinfo", None) else to_microseconds(value)
    if found is None or found[0] == "time":
        return []
    import pandas as pd

    in_pandas = pd.Timestamp(value) if found[0] == "date" else pd.Timedelta(value)
    return [] if pd.isna(in_pandas) else [str(in_pandas), str(from_microseconds(*found))]
