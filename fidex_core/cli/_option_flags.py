"""A plugin's options as flags: `name: Annotated[type, "Help."] = default` becomes `--name`."""

import inspect
import os
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import click

from fidex_core.cli._flags import COUNT, LITERAL, NAMES, literal
from fidex_core.discovery.registry import Entry

PATH = click.Path(readable=False, path_type=Path)
_TEXT = {"metavar": "TEXT"}


class OptionFlag(NamedTuple):
    name: str
    help: str | None
    settings: dict[str, Any] | None  # None if the option's type does not say how to read it

    def spelt(self) -> str:
        flag = self.name.replace("_", "-")
        return f"--{flag}/--no-{flag}" if (self.settings or {}).get("is_flag") else f"--{flag}"


def option_flags(entry: Entry, positional: int) -> Iterator[OptionFlag]:
    for option in entry.options(positional):
        is_plain = option.help and isinstance(option.default, int | float | str)
        text = f"{option.help} [{option.default}]" if is_plain else option.help
        yield OptionFlag(option.name, text, _settings(option.kind))


def typed_options(entry: Entry, texts: Mapping[str, str]) -> dict[str, Any]:
    """Each is a literal, but an option that takes text keeps it: 2024.10 is not 2024.1."""
    options = {name: literal(text) for name, text in texts.items()}
    for name, _, settings in option_flags(entry, 1):
        if name in texts and settings is _TEXT and not isinstance(options[name], str | None):
            options[name] = texts[name]
    return options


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
        str: _TEXT,
    }
    is_list = inspect.isclass(origin) and issubclass(origin, Collection)
    takes_names = is_list and typing.get_args(members[0]) in ((str,), (Any,), (str, ...))
    return simple.get(origin, NAMES if takes_names else None)
