"""The registrations of all installed plugins, read once and one plugin at a time."""

import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import pluggy

from fidex_core._util.wording import listing
from fidex_core.discovery.extras import absent, require
from fidex_core.discovery.specs import HOOKS, KINDS, PLUGIN_API_VERSION, FileSpec, Spec
from fidex_core.errors import OptionError, PluginError, warn

_REGISTERED = "register()"
# A module may call sys.exit() when it misses something. That must not end the user's program.
_IMPORT_FAILURES = (Exception, SystemExit)


@dataclass(frozen=True)
class Option:
    """A parameter `name: Annotated[kind, "Help."] = default` of a plugin's target."""

    REQUIRED = inspect.Parameter.empty

    name: str
    kind: Any
    default: Any
    help: str | None


@dataclass(frozen=True)
class Entry:
    kind: str
    spec: Spec
    origin: str

    def missing(self) -> list[str]:
        """The required packages that are not installed. Imports nothing."""
        return absent(self.spec.requires)

    def load(self, field: str = "target") -> Callable[..., Any]:
        spec, target = self.spec, getattr(self.spec, field)
        require(*spec.requires, install=spec.install, purpose=f"The {spec.name} {self.kind}")
        if not isinstance(target, str):
            return target
        try:
            return pkgutil.resolve_name(target)
        except _IMPORT_FAILURES as error:
            raise PluginError(
                f"The {spec.name} {self.kind} from {self.origin} failed to import: {_reason(error)}"
            ) from error

    def options(self, positional: int = 0) -> Iterator[Option]:
        """The options that the target names after its arguments."""
        target, hints = self.load(), {}
        is_plain_class = inspect.isclass(target) and not is_dataclass(target)
        with suppress(NameError, TypeError):  # annotations may name what only a checker imports
            annotated = target.__init__ if is_plain_class else target
            hints = get_type_hints(annotated, include_extras=True)
        for parameter in list(inspect.signature(target).parameters.values())[positional:]:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                hint = hints.get(parameter.name, Any)
                kind, *extras = get_args(hint) if get_origin(hint) is Annotated else [hint]
                text = next((extra for extra in extras if isinstance(extra, str)), None)
                yield Option(parameter.name, kind, parameter.default, text)

    def option_names(self, positional: int) -> list[str] | None:
        """The options that the target takes after its arguments, or None if it takes any."""
        parameters = list(inspect.signature(self.load()).parameters.values())[positional:]
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return None
        return [parameter.name for parameter in parameters]

    def check_options(self, options: Collection[str], positional: int) -> None:
        known = self.option_names(positional) if options else None
        if unknown := [name for name in options if known is not None and name not in known]:
            raise OptionError(
                f"The {self.spec.name} {self.kind} has no option {listing(unknown)}. "
                f"It takes {listing(known or (), 30) or 'none'}."
            )

    def call(self, /, *arguments: Any, **options: Any) -> Any:
        """What the target returns. An unknown or absent option is the user's mistake."""
        target = self.load()
        self.check_options(options, len(arguments))
        try:
            inspect.signature(target).bind(*arguments, **options)
        except TypeError as error:
            raise OptionError(f"The {self.spec.name} {self.kind} is {error}.") from error
        return target(*arguments, **options)


@dataclass(frozen=True)
class BrokenPlugin:
    name: str
    origin: str
    reason: str

    def __str__(self) -> str:
        return f"The plugin {self.name!r} from {self.origin} is broken: {self.reason}"


