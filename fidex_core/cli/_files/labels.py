"""The labels of a file as the model's classes."""

import shlex
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.cli._files.categories import Vocabulary
from fidex_core.cli._files.numbers import GAPS, Numerals
from fidex_core.cli._files.request import Reading, warn
from fidex_core.data.schema import sort_key
from fidex_core.errors import DataError
from fidex_core.rules.rule import Basis


def as_classes(labels: NDArray[Any], basis: Basis, reading: Reading) -> NDArray[Any] | None:
    """Labels that spell a class or its name become that class. None if no order is known."""
    codes, found = pd.factorize(labels, use_na_sentinel=False)
    cells = ["" if pd.isna(label) else str(label) for label in found]
    numerals = reading.numerals
    readings = []
    # Names come first: with --class-names 1,0 a label 1 means the first class.
    for spellings in filter(None, (basis.class_names, basis.classes)):
        vocabulary = Vocabulary(spellings, numerals)
        meaning = dict(zip(spellings, basis.classes, strict=True))
        readings.append([meaning.get(vocabulary.find(cell, loosely=True)) for cell in cells])
    classes = min(readings, key=lambda each: each.count(None))
    unknown = [cell.strip() for cell, match in zip(cells, classes, strict=True) if match is None]

    missing = {*GAPS, *map(str.lower, reading.missing or ())}
    for code, (cell, match) in enumerate(zip(cells, classes, strict=True)):
        if match is None and cell.strip().lower() in missing and _is_gap(cell, cells, basis):
            raise DataError(
                f"Row {(codes == code).argmax()} has no label. Remove such rows, or leave out "
                "--target."
            )
    is_numbered = basis.classes == tuple(range(len(basis.classes))) and not basis.class_names
    if unknown and is_numbered and len(cells) <= len(basis.classes):
        warn(
            f"The labels are {listing(cells, 4)}, but the model calls its classes "
            f"{listing(basis.classes, 4)}, so accuracies are left out. Name the classes in the "
            f"model's order, such as --class-names {_sorted_names(cells, numerals)}"
        )
        return None
    if len(unknown) == len(cells):
        raise DataError(
            f"The labels are {listing(cells, 4)}, but the model's classes are "
            f"{listing(basis.class_names or basis.classes)}. Check --target, or name the classes "
            "in the model's order with --class-names."
        )
    values = [cell if match is None else match for cell, match in zip(cells, classes, strict=True)]
    return np.array(values, dtype=object)[codes]


def as_values(labels: NDArray[Any], reading: Reading) -> NDArray[Any]:
    """Labels that no classes are known for: numbers if all are, with None for a gap."""
    codes, found = pd.factorize(labels)
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in found.tolist()]
    cells = [None if cell == "" or reading.is_missing(str(cell)) else cell for cell in cells]
    numbers = [reading.numerals.parse(cell) if isinstance(cell, str) else cell for cell in cells]
    is_numeric = numbers.count(None) == sum(c is None or str(c).lower() in GAPS for c in cells)
    return np.array([*(numbers if is_numeric else cells), None], dtype=object)[codes]


def _is_gap(cell: str, cells: list[str], basis: Basis) -> bool:
    """A label such as 'None' may be a class, if the model has one left for it."""
    return not cell.strip() or len(cells) > len(basis.classes)


def _sorted_names(cells: list[str], numerals: Numerals) -> str:
    """The order in which scikit-learn's LabelEncoder would have numbered these labels."""

    def order(cell: str) -> tuple[bool, Any]:
        number = numerals.parse(cell)
        return sort_key(cell if number is None else number)

    names = sorted(map(str.strip, cells), key=order)
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for name in names))
