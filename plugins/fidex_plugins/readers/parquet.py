"""Parquet: one file, whose size is checked before it is loaded, or several as a Dask frame."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from pyarrow import ArrowException, parquet

from fidex_core import DataError, check_size, list_files, listing, require, warn
from fidex_plugins.readers.registration import PARQUET_SUFFIXES

_PARTITION_BYTES = 2**26
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, scheduler: str | None = None) -> Any:
    """`scheduler` is the address of a Dask cluster for a folder or a pattern. Else threads do."""
    if not path.is_file():
        require("dask", install="fidex[dask]", purpose="A folder or a pattern of Parquet files")
        if scheduler is not None:
            _client(scheduler)
        return _several(path)
    with path.open("rb") as stream:
        metadata = parquet.read_metadata(stream)
        check_size((metadata.num_rows, metadata.num_columns))
        return pd.read_parquet(stream)


@cache
def _client(address: str) -> Any:
    """Dask's default client lasts only while something refers to it."""
    from distributed import Client

    return Client(address)


def _several(path: Path) -> Any:
    """A column that is kept in the names of folders, as in year=2024, has known categories."""
    import dask
    import dask.dataframe as dd
    from dask.dataframe.utils import clear_known_categories

    files, pieces, first = _parts(path), [], None
    for file in sorted(files, key=lambda file: dask.utils.natural_sort_key(str(file))):
        values = _folder_values(files[file])
        with _opened(file) as part:
            stored = part.schema_arrow.names
            sizes = [part.metadata.row_group(i).total_byte_size for i in range(part.num_row_groups)]
        names = {name for name in [*stored, *values] if not name.startswith("__")}
        if differing := sorted(names ^ (first := first or names)):
            raise DataError(f"{file} differs from the first file in {listing(differing)}.")
        blocks = np.cumsum(sizes) // _PARTITION_BYTES
        added = {name: value for name, value in values.items() if name not in stored}
        for _, groups in groupby(range(len(sizes)), blocks.__getitem__):
            pieces.append((file.absolute(), list(groups), added))
    if not pieces:
        raise DataError("There are no rows in Parquet files here.")
    types = {n: pd.CategoricalDtype(sorted({p[2][n] for p in pieces})) for n in pieces[0][2]}
    read = partial(_read_piece, types=types)
    empty = read((pieces[0][0], [], pieces[0][2]))
    own = [name for name in empty.select_dtypes("category") if name not in types]
    empty = clear_known_categories(empty, own)  # each part has its own
    # Dask would make text of any column of objects, booleans with a gap included.
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(read, pieces, meta=empty, enforce_metadata=False)


def _parts(path: Path) -> dict[Path, Sequence[str]]:
    """Spark and Hive keep drafts under names with '_' in front, and may give parts no ending."""
    found = list_files(path)
    shown = [f for f in found if not any(n[0] == "_" and "=" not in n for n in found[f])]
    if others := {f for f in shown if f.suffix.lower() not in PARQUET_SUFFIXES and not _is_part(f)}:
        warn(f"Left out {listing(sorted(map(str, others)), 3)}: not Parquet.")
    return {file: found[file] for file in shown if file not in others}


def _is_part(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _folder_values(names: Sequence[str]) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in names[:-1] if "=" in name)
    return {unquote(name): "" if value == _NO_VALUE else unquote(value) for name, value in pairs}


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    try:
        with parquet.ParquetFile(file) as part:
            yield part
    except (ArrowException, OSError) as error:
        raise DataError(f"{file} is damaged, or is not Parquet: {error}") from error


def _read_piece(
    piece: Any, types: Mapping[str, Any], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    file, groups, added = piece
    with _opened(file) as part:
        stored = None if columns is None else [name for name in columns if name not in added]
        frame = part.read_row_groups(groups, stored, use_pandas_metadata=True).to_pandas()
    for name, value in added.items():
        frame[name] = pd.Series(value, frame.index, types[name])
    return frame if columns is None else frame[list(columns)]
