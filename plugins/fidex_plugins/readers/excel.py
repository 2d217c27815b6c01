"""One sheet of a workbook, read like the CSV file that holds its values in full."""

import re
import warnings
import zipfile
from contextlib import closing
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from openpyxl.utils import range_boundaries

from fidex_core import DataError, FileRows, Inputs, check_size, listing, warn
from fidex_plugins.readers._grid import TITLE_LINES, as_rows, check_text_size, find_header

# Read-only, openpyxl tells of neither merged cells nor formulas that have no result.
_MERGED = re.compile(r"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_UNCOMPUTED = re.compile(
    r"""<(?:\w+:)?c\s(?![^>]*\bt=["']str)[^>]*?\br=["'](\w+)[^>]*>\s*<(?:\w+:)?f\b[^<]*"""
    r"(?:</?(?:\w+:)?[fv]\s*/?>\s*)*</(?:\w+:)?c>"
)


def read_excel(
    path: Path,
    inputs: Inputs,
    sheet: str | None = None,
    decimal: str = ".",
    header: bool = True,
    skip_rows: int = 0,
) -> FileRows:
    with zipfile.ZipFile(path) as archive:
        check_text_size(sum(member.file_size for member in archive.infolist()))
    rows, source = _sheet(path, sheet, decimal)
    # A library writes formulas without their results, and those would pass for gaps.
    if lacking := _UNCOMPUTED.findall(source):
        raise DataError(
            f"The formulas in {listing(lacking, 3)} have no results yet. Open the workbook in a "
            "spreadsheet program, and save it again."
        )
    width = max(map(len, rows), default=0)
    check_size((len(rows), width))
    rows = [row + [""] * (width - len(row)) for row in rows]
    head = list(enumerate(rows, 1))[skip_rows:][:TITLE_LINES]
    first = head[find_header(head, inputs if header else Inputs())][0]
    above = first if header else first - 1
    _fill_merged(rows, [a for a in _MERGED.findall(source) if range_boundaries(a)[1] > above])
    columns = zip(*rows[first - 1 :], strict=True)
    table = pa.table({str(j): pa.array(cells, "str") for j, cells in enumerate(columns)})
    return as_rows(table, np.arange(first, len(rows) + 1), header)


def _sheet(path: Path, name: str | None, decimal: str) -> tuple[list[list[str]], str]:
    """Its rows as text, without their empty ends, and its XML."""
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it passes over
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            for page in book.worksheets:
                page.reset_dimensions()  # some programs state too small a size
            page = _choose(book, name)
            rows = [[_spell(value, decimal) for value in row] for row in page.values]
            with page._get_source() as source:
                xml = source.read().decode(errors="replace")
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return rows, xml


def _choose(book: Any, name: str | None) -> Any:
    if name is not None:
        if name not in book.sheetnames:
            raise DataError(f"There is no sheet {name!r}, only {listing(book.sheetnames)}.")
        return book[name]
    shown = [page for page in book.worksheets if page.sheet_state == "visible"]
    filled = [page for page in shown if any(set(row) - {None} for row in page.values)]
    if filled[1:]:
        warn(
            f"Of the sheets {listing(page.title for page in filled)}, the first is read. "
            "For another, pass --reader-option sheet=NAME."
        )
    return (filled or book.worksheets)[0]


def _spell(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    return "" if value is None else str(value)


def _fill_merged(rows: list[list[str]], areas: list[str]) -> None:
    """Only the first of merged cells stores the value that all of them show."""
    for left, top, right, bottom in map(range_boundaries, areas):
        for row, j in product(rows[top - 1 : bottom], range(left - 1, min(right, len(rows[0])))):
            row[j] = rows[top - 1][left - 1]
    if areas:
        warn(f"Each of the merged cells {listing(areas, 3)} is read as the value that they show.")
