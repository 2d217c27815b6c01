"""A column of text into values of the type that the model expects."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core._text import listing
from fidex_core.cli._files.categories import BOOLEANS, Vocabulary
from fidex_core.cli._files.dates import look_like_dates, read_dates
from fidex_core.cli._files.numbers import GAPS, Numerals
from fidex_core.cli._files.request import Expected, Reading, warn
from fidex_core.errors import DataError

_CODE = re.compile(r"0\d+")
_MOST_STRAY_CELLS = 2


@dataclass(frozen=True)
class Column:
    """The distinct `cells` of a column, and for each row its cell's position and its line."""

    name: str
    cells: list[str]
    codes: NDArray[np.intp]
    lines: pd.Index

    @classmethod
    def of(cls, name: str, column: pd.Series, missing: Collection[str] | None) -> Column:
        positions: dict[str, int] = {}
        codes = [positions.setdefault(cell, len(positions)) for cell in column.tolist()]
        cells = ["" if missing and cell.strip() in missing else cell for cell in positions]
        return cls(name, cells, np.array(codes, dtype=np.intp), column.index)

    def filled(self) -> list[str]:
        """The stripped cells that no number, boolean or date column would take for a gap."""
        return [cell for cell in map(str.strip, self.cells) if cell.lower() not in GAPS]

    def spread(self, values: Any, dtype: Any = None) -> pd.Series:
        """The whole column, from one value for each distinct cell."""
        return pd.Series(values, dtype=dtype).take(self.codes).reset_index(drop=True)

    def quote(self, cell: str) -> str:
        """A cell and where it is, for a message."""
        code = [each.strip() for each in self.cells].index(cell.strip())
        return f"{cell[:60]!r} in line {self.lines[(self.codes == code).argmax()]}"

    def refusal(self, kind: str, cell: str, advice: str = "") -> DataError:
        advice = advice or (
            "Correct the cell, or remove the line if it is not data. If the cell means a missing "
            f"value, pass --missing {cell[:60]!r}."
        )
        return DataError(
            f"Column {self.name!r} should hold {kind}, but has {self.quote(cell)}. {advice}"
        )


def typed(
    column: Column,
    place: int,
    kind: str | None,
    numerals: Numerals,
    reading: Reading,
    expected: Expected,
) -> pd.Series:
    """The feature at `place`. Its type is the user's `kind`, or the model's, or the cells' own."""
    inputs = expected.inputs
    known = list(inputs.categories.get(place, ()))
    if kind in (None, "category") and not all(map(pd.isna, known)):
        values = _categories(column, known, numerals)
        return values.astype("category") if kind else values
    if kind == "category":
        return typed(column, place, None, numerals, reading, expected).astype("category")
    kind = kind or _earlier_type(expected, place)
    if kind is None and place in inputs.numeric:
        kind = "number"
    kind = kind or _own_type(column, numerals, reading.date_format, place in inputs.categories)
    if kind == "date":
        return _dates(column, reading.date_format)
    if kind == "boolean" or (kind == "number" and _are_booleans(column.filled())):
        return _booleans(column)
    if kind == "number":
        return _numbers(column, numerals)
    return column.spread([cell if cell.strip() else np.nan for cell in column.cells])


def _earlier_type(expected: Expected, place: int) -> str | None:
    """The type that this feature has in the saved rules, or had in the first file."""
    if expected.schema is None:
        return None
    feature = expected.schema.features[place]
    if feature.kind != "category":
        return feature.kind
    types = set(map(type, feature.categories))
    return "text" if str in types or not types else "boolean" if types == {bool} else "number"


