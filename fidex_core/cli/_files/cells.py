"""A file's column into values of the type that the model expects."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from fidex_core._util.wording import listing
from fidex_core.cli._files.categories import BOOLEANS, QUOTED, Vocabulary
from fidex_core.cli._files.dates import (
    DURATION,
    TIME,
    look_like_dates,
    read_dates,
    read_duration,
    read_time,
)
from fidex_core.cli._files.numbers import GAPS, PANDAS_GAPS
from fidex_core.cli._files.request import Expected, Reading, warn
from fidex_core.data.schema import holds_containers
from fidex_core.errors import DataError

_CODE = re.compile(r"0\d+")
_MOST_STRAY_CELLS = 2
_SAMPLE = 1000


class Column:
    """One column of a file, worked on by its distinct cells. `is_text` if the file has no types."""

    def __init__(self, name: str, values: pd.Series, reading: Reading, is_text: bool) -> None:
        self.name, self.reading, self.is_text = name, reading, is_text
        self._lines = values.index
        self.values = values.reset_index(drop=True)
        self.has_numbers = values.dtype.kind in "iuf"
        if self.has_numbers and reading.missing_numbers:
            numbers = values.to_numpy(getattr(values.dtype, "numpy_dtype", None), na_value=0)
            self.values = self.values.mask(reading.are_missing(numbers))

    @cached_property
    def _distinct(self) -> tuple[Any, list[Any]]:
        try:
            codes, found = pd.factorize(self.values)
        except TypeError as error:
            raise holds_containers(self.name) from error
        if codes.min() < 0:
            return codes % (len(found) + 1), [*found.tolist(), None]
        return codes, found.tolist()

    @cached_property
    def originals(self) -> list[Any]:
        """The distinct values, with None for a gap."""
        found = self._distinct[1]
        if not self.reading.missing:
            return found
        return [None if self.reading.is_missing(str(value)) else value for value in found]

    @cached_property
    def cells(self) -> list[str]:
        """The distinct values as the file would spell them, with '' for a gap."""
        spell = self.reading.numerals.spell
        return [value if type(value) is str else spell(value) for value in self.originals]

    def filled(self) -> Iterator[str]:
        """The stripped cells that no number, boolean or date column would take for a gap."""
        return (cell for cell in map(str.strip, self.cells) if cell.lower() not in GAPS)

    def spread(self, values: Any, dtype: Any = None) -> pd.Series:
        """The whole column, from one value for each distinct cell."""
        distinct = pd.Series(values, dtype=dtype)
        return pd.Series(distinct.array.take(self._distinct[0]), dtype=distinct.dtype, copy=False)

    def quote(self, cell: str) -> str:
        """A cell and where it is, for a message."""
        code = [each.strip() for each in self.cells].index(cell.strip())
        row = (self._distinct[0] == code).argmax()
        return f"{cell[:60]!r} in " + (f"line {self._lines[row]}" if self.is_text else f"row {row}")

    def flag(self, kind: str) -> str:
        return f"--column-type {f'{self.name}={kind}'!r}"

    def refusal(self, kind: str, cell: str, advice: str = "") -> DataError:
        if not advice and (marks := QUOTED.fullmatch(cell)):
            advice = _quote_advice(marks[0][0])
        advice = advice or (
            "Correct the cell, or remove the line if it is not data. If the cell means a missing "
            f"value, pass --missing {cell[:60]!r}."
        )
        return DataError(
            f"Column {self.name!r} should hold {kind}, but has {self.quote(cell)}. {advice}"
        )


def needs_text(place: int, kind: str | None, reading: Reading, expected: Expected) -> bool:
    """Whether it matters how a column of numbers is written: 1.50 is not the text 1.5."""
    if kind in (None, "category") and (known := _known(place, expected)):
        return any(isinstance(value, str) for value in known)
    kind = _wanted_type(place, kind, expected)
    return kind not in ("number", "boolean") and bool(kind or reading.date_format)


def typed(column: Column, place: int, kind: str | None, expected: Expected) -> pd.Series:
    """The feature at `place`. Its type is the user's `kind`, or the model's, or the cells' own."""
    if kind in (None, "category") and (known := _known(place, expected)):
        values = _categories(column, known)
        return values.astype("category") if kind else values
    if kind == "category":
        return typed(column, place, None, expected).astype("category")
    is_asked = kind is not None
    if not is_asked and not column.is_text:
        # A typed file's own types hold, but for text where the model needs numbers.
        is_string = pd.api.types.infer_dtype(column.values, skipna=True) == "string"
        if not (is_string and place in expected.inputs.numeric):
            return _without_missing(column)
    kind = _wanted_type(place, kind, expected)
    if column.has_numbers and kind in (None, "number"):
        return column.values
    kind = kind or _own_type(column, place in expected.inputs.categories)
    if kind == "date":
        return _dates(column)
    if kind in ("duration", "time"):
        return _clock_values(column, kind)
    if kind == "boolean" or (kind == "number" and _are_booleans(column)):
        return _booleans(column)
    if kind == "number":
        return _numbers(column, may_round=is_asked)
    texts = column.cells if place in expected.inputs.text else ()
    if split := next((text for text in texts if not unicodedata.is_normalized("NFC", text)), None):
        warn(
            f"Column {column.name!r} has accents as separate marks, as in {column.quote(split)}. "
            "They are kept. If the model learnt whole letters, save the file in Unicode NFC."
        )
    return column.spread([cell if cell.strip() else np.nan for cell in column.cells])


