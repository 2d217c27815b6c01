"""What any reader returned, as the model's features and the labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fidex_core import DataError, FileRows, Inputs, Schema
from fidex_plugins.readers._matching.cells import Cells, FileRequest
from fidex_plugins.readers._matching.columns import choose, of_frame
from fidex_plugins.readers._matching.numbers import matches, need_decimal_commas
from fidex_plugins.readers._matching.types import expected_type, typed


def match_rows(
    file: FileRows,
    flags: Mapping[str, Any],
    inputs: Inputs,
    schema: Schema | None = None,
    is_further_file: bool = False,
) -> FileRows:
    """Rows that are neither a frame nor an array stay as they are."""
    request, X = FileRequest.of(flags, inputs, schema, is_further_file), file.X
    is_array, tells_types = isinstance(X, np.ndarray), inputs.numeric or inputs.categories
    if is_array and X.dtype.names and X.ndim == 1:
        X = pd.DataFrame(X)
    elif is_array and X.dtype.kind in "OU" and X.ndim == 2 and tells_types:
        X = pd.DataFrame(X, columns=_checked(file.feature_names, X.shape[1])).infer_objects()
    if isinstance(X, pd.DataFrame):
        return _from_frame(replace(file, X=X), request)
    if is_array or sparse.issparse(X):
        return _from_array(file, request)
    return _from_partitions(file, request) if hasattr(X, "map_partitions") else file


def _from_array(file: FileRows, request: FileRequest) -> FileRows:
    array = file.X.tocsr() if sparse.issparse(file.X) else file.X
    if array.ndim < 2 or 0 in array.shape:
        raise DataError(
            f"The array has shape {array.shape}. Expected rows × features, or a batch of images."
        )
    if array.ndim > 2:
        if request.target is not None and not request.is_further_file:
            raise DataError(f"There is no array {request.target!r} for --target.")
        are_sensors = array.ndim == 3 and len(file.feature_names or ()) in array.shape[1:]
        own = file.feature_names if are_sensors else None
        return replace(file, feature_names=request.feature_names or own)
    width, header = array.shape[1], None if request.feature_names else file.feature_names
    choice, labels = choose(_checked(header, width), width, request), file.y
    if choice.target is not None:
        labels = array[:, [choice.target]]
        labels = (labels if isinstance(labels, np.ndarray) else labels.toarray()).ravel()
    if choice.features != list(range(width)):
        array = array[:, choice.features]
    is_numbers = isinstance(array, np.ndarray) and array.dtype.kind in "iuf"
    if request.missing and is_numbers and (is_missing := request.are_marks(array)).any():
        array = np.where(is_missing, np.nan, array)
    return replace(file, X=array, y=labels, feature_names=choice.names)


def _checked(names: Sequence[str] | None, width: int) -> Sequence[str] | None:
    if names is not None and len(names) != width:
        raise DataError(f"feature_names has {len(names)} names for {width} columns.")
    return names


def _from_frame(file: FileRows, request: FileRequest) -> FileRows:
    frame = file.X
    if not len(frame):
        raise DataError("The file has no rows.")
    wanted = {request.target, *(request.inputs.names or ())} - {None, *frame.columns}
    if in_index := [name for name in frame.index.names if name in wanted]:
        frame = frame.reset_index(in_index)
    separator = frame.attrs.pop("separator", None)
    header, choice = of_frame(frame, file.is_text, request)
    columns = [column for _, column in frame.items()]

    def cells(j: int) -> Cells:
        return Cells(header[j], columns[j], request, file.is_text).without_marks()

    features = [(i, j, choice.types.get(j)) for i, j in enumerate(choice.features)]
    if file.is_text and request.decimal is None:
        numeric = (j for i, j, kind in features if (kind or expected_type(i, request)) == "number")
        with_commas = (each for each in map(cells, numeric) if matches(each.text[:1000], ",").any())
        if any(need_decimal_commas(each.sample) for each in with_commas):
            request = replace(request, decimal=",")
    values = [typed(cells(j), i, kind) for i, j, kind in features]
    if separator == ";" and request.decimal is None:
        _check_points(cells(j) for i, j, _ in features if values[i][:0].to_numpy().dtype == float)
    X = pd.DataFrame(dict(enumerate(values)), copy=False)
    if choice.names is not None:
        X.columns = list(choice.names)
    labels = file.y if choice.target is None else columns[choice.target].to_numpy()
    return replace(file, X=X, y=labels, feature_names=None)


def _check_points(columns: Iterable[Cells]) -> None:
    """Semicolons come from places that write 1.234 for 1234. Refuse if nothing settles it."""
    doubtful = None
    for cells in columns:
        could_be_grouped = matches(cells.text, r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$")
        if (matches(cells.text, r"\.") & ~could_be_grouped).any():
            return
        if not doubtful and could_be_grouped.any():
            doubtful = cells.quote(cells.text[could_be_grouped.argmax()].as_py())
    if doubtful:
        raise DataError(
            f"In a file with semicolons, the point of {doubtful} could be a decimal mark or "
            "stand between thousands. Pass --decimal '.', or --thousands '.'."
        )


def _from_partitions(file: FileRows, request: FileRequest) -> FileRows:
    """Known categories of text, as the names of folders give them, are typed like a text file."""
    if request.missing or request.column_types:
        raise DataError("--missing and --column-type are for one file. These keep their own types.")
    frame = file.X
    wanted = (request.target, *(request.inputs.names or ()))
    if (name := frame.index.name) is not None and name in wanted:
        frame = frame.reset_index(drop=name in frame.columns)
    choice = choose(list(map(str, frame.columns)), len(frame.columns), request)
    X = frame[[frame.columns[j] for j in choice.features]]
    for place, (name, dtype) in enumerate(X.dtypes.items()):
        if isinstance(dtype, pd.CategoricalDtype) and X[name].cat.known:
            known = pd.Series(dtype.categories, range(1, len(dtype.categories) + 1))
            is_text = pd.api.types.is_string_dtype(known)
            values = typed(Cells(name, known, request, is_text), place, None)
            X[name] = X[name].map_partitions(_decoded, values.array, meta=values[:0].rename(name))
    if choice.names is not None:
        X = X.rename(columns=dict(zip(X.columns, choice.names, strict=True)))
    labels = None if choice.target is None else frame[frame.columns[choice.target]]
    return replace(file, X=X, y=labels)


def _decoded(column: pd.Series, values: Any) -> pd.Series:
    taken = values.take(column.cat.codes.to_numpy(), allow_fill=column.hasnans)
    return pd.Series(taken, column.index, values.dtype, column.name)
