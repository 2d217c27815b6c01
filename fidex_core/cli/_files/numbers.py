"""Numbers as a text file writes them."""

import re
from collections.abc import Iterable

from fidex_core.errors import DataError, OptionError

# In a column of numbers these can only mean a gap. In a column of text they are text.
GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none"})
_THOUSANDS_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")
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
        # Up to 18 digits fit an int64, which keeps an id that a float would round.
        return int(text) if len(text) <= 18 and text.lstrip("+-").isdecimal() else float(text)

    def could_be_number(self, cell: str) -> bool:
        return self.parse(cell) is not None or bool(self.advice([cell]))

    def advice(self, cells: list[str]) -> str:
        """The flags with which all of `cells` would be numbers, as a sentence, if there are any."""
        fits: dict[str, str] = {}
        for decimal, thousands in _CONVENTIONS:
            other = Numerals(decimal, thousands)
            if all(other.parse(cell) is not None for cell in cells):
                flags = [f"--decimal {decimal!r}"] * (decimal != self.decimal or decimal == ",")
                flags += [f"--thousands {thousands!r}"] * (thousands is not None)
                fits.setdefault(decimal, " ".join(flags) or "no --thousands")
        return f"Pass {', or '.join(fits.values())}." if fits else ""

    def check_points(self, cells: Iterable[str]) -> None:
        """Semicolons come from places that write 1.234 for 1234. Refuse if nothing settles it."""
        example = None
        for cell in map(str.strip, cells):
            if _THOUSANDS_POINTS.fullmatch(cell):
                example = example or cell
            elif "." in cell and self.parse(cell) is not None:
                return
        if example:
            raise DataError(
                f"In a file with semicolons, the point in {example} could be a decimal mark or "
                "stand between thousands. Pass --decimal '.', or --thousands '.'."
            )
