"""CSV and TSV: one parse by Arrow, which leaves every cell as text for the model to type."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from fidex_core import DataError, FileRows, Inputs, counted, listing, warn
from fidex_plugins.readers import _grid

_UNPACKERS: Mapping[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_FORMATS = (".xls", ".xlsx", ".ods", ".json", ".jsonl", ".pkl", ".parquet")
_NO_QUOTES = "If quotes are plain text in this file, pass --quote none."


def read_text(
    path: Path,
    inputs: Inputs,
    separator: str | None = None,
    quote: str | None = None,
    encoding: str = "utf-8",
    header: bool = True,
    skip_rows: int = 0,
) -> FileRows:
    text, is_told = _as_utf8(_unpacked(path), encoding), quote is not None
    quote = "" if quote == "none" else quote or '"'
    head = [line.decode() for line in islice(io.BytesIO(text), skip_rows + _grid.TITLE_LINES)]
    ways = [(i, mark) for i in range(skip_rows, len(head)) for mark in separator or ",;\t|"]
    splits = [(i + 1, _first_row(head[i:], mark, quote)) for i, mark in ways]
    best = _grid.find_header(splits, inputs if header else Inputs())
    (skipped, separator), width = ways[best], len(splits[best][1])
    text = text[len("".join(head[:skipped]).encode()) :]
    if _has_spaces_after_separators(head[skipped].split(separator), inputs):
        quoted = f"{re.escape(quote)}[^{quote}]*{re.escape(quote)}" if quote else ""
        pattern = rf"(?m)(^|{re.escape(separator)}) *((?:{quoted})*)"
        text = re.sub(pattern.encode(), rb"\1\2", text)

    mark = separator if separator.isascii() else "\x1f"  # Arrow takes only one byte
    text = text if mark == separator else text.replace(separator.encode(), mark.encode())
    table, lines, breaks = _parse(text, mark, quote, width, skipped + 1)
    if breaks.any() and not is_told:
        _check_swallowed_rows(table, lines, breaks, mark)
    if mark != separator:
        restored = [pc.replace_substring(column, mark, separator) for column in table]
        table = pa.table(restored, table.column_names)
    rows = _grid.as_rows(table, lines, header)
    rows.X.attrs["separator"] = separator
    if len(rows.X) + bool(header) < len(table):
        _tell_of_empty_rows(np.setdiff1d(lines, rows.X.index), text, skipped + 1, mark)
    return rows


def _unpacked(path: Path) -> bytes:
    """Of a compressed file, no more is unpacked than it takes to see that it is too large."""
    suffix = path.suffix.lower()
    if not path.is_file() or suffix in _OTHER_FORMATS:
        raise DataError("No reader takes this. Save the rows as CSV, .xlsx or Parquet in one file.")
    _grid.check_text_size(path.stat().st_size)
    if suffix in _UNPACKERS:
        blocks = []  # A read takes all the memory that it asks for, however little there is.
        with _UNPACKERS[suffix](path) as stream:
            while block := stream.read(2**24):
                blocks.append(block)
                _grid.check_text_size(sum(map(len, blocks)))
        return b"".join(blocks)
    if suffix != ".zip":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files of its own.
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", n)]
        if len(names) != 1 or names[0].lower().endswith(_OTHER_FORMATS):
            raise DataError(
                f"Expected one CSV or TSV file in the zip file, but it holds "
                f"{listing(names) or 'nothing'}. Unpack the one with the rows."
            )
        _grid.check_text_size(size := archive.getinfo(names[0]).file_size)
        return archive.open(names[0]).read(size)


def _as_utf8(text: bytes, encoding: str) -> bytes:
    """With no byte-order mark, and one kind of line end after every line."""
    try:
        if encoding != "utf-8":
            text = text.decode(encoding).encode()
        _as_one_cell(text).cast("large_string")
    except (UnicodeError, pa.ArrowInvalid) as error:
        raise DataError(
            f"The file is not {encoding} text. Say what it is with --encoding: Excel on "
            "Windows often writes cp1252, and its 'Unicode text' is utf-16."
        ) from error
    text = text.removeprefix(codecs.BOM_UTF8)
    if b"\r" in text:
        text = re.sub(rb"\r(?!\n)", b"\n", text).replace(b"\r", b"")
    if (zero := text.find(0)) >= 0:
        line = text.count(b"\n", 0, zero) + 1
        raise DataError(
            f"Line {line} holds a zero byte. The file is damaged, or needs another --encoding, "
            "such as utf-16."
        )
    return text if text.endswith(b"\n") else text + b"\n"


def _as_one_cell(text: bytes) -> Any:
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])


def _first_row(lines: list[str], separator: str, quote: str) -> list[str]:
    marks: Any = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    try:
        return next(
            csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", **marks)
        )
    except csv.Error:  # a cell too long to be a name
        return lines[:1]


def _has_spaces_after_separators(cells: list[str], inputs: Inputs) -> bool:
    """They are kept for a model that learnt them."""
    learnt = [*(inputs.names or ()), *(v for known in inputs.categories.values() for v in known)]
    is_spaced = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
    return is_spaced and not any(str(text).startswith(" ") for text in learnt)


def _parse(text: bytes, separator: str, quote: str, width: int, first: int) -> tuple[Any, ...]:
    """The cells, with null for an empty one; each row's first line, and its line breaks."""
    if quote := quote if quote.encode() in text else "":
        _check_quotes(text, separator, quote, first)
    try:  # Small blocks are quicker, but a row must fit in one.
        table, uneven = _read_csv(text, separator, quote, width, 2**20)
    except pa.ArrowInvalid:
        table, uneven = _read_csv(text, separator, quote, width, 2**26)
    heights = np.ones(len(table) + len(uneven), np.int64)
    is_even = np.ones(len(heights), bool)
    is_even[[row.number - 1 for row in uneven]] = False
    if quote and len(heights) < text.count(b"\n"):
        heights[is_even] += _count_in_rows(table, "\n")
    lines = first + heights.cumsum() - heights
    if row := next((row for row in uneven if row.text.replace(separator, "").strip()), None):
        advice = (
            "Every line needs a cell for each column. Put cells that hold the separator in double "
            "quotes; pass --separator or --quote if the file has other marks, or --skip-rows N if "
            "a title stands above the header."
        )
        raise DataError(
            f"Expected {width} fields in line {lines[row.number - 1]}, saw {row.actual_columns}. "
            + (f"A quote runs on into the next line. {_NO_QUOTES}" if "\n" in row.text else advice)
        )
    return table, lines[is_even], heights[is_even] - 1


