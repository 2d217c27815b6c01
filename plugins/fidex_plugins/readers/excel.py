"""One sheet of a workbook, read like the CSV file that holds its values in full."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from openpyxl.utils import range_boundaries

from fidex_core import DataError, FileRows, Inputs, check_size, listing
from fidex_plugins.readers._grid import TITLE_LINES, as_rows, check_text_size, find_header
from fidex_plugins.readers._words import warn

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_excel(
    path: Path,
    sheet: str | None = None,
    inputs: Inputs = Inputs(),  # noqa: B008 (it is frozen)
    decimal: str = ".",
    header: bool = True,
    skip_rows: int = 0,
) -> FileRows:
    with zipfile.ZipFile(path) as archive:
        check_text_size(sum(member.file_size for member in archive.infolist()))
    with _opened(path, data_only=True) as book:
        page = _choose(book, sheet)
        rows, empty = _cells(page, decimal)
        with page._get_source() as source:  # read-only, openpyxl passes over merged cells
            merged = [area.decode() for area in _MERGED.findall(source.read())]
    if empty:
        _check_formulas(path, page.title, empty)
    width = max(map(len, rows), default=0)
    check_size((len(rows), width))
    rows = [row + [""] * (width - len(row)) for row in rows]
    head = list(enumerate(rows, 1))[skip_rows:][:TITLE_LINES]
    number, names = head[find_header(head, inputs if header else Inputs())]
    above = number if header else number - 1
    _fill_merged(rows, [area for area in merged if range_boundaries(area)[1] > above])
    table = pa.table({str(j): pa.array([r[j] for r in rows[above:]], "str") for j in range(width)})
    return as_rows(table, np.arange(above, len(rows)) + 1, names if header else None)


@contextmanager
def _opened(path: Path, data_only: bool) -> Iterator[Any]:
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it passes over
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=data_only)) as book:
            for page in book.worksheets:
                page.reset_dimensions()  # some programs state too small a size
            yield book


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


def _cells(page: Any, decimal: str) -> tuple[list[list[str]], set[str]]:
    """The rows as text, without their empty ends, and the stored cells that have no value."""
    rows, empty = [], set[str]()
    for cells in page.rows:
        row = [cell.value for cell in cells]
        stored = (cell for cell in cells if cell.value is None and hasattr(cell, "coordinate"))
        empty.update(cell.coordinate for cell in stored if cell.data_type == "n")
        while row and row[-1] is None:
            row.pop()
        rows.append([_spell(value, decimal) for value in row])
    return rows, empty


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


def _check_formulas(path: Path, title: str, empty: set[str]) -> None:
    """A library writes formulas without their results, and those would pass for gaps."""
    with _opened(path, data_only=False) as book:
        formulas = (cell for row in book[title].rows for cell in row if cell.data_type == "f")
        if lacking := [cell.coordinate for cell in formulas if cell.coordinate in empty]:
            raise DataError(
                f"The formulas in {listing(lacking, 3)} have no results yet. Open the workbook "
                "in a spreadsheet program, and save it again."
            )
