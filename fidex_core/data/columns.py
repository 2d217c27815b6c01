"""One pandas column into numbers, and numbers back into a column."""

import datetime
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data.casting import cast
from fidex_core.data.schema import Feature, Kind, Plain, Schema, holds_containers, plain, sort_key
from fidex_core.data.times import from_microseconds, spellings, to_microseconds
from fidex_core.errors import DataError

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIME_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["date", "datetime", "datetime64"], "date"),
    **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
    "time": "time",
}
_EXAMPLES = {"date": "2024-12-31", "duration": "36h", "time": "08:30"}


@dataclass(frozen=True)
class Layout:
    """How a reference column writes its values.

    Encoders tell None from NaN, so `gap` is its own missing value; with `has_one_gap`, the model
    gets no other. `originals` holds the categories that rules know by their text, such as
    intervals. `days` is for `datetime.date` objects.
    """

    dtype: Any
    gap: Any = np.nan
    has_one_gap: bool = False
    originals: Mapping[Plain, Any] = field(default_factory=dict)
    days: bool = False


def layouts(schema: Schema, frame: pd.DataFrame, learnt: Mapping[int, Any]) -> list[Layout]:
    """The layout of each column. `learnt` holds the gaps that the model knows."""
    found, shared = [], cache(Layout)
    for j, dtype in enumerate(frame.dtypes.tolist()):
        is_category = schema.features[j].kind == "category"
        has_other_gap = getattr(dtype, "na_value", None) is pd.NA or learnt.get(j, 0) is None
        if dtype == np.object_ or (j in learnt and is_category and has_other_gap):
            found.append(_of_objects(frame.iloc[:, j], is_category, learnt, j))
        else:
            found.append(shared(dtype) if isinstance(dtype, np.dtype) else Layout(dtype))
    return found


def _of_objects(column: pd.Series, is_category: bool, learnt: Mapping[int, Any], j: int) -> Layout:
    cells = column.to_numpy(dtype=object)
    gaps = [learnt[j]] if j in learnt else cells[pd.isna(cells)]
    content = pd.api.types.infer_dtype(cells, skipna=True)
    is_exotic = is_category and content != "string"
    return Layout(
        cells.dtype,
        gaps[0] if len(gaps) else np.nan,
        len(set(map(type, gaps))) == 1,
        {plain(cell): cell for cell in pd.unique(cells)} if is_exotic else {},
        content == "date",
    )


def describe(name: str, column: pd.Series, kind: Kind | None) -> Feature:
    """The feature that a reference column holds. `kind` is what the model takes it for."""
    content = pd.api.types.infer_dtype(column, skipna=True)
    # Times of day in different zones have no order.
    is_zoned = content == "time" and any(cell.tzinfo for cell in column.dropna())
    if content in _TIME_KINDS and kind != "category" and not is_zoned:
        unit = (
            np.datetime_data(column.dtype)[0]
            if column.dtype.kind == "m" and isinstance(column.dtype, np.dtype)
            else None
        )
        return Feature(name, _TIME_KINDS[content], unit=unit)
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
    unseen = list(dict.fromkeys(value for value in found if value not in feature.codes))
    if unseen:
        _check_same_type(feature, unseen)
        feature = replace(feature, categories=(*feature.categories, *unseen))
    return feature, np.array([*(feature.codes[value] for value in found), np.nan])[positions]


def decode(feature: Feature, values: NDArray[Any], layout: Layout) -> Any:
    """Encoded values as a column of the reference's type, or a wider one if they do not fit."""
    dtype = layout.dtype
    if feature.kind == "number" and dtype != np.object_:
        return _narrowed(values, dtype)
    if feature.kind == "number":
        return pd.Series(
            np.where(values == values, values, np.array(layout.gap, dtype)), dtype=dtype
        )
    values = values.astype(np.float64, copy=False)
    missing = np.isnan(values)
    if feature.kind != "category":
        column = _ordered(feature.kind, np.where(missing, 0, values), layout)
        if dtype != np.object_:
            return column.astype(dtype).mask(missing)
        cells = column.to_numpy(dtype=object, copy=True)
        cells[missing] = layout.gap
        return pd.Series(cells, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        unseen = feature.categories[len(dtype.categories) :]
        if unseen:
            dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(unseen)), dtype.ordered)
        return pd.Categorical.from_codes(np.where(missing, -1, values).astype(int), dtype=dtype)
    cells = feature.categories_at(values, layout.gap)
    if layout.originals:
        known = cells[~missing]
        cells[~missing] = np.fromiter(map(layout.originals.get, known, known), object, len(known))
    if dtype.kind in "biuf":
        return _narrowed(cells, dtype)
    return pd.Series(cells, dtype=dtype)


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
            found = listing(strange.unique(), 3) or "complex numbers"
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


def _ordered(kind: Kind, values: NDArray[np.float64], layout: Layout) -> pd.Series:
    """Values with no gaps, as the dates, durations or times that they encode."""
    if kind == "time":
        return pd.Series([from_microseconds(kind, value) for value in values], dtype=object)
    if kind == "duration":
        unit, scale = ("ns", 1000) if str(layout.dtype) == "timedelta64[ns]" else ("us", 1)
        whole = np.floor(values)
        counts = whole.astype(np.int64) * scale + np.rint((values - whole) * scale).astype(int)
        return pd.Series(counts.astype(f"timedelta64[{unit}]"))
    column = pd.Series(np.floor(values).astype(np.int64).astype("datetime64[us]"))
    if isinstance(layout.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_localize("UTC")
    return column.dt.date if layout.days else column


def _narrowed(values: NDArray[Any], dtype: Any) -> Any:
    if isinstance(dtype, np.dtype):
        return cast(values, dtype)
    column = pd.Series(values, dtype=values.dtype)
    try:
        with np.errstate(invalid="ignore"):
            narrow = column.astype(dtype)
    except (ValueError, TypeError, OverflowError):
        return column.astype(np.float64)
    is_exact = dtype.kind == "f" or narrow.astype(np.float64).equals(column.astype(np.float64))
    return narrow if is_exact else column.astype(np.float64)
