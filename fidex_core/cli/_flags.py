"""The kinds of flag, and how their values are read."""

import ast
import copy
import csv
import glob
import inspect
import os
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import click
from click.types import convert_type

from fidex_core.discovery.registry import Entry

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
PATH = click.Path(readable=False, path_type=Path)  # that a plugin writes to
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_TWICE = "is given twice, with different values."


class _Data(click.Path):
    """A file, a folder, or a pattern such as 'logs/*.parquet'."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        is_pattern = not Path(value).exists() and next(glob.iglob(str(value)), None)
        return Path(value) if is_pattern else super().convert(value, param, ctx)


DATA = _Data(exists=True, path_type=Path)


class Flag(click.Option):
    """An option that --help lists under a heading."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


def group(heading: str, *flags: tuple[str, str, dict[str, Any]]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        # click turns the flags of a function round, but not those of a finished command.
        for names, text, settings in flags if isinstance(command, click.Command) else flags[::-1]:
            option = click.option(*names.split(), cls=Flag, heading=heading, help=text, **settings)
            command = option(command)
        return command

    return decorate


def refuse_repeats(ctx: click.Context, args: Sequence[str]) -> None:
    """Of two values for one flag, click would keep the last in silence."""
    flags: list[Any] = list(map(copy.copy, ctx.command.get_params(ctx)))
    single = [f for f in flags if isinstance(f, click.Option) and not (f.multiple or f.count)]
    for flag in single:
        flag.multiple = True
    parser = click.Command(None, params=flags, add_help_option=False).make_parser(ctx)
    given = parser.parse_args(list(args))[0]
    for flag in single:
        if len(set(given.get(flag.name or "", ()))) > 1:
            raise click.UsageError(f"{flag.opts[-1]} {_TWICE}", ctx)


def pairs(
    form: str, kind: Any = str, key: Callable[[str], str] = str.strip, split: Any = str.partition
) -> dict[str, Any]:
    """The settings of a repeatable flag of a `form` such as NAME=VALUE. It gives a dict.

    `kind` is the click type of a value. Where names may hold the sign, `split` is `str.rpartition`.
    """

    def as_dict(ctx: click.Context, flag: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
        texts: dict[str, str] = {}
        for pair in given:
            name, equals, text = split(pair, "=")
            if not name or not equals:
                raise click.BadParameter(f"Expected {form}, but got {pair!r}.")
            if texts.setdefault(key(name), text) != text:
                raise click.UsageError(f"{flag.opts[-1]} {name.strip()} {_TWICE}")
        return {name: convert_type(kind)(text, flag, ctx) for name, text in texts.items()}

    return {"multiple": True, "callback": as_dict, "metavar": form}


def _names(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[str] | None:
    """Names with commas between them. One that holds a comma goes in double quotes, as in CSV."""
    try:
        return [name for row in csv.reader(given, skipinitialspace=True) for name in row] or None
    except csv.Error as error:
        raise click.BadParameter("Expected names with commas between them, on one line.") from error


def keyword(name: str) -> str:
    return name.strip().replace("-", "_")


def literal(text: str) -> Any:
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


NAME = {"metavar": "NAME"}
NAMES: dict[str, Any] = {"multiple": True, "callback": _names, "metavar": "A,B"}
OPTIONS = pairs("NAME=VALUE", literal, keyword)
TEXT_OPTIONS = pairs("NAME=VALUE", str, keyword)
NAMED_FILES = pairs("NAME=FILE", OUTPUT)
_TEXT = {"metavar": "TEXT"}
COUNT = {"type": int, "metavar": "N"}
LITERAL = {"type": literal, "metavar": "VALUE"}
_NUMBER = {"type": float, "metavar": "X"}
_SIMPLE: dict[Any, Any] = {bool: {"is_flag": True}, int: COUNT, float: _NUMBER, str: _TEXT}

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")


def settings_for(kind: Any) -> dict[str, Any]:
    """The kind of flag for a plugin's option of this type."""
    is_union = typing.get_origin(kind) in (typing.Union, types.UnionType)
    members = [k for k in (typing.get_args(kind) if is_union else [kind]) if k is not type(None)]
    origins = {typing.get_origin(member) or member for member in members}
    if origins & {os.PathLike, Path}:
        return {"type": PATH, "metavar": "FILE"}
    if origins == {Literal}:
        choices = [choice for member in members for choice in typing.get_args(member)]
        return {**LITERAL, "metavar": "|".join(map(str, choices))}
    origin = origins.pop() if len(origins) == 1 else None
    is_list = inspect.isclass(origin) and issubclass(origin, Collection)
    takes_names = is_list and typing.get_args(members[0]) in ((str,), (Any,), (str, ...))
    return _SIMPLE.get(origin, NAMES if takes_names else LITERAL)


def typed_options(entry: Entry, texts: Mapping[str, str]) -> dict[str, Any]:
    """Each is a literal, but an option that takes text keeps it: 2024.10 is not 2024.1."""
    options = {name: literal(text) for name, text in texts.items()}
    for name in (option.name for option in entry.options(1) if settings_for(option.kind) is _TEXT):
        if not isinstance(options.get(name), str | None):
            options[name] = texts[name]
    return options
