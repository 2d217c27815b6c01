"""Finding cells among the categories or classes that a model knows, whatever their type."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fidex_core import DataError, Inputs, listing, warn
from fidex_plugins.readers._matching.cells import Cells, FileRequest
from fidex_plugins.readers._matching.numbers import NumberFormat, advice, need_decimal_commas
from fidex_plugins.readers._words import GAPS, LOWER_GAPS, loose, tidy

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
    vocabulary, originals = Vocabulary(known), cells.distinct[1]
    gap = None if any(value is None for value in known) else np.nan  # encoders tell them apart
    values: list[Any] = []
    unseen, respelt, gaps = list[str](), list[str](), list[str]()
    numbers = cells.request.number_format.parse(cells.spellings)
    for original, cell, number in zip(originals, cells.spellings, numbers, strict=True):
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
            raise cells.refusal(f"categories such as {listing(known[:3])}", text, advice([text]))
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
        hint = f" If {mark!r} means a missing value, pass --missing {mark!r}." if mark else ""
        warn(
            f"Column {cells.name!r} has {listing(unseen, 3)}, which the model does not know. "
            f"It knows {listing(known.values, 3)}.{hint}"
        )


def match_labels(
    labels: NDArray[Any],
    flags: Mapping[str, Any],
    classes: Sequence[Any] = (),
    class_names: Sequence[str] | None = None,
) -> NDArray[Any] | None:
    """Labels that spell a class or its name become that class. None if no order is known."""
    request = FileRequest.of(flags, Inputs())
    if not classes:
        return _as_values(Cells("labels", pd.Series(labels), request, False).without_marks())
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
    has_commas = cells.request.decimal is None and need_decimal_commas(cells.words)
    number_format = NumberFormat(",") if has_commas else cells.request.number_format
    if number_format.fits(cells.words):
        numbers = zip(values, number_format.parse(cells.spellings), strict=True)
        values = [number if isinstance(value, str) else value for value, number in numbers]
    return np.array(values, dtype=object)[codes]


def _sorted_names(cells: list[str], numbers: list[Any]) -> str:
    """The order in which scikit-learn's LabelEncoder would have numbered these labels."""
    order = sorted(zip(cells if None in numbers else numbers, map(str.strip, cells), strict=True))
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for _, name in order))
