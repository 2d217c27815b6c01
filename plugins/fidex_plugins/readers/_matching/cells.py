"""One column of a file, and what the user and the model say of that file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fidex_core import DataError, Inputs, Schema
from fidex_plugins.readers._matching.numbers import NumberFormat, matches
from fidex_plugins.readers._words import LOWER_GAPS

CODE = r"^\s*0\d+\s*$"
_SAMPLE = 1000


@dataclass(frozen=True)
class FileRequest:
    """The model's columns, the `schema` of saved rules or of the file read before, and the flags.

    A further file need not have the label column, nor the columns to ignore.
    """

    inputs: Inputs
    schema: Schema | None = None
    is_further_file: bool = False
    target: str | None = None
    ignore: Sequence[str] = ()
    feature_names: Sequence[str] | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    missing: Sequence[str] = ()
    date_format: str | None = None
    column_types: Mapping[str, str] | None = None

    @classmethod
    def of(cls, flags: Mapping[str, Any], *about: Any) -> "FileRequest":
        return cls(*about, **{k: v for k, v in flags.items() if k in cls.__dataclass_fields__})

    @property
    def number_format(self) -> NumberFormat:
        return NumberFormat(self.decimal or ".", self.thousands)

    def are_marks(self, numbers: Any) -> Any:
        """Which numbers are among the marks for a gap: -999 also stands for -999.0."""
        marks = [mark for mark in self.number_format.parse(self.missing) if mark is not None]
        # Unlike np.isin, == rounds the mark to float32 if the numbers were.
        return np.any([np.zeros(numbers.shape, bool), *(numbers == mark for mark in marks)], axis=0)


@dataclass
class Cells:
    """With `is_text`, the file has no types, and the index of `values` holds line numbers."""

    name: str
    values: pd.Series
    request: FileRequest
    is_text: bool

    def without_marks(self) -> "Cells":
        """With gaps for the marks of --missing."""
        is_any = self.request.missing and (is_mark := self._are_marks()).any()
        return replace(self, values=self.values.mask(is_mark)) if is_any else self

    def _are_marks(self) -> Any:
        if self.values.dtype.kind in "iuf":
            dtype = getattr(self.values.dtype, "numpy_dtype", None)
            return self.request.are_marks(self.values.to_numpy(dtype, na_value=0))
        numbers = self.request.number_format.only_numbers(self.text).cast("float64")
        is_number = self.request.are_marks(np.asarray(numbers)) & ~matches(self.text, CODE)
        is_word = pc.is_in(pc.utf8_trim_whitespace(self.text), pa.array(self.request.missing))
        return is_number | np.asarray(is_word)

    @cached_property
    def distinct(self) -> tuple[Any, list[Any]]:
        """Each row's place among the distinct values, and those, with None for a gap."""
        try:
            codes, found = pd.factorize(self.values)
        except TypeError as error:
            raise DataError(f"Column {self.name!r} holds lists or other containers.") from error
        return codes, found.tolist() + [None] * bool(codes.min() < 0)

    @cached_property
    def spellings(self) -> list[str]:
        """The distinct values as a text file would spell them, with '' for a gap."""
        decimal = self.request.number_format.decimal
        return [
            repr(float(value)).removesuffix(".0").replace(".", decimal)
            if isinstance(value, float)
            else str("" if value is None else value)
            for value in self.distinct[1]
        ]

    @property
    def words(self) -> list[str]:
        """The distinct cells that are no gaps, stripped."""
        return [cell for cell in map(str.strip, self.spellings) if cell.lower() not in LOWER_GAPS]

    def spread(self, values: Any, dtype: Any = None) -> pd.Series:
        """The whole column, from one value for each distinct one."""
        return pd.Series(values, dtype=dtype).take(self.distinct[0]).reset_index(drop=True)

    @cached_property
    def text(self) -> Any:
        """All cells, as Arrow's array of text."""
        return pa.array((self.values if self.is_text else self.spread(self.spellings)).array, "str")

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are no gaps."""
        return filled(self.text[:_SAMPLE]).drop_null().to_pylist() or self.words[:_SAMPLE]

    @cached_property
    def numbers(self) -> Any:
        """The cells as an array, if all are plain numbers or gaps. Most need no stripping."""
        cast = self.request.number_format.cast
        if cast(self.text[:20]) is not None and (found := cast(self.text)) is not None:
            return found
        has_more = self.request.number_format.fits(self.sample[:20])
        return cast(filled(self.text)) if has_more else None

    def quote(self, cell: str) -> str:
        """A cell and where it is, for a message."""
        row = pc.index(pc.utf8_trim_whitespace(self.text), cell.strip()).as_py()
        place = f"line {self.values.index[row]}" if self.is_text else f"row {row}"
        return f"{cell[:60]!r} in {place}"

    def flag(self, *kinds: str) -> str:
        return "--column-type " + " or ".join(repr(f"{self.name}={kind}") for kind in kinds)

    def refusal(self, kind: str, cell: str, advice: str = "") -> DataError:
        advice = advice or (
            "Correct the cell, or remove the line if it is not data. If the cell means a missing "
            f"value, pass --missing {cell[:60]!r}."
        )
        return DataError(
            f"Column {self.name!r} should hold {kind}, but has {self.quote(cell)}. {advice}"
        )


def filled(text: Any) -> Any:
    """The stripped cells, with null for each that means a gap among numbers or dates."""
    cells = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(LOWER_GAPS)), None, cells)
