"""What a reader is told by the user and by the model, and what it hands back."""

import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fidex_core.data.schema import Inputs, Schema
from fidex_core.errors import DataError, FidexError, FidexWarning


@dataclass(frozen=True)
class Reading:
    """The flags about data files."""

    target: str | None = None
    ignore: Sequence[str] | None = None
    feature_names: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    missing: Sequence[str] | None = None
    date_format: str | None = None
    column_types: Mapping[str, str] = field(default_factory=dict)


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


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Libraries raise many things for a damaged file. Make them one."""
    try:
        yield
    except (FidexError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"The file is damaged, or is not {kind}: {error}") from error
