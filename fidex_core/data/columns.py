"""One pandas column into numbers, and numbers back into a column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core.data.schema import Feature, Kind, listing, plain, sort_key
from fidex_core.errors import DataError

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64"}


def describe(name: str, column: pd.Series, kind: Kind | None) -> Feature:
    """The feature that a reference column holds. `kind` is what the model takes it for."""
    content = pd.api.types.infer_dtype(column, skipna=True)
    if content in _DATES and kind != "category":
        return Feature(name, "date")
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
    if feature.kind == "date":
        return feature, _microseconds(feature.name, column)
    positions, found = _factorize(feature.name, column)
    unseen = list(dict.fromkeys(value for value in found if value not in feature.codes))
    if unseen:
        _check_same_type(feature, unseen)
        feature = replace(feature, categories=(*feature.categories, *unseen))
    return feature, np.array([*(feature.codes[value] for value in found), np.nan])[positions]


def decode(feature: Feature, values: NDArray[Any], like: pd.Series) -> pd.Series:
    """Encoded values as a column of the type of `like`, or a wider one if they do not fit."""
    missing = np.isnan(values)
    if feature.kind == "date":
        return _dates(values, missing, like)
    if feature.kind == "number":
        return _narrowed(pd.Series(values, dtype=np.float64), like.dtype)
    codes = np.where(missing, -1, values).astype(np.intp)
    if isinstance(like.dtype, pd.CategoricalDtype):
        known = like.dtype.categories
        unseen = feature.categories[len(known) :]
        categories = known.append(pd.Index(unseen)) if unseen else known
        return pd.Series(pd.Categorical.from_codes(codes, categories, like.dtype.ordered))
    # Encoders tell None from NaN, so write a gap as the reference rows write it.
    gap = like.iloc[0] if like.isna().iloc[0] else np.nan
    column = pd.Series(np.array([*feature.categories, gap], dtype=object)[codes], dtype=object)
    if like.dtype == bool and missing.any():
        return column
    if like.dtype.kind in "iu":
        return _narrowed(column.astype(np.float64), like.dtype)
    return column.astype(like.dtype)


def _factorize(name: str, column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    try:
        positions, found = pd.factorize(column)
    except TypeError as error:
        raise DataError(
            f"Column {name!r} holds lists or other containers. Expected one value a cell."
        ) from error
    return positions, [plain(value) for value in found]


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


def _microseconds(name: str, column: pd.Series) -> NDArray[np.float64]:
    try:
        if column.dtype.kind in "biuf" and column.notna().any():
            raise ValueError("numbers are not dates")
        moments = pd.to_datetime(column, utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        raise DataError(
            f"Column {name!r} should hold dates, but has values such as "
            f"{listing(column.dropna().iloc[:2])}. Pass dates, or text such as '2024-12-31'."
        ) from error
    stamps = moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64))


def _dates(values: NDArray[Any], missing: NDArray[np.bool_], like: pd.Series) -> pd.Series:
    stamps = np.floor(np.where(missing, 0, values)).astype(np.int64).astype("datetime64[us]")
    column = pd.Series(stamps).mask(missing)
    if isinstance(like.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize("UTC")
    if like.dtype == object and pd.api.types.infer_dtype(like) == "date":
        return column.dt.date
    return column.astype(like.dtype)


def _narrowed(column: pd.Series, dtype: Any) -> pd.Series:
    if dtype.kind == "f":
        return column.astype(dtype)
    try:
        with np.errstate(invalid="ignore"):
            narrow = column.astype(dtype)
    except (ValueError, TypeError, OverflowError):
        return column
    return narrow if narrow.astype(np.float64).equals(column) else column
