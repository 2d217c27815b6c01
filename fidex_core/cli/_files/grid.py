"""A text file as a grid of unchanged cells, from its header down."""

import gzip
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from fidex_core.cli._files.request import Expected, Reading, parsing, warn
from fidex_core.errors import DataError

MAX_TEXT_BYTES = 2**30
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_RAGGED_HELP = (
    "Every line needs a cell for each column. Put cells that hold the separator in double quotes; "
    "pass --separator if it is another, or --skip-rows N if a title stands above the header."
)


def read_grid(path: Path, reading: Reading, expected: Expected) -> tuple[pd.DataFrame, str]:
    """The cells as text, indexed by line number and without empty rows, and their separator."""
    with parsing("a table in text"):
        _check_size(path)
        skipped, separator, first = _first_line(path, reading, expected)
        try:
            grid = _parse(path, reading, separator, skipped, _is_spaced(first, expected))
        except pd.errors.ParserError as error:
            if "fields" not in str(error):
                raise DataError(
                    f"A double quote is not closed, or text follows one ({error}). Inside a "
                    "quoted cell, write a quote twice."
                ) from error
            raise DataError(f"{str(error).partition('.')[0]}. {_RAGGED_HELP}") from error
    grid.index += skipped + 1
    maybe_empty = grid[_is_blank(grid[0])]
    grid = grid.drop(maybe_empty.index[maybe_empty.apply(_is_blank).all(axis=1).astype(bool)])
    short = grid[grid.iloc[:, -1].isna()]
    if len(short):
        raise DataError(
            f"Expected {grid.shape[1]} fields in line {short.index[0]}, saw "
            f"{short.iloc[0].count()}. {_RAGGED_HELP}"
        )
    return grid, separator


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _check_size(path: Path) -> None:
    with _open(path) as stream:
        stream.seek(MAX_TEXT_BYTES)
        if stream.read(1):
            raise DataError(
                f"The text is over the limit of {MAX_TEXT_BYTES:,} bytes. Pass a sample of the "
                "rows, or save them as Parquet or .npy."
            )


def _parse(
    path: Path,
    reading: Reading,
    separator: str,
    skipped: int,
    spaced: bool = False,
    lines: int | None = None,
) -> pd.DataFrame:
    # Only the Python engine tells a line that is too short from one that ends in empty cells.
    try:
        with _open(path) as stream:
            return pd.read_csv(
                stream,
                engine="python",
                sep=separator,
                encoding=reading.encoding,
                header=None,
                skiprows=skipped,
                nrows=lines,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=spaced,
            )
    except UnicodeError as error:
        raise DataError(
            f"The file is not {reading.encoding} text. Say what it is with --encoding: Excel on "
            "Windows often writes cp1252, and its 'Unicode text' is utf-16."
        ) from error


def _first_line(path: Path, reading: Reading, expected: Expected) -> tuple[int, str, list[str]]:
    """The line, and the separator, that show the most of the model's columns.

    With no names to go by, that is the first line, split into the most cells.
    """
    wanted = set() if reading.header is False else set(map(expected.key, expected.names or ()))
    best, best_rank, top = None, (0, 0, 0), None
    for skipped, separator, cells in _candidates(path, reading):
        top = skipped if top is None else top
        if best is not None and skipped > best[0] and best_rank[0] == len(wanted):
            break
        rank = (len(wanted.intersection(map(expected.key, cells))), -skipped, len(cells))
        if best is None or rank > best_rank:
            best, best_rank = (skipped, separator, cells), rank
    if best is None:
        raise DataError("No table was found. Check the file, and --skip-rows if you gave it.")
    if best[0] != top and best_rank[0] == len(wanted):
        warn(f"The header is in line {best[0] + 1}, so the lines above it are left out.")
    return best


def _candidates(path: Path, reading: Reading) -> Iterator[tuple[int, str, list[str]]]:
    start = reading.skip_rows or 0
    lines = range(start, start + _LINES_ABOVE_HEADER)
    for skipped, separator in product(lines, reading.separator or _SEPARATORS):
        try:
            cells = _parse(path, reading, separator, skipped, lines=1).to_numpy().ravel().tolist()
        except (pd.errors.ParserError, pd.errors.EmptyDataError):
            continue
        if "".join(cells).strip(_SEPARATORS + " "):
            yield skipped, separator, cells


def _is_spaced(first: Sequence[str], expected: Expected) -> bool:
    """Whether a space follows each separator, and is no part of what the model learnt."""
    categories = (value for known in expected.inputs.categories.values() for value in known)
    learnt = [*(expected.names or ()), *categories]
    return (
        len(first) > 1
        and all(cell.startswith(" ") for cell in first[1:])
        and not any(str(text).startswith(" ") for text in learnt)
    )


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.map(lambda cell: not isinstance(cell, str) or not cell.strip()).astype(bool)
