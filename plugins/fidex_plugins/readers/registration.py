"""The data files that the command line reads."""

from fidex_core import MatcherSpec, ReaderSpec, hookimpl

_READERS = "fidex_plugins.readers"
IMAGE_SUFFIXES: tuple[str, ...] = (
    ".jpg",
    ".jpeg",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".gif",
)
IMAGE_SUFFIXES += (".jfif", ".jpe", ".avif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".tga")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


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
            suffixes=PARQUET_SUFFIXES,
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


@hookimpl
def fidex_matchers() -> list[MatcherSpec]:
    return [
        MatcherSpec(name, f"{_READERS}._matching.{name}:match_{name}", summary=summary)
        for name, summary in (
            ("rows", "A file's columns, types and categories as the model knows them"),
            ("labels", "A file's labels as the model's classes"),
        )
    ]
