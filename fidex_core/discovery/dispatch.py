"""Choosing the adapter for a model, and building extractors by name."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from fidex_core.data.schema import listing
from fidex_core.discovery.registry import Entry, registry
from fidex_core.discovery.specs import AdapterSpec
from fidex_core.errors import ModelError, OptionError, PluginError
from fidex_core.interfaces import Predictor, RuleExtractor
from fidex_core.labelling import blaming
from fidex_core.reference import describe_capability


def adapt(
    model: Any, adapter: str | None = None, options: Mapping[str, Any] | None = None
) -> Predictor:
    """The `Predictor` for a model, a model file or a function. `adapter` overrides the choice."""
    left = dict(options or {})
    chosen = None if adapter is None else registry().find("adapter", adapter)
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        if not path.is_file():
            raise ModelError(f"There is no model file {path}.")
        if chosen is not None and _spec(chosen).suffixes:
            loader, chosen = chosen, None
        else:
            loader = _for_file(path)
        load = loader.load()
        known = _option_names(load, positional=1)
        taken = {name: left.pop(name) for name in list(left) if known is None or name in known}
        with blaming(f"The {loader.spec.name} adapter", f"read {path}"):
            model = load(path, **taken)
        if isinstance(model, Predictor) and chosen is None:
            _check_options(loader, load, left, positional=1)
    if isinstance(model, Predictor) and chosen is None:
        if left:
            raise OptionError(f"{model.name} does not take the options {listing(left)}.")
        return model
    entry = chosen or _for_object(model)
    build = entry.load()
    _check_options(entry, build, left, positional=1)
    with blaming(f"The {entry.spec.name} adapter", f"read this {type(model).__name__}"):
        predictor = build(model, **left)
    if not isinstance(predictor, Predictor):
        raise PluginError(
            f"The {entry.spec.name} adapter returned a {type(predictor).__name__} for this "
            f"{type(model).__name__}. Expected a Predictor."
        )
    return predictor


def adapter_for(model: Any) -> Entry:
    """The adapter that first gets this model or model file when none is named."""
    return _for_file(Path(model)) if isinstance(model, str | os.PathLike) else _for_object(model)


def build_extractor(extractor: str | RuleExtractor, options: Mapping[str, Any]) -> RuleExtractor:
    if isinstance(extractor, RuleExtractor):
        if options:
            raise OptionError(
                f"Give {listing(options)} to {type(extractor).__name__}(...) itself, "
                "or name the extractor by a string."
            )
        return extractor
    if not isinstance(extractor, str):
        hint = f" Call it: {extractor.__name__}()." if isinstance(extractor, type) else ""
        raise OptionError(f"Expected an extractor or its name, but got {extractor!r}.{hint}")
    return _build(registry().find("extractor", extractor), (), options)


def build_postprocessor(
    name: str, inner: RuleExtractor, options: Mapping[str, Any]
) -> RuleExtractor:
    return _build(registry().find("postprocessor", name), (inner,), options)


def check_needs(extractor: RuleExtractor, predictor: Predictor) -> None:
    """Explain, before any work, why an extractor cannot take this model."""
    lacking = _lacking(extractor, predictor)
    if not lacking:
        return
    able = [entry.spec.name for entry in registry().of_kind("extractor") if _able(entry, predictor)]
    raise ModelError(
        f"{type(extractor).__name__} needs {' and '.join(map(describe_capability, lacking))}, "
        f"which {predictor.name} does not offer. "
        + (f"These extractors can explain it: {', '.join(able)}." if able else "No extractor can.")
    )


def _lacking(extractor: RuleExtractor, predictor: Predictor) -> list[type]:
    return [kind for kind in dict.fromkeys(extractor.needs) if predictor.capability(kind) is None]


def _able(entry: Entry, predictor: Predictor) -> bool:
    try:
        return not _lacking(_build(entry, (), {}), predictor)
    except Exception:  # This only words a hint, which a broken extractor must not replace.
        return False


def _build(entry: Entry, arguments: Sequence[Any], options: Mapping[str, Any]) -> RuleExtractor:
    build = entry.load()
    _check_options(entry, build, options, len(arguments))
    try:
        inspect.signature(build).bind(*arguments, **options)
    except TypeError as error:
        raise OptionError(f"The {entry.spec.name} {entry.kind} is {error}.") from error
    extractor = build(*arguments, **options)
    if not isinstance(extractor, RuleExtractor):
        raise PluginError(f"The {entry.spec.name} {entry.kind} is not a RuleExtractor.")
    return extractor


def _option_names(target: Callable[..., Any], positional: int) -> list[str] | None:
    """The options that a target takes after its positional arguments, or None if it takes any."""
    parameters = list(inspect.signature(target).parameters.values())[positional:]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [parameter.name for parameter in parameters]


def _check_options(
    entry: Entry, target: Callable[..., Any], options: Mapping[str, Any], positional: int
) -> None:
    known = _option_names(target, positional) if options else None
    unknown = [] if known is None else [name for name in options if name not in known]
    if unknown:
        raise OptionError(
            f"The {entry.spec.name} {entry.kind} has no option {listing(unknown)}. "
            f"It takes {listing(known or (), 30) or 'none'}."
        )


def _spec(entry: Entry) -> AdapterSpec:
    return cast(AdapterSpec, entry.spec)


def _for_file(path: Path) -> Entry:
    adapters = registry().of_kind("adapter")
    ranked = [
        ((len(suffix), _spec(entry).priority), entry)
        for entry in adapters
        for suffix in _spec(entry).suffixes
        if path.name.lower().endswith(suffix)
    ]
    if not ranked:
        known = sorted({suffix for entry in adapters for suffix in _spec(entry).suffixes})
        raise ModelError(
            f"No adapter reads {path.name}. Expected a name that ends in {', '.join(known)}; "
            "or choose the adapter by name."
        )
    return _best(ranked, path.name)


def _for_object(model: Any) -> Entry:
    ranked = [
        ((-distance, _spec(entry).priority), entry)
        for entry in registry().of_kind("adapter")
        for distance, ancestor in enumerate(type(model).__mro__)
        if any(_is_named(ancestor, dotted) for dotted in _spec(entry).model_classes)
    ]
    if not ranked:
        raise ModelError(f"No adapter takes a {type(model).__name__}. See `fidex plugins`.")
    return _best(ranked, f"a {type(model).__name__}")


def _is_named(kind: type, dotted: str) -> bool:
    """Libraries define classes in private modules, so any parent package may name one."""
    package, _, name = dotted.rpartition(".")
    return kind.__name__ == name and f"{kind.__module__}.".startswith(f"{package}.")


def _best(ranked: list[tuple[tuple[int, int], Entry]], subject: str) -> Entry:
    top = max(rank for rank, _ in ranked)
    winners = {entry.spec.name: entry for rank, entry in ranked if rank == top}
    if len(winners) > 1:
        rivals = " and ".join(f"{name!r} from {entry.origin}" for name, entry in winners.items())
        raise PluginError(f"The adapters {rivals} both take {subject}. Choose one with `adapter`.")
    return next(iter(winners.values()))
