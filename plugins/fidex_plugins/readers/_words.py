"""How names and cells are compared, which words mean a gap, and how a doubt is told."""

import unicodedata
import warnings

from fidex_core import FidexWarning

# As `pandas.read_csv` has them. Among numbers, booleans and dates, their case does not matter.
GAPS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NaT", "NULL", "null", "None")
LOWER_GAPS = frozenset(map(str.lower, GAPS))


def tidy(text: str) -> str:
    """Text without the differences that a person cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def loose(text: str) -> str:
    return tidy(text).casefold()


def warn(message: str) -> None:
    warnings.warn(message, FidexWarning, stacklevel=2)
