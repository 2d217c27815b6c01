"""CSV and TSV. pandas reads the columns of plain numbers; the core types the other columns."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fidex_core import DataError, FileRows, Inputs, listing
from fidex_plugins.readers._text.layout import Layout, find_layout, key
from fidex_plugins.readers._text.lines import MAX_TEXT_BYTES, Lines

_HEAD_LINES = 100
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000
_UNPACKERS: Mapping[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_FORMATS = (".xls", ".ods", ".json", ".jsonl", ".pkl")
_GAPS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")
_THOUSANDS_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")
_FRACTION = re.compile(r"[+-]?(\d+\.\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# Before 3.1, pandas' default is off in the last digit. Since then, it warns of this option.
_IS_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}


def read_text(
    path: Path,
    inputs: Inputs = Inputs(),  # noqa: B008 (it is frozen)
    separator: str | None = None,
    quote: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    skip_rows: int | None = None,
    missing: Sequence[str] | None = None,
    target: str | None = None,
    ignore: Sequence[str] | None = None,
) -> FileRows:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise DataError(
            "No reader takes this kind of file. Save the rows as CSV, .xlsx, Parquet, .npy or "
            ".npz, or pass --reader text if they are CSV."
        )
    try:
        with _unpacked(path) as packed:
            stream = io.TextIOWrapper(packed, encoding, newline="")
            point = decimal or ("," if thousands == "." else ".")
            rows, layout = read_stream(
                stream, inputs, separator, quote, point, header, skip_rows, missing
            )
    except UnicodeError as error:
        raise DataError(
            f"The file is not {encoding} text. Say what it is with --encoding: Excel on "
            "Windows often writes cp1252, and its 'Unicode text' is utf-16."
        ) from error
    if layout.separator == ";" and decimal is None and thousands is None:
        _check_points(rows, _features(rows.X, inputs, [target or "", *(ignore or ())]))
    return rows


def read_stream(
    stream: IO[str],
    inputs: Inputs,
    separator: str | None,
    quote: str | None,
    point: str,
    header: bool | None,
    skip_rows: int | None,
    missing: Sequence[str] | None,
) -> tuple[FileRows, Layout]:
    start, has_header = skip_rows or 0, header is not False
    all_numbers = inputs.count is not None and len(inputs.numeric) == inputs.count
    if not has_header:
        inputs = Inputs(count=inputs.count, categories=inputs.categories)
    with _cells_of_any_length():
        _rewind(stream)
        head = list(islice(iter(partial(stream.readline, 2**26), ""), start + _HEAD_LINES))
        if head and "\0" in head[0]:
            raise UnicodeError
        layout = find_layout(head, start, inputs, separator, quote)
        _rewind(stream)
        lines = Lines(stream, layout, has_header)
    numbers = lines.numbers()
    if not len(numbers):
        raise DataError("The file has a header, but no rows.")

    parse = partial(_parse, lines.text, layout, point)

    def as_text(positions: Sequence[int]) -> pd.DataFrame:
        return parse(dtype=object, usecols=positions).set_axis(numbers)

    gaps = [*_GAPS, *(mark for mark in missing or () if not re.search(r"\d", mark))]
    sample = parse(dtype=object, nrows=min(_SAMPLE_ROWS, 1 + _SAMPLE_CELLS // len(layout.first)))
    texts = _text_types(sample, point, gaps, lines.has_codes and not all_numbers)
    frame = parse(dtype=texts, na_values={j: gaps for j in sample if j not in texts})
    frame.index = numbers
    if unfit := [j for j in frame if j not in texts and not _are_exact_numbers(frame[j])]:
        frame[unfit] = as_text(unfit)
    if has_header:
        frame.columns = list(layout.first)
    return FileRows(frame, as_text=as_text), layout


def _parse(text: IO[bytes], layout: Layout, point: str, **options: Any) -> pd.DataFrame:
    text.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read as text
        return pd.read_csv(
            text,
            # The C engine takes only separators of one byte.
            **{"engine": "c", **_EXACT_FLOATS}
            if layout.separator.isascii()
            else {"engine": "python"},
            header=None,
            decimal=point,
            keep_default_na=False,
            skip_blank_lines=False,
            **layout.dialect,
            **options,
        )


def _text_types(
    sample: pd.DataFrame, point: str, gaps: Sequence[str], has_codes: bool
) -> dict[int, Any]:
    """The dtype of each column that its first cells do not show to hold plain numbers."""
    number = re.compile(rf" *[+-]?(\d+[{point}]?\d*|[{point}]\d+)([eE][+-]?\d+)? *")
    types = {}
    for j, column in enumerate(sample.to_numpy().T):
        cells = set(column).difference(gaps)
        may_be_codes = has_codes and all(cell.strip().isdecimal() for cell in cells)
        if may_be_codes or not all(map(number.fullmatch, cells)):
            types[j] = str
    return types


def _are_exact_numbers(column: pd.Series) -> bool:
    """From 2**53 on, a float may be a rounded whole number. Gaps alone may be words."""
    if column.dtype.kind == "f":
        return bool(np.fmax.reduce(np.abs(column.to_numpy())) < 2**53)
    return column.dtype.kind in "iu"


def _features(frame: pd.DataFrame, inputs: Inputs, others: Sequence[str]) -> list[int]:
    """The positions of the columns that the model may get."""
    width = frame.shape[1]
    if isinstance(frame.columns[0], str):
        wanted, unwanted = ({key(name, inputs) for name in n} for n in (inputs.names or (), others))
        keys = [key(name, inputs) for name in frame]
        return [j for j in range(width) if keys[j] in (wanted or set(keys) - unwanted)]
    return [j for j in range(width) if str(j) not in others and str(j - width) not in others]


def _check_points(rows: FileRows, features: Sequence[int]) -> None:
    """Semicolons come from places that write 1.234 for 1234. Refuse if nothing settles it."""
    columns = {j: rows.X.iloc[:, j] for j in features if rows.X.dtypes.iloc[j].kind not in "iu"}
    floats = (column.dropna() for column in columns.values() if column.dtype.kind == "f")
    if not columns or any(((x != x.round(3)) | ((x > 0) & (x < 1))).any() for x in floats):
        return
    as_text: Callable[[Sequence[int]], Any] = rows.as_text  # type: ignore[assignment]
    example = None
    for _, column in as_text(list(columns)).items():
        for cell in map(str.strip, column.unique()):
            if _THOUSANDS_POINTS.fullmatch(cell):
                example = example or cell
            elif _FRACTION.fullmatch(cell):
                return
    if example:
        raise DataError(
            f"In a file with semicolons, the point in {example} could be a decimal mark or "
            "stand between thousands. Pass --decimal '.', or --thousands '.'."
        )


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    if path.is_dir():
        raise DataError("No reader takes a folder of such files. Pass one file, or --reader.")
    if path.suffix.lower() != ".zip":
        with _UNPACKERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files of its own.
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", n)]
        if len(names) != 1 or names[0].lower().endswith((".xlsx", ".parquet", *_OTHER_FORMATS)):
            raise DataError(
                f"Expected one CSV or TSV file in the zip file, but it holds "
                f"{listing(names) or 'nothing'}. Unpack the one with the rows."
            )
        with archive.open(names[0]) as stream:
            yield stream


def _rewind(stream: IO[str]) -> None:
    """Go to the start, but past a byte-order mark."""
    stream.seek(0)
    if stream.read(1) != "\ufeff":
        stream.seek(0)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    limit = csv.field_size_limit(MAX_TEXT_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
