"""The labels of a file as the model's classes, or as numbers."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fidex_core import DataError, Inputs, listing
from fidex_plugins.readers._matching.categories import Vocabulary
from fidex_plugins.readers._matching.cells import Cells
from fidex_plugins.readers._matching.numbers import NumberFormat, need_decimal_commas
from fidex_plugins.readers._matching.request import Request
from fidex_plugins.readers._words import LOWER_GAPS, warn


def match_labels(
    labels: NDArray[Any],
    flags: Mapping[str, Any],
    classes: Sequence[Any] = (),
    class_names: Sequence[str] | None = None,
) -> NDArray[Any] | None:
    """Labels that spell a class or its name become that class. None if no order is known."""
    request = Request.of(flags, Inputs())
    if not classes:
        return _as_values(Cells("labels", pd.Series(labels), request, False))
    codes, found = pd.factorize(labels, use_na_sentinel=False)
    cells = ["" if pd.isna(label) else str(label) for label in found]
    numbers = request.number_format.parse(cells)
    readings = []
    # Names come first: with --class-names 1,0 a label 1 means the first class.
    for spellings in filter(None, (class_names, classes)):
        find, meaning = Vocabulary(spellings).find, dict(zip(spellings, classes, strict=True))
        readings.append([meaning.get(find(*p, True)) for p in zip(cells, numbers, strict=True)])
    matched = min(readings, key=lambda each: each.count(None))
    unknown = {code: cells[code].strip() for code, match in enumerate(matched) if match is None}

    missing = {*LOWER_GAPS, *map(str.lower, request.missing)}
    for code, cell in unknown.items():
        # A label such as 'None' may be a class, if the model has one left for it.
        if not cell or (cell.lower() in missing and len(cells) > len(classes)):
            row = (codes == code).argmax()
            raise DataError(f"Row {row} has no label. Remove such rows, or leave out --target.")
    is_numbered = tuple(classes) == tuple(range(len(classes))) and not class_names
    if unknown and is_numbered and len(cells) <= len(classes):
        warn(
            f"The labels are {listing(cells, 4)}, but the model calls its classes "
            f"{listing(classes, 4)}, so accuracies are left out. Name the classes in the "
            f"model's order, such as --class-names {_sorted_names(cells, numbers)}"
        )
        return None
    if len(unknown) == len(cells):
        raise DataError(
            f"The labels are {listing(cells, 4)}, but the model's classes are "
            f"{listing(class_names or classes)}. Check --target, or name the classes "
            "in the model's order with --class-names."
        )
    values = [cell if match is None else match for cell, match in zip(cells, matched, strict=True)]
    return np.array(values, dtype=object)[codes]


def _as_values(cells: Cells) -> NDArray[Any]:
    """Labels that no classes are known for: numbers if all are, with None for a gap."""
    codes, found = cells.distinct
    values = [value.strip() or None if isinstance(value, str) else value for value in found]
    texts = pa.array(
        [v for v in values if isinstance(v, str) and v.lower() not in LOWER_GAPS], "str"
    )
    has_commas = cells.request.decimal is None and need_decimal_commas(texts)
    number_format = NumberFormat(",") if has_commas else cells.request.number_format
    if number_format.fits(texts):
        numbers = zip(values, number_format.parse(cells.spellings), strict=True)
        values = [number if isinstance(value, str) else value for value, number in numbers]
    return np.array(values, dtype=object)[codes]


def _sorted_names(cells: list[str], numbers: list[Any]) -> str:
    """The order in which scikit-learn's LabelEncoder would have numbered these labels."""
    order = sorted(zip(cells if None in numbers else numbers, map(str.strip, cells), strict=True))
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for _, name in order))
