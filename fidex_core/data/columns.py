"""One pandas column as a feature, and as numbers."""

import datetime
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data.schema import Feature, Kind, Plain, holds_containers, plain, sort_key
from fidex_core.data.times import spellings, to_microseconds
from fidex_core.errors import DataError

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIME_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["date", "datetime", "datetime64"], "date"),
    **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
    "time": "time",
}
_EXAMPLES = {"date": "2024-12-31", "duration": "36h", "time": "08:30"}


def describe(name: str, column: pd.Series, kind: Kind | None) -> Feature:
    """The feature that a reference column holds. `kind` is what the model takes it for."""
    content = pd.api.types.infer_dtype(column, skipna=True)
    # Times of day in different zones have no order.
    is_zoned = content == "time" and any(cell.tzinfo for cell in column.dropna())
    if content in _TIME_KINDS and kind != "category" and not is_zoned:
        has_unit = isinstance(column.dtype, np.dtypes.TimeDelta64DType)
        return Feature(name, _TIME_KINDS[content], unit=column.dt.unit if has_unit else None)
    if kind != "category" and content in _NUMBERS:
        return Feature(name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Feature(name, "category", tuple(map(plain, column.dtype.categories)))
    if kind == "number" and content != "boolean":
        return Feature(name)
    return Feature(name, "category", tuple(sorted(set(_factorize(name, column)[1]), key=sort_key)))


def encode(feature: Feature, column: pd.Series) -> tuple[Feature, NDArray[np.float64]]:
    """A column as float64 with NaN for missing, and its feature with any new categories added."""
    if feature.kind == "number":
        return feature, _numbers(feature.name, column)
    if feature.kind != "category":
        return feature, _microseconds(feature, column)
    positions, found = _factorize(feature.name, column, feature.codes)
    if unseen := list(dict.fromkeys(value for value in found if value not in feature.codes)):
        _check_same_type(feature, unseen)
        feature = replace(feature, categories=(*feature.categories, *unseen))
    return feature, np.array([*(feature.codes[value] for value in found), np.nan])[positions]


def _factorize(
    name: str, column: pd.Series, known: Collection[Plain] = ()
) -> tuple[NDArray[np.intp], list[Any]]:
    """A date gets the spelling that is among the `known` categories, whichever library holds it."""
    if column.dtype == np.float16:  # which no pandas index can hold
        column = column.astype(np.float32)
    try:
        positions, found = pd.factorize(column)
    except TypeError as error:
        raise holds_containers(name) from error
    names = [plain(value) for value in found]
    for k, value in enumerate(found if known else ()):
        if names[k] not in known and not isinstance(value, str):
            names[k] = next((text for text in spellings(value) if text in known), names[k])
    return positions, names


def _check_same_type(feature: Feature, unseen: list[Any]) -> None:
    is_text = {isinstance(category, str) for category in feature.categories}
    strange = [value for value in unseen if isinstance(value, str) not in is_text]
    if is_text and strange:
        raise DataError(
            f"Column {feature.name!r} holds {listing(strange, 3)}, but its categories are "
            f"{'text' if True in is_text else 'not text'}, such as "
            f"{listing(feature.categories[:3])}. Convert the column to that type."
        )


def _numbers(name: str, column: pd.Series) -> NDArray[np.float64]:
    if column.dtype.kind not in "biuf":
        cells = column.astype(object)
        column = pd.to_numeric(cells, errors="coerce")
        strange = cells[column.isna() & cells.notna()]
        if len(strange) or column.dtype.kind == "c":
            found = listing(strange.drop_duplicates(), 3) or "complex numbers"
            raise DataError(
                f"Column {name!r} should hold numbers, but has {found}. "
                "Correct those cells, or leave them empty."
            )
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _microseconds(feature: Feature, column: pd.Series) -> NDArray[np.float64]:
    kind, known = feature.kind, column.dropna()
    try:
        if column.dtype.kind not in "mM" and any(map(_is_number, known)):
            raise ValueError("a number has no unit")
        if kind == "time" or known.empty:
            times = np.full(len(column), np.nan)
            times[column.notna().to_numpy()] = list(map(_since_midnight, known))
            return times
        if kind == "duration":
            spans = pd.to_timedelta(column).to_numpy(na_value=np.timedelta64("NaT"))
            return spans / np.timedelta64(1, "us")
        moments = pd.to_datetime(column, utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        raise DataError(
            f"Column {feature.name!r} should hold {kind}s, but has values such as "
            f"{listing(known.iloc[:2])}. Pass {kind}s, or text such as {_EXAMPLES[kind]!r}."
        ) from error
    stamps = moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64))


def _is_number(cell: Any) -> bool:
    return pd.api.types.is_number(cell) and not isinstance(cell, np.timedelta64)


def _since_midnight(cell: Any) -> float:
    found = to_microseconds(datetime.time.fromisoformat(cell) if isinstance(cell, str) else cell)
    if found is None or found[0] != "time":
        raise ValueError("not a time of day")
    return found[1]
