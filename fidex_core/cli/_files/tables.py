"""Files of named columns: CSV, TSV and Parquet."""

from pathlib import Path

import pandas as pd

from fidex_core._text import listing
from fidex_core.cli._files.cells import Column, typed
from fidex_core.cli._files.grid import read_grid
from fidex_core.cli._files.header import UNNAMED, Choice, by_name, by_position
from fidex_core.cli._files.numbers import Numerals
from fidex_core.cli._files.request import Expected, Reading, Rows, parsing, warn
from fidex_core.data.schema import check_size
from fidex_core.discovery.extras import require
from fidex_core.errors import DataError

_TYPE_NAMES = {"i": "number", "f": "number", "b": "boolean", "M": "date"}


def read_text(path: Path, reading: Reading, expected: Expected) -> Rows:
    grid, separator = read_grid(path, reading, expected)
    numerals = Numerals(reading.decimal, reading.thousands)
    if reading.header is False:
        grid = _without_empty_tail(grid, reading, expected)
        choice = by_position(grid.shape[1], reading, expected)
        header = [str(j) for j in grid.columns]
    else:
        while _is_empty(grid.iloc[:, -1]):
            grid = grid.iloc[:, :-1]
        first, grid = grid.iloc[0], _without_repeats(grid.iloc[1:], grid.iloc[0])
        header = [name if name.strip() else UNNAMED.format(j) for j, name in enumerate(first)]
        if reading.header is None and expected.names is None:
            _check_is_header(header, numerals, expected)
        choice = by_name(header, reading, expected)
    if not len(grid):
        raise DataError("The file has a header, but no rows.")

    columns = [Column.of(header[j], grid[j], reading.missing) for j in choice.features]
    if separator == ";" and reading.decimal is None and reading.thousands is None:
        numerals.check_points(cell for column in columns for cell in column.cells)
    values = [
        typed(column, place, choice.types.get(j), numerals, reading, expected)
        for place, (j, column) in enumerate(zip(choice.features, columns, strict=True))
    ]
    labels = None if choice.target is None else grid[choice.target].to_numpy()
    told = {*expected.inputs.numeric, *expected.inputs.categories}
    inferred = [
        f"{column.name}={_TYPE_NAMES.get(values[place].dtype.kind, 'text')}"
        for place, column in enumerate(columns)
        if place not in told
    ]
    return Rows(_named(pd.DataFrame(dict(enumerate(values))), choice), labels, inferred=inferred)


def read_parquet(path: Path, reading: Reading, expected: Expected) -> Rows:
    require("pyarrow", install="fidex[parquet]", purpose="Reading Parquet")
    from pyarrow import parquet

    with parsing("Parquet"), path.open("rb") as stream:
        metadata = parquet.read_metadata(stream)
        check_size((metadata.num_rows, metadata.num_columns))
        frame = pd.read_parquet(stream)
    wanted = [reading.target, *(expected.names or ())]
    if in_index := [name for name in frame.index.names if name is not None and name in wanted]:
        frame = frame.reset_index([name for name in in_index if name not in frame.columns])
    return from_frame(frame, reading, expected)


def from_frame(frame: pd.DataFrame, reading: Reading, expected: Expected) -> Rows:
    """The features and labels of columns that already have types."""
    if not len(frame):
        raise DataError("The file has no rows.")
    choice = by_name([str(name) for name in frame.columns], reading, expected)
    labels = None if choice.target is None else frame.iloc[:, choice.target].to_numpy()
    return Rows(_named(frame.iloc[:, choice.features].reset_index(drop=True), choice), labels)


def _named(frame: pd.DataFrame, choice: Choice) -> pd.DataFrame:
    return frame if choice.names is None else frame.set_axis(list(choice.names), axis=1)


def _is_empty(cells: pd.Series) -> bool:
    return not any(map(str.strip, cells))


def _without_empty_tail(grid: pd.DataFrame, reading: Reading, expected: Expected) -> pd.DataFrame:
    """Drop the column that a separator at the end of each line makes, unless it is needed."""
    needed = (expected.count or 1) + (reading.target is not None) + len(reading.ignore or ())
    return grid.iloc[:, :-1] if grid.shape[1] > needed and _is_empty(grid.iloc[:, -1]) else grid


def _without_repeats(body: pd.DataFrame, header: pd.Series) -> pd.DataFrame:
    """Files that were joined end to end have the header again among their rows."""
    alike = body[body[0].str.lstrip("\ufeff") == header.iloc[0]]
    repeats = alike.index[(alike.iloc[:, 1:] == header.iloc[1:]).all(axis=1)]
    if len(repeats):
        warn(f"The header comes again in line {listing(repeats.tolist(), 3)}, which is left out.")
    return body.drop(repeats)


def _check_is_header(header: list[str], numerals: Numerals, expected: Expected) -> None:
    """With no names to compare, a first row of data would pass for a header and be lost."""
    named = [name for j, name in enumerate(header) if name != UNNAMED.format(j)]
    width = expected.count or max(1, len(named) - 1)
    if named[:width] == [str(j) for j in range(width)]:
        return  # how pandas writes columns that have no names
    known = {str(value) for values in expected.inputs.categories.values() for value in values}
    if any(name in known or numerals.could_be_number(name.strip()) for name in named):
        raise DataError(
            f"The first line, {listing(named, 4)}, looks like data. Pass --no-header if it is, "
            "or --header if these are the columns' names."
        )
