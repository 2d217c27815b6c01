"""Numbers as a text file writes them. Cells are Arrow's arrays of text, with null for a gap."""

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


class Numbers(NamedTuple):
    """Cells as Python writes them, their values, and whole ones with a zero in front."""

    written: Any
    values: Any
    codes: Sequence[str] = ()


class NumberFormat(NamedTuple):
    decimal: str = "."
    thousands: str | None = None

    def with_point(self, cells: Any) -> Any:
        """Numbers in this format as Python writes them. Those in another format are spoilt."""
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

    def read(self, cells: Any) -> Numbers | None:
        """Whole numbers, or else the nearest floats. None if a cell is no number."""
        written = self.with_point(cells)
        with suppress(pa.ArrowInvalid):
            written[:20].cast("int64")
            values = written.cast("int64")
            is_code = pc.and_(
                pc.starts_with(written, "0"), pc.greater(pc.binary_length(written), _ONE)
            )
            codes = written.filter(is_code).to_pylist() if pc.any(is_code).as_py() else []
            # Arrow takes 0x1F for a number.
            return Numbers(written, values, codes) if all(map(str.isdecimal, codes)) else None
        with suppress(pa.ArrowInvalid):
            return Numbers(written, written.cast("float64"))
        return None

    def only_numbers(self, cells: Any) -> Any:
        """As `with_point`, but with null for whatever is no number."""
        cells = self.with_point(cells)
        return pc.if_else(matches(cells, _NUMBER), cells, None)

    def parse(self, cells: Sequence[str]) -> list[Any]:
        """Each cell's number, or None. A whole one keeps digits that a float would round."""
        found = self.only_numbers(pc.utf8_trim_whitespace(pa.array(cells, "str"))).to_pylist()
        return [n and (int(n) if re.fullmatch(r"[+-]?\d{1,308}", n) else float(n)) for n in found]

    def fits(self, cells: Any) -> bool:
        return bool(self.only_numbers(cells).null_count == cells.null_count)

    def advice(self, cells: Any) -> str:
        """The flags with which all of `cells` would be numbers, as a sentence, if there are any."""
        flags: dict[str, str] = {}
        have_digits = np.all(matches(cells.drop_null(), r"^[-+\d.,]"))
        for other in (other for other in _FORMATS if have_digits and other.fits(cells)):
            thousands = f" --thousands {other.thousands!r}" if other.thousands else ""
            flags.setdefault(other.decimal, f"--decimal {other.decimal!r}{thousands}")
        return f"Pass {', or '.join(flags.values())}." if flags else ""


_FORMATS = [NumberFormat(*marks) for marks in (".", ",", ".,", ",.", ", ", ". ", ".'")]


def matches(cells: Any, pattern: str) -> Any:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def need_decimal_commas(cells: Any) -> bool:
    """Whether these are numbers with a comma, and one at least cannot stand between thousands."""
    return NumberFormat(",").fits(cells) and not NumberFormat(".", ",").fits(cells)
