"""A plugin's options as flags: `name: Annotated[type, "Help."] = default` becomes `--name`."""

import dataclasses
import inspect
import os
import types
import typing
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import click

from fidex_core.cli._flags import COUNT, LITERAL, NAMES
from fidex_core.discovery.registry import Entry

PATH = click.Path(readable=False, path_type=Path)


class OptionFlag(NamedTuple):
    name: str
    help: str | None
    settings: dict[str, Any] | None  # None if the option's type does not say how to read it

    def spelt(self) -> str:
        flag = self.name.replace("_", "-")
        return f"--{flag}/--no-{flag}" if (self.settings or {}).get("is_flag") else f"--{flag}"


def option_flags(entry: Entry, positional: int) -> Iterator[OptionFlag]:
    target = entry.load()
    hints: dict[str, Any] = {}
    is_plain_class = inspect.isclass(target) and not dataclasses.is_dataclass(target)
    with suppress(NameError, TypeError):  # annotations may name what only a type checker imports
        annotated = target.__init__ if is_plain_class else target
        hints = typing.get_type_hints(annotated, include_extras=True)
    for parameter in list(inspect.signature(target).parameters.values())[positional:]:
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        kind, text = hints.get(parameter.name, Any), None
        if typing.get_origin(kind) is Annotated:
            kind, *extras = typing.get_args(kind)
            text = next((extra for extra in extras if isinstance(extra, str)), None)
        if text and isinstance(parameter.default, int | float | str):
            text = f"{text} [{parameter.default}]"
        yield OptionFlag(parameter.name, text, _settings(kind))


def _settings(kind: Any) -> dict[str, Any] | None:
    is_union = typing.get_origin(kind) in (typing.Union, types.UnionType)
    members = [k for k in (typing.get_args(kind) if is_union else [kind]) if k is not type(None)]
    origins = {typing.get_origin(member) or member for member in members}
    if origins & {os.PathLike, Path}:
        return {"type": PATH, "metavar": "FILE"}
    if origins == {Literal}:
        choices = [choice for member in members for choice in typing.get_args(member)]
        return {**LITERAL, "metavar": "|".join(map(str, choices))}
    if len(origins) != 1:
        return None
    (origin,) = origins
    simple: dict[Any, dict[str, Any]] = {
        bool: {"is_flag": True},
        int: COUNT,
        float: {"type": float, "metavar": "X"},
        str: {"metavar": "TEXT"},
    }
    is_list = inspect.isclass(origin) and issubclass(origin, Collection)
    takes_names = is_list and typing.get_args(members[0]) in ((str,), (Any,), (str, ...))
    return simple.get(origin, NAMES if takes_names else None)