def _own_type(column: Column, numerals: Numerals, date_format: str | None, is_label: bool) -> str:
    """The type of a column that the model says little of. Doubts are told to the user."""
    name, cells = column.name, column.filled()
    if not cells:
        return "text" if "".join(column.cells).strip() else "number"
    if _are_booleans(cells):
        return "boolean"
    stray = [cell for cell in cells if numerals.parse(cell) is None]
    if not is_label and look_like_dates(cells, date_format):
        return "date"
    settle = f"Settle it with --column-type {name + '=number'!r} or {name + '=text'!r}."
    if not stray:
        codes = [cell for cell in cells if _CODE.fullmatch(cell)]
        if not codes:
            return "number"
        warn(f"Column {name!r} has the code {column.quote(codes[0])}, so it is text. {settle}")
    elif advice := numerals.advice(cells):
        text_instead = f"For text, pass --column-type {name + '=text'!r}."
        raise column.refusal("numbers, it seems", stray[0], f"{advice} {text_instead}")
    elif len(stray) <= _MOST_STRAY_CELLS and len(stray) < len(cells) / 2:
        warn(f"Column {name!r} is text only because of {column.quote(stray[0])}. {settle}")
    elif padded := [cell for cell in column.cells if cell.strip() not in ("", cell)]:
        warn(f"Column {name!r} has spaces around {column.quote(padded[0])}. They are kept.")
    return "text"


def _is_all_gaps(values: Sequence[Any]) -> bool:
    """pandas would make floats of such a column, which an encoder of text refuses."""
    return all(map(pd.isna, values))


def _are_booleans(cells: Sequence[str]) -> bool:
    return bool(cells) and all(cell.lower() in BOOLEANS for cell in cells)


def _booleans(column: Column) -> pd.Series:
    words = BOOLEANS | {"1": True, "0": False}
    for cell in column.filled():
        if cell.lower() not in words:
            raise column.refusal("true or false", cell)
    return column.spread([words.get(cell.strip().lower(), np.nan) for cell in column.cells])


def _numbers(column: Column, numerals: Numerals) -> pd.Series:
    values = []
    for cell in map(str.strip, column.cells):
        value = numerals.parse(cell)
        if value is None and cell.lower() not in GAPS:
            advice = numerals.advice(column.filled()) or numerals.advice([cell])
            raise column.refusal("numbers", cell, advice)
        if value in (np.inf, -np.inf):
            raise column.refusal("finite numbers", cell)
        values.append(np.nan if value is None else value)
    return column.spread(np.array(values))


def _dates(column: Column, date_format: str | None) -> pd.Series:
    cells = column.filled()
    dates = read_dates(column.name, cells, date_format)
    if dates.hasnans:
        raise column.refusal(
            "dates of one spelling",
            cells[dates.isna().argmax()],
            "Correct it, or give the spelling with --date-format, such as '%d/%m/%y'. "
            f"For text, pass --column-type {column.name + '=text'!r}.",
        )
    by_cell = pd.Series(dates, index=cells).groupby(level=0).first()
    return column.spread(by_cell.reindex([cell.strip() for cell in column.cells]))


def _categories(column: Column, known: list[Any], numerals: Numerals) -> pd.Series:
    """Cells as the model's own categories. One that it does not know stays as it is."""
    vocabulary = Vocabulary(known, numerals)
    gap = None if any(value is None for value in known) else np.nan  # encoders tell them apart
    values, unseen, recased = [], [], []
    for cell in column.cells:
        value = vocabulary.find(cell)
        text = cell.strip()
        if value is None and (not text or (text.lower() in GAPS and not vocabulary.has_text)):
            value = gap
        elif value is None and (value := vocabulary.find(cell, any_case=True)) is not None:
            recased.append(f"{text!r} as {str(value)!r}")
        elif value is None:
            value = cell if vocabulary.has_text else vocabulary.number(cell)
            if value is None:
                advice = numerals.advice([text])
                raise column.refusal(f"categories such as {listing(known[:3])}", text, advice)
            unseen.append(text)
        values.append(value)
    if recased:
        warn(f"Column {column.name!r}: read {', '.join(recased[:3])}, which the model knows.")
    if unseen:
        gaps = [text for text in unseen if text.lower() in GAPS or text == "?"]
        advice = (
            f" If {gaps[0]!r} means a missing value, pass --missing {gaps[0]!r}." if gaps else ""
        )
        warn(
            f"Column {column.name!r} has {listing(unseen, 3)}, which the model does not know. "
            f"It knows {listing((value for value in known if not pd.isna(value)), 3)}.{advice}"
        )
    return column.spread(
        values, object if gap is None or (vocabulary.has_text and _is_all_gaps(values)) else None
    )
