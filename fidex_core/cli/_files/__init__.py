"""Data files into rows: a reader plugin gives the cells, and they are matched to the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fidex_core.cli._files.matching import match
from fidex_core.cli._files.request import Expected, Reading, Rows, naming
from fidex_core.data.files import FileRows, reader_for
from fidex_core.discovery.registry import Entry, registry
from fidex_core.errors import DataError, FidexError


def read(path: Path, reading: Reading, expected: Expected, prefer_test: bool = False) -> Rows:
    """The rows of a file or folder. With `prefer_test`, its test rows if it keeps any apart."""
    with naming(path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise DataError("This is a pipe or a device. Save the rows to a file first.")
        if path.is_file() and not path.stat().st_size:
            raise DataError("The file is empty.")
        reader = _reader(path, reading.reader)
        inputs = replace(expected.inputs, names=expected.names, count=expected.count)
        if (known := expected.schema) is not None and known.image_shape:
            inputs = replace(inputs, image_size=known.image_size, channel_axis=known.channel_axis)
        offered = vars(reading) | {"inputs": inputs, "prefer_test": prefer_test}
        named = reader.option_names(1) or ()
        options = {name: offered[name] for name in named if offered.get(name) is not None}
        given = dict(reading.reader_options)
        if expected.is_further_file and reader.option_names(1) is not None:
            given = {name: given[name] for name in named if name in given}  # it may be another kind
        with _as_model_error_the_file(reader):
            found = reader.call(path, **options | given)
        file = found if isinstance(found, FileRows) else FileRows(found)
        if file.X is None:
            raise DataError(f"The {reader.spec.name} reader returned no rows.")
        if file.y is not None and "target" in named:
            reading = replace(reading, target=None)
        return match(file, reading, expected)


def _reader(path: Path, name: str | None) -> Entry:
    found = reader_for(path) if name is None else None
    return found or registry().find("reader", name or "text")


@contextmanager
def _as_model_error_the_file(reader: Entry) -> Iterator[None]:
    """Libraries raise many things for a damaged file. Make them one."""
    try:
        yield
    except (FidexError, MemoryError, Warning):
        raise
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise DataError(f"It cannot be opened: {error.strerror}.") from error
    except Exception as error:
        raise DataError(
            f"The file is damaged, or is not one for the {reader.spec.name} reader: {error}"
        ) from error
