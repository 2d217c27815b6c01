"""What a text file and a sheet share: cells without types, and a header somewhere above them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fidex_core import DataError, FileRows, Inputs, listing
from fidex_plugins.readers._words import loose, warn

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


def as_rows(table: pa.Table, lines: Any, header: Sequence[str] | None) -> FileRows:
    """The rows that start in these `lines`, without empty ones and repeats of the header."""
    is_kept, first = np.ones(len(table), bool), pc.ascii_trim_whitespace(table[0])
    is_kept[_rows_like(table, first, [""] * table.num_columns)] = False
    if header and len(repeats := _rows_like(table, first, header)):
        is_kept[repeats] = False
        warn(f"The header comes again in line {listing(lines[repeats].tolist(), 3)}, left out.")
    if not is_kept.all():
        table, lines = table.filter(is_kept), lines[is_kept]
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    frame.index, frame.columns = lines, header or range(table.num_columns)
    return FileRows(frame, is_text=True)


def _rows_like(table: pa.Table, first: Any, cells: Sequence[str]) -> Any:
    """The stripped `first` column rules out nearly all rows, so others are hardly looked at."""
    rows = None
    for column, cell in zip(table.columns, map(str.strip, cells), strict=True):
        found = first if rows is None else pc.ascii_trim_whitespace(column.take(rows))
        # A file that was joined to another brings its byte-order mark along.
        is_like = pc.is_in(found, pa.array([cell or None, cell, f"\ufeff{cell}"])).to_numpy()
        if not len(rows := np.flatnonzero(is_like) if rows is None else rows[is_like]):
            break
    return rows
