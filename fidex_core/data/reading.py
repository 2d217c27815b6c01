"""The one way in for users' rows: unpack, pick the columns, describe them, encode."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import listing
from fidex_core.data import containers, encoding, files
from fidex_core.data.containers import UserRows, as_pandas, is_a, is_numeric, is_sparse
from fidex_core.data.forms import Form, SparseForm
from fidex_core.data.schema import Feature, Inputs, Kind, Schema, check_size, image_schema, plain
from fidex_core.data.times import spellings
from fidex_core.errors import DataError, OptionError, warn
from fidex_core.options import distinct_names

# The arguments of a `Table`. Sparse rows have no values yet.
Parts = tuple[Schema, NDArray[Any] | None, Form, Any, Any, Sequence[str]]


def reference_rows(X: Any, inputs: Inputs, feature_names: Any) -> Parts:
    X = files.images_at(X, inputs) if files.is_path(X) else X
    is_texts = containers.is_texts(X)
    given = UserRows.of_texts(X) if is_texts else UserRows.of(X)
    _check_shape(given.data)
    names = None if feature_names is None else distinct_names("feature_names", feature_names)
    if len(given.data.shape) > 2:
        schema = _of_images(given.data, inputs, names)
        flat = given.data.reshape(len(given.data), -1)
        return _read(UserRows(flat), schema, Form(flat, inputs))
    given = _with_the_models_columns(given, inputs, names)
    data, labels = given.data, given.names or [f"x{j}" for j in range(given.data.shape[1])]
    if is_texts and given.labels is None:
        labels = [containers.name_of(getattr(X, "name", None) or "text")]
    is_absent = inputs.container == "records" or (inputs.absent_is_missing and _stores_zeros(X))
    schema = Schema(_features(data, labels, inputs), bool(given.names), absent_is_missing=is_absent)
    if is_sparse(data):
        return _read(given, schema, SparseForm(data, inputs))
    if is_numeric(data) and inputs.container != "records":
        return _read(given, schema, Form(data, inputs))
    from fidex_core.data.frames import frame_form

    return _read(given, schema, frame_form(X, data, schema, inputs))


def further_rows(X: Any, schema: Schema, form: Form) -> Parts:
    if schema.image_shape is not None and files.is_path(X):
        if form.inputs is not None and form.dtype != np.uint8:
            raise DataError(
                f"Image files hold levels from 0 to 255, but the reference images are {form.dtype}."
                " Pass an array in their units, or give the Explainer 8-bit images."
            )
        wanted = Inputs(channel_axis=schema.channel_axis, image_size=schema.image_size)
        X = files.images_at(X, wanted)
    is_telling = form.inputs is not None and form.inputs.absent_is_missing
    if is_telling and not schema.absent_is_missing and _stores_zeros(X):
        warn(
            "These rows store zeros, and the reference rows store none. The model tells a stored "
            "zero from an absent cell, but these rules cannot. Call X.eliminate_zeros()."
        )
    return _read(containers.matched(X, schema), schema, form, is_further=True)


def _read(given: UserRows, known: Schema, form: Form, is_further: bool = False) -> Parts:
    data, own = given.data, None
    if is_sparse(data):
        data = data.copy()
        data.sum_duplicates()
        for place in np.flatnonzero(np.isinf(data.data))[:1]:
            row = data.indptr.searchsorted(place, side="right") - 1
            raise encoding.infinite(known.names[data.indices[place]], row, row)
        is_for_rules_alone = form.inputs is None and known.all_numbers
        own = data if is_for_rules_alone else form.adopt(known, data, None)
        if own is not None and known.all_numbers:
            return known, None, form, own, None, ()
        data = encoding.dense(known, data)
    check_size(data.shape)
    schema, values = encoding.encode(known, data)
    rounded = encoding.rounded_columns(schema, data, values)
    if own is None and (rounded or containers.is_frame(data)):
        own = form.adopt(schema, data, values)
    if own is None and rounded and form.inputs is not None:
        own = form.build(schema, encoding.exact(schema, data, values, rounded))
    if not form.is_texts and (schema is not known or not is_further):
        inputs = form.inputs or Inputs()
        for j in (j for j in schema.categorical if j not in inputs.text):
            usual = known.features[j].categories if is_further else ()
            _warn_of_strange(schema.features[j], values[:, j], usual, inputs.categories.get(j, ()))
    return schema, values, form, own, given.index, rounded


def _stores_zeros(X: Any) -> bool:
    return is_sparse(X) and not X.tocsr().data.all()


def _of_images(images: Any, inputs: Inputs, sensors: Sequence[str] | None) -> Schema:
    if sensors is not None and images.ndim > 3:
        raise OptionError("Pixels are named by their place. Leave out feature_names.")
    if not is_numeric(images):
        raise DataError(f"Images should hold numbers, but hold {images.dtype}.")
    schema = image_schema(images.shape[1:], inputs.channel_axis)
    _check_width(len(schema), inputs)
    return replace(schema, sensors=sensors or ())


def _with_the_models_columns(
    given: UserRows, inputs: Inputs, names: Sequence[str] | None
) -> UserRows:
    """Named as the user or the model names them. A model that knows names gets a frame."""
    if names is not None and len(names) != (width := given.data.shape[1]):
        raise OptionError(f"feature_names has {len(names)} names for {width} columns.")
    if names and given.names is None:
        given = replace(given, labels=names)
    elif names and list(names) not in (given.names, list(map(str, given.labels or ()))):
        raise OptionError(
            "feature_names differs from the frame's own column names. "
            "Leave it out, or rename the columns."
        )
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
    return UserRows(data, labels, given.index)


def _features(data: Any, names: Sequence[str], inputs: Inputs) -> tuple[Feature, ...]:
    if is_numeric(data) and not inputs.categories:
        return tuple(map(Feature, names))
    from fidex_core.data.columns import describe

    kinds: dict[int, Kind] = dict.fromkeys(inputs.numeric, "number")
    kinds |= dict.fromkeys([*inputs.categories, *inputs.text], "category")
    frame = as_pandas(encoding.dense(Schema(()), data) if is_sparse(data) else data)
    return tuple(
        Feature(names[j])
        if dtype.kind in "iuf" and kinds.get(j) != "category"
        else describe(names[j], frame.iloc[:, j], kinds.get(j))
        for j, dtype in enumerate(frame.dtypes.tolist())
    )


def _warn_of_strange(feature: Feature, codes: Any, usual: Sequence[Any], declared: Any) -> None:
    """Of categories that the model has not `declared`, or that look like `usual` ones mistyped."""
    known = list(map(plain, declared))
    if len(feature.categories) == len(usual) or not (known or usual):
        return
    found = map(feature.decode, np.unique(codes[codes >= len(usual)]))
    exact = {*known, *map(str, known), *(text for value in declared for text in spellings(value))}
    strange = [value for value in found if value not in exact and str(value) not in exact]
    folded = {_folded(value): value for value in known or usual}
    mistyped = [value for value in strange if _folded(value) in folded]
    meant = [folded[_folded(value)] for value in mistyped]
    if known and strange:
        warn(
            f"Column {feature.name!r} holds {listing(strange, 4)}, which the model does not "
            f"know. It knows {listing(meant or known, 6)}{', among others' * bool(meant)}."
        )
    elif meant and not any(str(value).count(" ") > 2 for value in meant):
        warn(
            f"Column {feature.name!r} holds {listing(mistyped, 4)}, but the reference rows "
            f"write {listing(meant, 4)}. These count as different categories."
        )


def _folded(category: Any) -> str:
    return str(category).strip().casefold()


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
