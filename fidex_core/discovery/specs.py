"""What a plugin registers, and the hooks through which it does so. All of it is strings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pluggy

# A plugin's entry module sets FIDEX_API_VERSION to the oldest version that it works with.
PLUGIN_API_VERSION = 1

hookimpl = pluggy.HookimplMarker("fidex")
_hookspec = pluggy.HookspecMarker("fidex")


@dataclass(frozen=True)
class Spec:
    """`target` is "module:Name", imported at first use; a notebook may give the object itself.

    `requires` lists the packages that the target imports, and `install` is what to give to pip to
    get them.
    """

    name: str
    target: str | Callable[..., Any]
    _: KW_ONLY
    summary: str = ""
    requires: Sequence[str] = ()
    install: str = ""


@dataclass(frozen=True, kw_only=True)
class AdapterSpec(Spec):
    """`target(model, **options)` returns a `Predictor`.

    `model_classes` are dotted names such as "sklearn.ensemble.RandomForestClassifier"; subclasses
    match too. The most specific class wins, then the highest `priority`. For a path with one of the
    `suffixes`, the target gets the `Path`, and may also return a model for another adapter to take.
    """

    model_classes: Sequence[str] = ()
    suffixes: Sequence[str] = ()
    priority: int = 0


@dataclass(frozen=True)
class ExtractorSpec(Spec):
    """`target(**options)` returns a `RuleExtractor`."""


@dataclass(frozen=True)
class PostprocessorSpec(Spec):
    """`target(extractor, **options)` returns a `RuleExtractor` that wraps `extractor`."""


@dataclass(frozen=True)
class CommandSpec(Spec):
    """`target` is a click command, run as `fidex NAME`."""


class Hooks:
    @_hookspec
    def fidex_adapters(self) -> Iterable[AdapterSpec]:
        """The models and model files that the plugin takes."""
        return ()

    @_hookspec
    def fidex_extractors(self) -> Iterable[ExtractorSpec]:
        """The plugin's extractors."""
        return ()

    @_hookspec
    def fidex_postprocessors(self) -> Iterable[PostprocessorSpec]:
        """The plugin's post-processors."""
        return ()

    @_hookspec
    def fidex_commands(self) -> Iterable[CommandSpec]:
        """The plugin's sub-commands."""
        return ()


KINDS: dict[type[Spec], str] = {
    AdapterSpec: "adapter",
    ExtractorSpec: "extractor",
    PostprocessorSpec: "postprocessor",
    CommandSpec: "command",
}
