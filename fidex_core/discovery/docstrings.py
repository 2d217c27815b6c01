"""Docstrings that list a plugin's options, worked out only when somebody reads them."""

import inspect
import textwrap
from collections.abc import Callable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast

from fidex_core.discovery.registry import Option, registry
from fidex_core.errors import FidexError

Method = TypeVar("Method", bound=Callable[..., Any])


def lists_options(kind: str, name: str) -> Callable[[Method], Method]:
    """For a method whose `**options` go to this plugin: `help()` lists them."""

    def documented(method: Method) -> Method:
        return cast(Method, _Documented(method).about(kind, name))

    return documented


class _Documented(partial[Any]):
    # A partial adds no frame to the stack, so warnings still point at the user's line.

    def about(self, kind: str, name: str) -> "_Documented":
        update_wrapper(self, self.func, ("__module__", "__name__", "__qualname__"))
        self._own, self._plugin = inspect.getdoc(self.func), (kind, name)
        return self

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        if instance is not None:
            return MethodType(self, instance)
        self.func.__doc__ = self.__doc__
        return self.func

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        try:
            options = list(registry().find(*self._plugin).options())
        except FidexError:  # The call itself will say what is broken.
            return self._own
        kind, name = self._plugin
        taken = inspect.signature(self.func).parameters
        lines = [_line(o) for o in options if o.name not in taken and o.default is not o.REQUIRED]
        parts = [self._own or "", f"Options of the {name!r} {kind}:\n" + "\n".join(lines)]
        if kind in taken:
            others = (e.spec for e in registry().of_kind(kind) if e.spec.name != name)
            lines = [_indented(f"{spec.name!r}: {spec.summary}") for spec in others]
            parts.append(f"Other {kind}s, each with options of its own:\n" + "\n".join(lines))
        return "\n\n".join(parts)


def _line(option: Option) -> str:
    shown = f"{option.name}={option.default!r}"
    return _indented(f"{shown}: {option.help}" if option.help else shown)


def _indented(text: str) -> str:
    return textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)
