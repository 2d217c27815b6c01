"""The data files that the command line reads."""

from fidex_core import ReaderSpec, hookimpl

_READERS = "fidex_plugins.readers"
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif")


@hookimpl
def fidex_readers() -> list[ReaderSpec]:
    return [
        ReaderSpec(
            "text",
            f"{_READERS}.text:read_text",
            summary="CSV and TSV, compressed too, and any file that no other reader takes",
            suffixes=[".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz", ".zip"],
            priority=-1,
        ),
        ReaderSpec(
            "excel",
            f"{_READERS}.excel:read_excel",
            summary="One sheet of an Excel workbook",
            suffixes=[".xlsx", ".xlsm"],
            requires=["openpyxl"],
            install="fidex[excel]",
            priority=-1,
        ),
        ReaderSpec(
            "parquet",
            f"{_READERS}.parquet:read_parquet",
            summary="A Parquet table",
            suffixes=[".parquet", ".pq"],
            requires=["pyarrow"],
            install="fidex[parquet]",
            priority=-1,
        ),
        ReaderSpec(
            "images",
            f"{_READERS}.images:read_images",
            summary="An image, or a folder of them with a folder for each class or none",
            suffixes=IMAGE_SUFFIXES,
            of_images=True,
            priority=-1,
        ),
        ReaderSpec(
            "npy",
            f"{_READERS}.arrays:read_npy",
            summary="A NumPy array of rows or images",
            suffixes=[".npy"],
            priority=-1,
        ),
        ReaderSpec(
            "npz",
            f"{_READERS}.arrays:read_npz",
            summary="NumPy arrays of rows and labels, or a SciPy sparse matrix",
            suffixes=[".npz"],
            priority=-1,
        ),
    ]
