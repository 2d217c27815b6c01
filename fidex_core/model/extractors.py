"""What finds rules, and how one is built by name."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from fidex_core._util.wording import listing
from fidex_core.data.table import Table
from fidex_core.discovery.registry import Entry, registry
from fidex_core.errors import ModelError, OptionError, PluginError
from fidex_core.model.predictor import HyperplaneSource, Predictor, describe_capability, why_not
from fidex_core.model.reference import Reference
from fidex_core.rules.ruleset import RuleSet

Options = Mapping[str, Any]
Postprocessors = Sequence[str] | Mapping[str, Options]


class RuleExtractor(ABC):
    """Turns a model and its labelled reference rows into rules.

    A post-processor is an extractor whose first argument is the extractor that it wraps.
    """

    takes_regressors = False

    @property
    def needs(self) -> Sequence[type]:
        """The capabilities that the predictor must offer. A class attribute will do.

        Messages call a capability by its `description` attribute, or else by its class name.
        """
        return ()

    @abstractmethod
    def extract(self, reference: Reference) -> RuleSet:
        """Rules for the whole model. Build the result with `reference.ruleset`."""


class LocalExtractor(RuleExtractor):
    """An extractor that can also explain single rows."""

    def extract(self, reference: Reference) -> RuleSet:
        """By default, one rule for each reference row."""
        return self.explain(reference, reference.rows)

    @abstractmethod
    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        """One rule for each of `rows`, in order. It covers the row and has the model's label."""


Extractor = str | RuleExtractor


def extractor_for(reference: Reference, extractor: Extractor, options: Options) -> RuleExtractor:
    """The extractor that a user asks for. If it cannot take this model, say so before any work."""
    options, predictor = dict(options), reference.predictor
    postprocessors = options.pop("postprocessors", None) or ()
    built = build_extractor(extractor, options, postprocessors)
    name = type(built).__name__
    if not built.takes_regressors:
        predictor.need_classes(f"The {name} extractor")
    if reference.rows.raw is not None:  # its features get cuts from the data, and nothing else
        for kind in set(built.needs) - {HyperplaneSource}:
            reference.capability(kind)
    elif lacking := _lacking(built, predictor):
        able = ", ".join(
            e.spec.name for e in registry().of_kind("extractor") if _able(e, predictor)
        )
        raise ModelError(
            f"{name} needs {' and '.join(map(describe_capability, lacking))}, "
            f"which {predictor.name} does not offer.{why_not(predictor, *lacking)} "
            + (f"These extractors can explain it: {able}." if able else "No extractor can.")
        )
    return built


def local_extractor_for(
    reference: Reference, extractor: Extractor, options: Options
) -> LocalExtractor:
    built = extractor_for(reference, extractor, options)
    if not isinstance(built, LocalExtractor):
        raise OptionError(
            f"{type(built).__name__} describes the whole model, not single rows. "
            "Pass it to extract(), and its rules to explain_with()."
        )
    return built


def build_extractor(
    extractor: Extractor, options: Options, postprocessors: Postprocessors = ()
) -> RuleExtractor:
    """The extractor inside its post-processors. An option "name.option" goes to the one named."""
    names = [postprocessors] if isinstance(postprocessors, str) else postprocessors
    if not isinstance(names, Collection):
        raise OptionError(f"postprocessors is {names!r}. Expected a list of their names.")
    entries = [registry().find("postprocessor", name) for name in names]
    given = postprocessors if isinstance(postprocessors, Mapping) else {}
    theirs = {name: dict(given.get(name) or {}) for name in names}
    own: dict[str, Any] = {}
    owners = {n.replace("-", "_"): o for n, o in {"": own, str(extractor): own, **theirs}.items()}
    for key, value in options.items():
        owner, _, option = key.rpartition(".")
        if owner.replace("-", "_") not in owners:
            raise OptionError(
                f"The option {key} is for {owner!r}, which this run does not use. "
                "Add it to `postprocessors`, or with --postprocessor."
            )
        owners[owner.replace("-", "_")][option] = value
    if isinstance(extractor, str):
        extractor = _build(registry().find("extractor", extractor), own)
    elif not isinstance(extractor, RuleExtractor):
        hint = f" Call it: {extractor.__name__}()." if isinstance(extractor, type) else ""
        raise OptionError(f"Expected an extractor or its name, but got {extractor!r}.{hint}")
    elif own:
        raise OptionError(
            f"Give {listing(own)} to {type(extractor).__name__}(...) itself, "
            "or name the extractor by a string."
        )
    for entry in entries:
        extractor = _build(entry, theirs[entry.spec.name], extractor)
    return extractor


def _lacking(extractor: RuleExtractor, predictor: Predictor) -> list[type]:
    return [kind for kind in dict.fromkeys(extractor.needs) if predictor.capability(kind) is None]


def _able(entry: Entry, predictor: Predictor) -> bool:
    try:
        return not _lacking(_build(entry, {}), predictor)
    except Exception:  # This only words a hint, which a broken extractor must not replace.
        return False


def _build(entry: Entry, options: Options, *wrapped: RuleExtractor) -> RuleExtractor:
    extractor = entry.call(*wrapped, **options)
    if not isinstance(extractor, RuleExtractor):
        raise PluginError(f"The {entry.spec.name} {entry.kind} is not a RuleExtractor.")
    return extractor