def _read_csv(text: bytes, separator: str, quote: str, width: int, block: int) -> tuple[Any, Any]:
    """Also the rows that are left out for having another width."""
    uneven, names = list[Any](), list(map(str, range(width)))
    return arrow.read_csv(
        pa.py_buffer(text),
        # Only one thread can tell the numbers of rows.
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=block),
        arrow.ParseOptions(
            delimiter=separator,
            quote_char=quote or False,
            newlines_in_values=bool(quote),
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: uneven.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        arrow.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    ), uneven


def _check_quotes(text: bytes, separator: str, quote: str, first: int) -> None:
    """Arrow would drop the quotes of `"Big" Ben`, and let an open one run to the file's end."""
    codes = np.frombuffer(text, np.uint8)
    places = np.flatnonzero(codes == ord(quote))
    outside = codes[places[::2] - 1].tobytes() + codes[1:][places[1::2]].tobytes()
    if len(places) % 2 == 0 and not outside.translate(None, f"{separator}\n{quote}".encode()):
        return  # no quote stands inside a plain cell, as that of 5" does
    mark, end = re.escape(quote), re.escape(separator) + r"\n"
    cell = f"{mark}(?:[^{mark}]|{mark}{mark})*{mark} *|[^{mark}{end}][^{end}]*|"
    sound = rf"\A(?:(?:{cell})[{end}])*"
    if rest := pc.replace_substring_regex(_as_one_cell(text), sound, "")[0].as_py():
        line = first + text.count(b"\n") - rest.count(b"\n")
        raise DataError(
            f"In line {line}, a quote is not closed, or text follows the closing one. Inside a "
            f"quoted cell, write a quote twice. {_NO_QUOTES}"
        )


def _check_swallowed_rows(table: Any, lines: Any, breaks: Any, separator: str) -> None:
    """Two stray quotes in one column make one cell of the rows between them."""
    marks = _count_in_rows(table, separator)
    for row in np.flatnonzero((breaks > 0) & (marks == breaks * (table.num_columns - 1)))[:1]:
        doubt = (
            f"A quote in line {lines[row]} makes one cell run to line {lines[row] + breaks[row]}, "
            f"though each of those lines could be a row. If that is meant, pass --quote '\"'. "
        )
        # Prose has a space after its commas, and no tabs.
        spaced = separator != "\t" and _count_in_rows(table[row : row + 1], f"{separator} ")[0]
        if marks[row] > spaced:
            raise DataError(doubt + _NO_QUOTES)
        warn(doubt + _NO_QUOTES)


def _count_in_rows(table: Any, mark: str) -> Any:
    return sum(pc.count_substring(column, mark).fill_null(0).to_numpy() for column in table.columns)


def _tell_of_empty_rows(left_out: Any, text: bytes, first: int, separator: str) -> None:
    """A blank line is no row, but one of separators alone may have been a row of gaps."""
    lines, marks = text.split(b"\n"), f' "{separator}'.encode()
    written = ((n, lines[n - first]) for n in left_out.tolist())
    if empty := [n for n, line in written if line.strip(b" ") and not line.strip(marks)]:
        warn(
            f"Left out {counted(len(empty), 'row')} of nothing but empty cells (line "
            f"{listing(empty, 3)}). To keep such a row, write NA in one of its cells."
        )
