"""Parquet: one file, whose size is checked before it is loaded, or several as a Dask frame."""

import glob
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import ArrowInvalid, parquet

from fidex_core import DataError, check_size, listing, require

_SUFFIXES = ".parquet", ".parq", ".pq"


def read_parquet(path: Path, scheduler: str | None = None) -> Any:
    """`scheduler` is the address of a Dask cluster for a folder or a pattern. Else threads do."""
    if not path.is_file():
        require("dask", install="fidex[dask]", purpose="A folder or a pattern of Parquet files")
        if scheduler is not None:
            _client(scheduler)
        return _several(path.absolute())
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
    import dask.dataframe as dd

    stored = _shared_columns(path)
    frame = dd.read_parquet(str(path), blocksize="64MiB")
    # A column that is kept in the names of folders, as in year=2024, is read as categories.
    for name in frame.columns.difference(stored) if stored else ():
        if isinstance(frame[name].dtype, pd.CategoricalDtype) and frame[name].cat.known:
            numbers = pd.to_numeric(frame[name].cat.categories, errors="coerce")
            if not numbers.hasnans:
                frame[name] = frame[name].astype("float64")
    return frame


def _shared_columns(path: Path) -> list[str]:
    """Dask looks at the first file alone, and would fail on a later one in the midst of a run."""
    found = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    first: list[str] = []
    for file in sorted(f for f in found if f.suffix in _SUFFIXES and f.is_file()):
        if file.name.startswith((".", "_")):
            continue
        try:
            names = parquet.read_schema(file).names
        except ArrowInvalid as error:
            raise DataError(f"{file} is damaged, or is not Parquet: {error}") from error
        first = first or names
        if differing := sorted(n for n in {*first} ^ {*names} if not n.startswith("__")):
            raise DataError(
                f"{file} differs from the first file in the columns {listing(differing)}."
            )
    return first
