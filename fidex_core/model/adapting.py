"""Choosing the adapter for a model."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.data.files import is_path
from fidex_core.discovery.registry import Entry, best, registry
from fidex_core.discovery.specs import AdapterSpec
from fidex_core.errors import ModelError, OptionError, PluginError
from fidex_core.model.labelling import as_model_error
from fidex_core.model.predictor import Predictor

CONSENT = ("allow_pickle", "trust")
_SOURCE = "_source_model"


def adapt(
    model: Any, adapter: str | None = None, options: Mapping[str, Any] | None = None
) -> Predictor:
    """The `Predictor` for a model, a model file or a function. `adapter` overrides the choice."""
    left = dict(options or {})
    entry = None if adapter is None else registry().find("adapter", adapter)
    if is_path(model):
        if not (path := Path(model)).is_file():
            raise ModelError(f"There is no model file {path}.")
        if entry and _spec(entry).suffixes:
            loader, entry = entry, None
        else:  # An adapter that reads no files gets the model that another has loaded.
            loader = _for_file(path)
        load, known = loader.load(), loader.option_names(positional=1)
        taken = {name: left.pop(name) for name in list(left) if known is None or name in known}
        with as_model_error(f"The {loader.spec.name} adapter", f"read {path}"):
            model = load(path, **taken)
        if isinstance(model, Predictor) and not entry:
            loader.check_options(left, positional=1)
    if entry or not isinstance(model, Predictor):
        source, model = model, _build(entry or _for_object(model), model, left)
        vars(model)[_SOURCE] = None if entry or left else source
    elif left:
        raise OptionError(f"{model.name} does not take the options {listing(left)}.")
    if options:
        vars(model)["adapter_options"] = _worth_saving(options)
    return model


def _build(entry: Entry, model: Any, options: Mapping[str, Any]) -> Predictor:
    build, who, kind = entry.load(), f"The {entry.spec.name} adapter", type(model).__name__
    entry.check_options(options, positional=1)
    with as_model_error(who, f"read this {kind}"):
        if isinstance(made := build(model, **options), Predictor):
            return made
    raise PluginError(
        f"{who} returned a {type(made).__name__} for this {kind}. Expected a Predictor."
    )


def _worth_saving(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as JSON values. Consent to run a file's code is never kept."""
    kept = {}
    for name in sorted(options.keys() - set(CONSENT)):
        with suppress(TypeError, ValueError):
            text = json.dumps(options[name], allow_nan=False, default=np.ndarray.tolist)
            kept[name] = json.loads(text)
    return kept


def take_source(predictor: Predictor) -> Any:
    """The object whose answers the predictor must give: None if the user chose how to read it.

    The predictor does not keep it, for it may be sent to other processes.
    """
    return vars(predictor).pop(_SOURCE, None)


def adapter_for(model: Any) -> Entry:
    """The adapter that first gets this model or model file when none is named."""
    return _for_file(Path(model)) if is_path(model) else _for_object(model)


def _spec(entry: Entry) -> AdapterSpec:
    return cast(AdapterSpec, entry.spec)


def _for_file(path: Path) -> Entry:
    if entry := registry().for_file("adapter", path.name):
        return entry
    known = {suffix for entry in registry().of_kind("adapter") for suffix in _spec(entry).suffixes}
    raise ModelError(
        f"No adapter reads {path.name}. Expected a name that ends in {', '.join(sorted(known))}; "
        "or choose the adapter by name."
    )


def _for_object(model: Any) -> Entry:
    # Libraries define classes in private modules, so any parent package may name one.
    distances = {
        f"{package}.{kind.__name__}": distance
        for distance, kind in reversed(list(enumerate(type(model).__mro__)))
        for package in accumulate(kind.__module__.split("."), "{}.{}".format)
    }
    ranked = [
        ((-distances[name], _spec(entry).priority), entry)
        for entry in registry().of_kind("adapter")
        for name in _spec(entry).model_classes
        if name in distances
    ]
    if not ranked:
        raise ModelError(f"No adapter takes a {type(model).__name__}. See `fidex plugins`.")
    return best(ranked, f"a {type(model).__name__}")
