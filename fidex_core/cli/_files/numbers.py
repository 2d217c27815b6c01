"""Numbers as a text file writes them."""

import re
from functools import cache

from fidex_core.errors import OptionError

# In a column of numbers these can only mean a gap. In a column of text they are text.
GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none"})
# A model that was trained on `pandas.read_csv` has seen these as gaps, even among text.
PANDAS_GAPS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"})
_SPACES = " \u00a0\u202f"
_CONVENTIONS = (
    (".", None),
    (",", None),
    (".", ","),
    (",", "."),
    (",", " "),
    (".", " "),
    (".", "'"),
)


class Numerals:
    """Reads numbers in one convention, and exactly: each float is the nearest to its text."""

    def __init__(self, decimal: str | None, thousands: str | None) -> None:
        self.decimal = decimal or ("," if thousands == "." else ".")
        self.thousands = thousands
        if thousands is not None and (thousands == self.decimal or thousands.isalnum()):
            raise OptionError(f"--thousands cannot be {thousands!r} with --decimal {decimal!r}.")
        marks = _SPACES if thousands and thousands in _SPACES else thousands or ""
        whole = rf"(?:\d{{1,3}}(?:[{re.escape(marks)}]\d{{3}})+|\d+)" if marks else r"\d+"
        point = re.escape(self.decimal)
        self._pattern = re.compile(
            rf"[+-]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I
        )
        self._plain = str.maketrans({self.decimal: ".", **dict.fromkeys(marks)})

    def parse(self, cell: str) -> int | float | None:
        """The number in a stripped cell, or None if it is not one."""
        if not self._pattern.fullmatch(cell):
            return None
        text = cell.translate(self._plain)
        # A whole number keeps digits that a float would round. No float has over 308.
        return int(text) if len(text) <= 308 and text.lstrip("+-").isdecimal() else float(text)

    def spell(self, value: object) -> str:
        """A value as a file in this convention would write it."""
        if isinstance(value, float):
            return repr(float(value)).removesuffix(".0").replace(".", self.decimal)
        return "" if value is None else str(value)

    def could_be_number(self, cell: str) -> bool:
        return self.parse(cell) is not None or bool(self.advice([cell]))

    def advice(self, cells: list[str]) -> str:
        """The flags with which all of `cells` would be numbers, as a sentence, if there are any."""
        fits: dict[str, str] = {}
        for decimal, thousands in _CONVENTIONS:
            other = convention(decimal, thousands)
            if all(other.parse(cell) is not None for cell in cells):
                flags = [f"--decimal {decimal!r}"] * (decimal != self.decimal or decimal == ",")
                flags += [f"--thousands {thousands!r}"] * (thousands is not None)
                fits.setdefault(decimal, " ".join(flags) or "no --thousands")
        return f"Pass {', or '.join(fits.values())}." if fits else ""


convention = cache(Numerals)
