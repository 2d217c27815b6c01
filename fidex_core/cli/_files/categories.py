"""Finding the text of a cell among the values that a model knows, whatever their type."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from fidex_core.cli._files.numbers import Numerals
from fidex_core.cli._files.request import loose, tidy

BOOLEANS = {"true": True, "false": False}
QUOTED = re.compile("['\u2018\u201c\u201e\u00ab](.*)['\u2019\u201c\u201d\u00bb]", re.DOTALL)


class Vocabulary:
    """A model's categories for one column, or its classes."""

    def __init__(self, known: Iterable[Any], numerals: Numerals) -> None:
        self._numerals = numerals
        values = [value for value in known if not pd.isna(value)]
        self.has_text = any(isinstance(value, str) for value in values)
        self._exact = {str(value): value for value in values}
        self._numbers = {value: value for value in values if not isinstance(value, str)}
        self._alike: dict[tuple[bool, str], list[Any]] = defaultdict(list)
        for value in values:
            self._alike[True, tidy(str(value))].append(value)
            self._alike[False, loose(str(value))].append(value)

    def __contains__(self, value: Any) -> bool:
        return value in self._numbers

    def find(self, cell: str, loosely: bool = False) -> Any:
        """The known value that this cell spells, or None if there is none or there are several.

        `loosely` passes over letter case, and quote marks that the reader did not take for such.
        """
        if cell in self._exact:
            return self._exact[cell]
        if self._numbers and (number := self.number(cell)) in self._numbers:
            return self._numbers[number]
        alike = self._alike.get((True, tidy(cell)))
        if alike is None and (loosely or loose(cell) in BOOLEANS):
            alike = self._alike.get((False, loose(cell)))
        if alike is None and loosely and (quoted := QUOTED.fullmatch(cell.strip())):
            return self.find(quoted[1], loosely)
        return alike[0] if alike and len(alike) == 1 else None

    def number(self, cell: str) -> bool | int | float | None:
        return BOOLEANS.get(loose(cell), self._numerals.parse(cell.strip()))
