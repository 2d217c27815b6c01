"""What any reader returned, as the model's features and the labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fidex_core.cli._files.cells import Column, needs_text, typed
from fidex_core.cli._files.header import UNNAMED, Choice, by_name, by_position, check_is_header
from fidex_core.cli._files.request import Expected, Reading, Rows
from fidex_core.data.containers import is_partitioned
from fidex_core.data.files import FileRows
from fidex_core.data.schema import check_sparse_shape
from fidex_core.errors import DataError

_TYPE_NAMES = {**dict.fromkeys("iuf", "number"), "b": "boolean", "M": "date", "m": "duration"}


def match(file: FileRows, reading: Reading, expected: Expected) -> Rows:
    """Rows that are neither a frame nor an array stay as they are."""
    X = file.X
    rows = Rows(X, file.y, file.feature_names, file.class_names, file.has_test)
    if sparse.issparse(X):
        check_sparse_shape(X.shape)
        return _from_array(replace(rows, X=X.tocsr()), reading, expected)
    if isinstance(X, np.ndarray):
        if X.dtype.names and X.ndim == 1:
            X = pd.DataFrame(X)
        elif X.ndim == 2 and X.dtype.kind in "OU" and expected.tells_types:
            X = pd.DataFrame(X, columns=file.feature_names).infer_objects()
        else:
            return _from_array(rows, reading, expected)
    if isinstance(X, pd.DataFrame):
        return _from_frame(replace(rows, X=X), file, reading, expected)
    return _from_partitions(rows, reading, expected) if is_partitioned(X) else rows


def _from_partitions(rows: Rows, reading: Reading, expected: Expected) -> Rows:
    if reading.missing or reading.column_types:
        raise DataError("--missing and --column-type are for one file. These keep their own types.")
    frame = rows.X
    if (name := frame.index.name) is not None and name in (reading.target, *(expected.names or ())):
        frame = frame.reset_index(drop=name in frame.columns)
    choice = by_name(list(map(str, frame.columns)), reading, expected)
    X = frame[[frame.columns[j] for j in choice.features]]
    X = (
        X
        if choice.names is None
        else X.rename(columns=dict(zip(X.columns, choice.names, strict=True)))
    )
    return replace(
        rows, X=X, y=None if choice.target is None else frame[frame.columns[choice.target]]
    )


def _from_array(rows: Rows, reading: Reading, expected: Expected) -> Rows:
    array, header = rows.X, rows.feature_names
    if array.ndim < 2 or 0 in array.shape:
        raise DataError(
            f"The array has shape {array.shape}. Expected rows × features, or a batch of images."
        )
    if array.ndim > 2:
        if reading.target is not None and not expected.is_further_file:
            raise DataError(f"There is no array {reading.target!r} for --target.")
        return replace(rows, feature_names=reading.feature_names)
    width = array.shape[1]
    if header is None or reading.feature_names is not None:
        choice = by_position(width, reading, expected)
    elif len(header) == width:
        choice = by_name(header, reading, expected)
    else:
        raise DataError(f"feature_names has {len(header)} names for {width} columns.")
    labels = rows.y
    if choice.target is not None:
        labels = array[:, [choice.target]]
        labels = (labels if isinstance(labels, np.ndarray) else labels.toarray()).ravel()
    if choice.features != list(range(width)):
        array = array[:, choice.features]
    if reading.missing_numbers and isinstance(array, np.ndarray) and array.dtype.kind in "iuf":
        array = np.where(reading.are_missing(array), np.nan, array)
    return replace(rows, X=array, y=labels, feature_names=choice.names)


def _from_frame(rows: Rows, file: FileRows, reading: Reading, expected: Expected) -> Rows:
    frame, is_text = rows.X, file.as_text is not None
    if not len(frame):
        raise DataError("The file has no rows.")
    wanted = [reading.target, *(expected.names or ())]
    if in_index := [name for name in frame.index.names if name is not None and name in wanted]:
        frame = frame.reset_index([name for name in in_index if name not in frame.columns])
    header, choice = _choose(frame, is_text, reading, expected)
    cells = {j: frame.iloc[:, j] for j in [*choice.features, choice.target] if j is not None}
    kinds = [choice.types.get(j) for j in choice.features]

    if file.as_text is not None:
        numeric = {j for j, column in cells.items() if column.dtype.kind in "iuf"}
        places = enumerate(choice.features)
        again = {j for place, j in places if needs_text(place, kinds[place], reading, expected)}
        if choice.target is not None and cells[choice.target].dtype.kind == "f":
            again.add(choice.target)  # the label 1.10 need not be the class 1.1
        if positions := sorted(again & numeric):
            columns = (column for _, column in file.as_text(positions).items())
            cells.update(zip(positions, columns, strict=True))

    values = [
        typed(Column(header[j], cells[j], reading, is_text), place, kinds[place], expected)
        for place, j in enumerate(choice.features)
    ]
    told = {*expected.inputs.numeric, *expected.inputs.categories}
    inferred = [
        f"{header[j]}={_TYPE_NAMES.get(values[place].dtype.kind, 'text')}"
        for place, j in enumerate(choice.features)
        if is_text and place not in told
    ]
    X = pd.DataFrame(dict(enumerate(values)), copy=False)
    if choice.names is not None:
        X.columns = list(choice.names)
    labels = rows.y if choice.target is None else cells[choice.target].to_numpy()
    return replace(rows, X=X, y=labels, feature_names=None, inferred=inferred)


def _choose(
    frame: pd.DataFrame, is_text: bool, reading: Reading, expected: Expected
) -> tuple[list[str], Choice]:
    """A separator at the end of each line makes an empty column, which is none of the table's."""
    header = [str(name) if str(name).strip() else UNNAMED.format(j) for j, name in enumerate(frame)]
    if frame.columns.tolist() == list(range(len(header))):
        needed = (expected.count or 1) + (reading.target is not None) + len(reading.ignore or ())
        is_spare = is_text and len(header) > needed and _is_empty(frame.iloc[:, -1])
        return header, by_position(len(header) - is_spare, reading, expected)
    if is_text:
        while header[-1] == UNNAMED.format(last := len(header) - 1):
            if not _is_empty(frame.iloc[:, last]):
                break
            header.pop()
        if reading.header is None and expected.names is None:
            check_is_header(header, reading, expected)
    return header, by_name(header, reading, expected)


def _is_empty(cells: Any) -> bool:
    return not any(str(cell).strip() for cell in cells.dropna().unique())
