"""What the parts of a model say of the raw features that reach them: their types and gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import Column, Inputs
from fidex_plugins.models.sklearn.arithmetic import Fill


class Kinds:
    def __init__(self) -> None:
        self._numeric: set[int] = set()
        self._categories: dict[int, list[Any]] = {}
        self._gaps: dict[int, Any] = {}
        self._text: dict[int, dict[str, Any]] = {}
        # The features that reach a model as they are, in the categorical type of training.
        self.typed: dict[int, list[Any]] = {}

    def added_to(self, inputs: Inputs) -> Inputs:
        numeric = sorted(self._numeric - set(self._categories))
        found: Any = {"categories": self._categories, "gaps": self._gaps, "text": self._text}
        return replace(inputs, numeric=numeric, **found)

    def vectorized(self, step: Any, column: Column) -> None:
        """`step` splits this column into words. How, a rule file can state unless that is code."""
        if len(column.features) != 1:
            return
        j, told = column.features[0], {}
        is_stated = step.tokenizer is step.preprocessor is None and not callable(step.strip_accents)
        if is_stated and step.analyzer == "word" and _follows_its_feature(column):
            told = {
                "pattern": step.token_pattern,
                "lowercase": bool(step.lowercase),
                "strip_accents": step.strip_accents,
            }
            if hasattr(step, "vocabulary_"):
                grams = step.vocabulary_
                told["words"] = sorted({w for gram in grams for w in (gram, *gram.split(" "))})
        self._text[j] = told if self._text.get(j, told) == told else {}

    def numbers(self, columns: Iterable[Column]) -> None:
        self._numeric.update(c.features[0] for c in columns if _follows_its_feature(c))

    def imputed(self, column: Column, gap: Any) -> None:
        if _follows_its_feature(column) and not column.steps and gap is not pd.NA and pd.isna(gap):
            self._gaps.setdefault(column.features[0], gap)

    def encoded(self, column: Column, known: Sequence[Any]) -> None:
        """A step reads this column as categories, and knows these, with any missing value."""
        if not _follows_its_feature(column):
            return
        j, cells = column.features[0], np.array(known, dtype=object)
        values = cells[~pd.isna(cells)].tolist()
        for step in reversed(column.steps):
            values = _before_filling(step.function, step.key, values)
        self._categories[j] = list(dict.fromkeys([*self._categories.get(j, ()), *values]))
        # To an encoder, None and NaN are two categories. An imputer replaces only one of them.
        gaps = cells[pd.isna(cells)]
        if len(gaps) == 1 and gaps[0] is not pd.NA:
            self._gaps[j] = None if gaps[0] is None else np.nan
        elif len(gaps):
            self._gaps.pop(j, None)

    def read_by(self, inputs: Inputs, columns: Sequence[Column]) -> None:
        """A model with these `inputs` reads these columns."""
        self.numbers(columns[k] for k in inputs.numeric)
        self._text |= {columns[k].features[0]: {} for k in inputs.text if columns[k].features}
        for k, gap in inputs.gaps.items():
            self.imputed(columns[k], gap)
        for k, known in inputs.categories.items():
            column = columns[k]
            is_untouched = not column.hidden_by and not column.steps
            if known and is_untouched and column.features[0] not in self._categories:
                self.typed[column.features[0]] = list(known)
            self.encoded(column, known)


def _follows_its_feature(column: Column) -> bool:
    return not column.hidden_by and not column.is_stepped


def _before_filling(function: Any, key: int, values: list[Any]) -> list[Any]:
    """The raw values behind those that follow a step: none are known unless it is an imputer."""
    if not isinstance(function, Fill) or not values:
        return []
    imputer = function.step
    if imputer.strategy == "constant" and imputer.fill_value is None:
        values = [value for value in values if value != "missing_value"]
    return values if pd.isna(imputer.missing_values) else [*values, imputer.missing_values]
