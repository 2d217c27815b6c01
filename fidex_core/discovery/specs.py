"""What a plugin registers, and the hooks through which it does so. All of it is strings."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pluggy

from fidex_core.errors import PluginError

# A plugin's entry module sets FIDEX_API_VERSION to the oldest version that it works with.
PLUGIN_API_VERSION = 3

hookimpl = pluggy.HookimplMarker("fidex")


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

    def __post_init__(self) -> None:
        self._expect("name", _matches(r"\w[\w.-]*", self.name), "one word, such as 'catboost'")
        is_target = callable(self.target) or _matches(r"[\w.]+:[\w.]+", self.target)
        self._expect("target", is_target, "'package.module:Name'")
        for field in ("summary", "install"):
            self._expect(field, isinstance(getattr(self, field), str), "text")
        self._settle("requires", r"\w[\w.]*", "names to import, such as ['sklearn']")

    def _expect(self, field: str, holds: bool, expected: str) -> None:
        if not holds:
            raise PluginError(
                f"{type(self).__name__} {self.name!r} has {field}={getattr(self, field)!r}. "
                f"Expected {expected}."
            )

    def _settle(
        self, field: str, pattern: str, expected: str, spell: Callable[[Any], Any] = lambda x: x
    ) -> None:
        """Make a field a tuple of strings, taking one value alone as a list of one."""
        given = getattr(self, field)
        is_many = isinstance(given, Iterable) and not isinstance(given, str | type)
        values = tuple(map(spell, given if is_many else [given]))
        self._expect(field, all(_matches(pattern, value) for value in values), expected)
        object.__setattr__(self, field, values)


@dataclass(frozen=True, kw_only=True)
class FileSpec(Spec):
    """Chosen for a file by the longest of its `suffixes`, then by the highest `priority`."""

    suffixes: Sequence[str] = ()
    priority: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("suffixes", r"\.\S+", "endings such as ['.onnx']", lambda s: str(s).lower())
        self._expect("priority", isinstance(self.priority, int), "a whole number")


@dataclass(frozen=True, kw_only=True)
class AdapterSpec(FileSpec):
    """`target(model, **options)` returns a `Predictor`.

    `model_classes` are dotted names such as "package.Classifier", or in a notebook the classes
    themselves; subclasses match too. The most specific class wins, then the highest `priority`.
    For a path with one of the `suffixes`, the target gets the `Path`, and may also return a model
    for another adapter to take.
    """

    model_classes: Sequence[Any] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle("model_classes", r"\S+\.\w+", "names such as ['package.Classifier']", _dotted)


class ExtractorSpec(Spec):
    """`target(**options)` returns a `RuleExtractor`."""


class PostprocessorSpec(Spec):
    """`target(extractor, **options)` returns a `RuleExtractor` that wraps `extractor`."""


@dataclass(frozen=True, kw_only=True)
class ReaderSpec(FileSpec):
    """`target(path)` returns the rows of a data file, as a frame, an array or `FileRows`.

    A folder goes to the reader of the files in it. A target that names them also gets the flags
    about data files (`target`, `encoding`, ...), the model's `inputs`, and `prefer_test`. With
    `of_images`, the path also stands for its images wherever Python takes rows.
    """

    of_images: bool = False


class MatcherSpec(Spec):
    """Brings what any reader returned into the model's terms: its "rows", or its "labels".

    `fidex_plugins.readers` shows what each gets and returns.
    """


@dataclass(frozen=True, kw_only=True)
class ExporterSpec(Spec):
    """`target(rules, **options)` returns the text or bytes of a `RuleSet` in one format.

    The command line also passes `rows` (the reference rows) and `report` to a target that names
    them. For a format that can be read back, `loader(content, path, reference)` returns the rules.
    """

    loader: str | Callable[..., Any] | None = None


@dataclass(frozen=True, kw_only=True)
class RepresentationSpec(Spec):
    """`target(raw, **settings)` returns a `Representation`. `for_text` makes it text's default."""

    for_text: bool = False


@dataclass(frozen=True, kw_only=True)
class QuestionSpec(Spec):
    """`target(model, value)` returns a `Predictor`. Commands get the flag `--NAME VALUE`.

    With `takes_column`, the value names a column of the data file, and `target(column)` takes the
    model's place. With `takes_rows`, it names a file of the model's own rows, which are passed.
    """

    takes_column: bool = False
    takes_rows: bool = False


class SolverSpec(Spec):
    """The search behind the `Explainer` method of this name: "prove", "contrast" or "reasons".

    `register` replaces ours. A package offers one under a name of its own, which users pass as
    `prove(..., solver=name)`. `fidex_plugins.proofs` shows what each gets and returns.
    """


class PlotSpec(Spec):
    """`target` is a function that draws. Users import it by its name from `fidex_core.plots`."""


class CommandSpec(Spec):
    """`target` is a click command, run as `fidex NAME`."""


def _matches(pattern: str, value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _dotted(kind: Any) -> Any:
    return f"{kind.__module__}.{kind.__name__}" if isinstance(kind, type) else kind


# The hook of a kind, such as `fidex_adapters`, returns a list of its specs.
KINDS: dict[type[Spec], str] = {
    AdapterSpec: "adapter",
    ExtractorSpec: "extractor",
    PostprocessorSpec: "postprocessor",
    ReaderSpec: "reader",
    MatcherSpec: "matcher",
    ExporterSpec: "exporter",
    RepresentationSpec: "representation",
    QuestionSpec: "question",
    SolverSpec: "solver",
    PlotSpec: "plot",
    CommandSpec: "command",
}
HOOKS = [f"fidex_{kind}s" for kind in KINDS.values()]
