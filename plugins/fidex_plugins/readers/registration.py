"""The data files that the command line reads."""

from functools import partial

from fidex_core import MatcherSpec, ReaderSpec, hookimpl

_READERS = "fidex_plugins.readers"
IMAGE_SUFFIXES = [".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"]
IMAGE_SUFFIXES += [".jfif", ".jpe", ".avif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"]
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")

# A third party's reader for the same ending wins.
_Reader = partial(ReaderSpec, priority=-1)


@hookimpl
def fidex_readers() -> list[ReaderSpec]:
    return [
        _Reader(
            "text",
            f"{_READERS}.text:read_text",
            summary="CSV and TSV, compressed too, and any file that no other reader takes",
            suffixes=[".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz", ".zip"],
        ),
        _Reader(
            "excel",
            f"{_READERS}.excel:read_excel",
            summary="One sheet of an Excel workbook",
            suffixes=[".xlsx", ".xlsm"],
            requires=["openpyxl"],
            install="fidex[excel]",
        ),
        _Reader(
            "parquet",
            f"{_READERS}.parquet:read_parquet",
            summary="A Parquet table",
            suffixes=PARQUET_SUFFIXES,
        ),
        _Reader(
            "images",
            f"{_READERS}.images:read_images",
            summary="An image, or a folder of them with a folder for each class or none",
            suffixes=IMAGE_SUFFIXES,
            of_images=True,
        ),
        _Reader(
            "npy",
            f"{_READERS}.arrays:read_npy",
            summary="A NumPy array of rows or images",
            suffixes=[".npy"],
        ),
        _Reader(
            "npz",
            f"{_READERS}.arrays:read_npz",
            summary="NumPy arrays of rows and labels, or a SciPy sparse matrix",
            suffixes=[".npz"],
        ),
    ]


@hookimpl
def fidex_matchers() -> list[MatcherSpec]:
    return [
        MatcherSpec(
            "rows",
            f"{_READERS}._matching.rows:match_rows",
            summary="A file's columns, types and categories as the model knows them",
        ),
        MatcherSpec(
            "labels",
            f"{_READERS}._matching.categories:match_labels",
            summary="A file's labels as the model's classes",
        ),
    ]
