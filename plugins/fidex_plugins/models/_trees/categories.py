"""What XGBoost and LightGBM share: pandas categories, which their trees know only as codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import DataError, Inputs, OptionError, Table
from fidex_plugins.models._estimator import flat
from fidex_plugins.models._trees.nodes import Floats, codes_among

Known = Mapping[int, pd.Index]


def read_option(categories: Any, inputs: Inputs) -> dict[int, pd.Index]:
    """The adapter option `categories`, by the position of each column."""
    if categories is None:
        return {}
    if not isinstance(categories, Mapping) or not all(map(_is_list, categories.values())):
        raise OptionError(
            f"categories is {categories!r}. Expected each column's distinct categories in the "
            'order of training, such as {"colour": ["red", "blue"]}.'
        )
    names = list(inputs.names or (f"x{j}" for j in range(inputs.count or 0)))
    found = {}
    for column, values in categories.items():
        name = inputs.spelling(str(column))
        if name not in names and column not in range(len(names)):
            raise OptionError(f"categories names {column!r}, but the model's columns are {names}.")
        found[names.index(name) if name in names else column] = pd.Index(list(values))
    return dict(sorted(found.items()))


def check_categories(rows: Table, known: Known) -> None:
    """Refuse a column of which the model knows no value: all of it would count as missing."""
    for j, categories in known.items():
        feature = rows.schema.features[j]
        if feature.categories and np.isnan(codes_among(feature, _plain(categories))).all():
            raise DataError(
                f"Column {feature.name!r} holds values such as {list(feature.categories[:3])}, but "
                f"the model knows it by categories such as {categories[:3].tolist()}. "
                "Pass the categories themselves, not their codes."
            )


def codes(rows: Table, known: Known) -> dict[int, Floats]:
    """The model's code for each category of these columns, and last NaN for a missing value."""
    return {j: codes_among(rows.schema.features[j], _plain(known[j])) for j in known}


def with_categories(rows: Table, known: Known) -> Any:
    """The rows with these columns as the categoricals of training. Other values become missing."""
    frame = flat(rows)
    if not known:
        return frame
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame(rows.values, columns=rows.schema.names, copy=True)
    for j, numbers in codes(rows, known).items():
        column = numbers[np.nan_to_num(rows.values[:, j], nan=-1).astype(np.intp)]
        column = np.nan_to_num(column, nan=-1).astype(np.intp)
        frame.isetitem(j, pd.Categorical.from_codes(column, known[j]))
    return frame


def typed_as_categories(rows: Table) -> list[int]:
    """The columns that have pandas' categorical type in the user's rows."""
    frame = rows.take(slice(1)).native()
    dtypes = frame.dtypes.tolist() if isinstance(frame, pd.DataFrame) else []
    return [j for j, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]


def _plain(categories: pd.Index) -> Sequence[Any]:
    """As a `Feature` holds them: intervals, dates and the like by their text."""
    return [c if isinstance(c, int | float | str) else str(c) for c in categories.tolist()]


def _is_list(values: Any) -> bool:
    is_ordered = isinstance(values, list | tuple | range | np.ndarray | pd.Index)
    return is_ordered and len(set(values)) == len(values) > 0
