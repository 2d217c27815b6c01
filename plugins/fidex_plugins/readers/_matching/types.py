"""A file's column as values of one type: the user's, or the model's, or that of its cells."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fidex_plugins.readers._matching import dates
from fidex_plugins.readers._matching.categories import BOOLEANS, as_categories
from fidex_plugins.readers._matching.cells import Cells
from fidex_plugins.readers._matching.numbers import matches
from fidex_plugins.readers._matching.request import Request
from fidex_plugins.readers._words import GAPS, LOWER_GAPS, warn

_PADDED = r"^['\p{Pi}\s].*\S|\S\s+$"  # with spaces, or quotes that were not taken for such
_BOOLEANS_AND_BITS = BOOLEANS | {"1": True, "0": False}


def expected_type(place: int, request: Request) -> str | None:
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
        case "number" if cells.numbers or not _are_booleans(cells):
            return _numbers(cells, may_round=asked is not None)
        case "number" | "boolean":
            return _each(cells, lambda cell: _BOOLEANS_AND_BITS.get(cell.lower()), "true or false")
        case "date":
            return dates.as_dates(cells)
        case "time":
            return _each(cells, dates.as_time, "times such as 09:30:00").astype(object)
        case "duration":
            return pd.to_timedelta(_each(cells, dates.as_duration, "durations such as 02:30:00"))
    return _texts(cells, is_prose=place in inputs.text)


def _texts(cells: Cells, is_prose: bool) -> pd.Series:
    for text in cells.spellings if is_prose else ():
        if not unicodedata.is_normalized("NFC", text):
            warn(
                f"Column {cells.name!r} has accents as separate marks, as in {cells.quote(text)}. "
                "They are kept. If the model learnt whole letters, save the file in Unicode NFC."
            )
            break
    is_blank = pc.or_(
        pc.utf8_is_space(cells.text), pc.invert(pc.binary_length(cells.text).cast("bool"))
    )
    texts = cells.text.to_pandas()
    texts = texts.mask(np.asarray(is_blank.fill_null(False))) if pc.any(is_blank).as_py() else texts
    return texts.where(texts.notna(), np.nan) if texts.dtype == object else texts


def _own_type(cells: Cells, may_be_dates: bool) -> str:
    """The type of a column that the model says little of. Doubts are told to the user."""
    name, number_format = cells.name, cells.request.number_format
    settle = f"Settle it with {cells.flag('number')} or {name + '=text'!r}."
    if cells.numbers and cells.numbers.values.null_count == len(cells.values):
        return "text" if "".join(cells.spellings).strip() else "number"  # NA may be a category
    if cells.request.date_format or not cells.numbers:
        if _are_booleans(cells):
            return "boolean"
        if may_be_dates and (kind := dates.kind_of(cells.sample, cells.request.date_format)):
            return kind
    if cells.numbers:
        if not (codes := cells.numbers.codes):
            return "number"
        warn(f"Column {name!r} has the code {cells.quote(codes[0])}, so it is text. {settle}")
    elif number_format.advice(cells.sample) and (advice := number_format.advice(cells.filled)):
        advice += f" For text, pass {cells.flag('text')}."
        raise cells.refusal("numbers, it seems", cells.strays()[0], advice)
    elif number_format.only_numbers(cells.sample).null_count < len(cells.sample) / 2:
        warn(f"Column {name!r} is text only because of {cells.quote(cells.strays()[0])}. {settle}")
    elif np.all(matches(cells.sample, dates.TIME)):
        warn(
            f"Column {name!r} is read as text, which has no order. If the model takes times of "
            f"day or durations, pass {cells.flag('time')} or {name + '=duration'!r}."
        )
    elif gaps := cells.where(pc.is_in(cells.text, pa.array(GAPS[1:]))):
        warn(
            f"Column {name!r} has {cells.quote(gaps[0])}, which is read as text. pandas reads it "
            f"as a missing value: if the model learnt it so, pass --missing {gaps[0]!r}."
        )
    elif padded := cells.text[:1000].filter(matches(cells.text[:1000], _PADDED)):
        warn(f"Column {name!r} keeps the spaces or marks around {cells.quote(padded[0].as_py())}.")
    return "text"


def _are_booleans(cells: Cells) -> bool:
    if not len(cells.sample) or cells.sample[0].as_py().lower() not in BOOLEANS:
        return False
    return {cell.strip().lower() for cell in cells.spellings} <= {*BOOLEANS, *LOWER_GAPS}


def _each(cells: Cells, read: Callable[[str], Any], kind: str) -> pd.Series:
    """Read each distinct cell. `read` gives None for one that is not of this `kind`."""
    values = []
    for cell in map(str.strip, cells.spellings):
        values.append(np.nan if cell.lower() in LOWER_GAPS else read(cell))
        if values[-1] is None:
            raise cells.refusal(kind, cell)
    return cells.spread(values)


def _numbers(cells: Cells, may_round: bool) -> pd.Series:
    """Whole numbers if all are written so, and else the nearest floats."""
    advise = cells.request.number_format.advice
    if not cells.numbers:
        stray = cells.strays()[0]
        advice = advise(cells.filled) or advise(pa.array([stray.strip()]))
        raise cells.refusal("numbers", stray, advice)
    written, values = cells.numbers.written, np.array(cells.numbers.values)
    if values.dtype.kind == "i":
        return pd.Series(values, copy=False)
    for dtype in ("int64", "uint64") if (values == np.rint(values)).all() else ():
        with suppress(pa.ArrowInvalid):
            digits = pc.ascii_ltrim(written, "+")
            digits[:20].cast(dtype)
            return pd.Series(np.array(digits.cast(dtype)))
    for row in np.flatnonzero(np.abs(values) >= 2**53).tolist():
        number = written[row].as_py()
        if np.isinf(values[row]):
            raise cells.refusal("finite numbers", cells.text[row].as_py())
        if number.lstrip("+-").isdecimal() and int(number) != int(values[row]) and not may_round:
            raise cells.refusal(
                "floats",
                cells.text[row].as_py(),
                "That whole number is above 2**53, and would be rounded. If the model learnt it "
                f"so, pass {cells.flag('number')}; for text, {cells.name + '=text'!r}.",
            )
    return pd.Series(values, copy=False)
