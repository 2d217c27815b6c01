"""Makes sure that each line of a table is one whole row, and says which line is not.

pandas' C engine fills a short line with gaps, drops stray quotes and ends a cell at a zero byte,
all in silence. So its input is checked first. Counting marks clears nearly every block of lines;
only a block that it does not clear is gone through line by line.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

import numpy as np
import pandas as pd

from fidex_core import DataError, counted, listing
from fidex_plugins.readers._text.layout import Layout, warn

MAX_TEXT_BYTES = 2**30
BLOCK_SIZE = 2**17
_CODE = re.compile(rb",0[01]+,")
_NO_QUOTES = "If quotes are plain text in this file, pass --quote none."


class Lines:
    """The rows below the header as UTF-8 `text`, without empty ones and repeats of the header.

    `has_codes` says that some cell may be a code such as 007, which a number would not keep.
    """

    def __init__(self, stream: IO[str], layout: Layout, has_header: bool) -> None:
        self._stream, self._layout = stream, layout
        self._width = len(layout.first)
        self._header = list(layout.first) if has_header else None
        self._prepare_patterns()
        self.text = io.BytesIO()
        self._numbers: list[range | list[int]] = []
        self._empty: list[int] = []
        self._repeats: list[int] = []
        self._swallowing: list[str] = []
        self._count = self._size = 0
        self.has_codes = False

        for _ in range(layout.skipped):
            self._next_line()
        self._count = layout.skipped
        if has_header:
            next(layout.records(self._counting(iter(self._next_line, ""))))
        while block := self._sized(stream.read(BLOCK_SIZE)) + self._next_line():
            self._add(block)
        self._tell()

    def numbers(self) -> pd.Index:
        """The line in which each row starts."""
        parts = [np.arange(n.start, n.stop) if isinstance(n, range) else n for n in self._numbers]
        return pd.Index(np.concatenate([[], *parts], dtype=np.int32, casting="unsafe"))

    def _prepare_patterns(self) -> None:
        layout = self._layout
        self._separator, self._quote = layout.separator.encode(), (layout.quote or "").encode()
        marks = self._separator + self._quote + b"\n"
        self._all_but_marks = bytes(set(range(256)) - set(marks))
        self._shapes = bytes.maketrans(
            b"," + marks + b"\r \t23456789", b"." + b"," * (len(marks) + 3) + b"1" * 8
        )
        mark, quote = re.escape(self._separator), re.escape(self._quote)
        name = re.escape(self._header[0].encode()) if self._header else b"(?!)"
        self._no_row = re.compile(
            rb"\n(?:[\s%s%s]*?\n|(?:\xef\xbb\xbf)?[ %s]*%s[%s]*[\r\n%s])"
            % (mark, quote, quote, name, quote + b" ", mark)
        )
        if quote:
            self._quoted = re.compile(rb"%s[^%s\n]*%s" % (quote, quote, quote))
            inner = rb"[^%s%s\r\n]" % (mark, quote)
            self._inner_quote = re.compile(rb"%s(?<=%s.)%s" % (quote, inner, inner))

    def _next_line(self) -> str:
        return self._sized(self._stream.readline(MAX_TEXT_BYTES + 1))

    def _sized(self, text: str) -> str:
        self._size += len(text) if text.isascii() else len(text.encode())
        if self._size > MAX_TEXT_BYTES:
            raise DataError(
                f"The text is over the limit of {MAX_TEXT_BYTES:,} bytes. Pass a sample of the "
                "rows, or save them as Parquet or .npy."
            )
        return text

    def _counting(self, lines: Iterator[str], seen: list[str] | None = None) -> Iterator[str]:
        for line in lines:
            self._count += 1
            if "\0" in line:
                raise DataError(
                    f"Line {self._count} holds a zero byte. The file is damaged, or needs "
                    "another --encoding, such as utf-16."
                )
            if seen is not None:
                seen.append(line)
            yield line

    def _add(self, block: str) -> None:
        text = (block if block.endswith("\n") else block + "\n").encode()
        if count := self._count_plain_rows(text):
            self._numbers.append(range(self._count + 1, self._count + count + 1))
            self._count += count
        else:
            text = "".join(self._checked_rows(block)).encode()
        self.text.write(text)
        self.has_codes = self.has_codes or bool(_CODE.search(b"," + text.translate(self._shapes)))

    def _count_plain_rows(self, text: bytes) -> int:
        """How many lines there are if each is surely one row, or else 0."""
        if self._layout.is_aligned or len(self._separator) > 1 or b"\0" in text:
            return 0
        if b"\r" in text and text.count(b"\r") != text.count(b"\r\n"):
            return 0
        marks = text.translate(None, self._all_but_marks)
        if self._quote and self._quote in marks:
            if self._inner_quote.search(text):
                return 0
            marks = self._quoted.sub(b"", marks.replace(self._quote * 2, b""))
        count = len(marks) // self._width
        is_even = marks == (self._separator * (self._width - 1) + b"\n") * count
        return count if is_even and not self._no_row.search(b"\n" + text) else 0

    def _checked_rows(self, block: str) -> Iterator[str]:
        """The rows of a block. The last takes further lines if it ends inside quotes."""
        lines = io.StringIO(block, newline="").readlines()
        end = self._count + len(lines)
        seen: list[str] = []
        numbers: list[int] = []
        self._numbers.append(numbers)
        records = self._layout.records(
            self._counting(chain(lines, iter(self._next_line, "")), seen)
        )
        while self._count < end:
            number = self._count + 1
            seen.clear()
            try:
                cells = next(records)
            except csv.Error as error:
                raise DataError(
                    f"In line {number}, a quote is not closed, or text follows the closing one. "
                    f"Inside a quoted cell, write a quote twice. {_NO_QUOTES}"
                ) from error
            if self._is_row(cells, seen, number):
                numbers.append(number)
                row = "".join(seen)
                yield (row.strip() if self._layout.is_aligned else row.rstrip("\r\n")) + "\n"

    def _is_row(self, cells: list[str], lines: list[str], number: int) -> bool:
        if not any(map(str.strip, cells)):
            if len(cells) > 1 or (self._width == 1 and lines[0].strip()):
                self._empty.append(number)
            return False
        if self._header and [cells[0].lstrip("\ufeff"), *cells[1:]] == self._header:
            self._repeats.append(number)
            return False
        span = f"A quote in line {number} makes one cell run to line {self._count}. {_NO_QUOTES}"
        if len(cells) != self._width:
            raise DataError(
                f"Expected {self._width} fields in line {number}, saw {len(cells)}. "
                + (span if lines[1:] else self._ragged_help())
            )
        separator = self._layout.separator
        if lines[1:] and all(line.count(separator) == self._width - 1 for line in lines):
            span = f"{span} Each of those lines could be a row."
            if separator == "\t":  # prose holds commas, but no tabs
                raise DataError(span)
            self._swallowing.append(span)
        return True

    def _ragged_help(self) -> str:
        if self._layout.is_aligned:
            return (
                "Columns that are lined up with spaces need a name each, NA in an empty cell, and "
                "quotes around a cell that holds a space. If a title stands above them, pass "
                "--skip-rows N."
            )
        return (
            "Every line needs a cell for each column. Put cells that hold the separator in double "
            "quotes; pass --separator or --quote if the file has other marks, or --skip-rows N if "
            "a title stands above the header."
        )

    def _tell(self) -> None:
        if self._swallowing:
            warn(self._swallowing[0])
        if self._repeats:
            warn(f"The header comes again in line {listing(self._repeats, 3)}, which is left out.")
        if self._empty:
            warn(
                f"Left out {counted(len(self._empty), 'row')} of nothing but empty cells (line "
                f"{listing(self._empty, 3)}). To keep such a row, write NA in one of its cells."
            )