class Registry:
    def __init__(self) -> None:
        self.entries: dict[tuple[str, str], Entry] = {}
        self.problems: list[BrokenPlugin] = []

    def add(self, spec: Spec, origin: str) -> None:
        kind = KINDS.get(type(spec))
        if kind is None:
            expected = ", ".join(known.__name__ for known in KINDS)
            raise PluginError(f"Got a {type(spec).__name__}. Expected one of {expected}.")
        holder = self.entries.get((kind, spec.name))
        # A script may put its own solver behind a method. Installing a package must not.
        if holder and not (origin == _REGISTERED and (kind == "solver" or holder.origin == origin)):
            raise PluginError(f"The {kind} name {spec.name!r} is taken by {holder.origin}.")
        self.entries[kind, spec.name] = Entry(kind, spec, origin)

    def add_plugin(self, name: str, origin: str, load: Callable[[], Any]) -> None:
        """Take what is sound in one plugin, and record what is not."""
        try:
            specs = _specs_of(load())
        except _IMPORT_FAILURES as error:
            self.problems.append(BrokenPlugin(name, origin, _reason(error)))
            return
        for spec in specs:
            try:
                self.add(spec, origin)
            except PluginError as error:
                self.problems.append(BrokenPlugin(name, origin, str(error)))

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == kind]

    def for_file(self, kind: str, name: str) -> Entry | None:
        """The adapter or reader for a file of this name, if any knows its ending."""
        ranked = [
            ((len(suffix), entry.spec.priority), entry)
            for entry in self.of_kind(kind)
            if isinstance(entry.spec, FileSpec)
            for suffix in entry.spec.suffixes
            if name.lower().endswith(suffix)
        ]
        return best(ranked, name) if ranked else None

    def find(self, kind: str, name: str) -> Entry:
        if isinstance(name, str) and (kind, name) in self.entries:
            return self.entries[kind, name]
        known = sorted(entry.spec.name for entry in self.of_kind(kind))
        kinds = [f"{name!r} is one of the {k}s." for k, other in self.entries if other == name]
        refusal = f"There is no {kind} {name!r}. Choose from {listing(known, 30)}."
        raise PluginError(" ".join([refusal, *(kinds or map(str, self.problems))]))


@cache
def registry() -> Registry:
    found = Registry()
    # A fixed order, ours first: installing a package must not take a name that rules rely on.
    for point in sorted(entry_points(group="fidex"), key=_place):
        found.add_plugin(point.name, origin_of(point), point.load)
    for problem in found.problems:
        warn(str(problem))
    return found


def best(ranked: list[tuple[tuple[int, int], Entry]], subject: str) -> Entry:
    """The entry of the highest rank. A tie is an error: no order of installing may decide."""
    top = max(rank for rank, _ in ranked)
    first, *others = {entry.spec.name: entry for rank, entry in ranked if rank == top}.values()
    if others:
        rivals = " and ".join(f"{e.spec.name!r} from {e.origin}" for e in (first, *others))
        raise PluginError(
            f"The {first.kind}s {rivals} both take {subject}. Choose one with `{first.kind}`."
        )
    return first


def origin_of(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module


def _place(point: EntryPoint) -> tuple[bool, str, str]:
    origin = origin_of(point)
    return not origin.startswith("fidex "), origin, point.name


def register(*specs: Spec) -> None:
    """Add plugins from a script or notebook. Registering a name again replaces it."""
    for spec in specs:
        registry().add(spec, _REGISTERED)


def _reason(error: BaseException) -> str:
    if isinstance(error, PluginError):
        return str(error)
    # A plugin for a later API may fail on a new name before it can state its version.
    is_ours = isinstance(error, ImportError | AttributeError) and "'fidex_core" in str(error)
    return f"{type(error).__name__}: {error}" + (". It may need a newer fidex." if is_ours else "")


def _specs_of(plugin: Any) -> list[Spec]:
    _check_version(getattr(plugin, "FIDEX_API_VERSION", 1))
    manager = pluggy.PluginManager("fidex")
    manager.register(plugin)
    hooks = {hook.name: hook for hook in manager.get_hookcallers(plugin) or ()}
    if unknown := [name for name in hooks if name not in HOOKS]:
        raise PluginError(f"There is no hook {listing(unknown)}. The hooks are {listing(HOOKS)}.")
    if unmarked := [name for name in HOOKS if hasattr(plugin, name) and name not in hooks]:
        raise PluginError(f"Mark {listing(unmarked)} with @fidex_core.hookimpl.")
    if not hooks:
        raise PluginError(f"It implements none of the hooks {listing(HOOKS)}.")
    specs: list[Spec] = []
    for name, hook in hooks.items():
        (answer,) = hook() or [None]
        if not isinstance(answer, Iterable) or isinstance(answer, str):
            raise PluginError(f"{name} returned {type(answer).__name__}. Expected a list of specs.")
        specs += answer
    return specs


def _check_version(needed: Any) -> None:
    if not isinstance(needed, int):
        raise PluginError(f"FIDEX_API_VERSION is {needed!r}. Expected a whole number, such as 1.")
    if needed > PLUGIN_API_VERSION:
        raise PluginError(
            f"It needs plugin API version {needed}, but this fidex has version "
            f"{PLUGIN_API_VERSION}. Upgrade fidex."
        )
