"""One pandas column into numbers, and numbers back into a column."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core._text import listing
from fidex_core.data.casting import cast, categories_at
from fidex_core.data.schema import Feature, Kind, Plain, holds_containers, plain, sort_key
from fidex_core.errors import DataError

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64"}


@dataclass(frozen=True)
class Layout:
    """How a reference column writes its values.

    Encoders tell None from NaN, so `gap` is its own missing value. `originals` holds the categories
    that rules know by their text, such as times of day. `days` is for `datetime.date` objects.
    """

    dtype: Any
    gap: Any = np.nan
    originals: Mapping[Plain, Any] = field(default_factory=dict)
    days: bool = False

    @classmethod
    def of(cls, feature: Feature, column: pd.Series) -> "Layout":
        """The layout of a column of Python objects. For any other, its dtype says it all."""
        cells = column.to_numpy()
        gaps = cells[pd.isna(cells)]
        content = pd.api.types.infer_dtype(cells, skipna=True)
        is_exotic = feature.kind == "category" and content != "string"
        originals = {plain(cell): cell for cell in pd.unique(cells)} if is_exotic else {}
        return cls(cells.dtype, gaps[0] if len(gaps) else np.nan, originals, content == "date")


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


def decode(feature: Feature, values: NDArray[Any], layout: Layout) -> Any:
    """Encoded values as a column of the reference's type, or a wider one if they do not fit."""
    dtype = layout.dtype
    if feature.kind == "number":
        return _narrowed(values, dtype)
    missing = np.isnan(values)
    if feature.kind == "date":
        return _dates(values, missing, layout)
    codes = np.where(missing, -1, values).astype(np.intp)
    if isinstance(dtype, pd.CategoricalDtype):
        unseen = feature.categories[len(dtype.categories) :]
        if unseen:
            dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(unseen)), dtype.ordered)
        return pd.Categorical.from_codes(codes, dtype=dtype)
    cells = categories_at(feature, codes, layout.gap, layout.originals)
    if dtype.kind in "biuf":
        return _narrowed(cells, dtype)
    return pd.Series(cells, dtype=dtype)


def _factorize(name: str, column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    try:
        positions, found = pd.factorize(column)
    except TypeError as error:
        raise holds_containers(name) from error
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
        if column.dtype.kind != "M" and any(map(pd.api.types.is_number, column.dropna())):
            raise ValueError("numbers are not dates")
        moments = pd.to_datetime(column, utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        raise DataError(
            f"Column {name!r} should hold dates, but has values such as "
            f"{listing(column.dropna().iloc[:2])}. Pass dates, or text such as '2024-12-31'."
        ) from error
    stamps = moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64))


def _dates(values: NDArray[Any], missing: NDArray[np.bool_], layout: Layout) -> pd.Series:
    stamps = np.floor(np.where(missing, 0, values)).astype(np.int64).astype("datetime64[us]")
    column = pd.Series(stamps).mask(missing)
    if isinstance(layout.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize("UTC")
    if layout.dtype == object:
        return (column.dt.date if layout.days else column.astype(object)).mask(missing, layout.gap)
    return column.astype(layout.dtype)


def _narrowed(values: NDArray[Any], dtype: Any) -> Any:
    if isinstance(dtype, np.dtype):
        narrow = cast(values, dtype)
        return pd.Series(narrow, dtype=object) if dtype.kind == "O" else narrow
    column = pd.Series(values, dtype=values.dtype)
    try:
        with np.errstate(invalid="ignore"):
            narrow = column.astype(dtype)
    except (ValueError, TypeError, OverflowError):
        return column.astype(np.float64)
    is_exact = dtype.kind == "f" or narrow.astype(np.float64).equals(column.astype(np.float64))
    return narrow if is_exact else column.astype(np.float64)
