"""The one way in for users' rows: unpack, pick the columns, describe them, encode."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data import containers, encoding, files
from fidex_core.data.containers import Given, as_pandas, is_a, is_numeric, is_sparse
from fidex_core.data.forms import ArrayForm, Form, SparseForm, TextsForm, form_of
from fidex_core.data.schema import Feature, Inputs, Kind, Schema, check_size, image_schema, plain
from fidex_core.data.times import spellings
from fidex_core.errors import DataError, FidexWarning, OptionError


class Read(NamedTuple):
    """The parts of a `Table`. Sparse rows have no `values` yet."""

    schema: Schema
    values: NDArray[Any] | None
    form: Form
    own: Any = None
    labels: Any = None
    rounded: Sequence[str] = ()


def reference_rows(X: Any, inputs: Inputs, feature_names: Sequence[str] | None) -> Read:
    X = files.images_at(X, inputs) if files.is_path(X) else X
    is_texts = containers.is_texts(X)
    given = Given.of_texts(X) if is_texts else Given.of(X)
    _check_shape(given.data)
    if len(given.data.shape) > 2:
        schema, form = _of_images(given.data, inputs, feature_names), ArrayForm(given.data.dtype)
        form.inputs = inputs
        return _read(Given(given.data.reshape(len(given.data), -1)), schema, form)
    given = _with_the_models_columns(given, inputs, feature_names)
    if is_texts and given.labels is None:
        name = getattr(X, "name", None)
        schema = _describe(replace(given, labels=[name or "text"]), inputs)
        schema = replace(schema, named=False)
    else:
        schema = _describe(given, inputs)
    if inputs.container == "records" or (inputs.absent_is_missing and _stores_zeros(X)):
        schema = replace(schema, absent_is_missing=True)
    read = _read(given, schema, form_of(X, given.data, schema, inputs))
    _warn_of_unknown_categories(read, None)
    return read


def further_rows(X: Any, schema: Schema, form: Form) -> Read:
    if schema.image_shape is not None and files.is_path(X):
        if form.inputs is not None and form.dtype != np.uint8:
            raise DataError(
                f"Image files hold levels from 0 to 255, but the reference images are {form.dtype}."
                " Pass an array in their units, or give the Explainer 8-bit images."
            )
        wanted = Inputs(channel_axis=schema.channel_axis, image_size=schema.image_size)
        X = files.images_at(X, wanted)
    read = _read(containers.aligned(X, schema), schema, form)
    if read.schema is not schema:
        _warn_of_unknown_categories(read, schema)
    is_telling = form.inputs is not None and form.inputs.absent_is_missing
    if is_telling and not schema.absent_is_missing and _stores_zeros(X):
        _warn(
            "These rows store zeros, and the reference rows store none. The model tells a stored "
            "zero from an absent cell, but these rules cannot. Call X.eliminate_zeros()."
        )
    return read


def _read(given: Given, schema: Schema, form: Form) -> Read:
    data, own = given.data, None
    if is_sparse(data):
        data = data.copy()
        data.sum_duplicates()
        for place in np.flatnonzero(np.isinf(data.data))[:1]:
            row = data.indptr.searchsorted(place, side="right") - 1
            raise encoding.infinite(schema.names[data.indices[place]], row, row)
        own = data.astype(form.dtype, copy=False) if _is_as_sparse(form, data) else None
        own = data if form.inputs is None and schema.all_numbers else own  # for rules alone
        if own is not None and schema.all_numbers:
            return Read(schema, None, form, own)
        data = encoding.dense(schema, data)
    check_size(data.shape)
    schema, values = encoding.encode(schema, data)
    values.flags.writeable = False
    rounded = encoding.rounded_columns(schema, data, values)
    if own is None and (rounded or containers.is_frame(data)):
        own = form.adopt(data, schema, values)
    if own is None and rounded and form.inputs is not None:
        own = form.build(schema, encoding.exact(schema, data, values, rounded))
    return Read(schema, values, form, own, given.index, rounded)


def _is_as_sparse(form: Form, data: Any) -> bool:
    return isinstance(form, SparseForm) and np.can_cast(data.dtype, form.dtype, "same_kind")


def _stores_zeros(X: Any) -> bool:
    return is_sparse(X) and not X.tocsr().data.all()


def _of_images(images: Any, inputs: Inputs, feature_names: Any) -> Schema:
    if feature_names is not None and images.ndim > 3:
        raise OptionError("Pixels are named by their place. Leave out feature_names.")
    if not is_numeric(images):
        raise DataError(f"Images should hold numbers, but hold {images.dtype}.")
    schema = image_schema(images.shape[1:], inputs.channel_axis)
    _check_width(len(schema), inputs)
    return schema if feature_names is None else replace(schema, sensors=_listed(feature_names))


def _with_the_models_columns(given: Given, inputs: Inputs, feature_names: Any) -> Given:
    """Named as the user or the model names them. A model that knows names gets a frame."""
    if feature_names is not None:
        given = replace(given, labels=_checked_names(feature_names, given))
    if inputs.names is not None and given.names is not None:
        given = given.select(inputs.names, inputs.spelling, fill=inputs.container == "records")
    _check_width(given.data.shape[1], inputs)
    if inputs.names is None or is_sparse(given.data):
        return given
    labels = list(inputs.names if given.names is None else given.labels or ())
    data = given.data
    if not is_a(data, "polars", "DataFrame") and not isinstance(labels[0], tuple):
        # A frame around the user's array would follow later changes to it.
        frame = as_pandas(data.copy() if isinstance(data, np.ndarray) else data)
        data = frame.set_axis(list(map(str, labels)), axis=1)
    return Given(data, labels, given.index)


def _describe(given: Given, inputs: Inputs) -> Schema:
    data, names = given.data, given.names
    labels = names or [f"x{j}" for j in range(data.shape[1])]
    if is_numeric(data) and not inputs.categories:
        return Schema(tuple(map(Feature, labels)), names is not None)
    from fidex_core.data.columns import describe

    kinds: dict[int, Kind] = dict.fromkeys(inputs.numeric, "number")
    kinds |= dict.fromkeys([*inputs.categories, *inputs.text], "category")
    frame = as_pandas(encoding.dense(Schema(()), data) if is_sparse(data) else data)
    features = (
        Feature(labels[j])
        if dtype.kind in "iuf" and kinds.get(j) != "category"
        else describe(labels[j], frame.iloc[:, j], kinds.get(j))
        for j, dtype in enumerate(frame.dtypes.tolist())
    )
    return Schema(tuple(features), names is not None)


def _warn_of_unknown_categories(read: Read, before: Schema | None) -> None:
    """Of categories that the model does not know, or that look like known ones mistyped."""
    declared = {} if read.form.inputs is None else read.form.inputs.categories
    for j, feature in enumerate(() if read.schema.all_numbers else read.schema.features):
        usual = () if before is None else before.features[j].categories
        known = [plain(value) for value in declared.get(j, ())]
        if len(feature.categories) == len(usual) or not (known or usual) or read.values is None:
            continue
        if read.form.inputs is not None and (
            j in read.form.inputs.text or isinstance(read.form, TextsForm)
        ):
            continue
        codes = np.unique(read.values[:, j])
        found = [feature.categories[int(code)] for code in codes[codes >= len(usual)]]
        exact = {*known, *map(str, known), *(t for v in declared.get(j, ()) for t in spellings(v))}
        folded = {_folded(v): v for v in known or usual}
        strange = [v for v in found if v not in exact and str(v) not in exact]
        meant = [folded[_folded(value)] for value in strange if _folded(value) in folded]
        if known and strange:
            _warn(
                f"Column {feature.name!r} holds {listing(strange, 4)}, which the model does not "
                f"know. It knows {listing(meant or known, 6)}{', among others' * bool(meant)}."
            )
        elif meant and not any(str(v).count(" ") > 2 for v in meant):
            mistyped = [value for value in strange if _folded(value) in folded]
            _warn(
                f"Column {feature.name!r} holds {listing(mistyped, 4)}, but the reference rows "
                f"write {listing(meant, 4)}. These count as different categories."
            )


def _folded(category: Any) -> str:
    return str(category).strip().casefold()


def _warn(message: str) -> None:
    warnings.warn(message, FidexWarning, stacklevel=6)


def _check_shape(data: Any) -> None:
    shape = data.shape
    if shape[0] == 0:
        raise DataError("The data has no rows. Pass the rows that the model was trained on.")
    if not 2 <= len(shape) <= 4:
        raise DataError(
            f"Expected rows × features, or a batch of images, but got shape {shape}. "
            "For one feature, use X.reshape(-1, 1)."
        )
    if 0 in shape:
        raise DataError(f"The data has no features: its shape is {shape}.")
    if not is_sparse(data):
        check_size(shape)


def _check_width(width: int, inputs: Inputs) -> None:
    if inputs.container == "texts" and width != 1:
        raise DataError(
            f"The data has {width} columns, but the model takes one text a row. "
            "Pass a list of strings, or only the column that holds them."
        )
    expected = inputs.count if inputs.names is None else len(inputs.names)
    if expected is not None and width != expected:
        raise DataError(
            f"The data has {width} features, but the model takes {expected}. "
            "Pass the columns that it was trained on, without the labels."
        )


def _listed(feature_names: Any) -> list[str]:
    # A set has no order, so its names would land on the wrong columns.
    if not isinstance(feature_names, Iterable) or isinstance(feature_names, str | set | frozenset):
        raise OptionError(
            f"feature_names is {feature_names!r}. Expected a list, in the columns' order."
        )
    return [str(name) for name in feature_names]


def _checked_names(feature_names: Any, given: Given) -> Sequence[Any]:
    names = _listed(feature_names)
    if len(names) != given.data.shape[1]:
        raise OptionError(
            f"feature_names has {len(names)} names for {given.data.shape[1]} columns."
        )
    if given.names is not None and names not in (given.names, list(map(str, given.labels or ()))):
        raise OptionError(
            "feature_names differs from the frame's own column names. "
            "Leave it out, or rename the columns."
        )
    return names if given.names is None else given.labels or ()
