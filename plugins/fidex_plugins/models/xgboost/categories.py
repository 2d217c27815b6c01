"""The categories that an XGBoost model stores, and those that it does not."""

from itertools import accumulate, pairwise
from typing import Any

import pandas as pd

from fidex_core import DataError, Table

# How a model file names the type of integer categories. XGBoost refuses any other at prediction.
_INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def read_stored(stored: dict[str, Any]) -> pd.Index | None:
    """None for names beyond ASCII, which XGBoost 3.2 measures in letters but stores as bytes."""
    if "offsets" not in stored:
        return pd.Index(stored["values"], dtype=_INTEGER_TYPES.get(stored["type"]))
    text = _bytes(stored)
    if not text.isascii():
        return None
    return pd.Index([text[start:end].decode() for start, end in pairwise(stored["offsets"])])


def recognise(rows: Table, j: int, stored: dict[str, Any]) -> pd.Index:
    """The column's own categories, if they are those from which the stored bytes came."""
    feature = rows.schema.features[j]
    names = [str(name) for name in feature.categories[: len(stored["offsets"]) - 1]]
    encoded = [name.encode() for name in names]
    offsets = ([0, *accumulate(map(len, form))] for form in (names, encoded))
    if stored["offsets"] in offsets and b"".join(encoded).startswith(_bytes(stored)):
        return pd.Index(names)
    raise DataError(
        f"XGBoost stores categories with accents incompletely, as in the column {feature.name!r}. "
        f"Give that column the same {len(stored['offsets']) - 1} categories as in training, in "
        "the same order, or list them in the adapter option `categories`."
    )


def _bytes(stored: dict[str, Any]) -> bytes:
    return bytes(value & 0xFF for value in stored["values"])
