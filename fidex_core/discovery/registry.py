"""The registrations of all installed plugins, read once and one plugin at a time."""

import pkgutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from fidex_core.data.schema import listing
from fidex_core.discovery.specs import KINDS, PLUGIN_API_VERSION, Hooks, Spec
from fidex_core.errors import FidexWarning, PluginError
from fidex_core.support import require

_REGISTERED = "register()"


@dataclass(frozen=True)
class Entry:
    kind: str
    spec: Spec
    origin: str

    def load(self) -> Callable[..., Any]:
        spec = self.spec
        require(*spec.requires, install=spec.install, purpose=f"The {spec.name} {self.kind}")
        if not isinstance(spec.target, str):
            return spec.target
        try:
            return pkgutil.resolve_name(spec.target)
        except Exception as error:
            raise PluginError(
                f"The {spec.name} {self.kind} from {self.origin} failed to import: "
                f"{type(error).__name__}: {error}"
            ) from error


@dataclass(frozen=True)
class Problem:
    name: str
    origin: str
    reason: str


class Registry:
    def __init__(self) -> None:
        self.entries: dict[tuple[str, str], Entry] = {}
        self.problems: list[Problem] = []

    def add(self, spec: Spec, origin: str) -> None:
        kind = KINDS.get(type(spec))
        if kind is None:
            expected = ", ".join(known.__name__ for known in KINDS)
            raise PluginError(f"Got a {type(spec).__name__}. Expected one of {expected}.")
        holder = self.entries.get((kind, spec.name))
        if holder is not None and not holder.origin == origin == _REGISTERED:
            raise PluginError(f"The {kind} name {spec.name!r} is taken by {holder.origin}.")
        self.entries[kind, spec.name] = Entry(kind, spec, origin)

    def add_plugin(self, name: str, origin: str, load: Callable[[], Any]) -> None:
        """Take what is sound in one plugin, and record what is not."""
        try:
            specs = _specs_of(load())
        except Exception as error:
            self._report(name, origin, f"{type(error).__name__}: {error}")
            return
        for spec in specs:
            try:
                self.add(spec, origin)
            except PluginError as error:
                self._report(name, origin, str(error))

    def _report(self, name: str, origin: str, reason: str) -> None:
        self.problems.append(Problem(name, origin, reason))
        warnings.warn(f"The plugin {name!r} from {origin} is broken: {reason}", FidexWarning, 2)

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == kind]

    def find(self, kind: str, name: str) -> Entry:
        if (kind, name) not in self.entries:
            known = sorted(entry.spec.name for entry in self.of_kind(kind))
            raise PluginError(
                f"There is no {kind} {name!r}. Choose from {listing(known, 30)}, "
                "or run `fidex plugins` to see whether one is broken."
            )
        return self.entries[kind, name]


@cache
def registry() -> Registry:
    found = Registry()
    points = [(p.dist.name if p.dist else p.module, p) for p in entry_points(group="fidex")]
    # A fixed order, ours first: installing a package must not take a name that rules rely on.
    for package, point in sorted(points, key=lambda p: (p[0] != "fidex", p[0], p[1].name)):
        version = f" {point.dist.version}" if point.dist else ""
        found.add_plugin(point.name, package + version, point.load)
    return found


def register(*specs: Spec) -> None:
    """Add plugins from a script or notebook. Registering a name again replaces it."""
    for spec in specs:
        registry().add(spec, _REGISTERED)


def _specs_of(plugin: Any) -> list[Spec]:
    needed = getattr(plugin, "FIDEX_API_VERSION", 1)
    if needed > PLUGIN_API_VERSION:
        raise PluginError(
            f"it needs plugin API version {needed}, but this fidex has version "
            f"{PLUGIN_API_VERSION}. Upgrade fidex."
        )
    manager = pluggy.PluginManager("fidex")
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    manager.check_pending()
    hooks = manager.get_hookcallers(plugin)
    if not hooks:
        raise PluginError("it implements no hook. Mark each with @fidex_core.hookimpl.")
    return [spec for hook in hooks for specs in hook() for spec in specs]
