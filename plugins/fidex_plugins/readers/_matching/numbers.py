"""Numbers as a text file writes them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_ONE = pa.scalar(1, "int32")
_SPACES = " \u00a0\u202f"


class NumberFormat(NamedTuple):
    decimal: str = "."
    thousands: str | None = None

    def with_point(self, cells: Any) -> Any:
        """Arrow's text with its numbers as Python writes them. Other formats are spoilt."""
        if self.thousands:
            mark = f"[{_SPACES if self.thousands in _SPACES else re.escape(self.thousands)}]"
            is_grouped = matches(cells, rf"^[+-]?\d{{1,3}}({mark}\d{{3}})+([{self.decimal}]\d*)?$")
            cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, mark, ""), cells)
        if self.decimal == ",":
            # Swapping bytes is several times as quick as Arrow's replacing.
            cells = pa.concat_arrays([pa.array([], "str"), *getattr(cells, "chunks", [cells])])
            *layout, text = cells.buffers()
            text = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
            cells = pa.Array.from_buffers(cells.type, len(cells), [*layout, text])
        return cells

    def cast(self, cells: Any) -> Any:
        """Arrow's text as an array of numbers, or None if any cell needs a closer look."""
        written = self.with_point(cells)
        with suppress(pa.ArrowInvalid):
            written[:20].cast("int64")  # Arrow goes on after a failure, so a few cells go first
            values = np.array(written.cast("int64"))
            is_long = pc.greater(pc.binary_length(written), _ONE)
            has_code = pc.any(pc.and_(pc.starts_with(written, "0"), is_long)).as_py()  # 007, 0x1F
            return values if not has_code and (values.dtype == np.int64 or _fit(values)) else None
        with suppress(pa.ArrowInvalid):
            values = np.array(written.cast("float64"))
            is_signed = (values == np.rint(values)).all() and matches(written, r"^\+").any()
            return values if _fit(values) and not is_signed else None
        return None

    def only_numbers(self, cells: Any) -> Any:
        """As `with_point`, but stripped, and with null for whatever is no number."""
        cells = self.with_point(pc.utf8_trim_whitespace(cells))
        return pc.if_else(matches(cells, _NUMBER), cells, None)

    def parse(self, cells: Sequence[str]) -> list[Any]:
        """Each cell's number, or None. A whole one keeps digits that a float would round."""
        found = self.only_numbers(pa.array(cells, "str")).to_pylist()
        return [n and (int(n) if re.fullmatch(r"[+-]?\d{1,308}", n) else float(n)) for n in found]

    def fits(self, cells: Sequence[str]) -> bool:
        return not self.only_numbers(pa.array(cells, "str")).null_count


_FORMATS = [NumberFormat(*marks) for marks in (".", ",", ".,", ",.", ", ", ". ", ".'")]


def advice(cells: Sequence[str]) -> str:
    """The flags with which all of `cells` would be numbers, as a sentence, if there are any."""
    flags: dict[str, str] = {}
    have_digits = all(re.match(r"[-+\d.,]", cell) for cell in cells)
    for other in (other for other in _FORMATS if have_digits and other.fits(cells)):
        thousands = f" --thousands {other.thousands!r}" if other.thousands else ""
        flags.setdefault(other.decimal, f"--decimal {other.decimal!r}{thousands}")
    return f"Pass {', or '.join(flags.values())}." if flags else ""


def need_decimal_commas(cells: Sequence[str]) -> bool:
    """Whether these are numbers with a comma, and one at least cannot stand between thousands."""
    return NumberFormat(",").fits(cells) and not NumberFormat(".", ",").fits(cells)


def matches(cells: Any, pattern: str) -> Any:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _fit(floats: Any) -> bool:
    """Whether there are numbers among them, and none so large that digits may have been lost."""
    return bool(np.fmax.reduce(np.abs(floats)) < 2**53)