def _known(place: int, expected: Expected) -> list[Any]:
    known = list(expected.inputs.categories.get(place, ()))
    return [] if all(map(pd.isna, known)) else known


def _wanted_type(place: int, kind: str | None, expected: Expected) -> str | None:
    """The user's type, or that in the saved rules or the first file, or the model's."""
    if kind not in (None, "category"):
        return kind
    if place in expected.inputs.text:
        return "text"
    if expected.schema is None:
        return "number" if place in expected.inputs.numeric else None
    feature = expected.schema.features[place]
    if feature.kind != "category":
        return feature.kind
    types = set(map(type, feature.categories))
    return "text" if str in types or not types else "boolean" if types == {bool} else "number"


def _without_missing(column: Column) -> pd.Series:
    if column.has_numbers or not column.reading.missing:
        return column.values
    return column.values.mask(column.spread([value is None for value in column.originals]))


def _own_type(column: Column, is_label: bool) -> str:
    """The type of a column that the model says little of. Doubts are told to the user."""
    name, numerals = column.name, column.reading.numerals
    sample = list(islice(column.filled(), _SAMPLE))
    if not sample:
        return "text" if "".join(column.cells).strip() else "number"
    if _are_booleans(column):
        return "boolean"
    if not is_label and look_like_dates(sample, column.reading.date_format):
        return "date"
    if not is_label and all(map(DURATION.fullmatch, column.filled())):
        return "duration"
    strays = (cell for cell in column.filled() if numerals.parse(cell) is None)
    stray = list(islice(strays, _MOST_STRAY_CELLS + 1))
    settle = f"Settle it with {column.flag('number')} or {name + '=text'!r}."
    if not stray:
        if not (code := next(filter(_CODE.fullmatch, column.filled()), None)):
            return "number"
        warn(f"Column {name!r} has the code {column.quote(code)}, so it is text. {settle}")
    elif numerals.advice(sample) and (advice := numerals.advice(list(column.filled()))):
        advice += f" For text, pass {column.flag('text')}."
        raise column.refusal("numbers, it seems", stray[0], advice)
    elif len(stray) <= _MOST_STRAY_CELLS and len(stray) < len(sample) / 2:
        warn(f"Column {name!r} is text only because of {column.quote(stray[0])}. {settle}")
    elif doubt := _doubt_about_text(column, sample):
        warn(f"Column {name!r} {doubt}")
    return "text"


def _doubt_about_text(column: Column, sample: Sequence[str]) -> str | None:
    if all(map(TIME.fullmatch, sample)):
        return (
            "is read as text, which has no order. If the model takes times of day or durations, "
            f"pass {column.flag('time')} or {column.name + '=duration'!r}."
        )
    if all(map(QUOTED.fullmatch, sample)):
        return f"keeps the marks around {column.quote(sample[0])}. {_quote_advice(sample[0][0])}"
    if gaps := PANDAS_GAPS.intersection(column.cells):
        return (
            f"has {column.quote(min(gaps))}, which is read as text. pandas reads it as a missing "
            f"value: if the model learnt it so, pass --missing {min(gaps)!r}."
        )
    if padded := next((c for c in column.cells[:_SAMPLE] if c.strip() not in ("", c)), None):
        return f"has spaces around {column.quote(padded)}. They are kept."
    return None


def _quote_advice(mark: str) -> str:
    if mark == "'":
        return """If those are the file's quotes, pass --quote "'"."""
    return "If those are the file's quotes, replace them with straight double ones."


def _are_booleans(column: Column) -> bool:
    return any(column.filled()) and all(cell.lower() in BOOLEANS for cell in column.filled())


def _booleans(column: Column) -> pd.Series:
    words = BOOLEANS | {"1": True, "0": False}
    for cell in column.filled():
        if cell.lower() not in words:
            raise column.refusal("true or false", cell)
    return column.spread([words.get(cell.strip().lower(), np.nan) for cell in column.cells])


def _numbers(column: Column, may_round: bool) -> pd.Series:
    numerals, values = column.reading.numerals, []
    for cell in map(str.strip, column.cells):
        value = numerals.parse(cell)
        if value is None and cell.lower() not in GAPS:
            advice = numerals.advice(list(column.filled())) or numerals.advice([cell])
            raise column.refusal("numbers", cell, advice)
        if value in (np.inf, -np.inf):
            raise column.refusal("finite numbers", cell)
        values.append(np.nan if value is None else value)
    if all(isinstance(value, int) for value in values):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(values) and max(values) <= np.iinfo(dtype).max:
                return column.spread(np.array(values, dtype))
    for cell, value in zip(column.cells, values, strict=True):
        if isinstance(value, int) and float(value) != value and not may_round:
            raise DataError(
                f"Column {column.name!r} has {column.quote(cell)}, a whole number above 2**53 "
                "that would be rounded, since the column needs floats. If the model learnt it "
                f"rounded, pass {column.flag('number')}; for text, {column.name + '=text'!r}."
            )
    return column.spread(np.array(values, np.float64))


