"""Finding the text of a cell among the values that a model knows, whatever their type."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fidex_core import listing
from fidex_plugins.readers._matching.cells import Cells
from fidex_plugins.readers._words import GAPS, LOWER_GAPS, loose, tidy, warn

BOOLEANS = {"true": True, "false": False}


class Vocabulary:
    """A model's categories for one column, or its classes."""

    def __init__(self, known: Iterable[Any]) -> None:
        self.values = [value for value in known if not pd.isna(value)]
        self.has_text = any(isinstance(value, str) for value in self.values)
        self._exact = {str(value): value for value in self.values}
        self._numbers = {value: value for value in self.values if not isinstance(value, str)}
        self._alike: dict[tuple[Any, str], list[Any]] = defaultdict(list)
        for value in self.values:
            for form in (tidy, loose):
                self._alike[form, form(str(value))].append(value)

    def find(self, cell: str, number: Any, any_case: bool = False) -> Any:
        """The one known value that is spelt as `cell`, or that equals its `number`. Else None."""
        if cell in self._exact:
            return self._exact[cell]
        if (number := BOOLEANS.get(loose(cell), number)) in self._numbers:
            return self._numbers[number]
        alike = self._alike.get((tidy, tidy(cell)))
        if alike is None and (any_case or loose(cell) in BOOLEANS):
            alike = self._alike.get((loose, loose(cell)))
        return alike[0] if alike and len(alike) == 1 else None


def as_categories(cells: Cells, known: list[Any]) -> pd.Series:
    """Cells as the model's own categories. One that it does not know stays as it is."""
    vocabulary, number_format = Vocabulary(known), cells.request.number_format
    gap = None if any(value is None for value in known) else np.nan  # encoders tell them apart
    originals, spellings = cells.distinct[1], cells.spellings
    values: list[Any] = []
    unseen, respelt, gaps = list[str](), list[str](), list[str]()
    numbers = number_format.parse(spellings)
    for original, cell, number in zip(originals, spellings, numbers, strict=True):
        text, is_typed = cell.strip(), not isinstance(original, str | None)
        number = original if is_typed else BOOLEANS.get(text.lower(), number)
        if original is None and not cells.is_text:  # a typed file tells a gap from an empty text
            value: Any = gap
        elif (value := vocabulary.find(cell, number)) is not None:
            pass
        elif not text or (text.lower() in LOWER_GAPS and not vocabulary.has_text):
            value = gap
        elif (value := vocabulary.find(cell, number, any_case=True)) is not None:
            respelt.append(f"{text!r} as {str(value)!r}")
        elif cells.is_text and text in GAPS:
            value = gap
            gaps.append(text)
        elif (value := original if vocabulary.has_text else number) is not None:
            unseen.append(text)
        else:
            advice = number_format.advice(pa.array([text]))
            raise cells.refusal(f"categories such as {listing(known[:3])}", text, advice)
        values.append(value)
    _tell(cells, vocabulary, respelt, gaps, unseen)

    pairs = zip(values, originals, strict=True)
    if not cells.is_text and all(v is np.nan if o is None else v == o for v, o in pairs):
        return cells.values.reset_index(drop=True)
    # pandas would make floats of a column of gaps, which an encoder of text refuses.
    is_objects = gap is None or (vocabulary.has_text and all(map(pd.isna, values)))
    matched = cells.spread(values, object if is_objects else None)
    if is_objects or not isinstance(dtype := cells.values.dtype, pd.CategoricalDtype):
        return matched
    order = [vocabulary.find(str(each), each, any_case=True) for each in dtype.categories]
    order = list(dict.fromkeys(each for each in [*order, *values] if not pd.isna(each)))
    return matched.astype(pd.CategoricalDtype(order, dtype.ordered))


def _tell(
    cells: Cells, known: Vocabulary, respelt: list[str], gaps: list[str], unseen: list[str]
) -> None:
    if respelt:
        warn(f"Column {cells.name!r}: read {', '.join(respelt[:3])}, which the model knows.")
    if gaps:
        warn(
            f"Column {cells.name!r}: the model knows no category {listing(gaps, 3)}, so that is "
            f"read as a missing value, as pandas does. To keep it, pass {cells.flag('text')}."
        )
    if unseen:
        mark = next((text for text in unseen if text.lower() in {*LOWER_GAPS, "?"}), None)
        advice = f" If {mark!r} means a missing value, pass --missing {mark!r}." if mark else ""
        warn(
            f"Column {cells.name!r} has {listing(unseen, 3)}, which the model does not know. "
            f"It knows {listing(known.values, 3)}.{advice}"
        )
