"""A file's column as values of one type: the user's, or the model's, or that of its cells."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fidex_core import warn
from fidex_plugins.readers._matching import dates
from fidex_plugins.readers._matching.categories import BOOLEANS, as_categories
from fidex_plugins.readers._matching.cells import CODE, Cells, FileRequest
from fidex_plugins.readers._matching.numbers import advice, matches
from fidex_plugins.readers._words import GAPS, LOWER_GAPS

_PADDED = r"^['\p{Pi}\s].*\S|\S\s+$"  # with spaces, or quotes that were not taken for such
_BOOLEANS_AND_BITS = BOOLEANS | {"1": True, "0": False}


def expected_type(place: int, request: FileRequest) -> str | None:
    """What the model says of the feature at `place`, or else saved rules or the first file."""
    inputs = request.inputs
    if not all(map(pd.isna, inputs.categories.get(place, ()))):
        return "known categories"
    if place in inputs.text:
        return "text"
    if request.schema is None:
        return "number" if place in inputs.numeric else None
    feature = request.schema.features[place]
    if feature.kind != "category":
        return feature.kind
    types = set(map(type, feature.categories))
    return "text" if str in types or not types else "boolean" if types == {bool} else "number"


def typed(cells: Cells, place: int, asked: str | None) -> pd.Series:
    """The feature at `place`. `asked` is its --column-type."""
    if asked == "category":
        _ = cells.distinct  # which refuses lists
        return typed(cells, place, None).astype("category")
    inputs, values = cells.request.inputs, cells.values
    kind = asked or expected_type(place, cells.request)
    if kind == "known categories":
        return as_categories(cells, list(inputs.categories[place]))
    if not cells.is_text:
        # A typed file's own types hold, but for text where the model needs numbers.
        is_string = pd.api.types.infer_dtype(values, skipna=True) == "string"
        is_kept = asked is None and not (is_string and place in inputs.numeric)
        if is_kept or values.dtype.kind in {"number": "iuf", "date": "M"}.get(kind or "", ""):
            return values.reset_index(drop=True)
    match kind or _own_type(cells, may_be_dates=place not in inputs.categories):
        case "number" if cells.numbers is not None:
            return pd.Series(cells.numbers, copy=False)
        case "number" if not _are_booleans(cells):
            return _exact_numbers(cells, may_round=asked is not None)
        case "number" | "boolean":
            return _each(cells, lambda cell: _BOOLEANS_AND_BITS.get(cell.lower()), "true or false")
        case "date":
            return dates.as_dates(cells)
        case "time":
            return _each(cells, dates.as_time, "times such as 09:30:00").astype(object)
        case "duration":
            return pd.to_timedelta(_each(cells, dates.as_duration, "durations such as 02:30:00"))
    return _texts(cells, is_prose=place in inputs.text)


def _own_type(cells: Cells, may_be_dates: bool) -> str:
    """The type of a column that the model says little of. Doubts are told to the user."""
    date_format = cells.request.date_format
    if cells.numbers is not None and not date_format:
        if may_be_dates and dates.could_be_serials(cells.name, cells.numbers):
            warn(
                f"Column {cells.name!r} is read as numbers, but they could be a spreadsheet's "
                f"dates. If so, save them as YYYY-MM-DD; if not, pass {cells.flag('number')}."
            )
        return "number"
    if not cells.sample:
        is_empty = {cell.strip().lower() for cell in cells.spellings} <= {"", "nan"}
        return "number" if is_empty else "text"  # NA may be a category
    if _are_booleans(cells):
        return "boolean"
    if may_be_dates and (kind := dates.kind_of(cells.sample, date_format)):
        return kind
    parse = cells.request.number_format.parse
    is_mostly_numbers = parse(cells.sample).count(None) < len(cells.sample) / 2
    if is_mostly_numbers or advice(cells.sample):
        words = cells.words
        strays = [word for word, number in zip(words, parse(words), strict=True) if number is None]
        codes = [word for word in words if re.match(CODE, word)]
        if cells.numbers is not None or not (strays or codes):
            return "number"
        if strays and (flags := advice(words)):
            flags += f" For text, pass {cells.flag('text')}."
            raise cells.refusal("numbers, it seems", strays[0], flags)
        cause = cells.quote(strays[0]) if strays else f"the code {cells.quote(codes[0])}"
        doubt = f"is text only because of {cause}. Settle it with {cells.flag('number', 'text')}."
    else:
        doubt = _doubt_of_text(cells)
    if doubt:
        warn(f"Column {cells.name!r} {doubt}")
    return "text"


def _doubt_of_text(cells: Cells) -> str:
    if all(re.match(dates.TIME, cell) for cell in cells.sample):
        return (
            "is read as text, which has no order. If the model takes times of day or durations, "
            f"pass {cells.flag('time', 'duration')}."
        )
    if gaps := cells.text.filter(pc.is_in(cells.text, pa.array(GAPS[1:])))[:1].to_pylist():
        return (
            f"has {cells.quote(gaps[0])}, which is read as text. pandas reads it as a missing "
            f"value: if the model learnt it so, pass --missing {gaps[0]!r}."
        )
    padded = cells.text[:1000].filter(matches(cells.text[:1000], _PADDED)).to_pylist()
    return f"keeps the spaces or marks around {cells.quote(padded[0])}." if padded else ""


def _texts(cells: Cells, is_prose: bool) -> pd.Series:
    prose = cells.spellings if is_prose else ()
    if odd := next((text for text in prose if not unicodedata.is_normalized("NFC", text)), None):
        warn(
            f"Column {cells.name!r} has accents as separate marks, as in {cells.quote(odd)}. "
            "They are kept. If the model learnt whole letters, save the file in Unicode NFC."
        )
    is_filled = pc.and_not(pc.binary_length(cells.text).cast("bool"), pc.utf8_is_space(cells.text))
    texts, is_blank = cells.text.to_pandas(), ~np.asarray(is_filled.fill_null(False))
    return texts.mask(is_blank, np.nan) if is_blank.any() else texts


def _are_booleans(cells: Cells) -> bool:
    starts_so = bool(cells.sample) and cells.sample[0].lower() in BOOLEANS
    return starts_so and all(word.lower() in BOOLEANS for word in cells.words)


def _each(cells: Cells, read: Callable[[str], Any], kind: str) -> pd.Series:
    """Read each distinct cell. `read` gives None for one that is not of this `kind`."""
    values = []
    for cell in map(str.strip, cells.spellings):
        values.append(np.nan if cell.lower() in LOWER_GAPS else read(cell))
        if values[-1] is None:
            raise cells.refusal(kind, cell)
    return cells.spread(values)


def _exact_numbers(cells: Cells, may_round: bool) -> pd.Series:
    """Whole numbers if all are written so, and else the nearest floats."""
    words = cells.words
    numbers = dict(zip(words, cells.request.number_format.parse(words), strict=True))
    if stray := next((word for word in words if numbers[word] is None), None):
        raise cells.refusal("numbers", stray, advice(words) or advice([stray]))
    values = _each(cells, numbers.get, "numbers")
    if values.dtype.kind in "iu":
        return values
    for word, number in numbers.items():
        if abs(number) == np.inf:
            raise cells.refusal("finite numbers", word)
        if number != float(number) and not may_round:
            doubt = "That whole number is above 2**53, and would be rounded."
            raise cells.refusal("floats", word, f"{doubt} Pass {cells.flag('number', 'text')}.")
    return values.astype(float)