def _dates(column: Column) -> pd.Series:
    if column.values.dtype.kind == "M":
        return column.values
    stripped = list(map(str.strip, column.cells))
    is_filled = np.array([len(cell) > 4 or cell.lower() not in GAPS for cell in stripped])
    cells = np.array(stripped, object)[is_filled].tolist()
    dates = read_dates(column.name, cells, column.reading.date_format)
    if dates.hasnans:
        raise column.refusal(
            "dates of one spelling",
            cells[dates.isna().argmax()],
            "Correct it, or give the spelling with --date-format, such as '%d/%m/%y'. "
            f"For text, pass {column.flag('text')}.",
        )
    places = np.where(is_filled, is_filled.cumsum() - 1, -1)
    return column.spread(dates.array.take(places, allow_fill=True))


def _clock_values(column: Column, kind: str) -> pd.Series:
    read, example = (
        (read_time, "09:30:00") if kind == "time" else (read_duration, "1 days 02:30:00")
    )
    found = {cell: read(cell) for cell in column.filled()}
    for cell, value in found.items():
        if value is None:
            raise column.refusal(f"{kind}s such as {example}", cell)
    values = [found.get(cell.strip()) for cell in column.cells]
    return (
        column.spread(values, object) if kind == "time" else column.spread(pd.to_timedelta(values))
    )


def _categories(column: Column, known: list[Any]) -> pd.Series:
    """Cells as the model's own categories. One that it does not know stays as it is."""
    vocabulary = Vocabulary(known, column.reading.numerals)
    gap = None if any(value is None for value in known) else np.nan  # encoders tell them apart
    values: list[Any] = []
    value: Any
    unseen, respelt, gaps = list[str](), list[str](), list[str]()
    for cell, original in zip(column.cells, column.originals, strict=True):
        # A typed file tells a gap from an empty text, and the number 1 from the text "1".
        is_own = not column.is_text and not isinstance(original, str)
        text = cell.strip()
        if is_own and original is None:
            value = gap
        elif is_own and original in vocabulary:
            value = original
        elif (value := vocabulary.find(cell)) is not None:
            pass
        elif not text or (text.lower() in GAPS and not vocabulary.has_text):
            value = gap
        elif (value := vocabulary.find(cell, loosely=True)) is not None:
            respelt.append(f"{text!r} as {str(value)!r}")
        elif column.is_text and text in PANDAS_GAPS:
            value = gap
            gaps.append(text)
        else:
            keeps_type = not column.is_text and (is_own or vocabulary.has_text)
            value = (
                original if keeps_type else cell if vocabulary.has_text else vocabulary.number(cell)
            )
            if value is None:
                advice = column.reading.numerals.advice([text])
                raise column.refusal(f"categories such as {listing(known[:3])}", text, advice)
            unseen.append(text)
        values.append(value)
    _tell_of_categories(column, known, respelt, gaps, unseen)

    is_same = all(
        value is original or value == original or (original is None and value is np.nan)
        for value, original in zip(values, column.originals, strict=True)
    )
    if not column.is_text and is_same and not (gap is None and None in column.originals):
        return _without_missing(column)
    # pandas would make floats of a column of gaps, which an encoder of text refuses.
    is_objects = gap is None or (vocabulary.has_text and all(map(pd.isna, values)))
    matched = column.spread(values, object if is_objects else None)
    if column.is_text or is_objects or not isinstance(column.values.dtype, pd.CategoricalDtype):
        return matched
    dtype = column.values.dtype
    order = [vocabulary.find(str(each), loosely=True) for each in dtype.categories]
    order = list(dict.fromkeys(each for each in [*order, *values] if not pd.isna(each)))
    return matched.astype(pd.CategoricalDtype(order, dtype.ordered))


def _tell_of_categories(
    column: Column, known: Iterable[Any], respelt: list[str], gaps: list[str], unseen: list[str]
) -> None:
    if respelt:
        warn(f"Column {column.name!r}: read {', '.join(respelt[:3])}, which the model knows.")
    if gaps:
        warn(
            f"Column {column.name!r}: the model knows no category {listing(gaps, 3)}, so that is "
            f"read as a missing value, as pandas does. To keep it, pass {column.flag('text')}."
        )
    if unseen:
        marks = [text for text in unseen if text.lower() in GAPS or text == "?"]
        advice = "".join(
            f" If {m!r} means a missing value, pass --missing {m!r}." for m in marks[:1]
        )
        warn(
            f"Column {column.name!r} has {listing(unseen, 3)}, which the model does not know. "
            f"It knows {listing((value for value in known if not pd.isna(value)), 3)}.{advice}"
        )
