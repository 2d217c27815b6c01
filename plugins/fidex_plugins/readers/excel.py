"""One sheet of a workbook, read like the CSV file that holds its values in full."""

import csv
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from fidex_core import DataError, FileRows, Inputs, check_size, listing
from fidex_plugins.readers._text.layout import warn
from fidex_plugins.readers.text import read_stream


def read_excel(
    path: Path,
    sheet: str | None = None,
    inputs: Inputs = Inputs(),  # noqa: B008 (it is frozen)
    decimal: str | None = None,
    thousands: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    missing: Sequence[str] | None = None,
) -> FileRows:
    with _opened(path, data_only=True) as book:
        page = _choose(book, sheet)
        rows, empty = _values(page)
    if empty:
        _check_formulas(path, page.title, empty)
    width = max(map(len, rows), default=0)
    check_size((len(rows), width))
    point = decimal or ("," if thousands == "." else ".")
    text = io.StringIO(newline="")
    # With another separator than the comma, a text of several lines never looks like rows.
    csv.writer(text, delimiter="\x01").writerows(
        [_spell(value, point) for value in row] + [""] * (width - len(row)) if row else []
        for row in rows
    )
    return read_stream(text, inputs, "\x01", '"', point, header, skip_rows, missing)[0]


@contextmanager
def _opened(path: Path, data_only: bool) -> Iterator[Any]:
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it passes over
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=data_only)) as book:
            yield book


def _choose(book: Any, name: str | None) -> Any:
    if name is not None:
        if str(name) not in book.sheetnames:
            raise DataError(f"There is no sheet {name!r}, only {listing(book.sheetnames)}.")
        return book[str(name)]
    shown = [page for page in book.worksheets if page.sheet_state == "visible"]
    filled = [page for page in shown if any(map(any, page.values))] or book.worksheets[:1]
    if filled[1:]:
        warn(
            f"Of the sheets {listing(page.title for page in filled)}, the first is read. "
            "For another, pass --reader-option sheet=NAME."
        )
    return filled[0]


def _values(page: Any) -> tuple[list[list[Any]], set[str]]:
    """The rows without their empty ends, and the stored cells that have no value."""
    page.reset_dimensions()  # some programs state too small a size
    rows, empty = [], set[str]()
    for cells in page.rows:
        row = [cell.value for cell in cells]
        stored = (cell for cell in cells if cell.value is None and hasattr(cell, "coordinate"))
        empty.update(cell.coordinate for cell in stored if cell.data_type == "n")
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
    return rows, empty


def _check_formulas(path: Path, title: str, empty: set[str]) -> None:
    """A library writes formulas without their results, and those would pass for gaps."""
    with _opened(path, data_only=False) as book:
        book[title].reset_dimensions()
        formulas = (cell for row in book[title].rows for cell in row if cell.data_type == "f")
        if lacking := [cell.coordinate for cell in formulas if cell.coordinate in empty]:
            raise DataError(
                f"The formulas in {listing(lacking, 3)} have no results yet. Open the workbook "
                "in a spreadsheet program, and save it again."
            )


def _spell(value: Any, point: str) -> Any:
    if isinstance(value, float):
        return repr(value).replace(".", point)
    return pd.Timedelta(value) if isinstance(value, timedelta) else value
