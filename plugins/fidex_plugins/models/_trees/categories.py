"""What XGBoost and LightGBM share: pandas categories, which their trees know only as codes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import DataError, OptionError, Table
from fidex_core.options import refusal
from fidex_plugins.models._base import Floats, decoded
from fidex_plugins.models._trees.predictor import TreePredictor


class CodedCategories(TreePredictor):
    _known: dict[int, pd.Index]  # each column's categories, in the order of training

    def _read_option(self, categories: Any) -> dict[int, pd.Index]:
        """The adapter option `categories`, by the position of each column."""
        if categories is None:
            return {}
        if not isinstance(categories, Mapping) or not all(map(_is_list, categories.values())):
            wanted = "each column's distinct categories in the order of training, such as "
            raise refusal("categories", categories, wanted + '{"colour": ["red", "blue"]}')
        names = list(self.inputs.names or (f"x{j}" for j in range(self.inputs.count or 0)))
        found = {}
        for column, values in categories.items():
            name = self.inputs.spelling(str(column))
            if name not in names and column not in range(len(names)):
                raise OptionError(f"categories names {column!r}, but the model has {names}.")
            found[names.index(name) if name in names else column] = pd.Index(list(values))
        return dict(sorted(found.items()))

    def _declare(self, typed: set[int], unsure: set[int], gap_code: float | None) -> None:
        """Columns that are neither `typed` as categorical, nor known, nor `unsure` hold numbers."""
        categories: dict[int, Any] = dict.fromkeys(sorted(typed), ())
        categories |= {j: known.tolist() for j, known in self._known.items()}
        numeric = sorted(set(range(self.inputs.count or 0)) - categories.keys() - unsure)
        codes = {} if gap_code is None else dict.fromkeys(numeric, gap_code)
        self.inputs = replace(self.inputs, categories=categories, numeric=numeric, gap_codes=codes)

    def _codes(self, rows: Table) -> dict[int, Floats]:
        """The model's code for each category, and last for a gap. Others count as missing."""
        found = {}
        for j, known in self._known.items():
            # A `Feature` holds intervals, dates and the like by their text.
            plain = (c if isinstance(c, int | float | str) else str(c) for c in known.tolist())
            places = {category: code for code, category in enumerate(plain)}
            codes = [places.get(value, np.nan) for value in rows.schema.features[j].categories]
            found[j] = np.array([*codes, np.nan])
        return found

    def _check_categories(self, rows: Table) -> None:
        """Refuse a column of which the model knows no value: all of it would count as missing."""
        for j, codes in self._codes(rows).items():
            if (feature := rows.schema.features[j]).categories and np.isnan(codes).all():
                raise DataError(
                    f"Column {feature.name!r} holds values such as {list(feature.categories[:3])}, "
                    f"but the model knows it by categories such as {self._known[j][:3].tolist()}. "
                    "Pass the categories themselves, not their codes."
                )

    def native(self, rows: Table) -> Any:
        frame = super().native(rows)
        if self._known and not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame(rows.values, columns=rows.schema.names, copy=True)
        for j, codes in self._codes(rows).items():
            column = decoded(rows.values[:, j], np.nan_to_num(codes, nan=-1).astype(np.intp))
            frame.isetitem(j, pd.Categorical.from_codes(column, self._known[j]))
        return frame


def _is_list(values: Any) -> bool:
    is_ordered = isinstance(values, list | tuple | range | np.ndarray | pd.Index)
    return is_ordered and len(set(values)) == len(values) > 0
