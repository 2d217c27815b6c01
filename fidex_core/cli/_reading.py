"""Hands a data file to its reader, and what that returns to the plugin that matches it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fidex_core._util.progress import waiting
from fidex_core.cli._data_flags import reading_flags
from fidex_core.cli._flags import typed_options
from fidex_core.data.containers import is_partitioned, is_sparse
from fidex_core.data.files import FileRows, reader_for
from fidex_core.data.schema import Inputs, Schema, check_sparse_shape
from fidex_core.data.table import Table
from fidex_core.discovery.registry import Entry, registry
from fidex_core.errors import DataError, FidexError


def read(
    path: Path,
    flags: Mapping[str, Any],
    inputs: Inputs,
    schema: Schema | None = None,
    is_further_file: bool = False,
    prefer_test: bool = False,
) -> FileRows:
    """The rows of a file or folder, as the model takes them.

    `schema` is that of saved rules, or of the file that was read before this further one.
    """
    with naming(path), waiting(f"Reading {path}", flags.get("progress")):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise DataError("This is a pipe or a device. Save the rows to a file first.")
        if path.is_file() and not path.stat().st_size:
            raise DataError("The file is empty.")
        found = None if "reader" in flags else reader_for(path)
        reader = found or registry().find("reader", flags.get("reader", "text"))
        inputs = _completed(inputs, schema)
        offered = {**flags, "inputs": inputs, "prefer_test": prefer_test}
        named = reader.option_names(1)
        options = {name: offered[name] for name in named or () if name in offered}
        for name, value in typed_options(reader, flags.get("reader_options", {})).items():
            if not is_further_file or named is None or name in named:  # it may be another kind
                options[name] = value
        file = _call(reader, path, options)
        if file.y is not None and "target" in options:
            flags = {**flags, "target": None}
        return registry().find("matcher", "rows").call(file, flags, inputs, schema, is_further_file)


def read_rows(path: Path, given: Mapping[str, Any], like: FileRows | None = None) -> FileRows:
    """A file as `data_flags` describe it, for a command with no model, or `like` an earlier one."""
    flags, schema = reading_flags(given), None
    if like is not None and not is_partitioned(like.X):
        schema = Table.from_data(like.X, feature_names=like.feature_names).schema
    file = read(path, flags, Inputs(in_any_order=True), schema, is_further_file=like is not None)
    if file.y is None or is_partitioned(file.X):
        return file
    return replace(file, y=registry().find("matcher", "labels").call(file.y, flags))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about: a command may read several."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from error


def _completed(inputs: Inputs, schema: Schema | None) -> Inputs:
    if schema is None:
        return replace(inputs, count=len(inputs.names)) if inputs.names else inputs
    if schema.image_shape:
        inputs = replace(inputs, image_size=schema.image_size, channel_axis=schema.channel_axis)
    return replace(inputs, names=schema.names if schema.named else inputs.names, count=len(schema))


def _call(reader: Entry, path: Path, options: Mapping[str, Any]) -> FileRows:
    try:
        found = reader.call(path, **options)
    except (FidexError, MemoryError, Warning):
        raise
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise DataError(f"It cannot be opened: {error.strerror}.") from error
    except Exception as error:  # libraries raise many things for a damaged file
        raise DataError(
            f"The file is damaged, or is not one for the {reader.spec.name} reader: {error}"
        ) from error
    file = found if isinstance(found, FileRows) else FileRows(found)
    if file.X is None:
        raise DataError(f"The {reader.spec.name} reader returned no rows.")
    if is_sparse(file.X):
        check_sparse_shape(file.X.shape)
    return file
