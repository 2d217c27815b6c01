"""The flags that commands share. Each carries the name of the Python option that it sets."""

import ast
import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Flag(click.Option):
    """An option that --help lists under a heading."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def group(heading: str, *flags: tuple[str, str, dict[str, Any]]) -> Decorator:
    def decorate(command: Any) -> Any:
        for names, text, settings in reversed(flags):
            option = click.option(*names.split(), cls=Flag, heading=heading, help=text, **settings)
            command = option(command)
        return command

    return decorate


def _names(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[str] | None:
    """Names with commas between them. One that holds a comma goes in double quotes, as in CSV."""
    try:
        return [name for row in csv.reader(given, skipinitialspace=True) for name in row] or None
    except csv.Error as error:
        raise click.BadParameter("Expected names with commas between them, on one line.") from error


def _options(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    options = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"Expected NAME=VALUE, but got {pair!r}.")
        options[name.strip().replace("-", "_")] = _value(value)
    return options


def _value(text: str) -> Any:
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        return text


def _artifacts(ctx: click.Context, flag: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    pairs = [pair.partition("=") for pair in given]
    if not all(name and path for name, _, path in pairs):
        raise click.BadParameter("Expected NAME=FILE, such as model=retrained.pkl.")
    return {name: OUTPUT.convert(path, flag, ctx) for name, _, path in pairs}


NAMES = {"multiple": True, "callback": _names, "metavar": "A,B"}
_OPTIONS = {"multiple": True, "callback": _options, "metavar": "NAME=VALUE"}
_COUNT = {"type": int, "metavar": "N"}
_SHARE = {"type": float, "metavar": "SHARE"}
NAME = {"metavar": "NAME"}
_FILE = {"type": OUTPUT}

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
limit = click.option(
    "--limit",
    type=click.IntRange(0),
    default=25,
    metavar="N",
    help="Print the first N rules (25), or all with 0.",
)

model = group(
    "Model",
    ("--adapter", "The adapter to use, where the file's name does not tell.", NAME),
    ("--adapter-option adapter_options", "An option of the adapter. Repeatable.", _OPTIONS),
    ("--allow-pickle", "Load a pickle or joblib file. This runs code in it.", {"is_flag": True}),
    ("--trust", "Types in a .skops file that may be loaded, though skops doubts them.", NAMES),
    ("--class-names", "What to call the model's classes, in their order.", NAMES),
    ("--n-jobs", "Threads; -1, the default, is all.", {**_COUNT, "default": -1}),
    ("--random-state", "The seed (0).", {**_COUNT, "default": 0}),
    ("--progress/--no-progress", "By default, long runs show a bar.", {"default": None}),
)

_SEARCH = (
    ("--strategy", "'compact' (the default) for few rules, or 'paper' for short ones.", NAME),
    ("--min-covering", "The fewest rows that a rule should cover (2).", _COUNT),
    ("--max-iterations", "The most cuts in one rule (20).", _COUNT),
    ("--min-fidelity", "The share of its rows on which a rule should hold (1.0).", _SHARE),
    ("--feature-dropout", "The share of features skipped at each step (0).", _SHARE),
    ("--hyperplane-dropout", "The share of cuts skipped at each step (0).", _SHARE),
    ("--include-features", "Use only these features.", NAMES),
    ("--exclude-features", "Never use these features.", NAMES),
    ("--augment", "Synthetic rows to add for each real one, labelled by the model.", _COUNT),
)
_WHOLE_MODEL = (
    ("--max-rules", "Find the most faithful set of at most N rules.", _COUNT),
    ("--selection", "How rules are picked: 'greedy', 'ranked' or 'random'.", NAME),
    ("--passes", "Searches whose rules are pooled.", _COUNT),
    ("--scheduler", "Search on the Dask cluster at this address.", {"metavar": "ADDRESS"}),
    ("--checkpoint", "Keep progress in this file, and resume from it.", _FILE),
)
SEARCH_OPTIONS = [flag[2:].replace("-", "_") for flag, _, _ in (*_SEARCH, *_WHOLE_MODEL)]

local_search = group(
    "Search",
    *_SEARCH,
    ("--extractor", "The extractor (fidex).", {**NAME, "default": "fidex"}),
    ("--option options", "Any option of the extractor. Repeatable.", _OPTIONS),
)

global_search = group(
    "Search",
    *_SEARCH,
    *_WHOLE_MODEL,
    ("--extractor", "The extractor (fidexglo).", {**NAME, "default": "fidexglo"}),
    (
        "--postprocessor postprocessors",
        "Wrap the extractor in this. Repeatable, innermost first.",
        {**NAME, "multiple": True},
    ),
    (
        "--option options",
        "Any option of the extractor, or POSTPROCESSOR.NAME=VALUE. Repeatable.",
        _OPTIONS,
    ),
)

artifacts = group(
    "Files to write",
    (
        "--artifact artifacts",
        "Pickle an object that the search hands over, such as a retrained model.",
        {"multiple": True, "callback": _artifacts, "metavar": "NAME=FILE"},
    ),
)

outputs = group(
    "Files to write",
    ("-o --output", "The rule file (JSON), which --rules and RuleSet.load read.", _FILE),
    ("--html", "One self-contained page.", _FILE),
    ("--csv", "The rules as a CSV table.", _FILE),
    ("--markdown", "The rules as a Markdown table.", _FILE),
    ("--sql", "One SQL CASE expression.", _FILE),
    ("--dimlpfidex", "The rule JSON of the dimlpfidex program.", _FILE),
)
