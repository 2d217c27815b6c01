"""One column of a file, in the forms that typing it needs, each made when it is first used."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fidex_core import DataError
from fidex_plugins.readers._matching.numbers import Numbers, matches
from fidex_plugins.readers._matching.request import Request
from fidex_plugins.readers._words import LOWER_GAPS

_CODE = r"^0\d+$"
_SAMPLE = 1000


class Cells:
    """With `is_text`, the file has no types, and the index of `values` holds line numbers."""

    def __init__(self, name: str, values: pd.Series, request: Request, is_text: bool) -> None:
        self.name, self.request, self.is_text = name, request, is_text
        self.values = values
        if request.missing and (is_missing := self._are_missing()).any():
            self.values = self.values.mask(is_missing)
            for stale in ("text", "distinct"):
                vars(self).pop(stale, None)

    def _are_missing(self) -> Any:
        if self.values.dtype.kind in "iuf":
            dtype = getattr(self.values.dtype, "numpy_dtype", None)
            return are_marks(self.values.to_numpy(dtype, na_value=0), self.request)
        cells = pc.utf8_trim_whitespace(self.text)
        numbers = self.request.number_format.only_numbers(
            pc.if_else(matches(cells, _CODE), None, cells)
        )
        is_word = np.asarray(pc.is_in(cells, pa.array(self.request.missing)))
        return is_word | are_marks(np.asarray(numbers.cast("float64")), self.request)

    @cached_property
    def distinct(self) -> tuple[Any, list[Any]]:
        """Each row's place among the distinct values, and those, with None for a gap."""
        try:
            codes, found = pd.factorize(self.values)
        except TypeError as error:
            raise DataError(f"Column {self.name!r} holds lists or other containers.") from error
        return codes, found.tolist() + [None] * bool(codes.min() < 0)

    @property
    def spellings(self) -> list[str]:
        """The distinct values as a text file would spell them, with '' for a gap."""
        decimal = self.request.number_format.decimal
        return [
            repr(float(value)).removesuffix(".0").replace(".", decimal)
            if isinstance(value, float)
            else str("" if value is None else value)
            for value in self.distinct[1]
        ]

    def spread(self, values: Any, dtype: Any = None) -> pd.Series:
        """The whole column, from one value for each distinct one."""
        return pd.Series(values, dtype=dtype).take(self.distinct[0]).reset_index(drop=True)

    @cached_property
    def text(self) -> Any:
        """All cells, as Arrow's array of text."""
        return pa.array((self.values if self.is_text else self.spread(self.spellings)).array, "str")

    @cached_property
    def filled(self) -> Any:
        """The stripped cells, with null for each that means a gap among numbers or dates."""
        return _filled(self.text)

    @cached_property
    def sample(self) -> Any:
        """The first cells that are no gaps."""
        first = _filled(self.text[:_SAMPLE]).drop_null()
        return first if len(first) else self.filled.drop_null()[:_SAMPLE]

    @cached_property
    def numbers(self) -> Numbers | None:
        """The cells as numbers, if each is one or a gap."""
        read, plain = self.request.number_format.read, self.text
        # Most columns need no stripping. Arrow goes on after a failure, so a few cells go first.
        if read(plain[:20]) and (numbers := read(plain)):
            return numbers
        return read(self.sample[:20]) and read(self.filled)

    def strays(self) -> list[str]:
        """Some cells that are neither numbers nor gaps."""
        numbers = self.request.number_format.only_numbers(self.filled)
        return self.where(pc.and_(numbers.is_null(), self.filled.is_valid()))

    def where(self, holds: Any) -> list[str]:
        """The first few distinct cells for which `holds` is true."""
        return pc.unique(self.text.filter(holds))[:3].to_pylist()

    def quote(self, cell: str) -> str:
        """A cell and where it is, for a message."""
        row = pc.index(pc.utf8_trim_whitespace(self.text), cell.strip()).as_py()
        return f"{cell[:60]!r} in " + (
            f"line {self.values.index[row]}" if self.is_text else f"row {row}"
        )

    def flag(self, kind: str) -> str:
        return f"--column-type {f'{self.name}={kind}'!r}"

    def refusal(self, kind: str, cell: str, advice: str = "") -> DataError:
        advice = advice or (
            "Correct the cell, or remove the line if it is not data. If the cell means a missing "
            f"value, pass --missing {cell[:60]!r}."
        )
        return DataError(
            f"Column {self.name!r} should hold {kind}, but has {self.quote(cell)}. {advice}"
        )


def are_marks(numbers: Any, request: Request) -> Any:
    """Which numbers are among the marks for a gap: -999 also stands for -999.0."""
    marks = [mark for mark in request.number_format.parse(request.missing) if mark is not None]
    # Unlike np.isin, == rounds the mark to float32 if the numbers were.
    return np.any([np.zeros(numbers.shape, bool), *(numbers == mark for mark in marks)], axis=0)


def _filled(text: Any) -> Any:
    cells = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(LOWER_GAPS)), None, cells)
