"""Parquet files. Their size is checked before they are loaded."""

from pathlib import Path

import pandas as pd
from pyarrow import parquet

from fidex_core import check_size


def read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as stream:
        metadata = parquet.read_metadata(stream)
        check_size((metadata.num_rows, metadata.num_columns))
        return pd.read_parquet(stream)
