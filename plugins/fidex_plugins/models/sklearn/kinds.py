"""What the parts of a model say of the raw features that reach them: their types and gaps."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import Column, Inputs
from fidex_plugins.models.sklearn.arithmetic import Fill

_USUAL_PATTERN = r"(?u)\b\w\w+\b"
_FLAGS = re.compile(r"\(\?\w+\)")


class Kinds:
    def __init__(self) -> None:
        self._numeric: set[int] = set()
        self._categories: dict[int, list[Any]] = {}
        self._gaps: dict[int, Any] = {}
        self._gap_codes: dict[int, Any] = {}
        self._orders: dict[int, Sequence[Any]] = {}
        self._text: dict[int, dict[str, Any]] = {}
        # The features that reach a model as they are, in the categorical type of training.
        self.typed: dict[int, list[Any]] = {}

    def added_to(self, inputs: Inputs) -> Inputs:
        numeric = sorted(self._numeric - set(self._categories))
        found: Any = {"categories": self._categories, "gaps": self._gaps, "text": self._text}
        return replace(
            inputs, numeric=numeric, gap_codes=self._gap_codes, orders=self._orders, **found
        )

    def vectorized(self, step: Any, columns: Sequence[Column]) -> None:
        """`step` splits its column into words. How, a rule file can state unless that is code."""
        told: dict[str, Any] = {}
        if step.preprocessor is None and not callable(step.strip_accents):
            told = {"lowercase": bool(step.lowercase), "strip_accents": step.strip_accents}
            if step.tokenizer is None and step.analyzer == "word":
                told["pattern"] = step.token_pattern
            if "pattern" in told and hasattr(step, "vocabulary_"):
                told["words"] = sorted({w for gram in step.vocabulary_ for w in _tokens_of(gram)})
        if step.analyzer in ("char", "char_wb"):
            told["characters"] = step.ngram_range
        if step.input == "content" and len(columns) == len(columns[0].features) == 1:
            self._split(columns[0], told)

    def _split(self, column: Column, told: Mapping[str, Any]) -> None:
        j, own = column.features[0], dict(told) if _follows_its_feature(column) else {}
        self._text[j] = _finer(self._text[j], own) if j in self._text else own

    def numbers(self, columns: Iterable[Column]) -> None:
        self._numeric.update(c.features[0] for c in columns if _follows_its_feature(c))

    def imputed(self, column: Column, gap: Any) -> None:
        if _follows_its_feature(column) and not column.steps and gap is not pd.NA:
            (self._gaps if pd.isna(gap) else self._gap_codes).setdefault(column.features[0], gap)

    def encoded(self, column: Column, known: Sequence[Any]) -> None:
        """A step reads this column as categories, and knows these, with any missing value."""
        if not _follows_its_feature(column):
            return
        is_times = isinstance(known, np.ndarray) and known.dtype.kind in "mM"
        # numpy would turn nanoseconds into plain numbers.
        cells = np.array(pd.Index(known) if is_times else known, dtype=object)
        j, values = column.features[0], cells[~pd.isna(cells)].tolist()
        for step in reversed(column.steps):
            values = _before_filling(step.function, step.key, values)
        self._categories[j] = list(dict.fromkeys([*self._categories.get(j, ()), *values]))
        # To an encoder, None and NaN are two categories. An imputer replaces only one of them.
        gaps = cells[pd.isna(cells)]
        if len(gaps) == 1 and gaps[0] is not pd.NA:
            self._gaps[j] = None if gaps[0] is None else np.nan
        elif len(gaps):
            self._gaps.pop(j, None)

    def ordered(self, column: Column, known: Sequence[Any]) -> None:
        if _follows_its_feature(column):
            self._orders[column.features[0]] = [value for value in known if not pd.isna(value)]

    def read_by(self, inputs: Inputs, columns: Sequence[Column]) -> None:
        """A model with these `inputs` reads these columns."""
        self.numbers(columns[k] for k in inputs.numeric)
        for k, told in inputs.text.items():
            if columns[k].features:
                self._split(columns[k], told)
        for k, gap in (*inputs.gaps.items(), *inputs.gap_codes.items()):
            self.imputed(columns[k], gap)
        for k, known in inputs.orders.items():
            self.ordered(columns[k], known)
        for k, known in inputs.categories.items():
            column = columns[k]
            is_untouched = not column.hidden_by and not column.steps
            if known and is_untouched and column.features[0] not in self._categories:
                self.typed[column.features[0]] = list(known)
            self.encoded(column, known)


def _follows_its_feature(column: Column) -> bool:
    return not column.hidden_by and not column.is_stepped


def _tokens_of(gram: str) -> Iterator[str]:
    """All that may be a token of this n-gram: they are joined by spaces, and may hold some too."""
    pieces = gram.split(" ")
    return (" ".join(pieces[a:b]) for a, b in combinations(range(len(pieces) + 1), 2))


def _finer(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """A way to split text that tells apart what either of two does, as far as that is known."""
    if {**one, "words": None} == {**other, "words": None}:
        known = [told.get("words") for told in (one, other)]
        return {**one, "words": None if None in known else sorted({*one["words"], *other["words"]})}
    patterns = {told["pattern"] for told in (one, other) if told.get("pattern")}
    if len(patterns) > 1 and not any(re.compile(pattern).groups for pattern in patterns):
        # The first that matches wins, and scikit-learn's own is the one that drops most.
        ordered = sorted(patterns, key=lambda pattern: (pattern == _USUAL_PATTERN, pattern))
        if not any(_FLAGS.match(pattern.removeprefix("(?u)")) for pattern in ordered):
            patterns = {"|".join(pattern.removeprefix("(?u)") for pattern in ordered)}
    accents = one.get("strip_accents")
    return {
        "pattern": patterns.pop() if len(patterns) == 1 else None,
        "lowercase": one.get("lowercase", True) and other.get("lowercase", True),
        "strip_accents": accents if accents == other.get("strip_accents") else None,
        "characters": one.get("characters") or other.get("characters"),
    }


def _before_filling(function: Any, key: int, values: list[Any]) -> list[Any]:
    """The raw values behind those that follow a step: none are known unless it is an imputer."""
    if not isinstance(function, Fill) or not values:
        return []
    imputer = function.step
    if imputer.strategy == "constant" and imputer.fill_value is None:
        values = [value for value in values if value != "missing_value"]
    return values if pd.isna(imputer.missing_values) else [*values, imputer.missing_values]
