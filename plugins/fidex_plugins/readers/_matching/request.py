"""What the user and the model say of a data file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fidex_core import Inputs, Schema
from fidex_plugins.readers._matching.numbers import NumberFormat


@dataclass(frozen=True)
class Request:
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
    def of(cls, flags: Mapping[str, Any], *about: Any) -> "Request":
        return cls(*about, **{k: v for k, v in flags.items() if k in cls.__dataclass_fields__})

    @property
    def number_format(self) -> NumberFormat:
        return NumberFormat(self.decimal or ".", self.thousands)
