"""How names and cells are compared, and which words mean a gap."""

import unicodedata

# As `pandas.read_csv` has them. Among numbers, booleans and dates, their case does not matter.
GAPS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NaT", "NULL", "null", "None")
LOWER_GAPS = frozenset(map(str.lower, GAPS))


def tidy(text: str) -> str:
    """Text without the differences that a person cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def loose(text: str) -> str:
    return tidy(text).casefold()
