"""What the user and the model say of a data file, and the rows that come of it."""

import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.cli._files.numbers import Numerals, convention
from fidex_core.data.schema import Inputs, Schema
from fidex_core.errors import DataError, FidexWarning


@dataclass(frozen=True)
class Reading:
    """The flags about data files."""

    target: str | None = None
    ignore: Sequence[str] | None = None
    feature_names: Sequence[str] | None = None
    reader: str | None = None
    reader_options: Mapping[str, Any] = field(default_factory=dict)
    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    missing: Sequence[str] | None = None
    date_format: str | None = None
    column_types: Mapping[str, str] = field(default_factory=dict)

    @property
    def numerals(self) -> Numerals:
        return convention(self.decimal, self.thousands)

    @property
    def missing_numbers(self) -> list[int | float]:
        """The marks for a gap that are numbers: -999 also stands for -999.0."""
        found = map(self.numerals.parse, self.missing or ())
        return [number for number in found if number is not None]

    def are_missing(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        # Unlike np.isin, == rounds the mark to float32 if the numbers were.
        return np.any([numbers == mark for mark in self.missing_numbers], axis=0)

    def is_missing(self, cell: str) -> bool:
        cell = cell.strip()
        if cell in (self.missing or ()):
            return True
        number = None if cell[:2].isdecimal() and cell[0] == "0" else self.numerals.parse(cell)
        return number is not None and number in self.missing_numbers


@dataclass(frozen=True)
class Expected:
    """The model's columns, and the `schema` of saved rules or of the file read before.

    A further file need not have the label column, nor the columns to ignore.
    """

    inputs: Inputs
    schema: Schema | None = None
    is_further_file: bool = False

    @cached_property
    def names(self) -> Sequence[str] | None:
        if self.schema is not None and self.schema.named:
            return self.schema.names
        return self.inputs.names

    @property
    def count(self) -> int | None:
        if self.schema is not None:
            return len(self.schema)
        return self.inputs.count if self.names is None else len(self.names)

    @property
    def tells_types(self) -> bool:
        return bool(self.inputs.numeric or self.inputs.categories)

    def key(self, name: str) -> str:
        """What is left of a column's name once case, spacing and the model's spelling are gone."""
        return self.inputs.spelling(loose(name))


@dataclass(frozen=True)
class Rows:
    X: Any
    y: Any = None
    feature_names: Sequence[str] | None = None
    class_names: Sequence[str] | None = None
    has_test: bool = False
    # The types of the columns of a text file that the model said nothing of.
    inferred: Sequence[str] = ()


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def loose(text: str) -> str:
    return tidy(text).casefold()


def warn(message: str) -> None:
    warnings.warn(message, FidexWarning, stacklevel=2)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about: a command may read several."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
