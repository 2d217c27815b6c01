"""What a text file and a sheet share: cells without types, and a header somewhere above them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fidex_core import DataError, FileRows, Inputs, listing, warn
from fidex_plugins.readers._words import loose

MAX_TEXT_BYTES = 2**30
TITLE_LINES = 20


def check_text_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise DataError(
            f"Unpacked, the file is over the limit of {MAX_TEXT_BYTES:,} bytes. Pass a sample of "
            "the rows, or save them as Parquet or .npy."
        )


def find_header(lines: Sequence[tuple[int, Sequence[str]]], inputs: Inputs) -> int:
    """Which of these numbered lines of cells shows the most of the model's columns.

    Of equals, it is the first line, and of several ways to split one, that with the most cells.
    """
    wanted = {inputs.spelling(loose(name)) for name in inputs.names or ()}
    ranks: dict[int, tuple[int, int, int]] = {}
    for i, (number, cells) in enumerate(lines):
        if "".join(cells).strip(' ,;|\t"'):
            shown = wanted.intersection(map(inputs.spelling, map(loose, cells)))
            ranks[i] = len(shown), -number, len(cells)
            if len(wanted) > 1 and shown == wanted:
                break
    if not ranks:
        raise DataError("No table was found. Check the file, and --skip-rows if you gave it.")
    best = max(ranks, key=ranks.__getitem__)
    if (number := lines[best][0]) > lines[min(ranks)][0]:
        warn(f"The header is in line {number}, so the lines above it are left out.")
    return best


def as_rows(table: pa.Table, lines: Any, has_header: bool) -> FileRows:
    """The rows that start in these `lines`, without empty ones and repeats of the header."""
    header = None
    if has_header:
        header = [column[0].as_py() or "" for column in table.columns]
        table, lines = table[1:], lines[1:]
    is_kept = np.ones(len(table), bool)
    # The first column rules out nearly all rows, so others are hardly looked at.
    suspects = np.flatnonzero(_are_among(table[0], "", header[0] if header else ""))
    is_kept[_rows_like(table, suspects, [""] * table.num_columns)] = False
    if header and len(repeats := _rows_like(table, suspects, header)):
        is_kept[repeats] = False
        warn(f"The header comes again in line {listing(lines[repeats].tolist(), 3)}, left out.")
    if not is_kept.all():
        table, lines = table.filter(is_kept), lines[is_kept]
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    frame.index, frame.columns = lines, header or range(table.num_columns)
    return FileRows(frame, is_text=True)


def _rows_like(table: pa.Table, rows: Any, cells: Sequence[str]) -> Any:
    for column, cell in zip(table.columns, cells, strict=True):
        rows = rows[_are_among(column.take(rows), cell)] if len(rows) else rows
    return rows


def _are_among(column: Any, *cells: str) -> Any:
    """A file that was joined to another brings its byte-order mark along."""
    forms = [form for c in map(str.strip, cells) for form in (c or None, c, f"\ufeff{c}")]
    return pc.is_in(pc.ascii_trim_whitespace(column), pa.array(forms)).to_numpy()
