"""Parquet: one file, whose size is checked before it is loaded, or several as a Dask frame."""

from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from fidex_core import check_size, require

# Dask's default client lasts only while something refers to it.
_CLIENTS: list[Any] = []


def read_parquet(path: Path, scheduler: str | None = None) -> Any:
    """`scheduler` is the address of a Dask cluster for a folder or a pattern. Else threads do."""
    if not path.is_file():
        require("dask", install="fidex[dask]", purpose="A folder or a pattern of Parquet files")
        import dask.dataframe as dd

        if scheduler is not None:
            from distributed import Client

            _CLIENTS.append(Client(scheduler))
        return dd.read_parquet(str(path.absolute()), blocksize="64MiB")
    with path.open("rb") as stream:
        metadata = parquet.read_metadata(stream)
        check_size((metadata.num_rows, metadata.num_columns))
        return pd.read_parquet(stream)
