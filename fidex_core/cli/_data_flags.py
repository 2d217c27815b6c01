"""The flags that say how to read a data file."""

from collections.abc import Mapping, Sequence
from string import punctuation
from typing import Any

import click

from fidex_core.cli._flags import NAME, NAMES, TEXT_OPTIONS, group, pairs
from fidex_core.errors import OptionError

COLUMN_TYPES = ("number", "text", "category", "boolean", "date", "time", "duration")


def _character(given: str) -> str:
    character = "\t" if given in ("tab", r"\t") else given
    if len(character) != 1 or character in '"\r\n':
        raise click.BadParameter(f"Expected one character such as ';', but got {given!r}.")
    return character


def _encoding(given: str) -> str:
    try:
        " ".encode(given)
    except (LookupError, UnicodeError) as error:
        raise click.BadParameter(f"{given!r} is unknown. Try cp1252 or utf-16.") from error
    return given


def _one_of(*marks: str) -> dict[str, Any]:
    return {"type": click.Choice(marks), "metavar": "CHAR"}


_CHARACTER = {"type": _character, "metavar": "CHAR"}

_FLAGS: Sequence[tuple[str, str, Any]] = (
    ("--target", "The column of true labels. It adds accuracies.", {"metavar": "COLUMN"}),
    ("--ignore", "Columns to leave out, for a model with no column names.", NAMES),
    ("--feature-names", "Names for the columns of a file that has none.", NAMES),
    ("--reader", "The reader to use, where the file's name does not tell.", NAME),
    ("--reader-option reader_options", "An option of the reader. Repeatable.", TEXT_OPTIONS),
    ("--separator", "Between cells, if the header does not show it.", _CHARACTER),
    ("--quote", 'The mark around cells ("), or none.', _one_of("none", *punctuation)),
    ("--decimal", "The decimal mark: '.' or ','.", _one_of(".", ",")),
    ("--thousands", "The mark between thousands, if any.", _CHARACTER),
    ("--encoding", "Of a text file (utf-8).", {**NAME, "default": "utf-8", "type": _encoding}),
    ("--header/--no-header", "Whether the first line holds column names.", {"default": None}),
    ("--skip-rows", "Lines above the header.", {"type": click.IntRange(0), "metavar": "N"}),
    ("--missing", "Text that means a missing value in any column, such as '?'.", NAMES),
    ("--date-format", "How dates are written, such as %d/%m/%Y.", {"metavar": "FORMAT"}),
    (
        "--column-type column_types",
        f"Read a column as {', '.join(COLUMN_TYPES[:-1])} or {COLUMN_TYPES[-1]}. Repeatable.",
        pairs("COLUMN=TYPE", click.Choice(COLUMN_TYPES), str, str.rpartition),
    ),
)
data_flags = group("Data files", *_FLAGS)


def reading_flags(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of these flags that have a value, and --progress."""
    names = (str(click.Option(flag.split()).name) for flag, _, _ in _FLAGS)
    flags = {name: given[name] for name in names if given[name] is not None}
    flags["progress"] = given.get("progress")
    if thousands := flags.get("thousands"):
        decimal = flags.setdefault("decimal", "," if thousands == "." else ".")
        if thousands == decimal or thousands.isalnum():
            raise OptionError(f"--thousands cannot be {thousands!r} with --decimal {decimal!r}.")
    return flags
