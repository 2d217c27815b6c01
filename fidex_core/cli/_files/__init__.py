"""Data files into rows, read as the model expects them."""

from pathlib import Path

from fidex_core.cli._files.arrays import read_npy, read_npz
from fidex_core.cli._files.request import Expected, Reading, Rows, naming
from fidex_core.cli._files.tables import read_parquet, read_text
from fidex_core.errors import DataError

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".pkl")


def read(path: Path, reading: Reading, expected: Expected, prefer_test: bool = False) -> Rows:
    """The rows of a file. With `prefer_test`, an .npz file gives its test rows if it has any."""
    suffix = path.suffix.lower()
    with naming(path):
        if not path.is_file():
            raise DataError("This is a pipe or a device. Save the rows to a file first.")
        if not path.stat().st_size:
            raise DataError("The file is empty.")
        if suffix in _OTHER_FORMATS:
            raise DataError(
                "This kind of file is not read. Save the rows as CSV or TSV (gzipped too), "
                "Parquet, .npy or .npz."
            )
        if suffix == ".npy":
            return read_npy(path, reading, expected)
        if suffix == ".npz":
            return read_npz(path, reading, expected, prefer_test)
        if suffix in (".parquet", ".pq"):
            return read_parquet(path, reading, expected)
        return read_text(path, reading, expected)
