"""A sub-command, with the flags that it gets from the installed plugins."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from fidex_core._util.wording import listing, printable
from fidex_core.cli._data_flags import data_flags
from fidex_core.cli._flags import (
    COUNT,
    DATA,
    LITERAL,
    NAME,
    NAMED_FILES,
    NAMES,
    OPTIONS,
    OUTPUT,
    PATH,
    Flag,
    group,
    keyword,
    refuse_repeats,
    settings_for,
)
from fidex_core.cli._results import check_outputs
from fidex_core.discovery.registry import Option, registry
from fidex_core.errors import FidexError, OptionError
from fidex_core.model.extractors import build_extractor

_SEARCH, _FILES, _QUESTION = "Search", "Files to write", "What to ask the model"

_model_flags = group(
    "Model",
    ("--adapter", "The adapter to use, where the file's name does not tell.", NAME),
    ("--adapter-option adapter_options", "An option of the adapter. Repeatable.", OPTIONS),
    ("--allow-pickle", "Load a pickle or joblib file. This runs code in it.", {"is_flag": True}),
    ("--trust", "Types in a model file that may be loaded, though its loader doubts them.", NAMES),
    ("--representation", "What rules speak of, such as regions. Text gets words.", NAME),
    ("--representation-option representation_options", "An option of it. Repeatable.", OPTIONS),
    ("--class-names", "What to call the model's classes, in their order.", NAMES),
    ("--n-jobs", "Threads; -1, the default, is all.", {**COUNT, "default": -1}),
    ("--random-state", "The seed. [0]", {**COUNT, "default": 0}),
    ("--progress/--no-progress", "By default, long runs say so.", {"default": None}),
)


def model_flags(command: Any) -> Any:
    """Give a command the flags that `Job` reads: those for a model, and for its data files."""
    return _model_flags(data_flags(command))


def model_and_data(command: Any) -> Any:
    """Give a command the arguments MODEL and DATA, and `model_flags`."""
    # A column of predictions may take the place of MODEL. `Command` sorts that out.
    data = click.argument("data", type=DATA, required=False, metavar="DATA")
    return click.argument("model", type=DATA)(data(model_flags(command)))


class _PluginFlag(Flag):
    """Short for an entry `key` of the mapping `into`: the "options", "exports" or "questions"."""

    def __init__(self, flag: str, into: str, key: str, **settings: Any) -> None:
        super().__init__([flag, f"_{flag.encode().hex()}"], default=None, **settings)
        self.into, self.key = into, key


def _option_flag(option: Option, heading: str, exporter: str = "") -> _PluginFlag:
    """`name: Annotated[type, "Help."] = default` becomes `--name`."""
    flag, settings = option.name.replace("_", "-"), settings_for(option.kind)
    flag = f"--{flag}/--no-{flag}" if settings.get("is_flag") else f"--{flag}"
    is_plain = option.help and isinstance(option.default, int | float | str)
    text, key = f"{option.help} [{option.default}]" if is_plain else option.help, option.name
    if exporter:
        text, key = f"For --{exporter}: {text}", f"{keyword(exporter)}.{key}"
    return _PluginFlag(flag, "options", key, heading=heading, help=text, **settings)


class Command(click.Command):
    """Use it as `@click.command(cls=Command, extractor="fidexglo", exports=True)`.

    Before any work, it refuses an `OUTPUT` that cannot be written or would replace an `INPUT`.
    With `extractor`, the name of the default one, it takes --extractor, --postprocessor and a flag
    for each option of the extractor, and its function gets the ready one as `extractor`. With
    `exports`, it takes a flag for each exporter; pass what its function gets on to `put_out`.
    """

    def __init__(
        self, *args: Any, extractor: str | None = None, exports: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._extractor, self._exports = extractor, exports
        if extractor:
            wrap = "Wrap the extractor in this. Repeatable, innermost first."
            group(
                _SEARCH,
                ("--extractor", f"The extractor. [{extractor}]", {**NAME, "default": extractor}),
                ("--postprocessor postprocessors", wrap, {**NAME, "multiple": True}),
            )(self)
        if extractor or exports:
            text = "Any option, as NAME=VALUE for the extractor, or PLUGIN.NAME=VALUE. Repeatable."
            group(_SEARCH if extractor else "Options", ("--option options", text, OPTIONS))(self)
        if exports:
            text = "Print the first N rules, or all for 0. [25]"
            limit = {"type": click.IntRange(0), "default": 25, "metavar": "N"}
            group("Options", ("--limit", text, limit))(self)
            group(
                _FILES,
                ("-o --output", "The rule file, for --rules and RuleSet.load.", {"type": OUTPUT}),
                ("--export exports", "The rules in the format NAME. Repeatable.", NAMED_FILES),
            )(self)
        if exports and extractor:
            text = "Pickle an object that the search hands over, such as a retrained model."
            group(_FILES, ("--artifact artifacts", text, NAMED_FILES))(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [word for arg in args for word in arg.split("=", 1)]
        flags = ctx.meta[f"{self.name}.flags"] = []
        taken = {flag for known in self.get_params(ctx) for flag in known.opts}
        for flag in self._plugins_flags(words, has_model="--adapter" in taken):
            # An earlier flag keeps its name; --option and --export still reach the later one.
            if taken.isdisjoint(flag.opts):
                taken.update(flag.opts)
                flags.append(flag)
        refuse_repeats(ctx, args)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(f"{self.name}.flags", ())]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": [], _FILES: [], _SEARCH: []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl([(flag, printable(text)) for flag, text in records])

    def _plugins_flags(self, words: Sequence[str], has_model: bool) -> Iterator[_PluginFlag]:
        for entry in registry().of_kind("question") if has_model else ():
            name, shown = entry.spec.name, {"heading": _QUESTION, "help": entry.spec.summary}
            kind: Any = {"type": DATA} if getattr(entry.spec, "takes_rows", False) else LITERAL
            kind = {"metavar": "COLUMN"} if getattr(entry.spec, "takes_column", False) else kind
            yield _PluginFlag(f"--{name}", "questions", name, **shown, **kind)
        if self._extractor:
            named = [name for flag, name in pairwise(words) if flag == "--extractor"]
            chosen = registry().find("extractor", named[-1] if named else self._extractor)
            yield from (_option_flag(option, _SEARCH) for option in chosen.options())
        for entry in registry().of_kind("exporter") if self._exports else ():
            name, text = entry.spec.name, entry.spec.summary
            yield _PluginFlag(f"--{name}", "exports", name, heading=_FILES, help=text, type=OUTPUT)
            if {f"--{name}", name, "--help", "-h"}.intersection(words):
                with suppress(FidexError):  # a broken exporter says so when it is used
                    yield from (_option_flag(o, _FILES, name) for o in entry.options(1) if o.help)

    def invoke(self, ctx: click.Context) -> Any:
        given = ctx.params
        _check_files(given, self.get_params(ctx))
        if {"model", "data"} <= set(given):
            _settle_arguments(given, self.get_params(ctx))
        for flag in ctx.meta[f"{self.name}.flags"]:
            if (value := given.pop(flag.name)) is None:
                continue
            if flag.key in given.setdefault(flag.into, {}):
                raise OptionError(f"{flag.opts[0]} is given twice: also by --{flag.into[:-1]}.")
            given[flag.into][flag.key] = value
        options: dict[str, Any] = given.pop("options") if self._extractor or self._exports else {}
        if self._exports:
            given["exports"] = {
                name: (path, _options_of_exporter(name, options))
                for name, path in given["exports"].items()
            }
        if self._extractor:
            wrappers = given.pop("postprocessors")
            with redirect_stdout(sys.stderr):
                given["extractor"] = build_extractor(given["extractor"], options, wrappers)
        elif options:
            raise OptionError(f"--option {listing(options)} is for no file that this run writes.")
        return super().invoke(ctx)


def _check_files(given: dict[str, Any], parameters: Sequence[Any]) -> None:
    inputs, outputs = [], dict[str, Path]()
    for parameter in parameters:
        value, flag = given.get(parameter.name), parameter.opts[-1].lstrip("-")
        if parameter.type is PATH and parameter.key in given["options"]:
            value = Path(str(given["options"][parameter.key]))
        if parameter.callback is NAMED_FILES["callback"]:
            outputs |= {f"{flag} {name}": path for name, path in given[parameter.name].items()}
        elif isinstance(value, Path) and parameter.type in (OUTPUT, PATH):
            outputs[flag] = value
        elif isinstance(value, Path):
            inputs.append(value)
    check_outputs(outputs, inputs)


def _settle_arguments(given: dict[str, Any], parameters: Sequence[Any]) -> None:
    """With a column of predictions, the only argument is DATA."""
    columns = (p for p in parameters if isinstance(p, _PluginFlag) and p.metavar == "COLUMN")
    if column := next((flag for flag in columns if given[flag.name or ""] is not None), None):
        if given["data"] is not None:
            raise click.UsageError(f"{column.opts[0]} takes the place of MODEL. Leave it out.")
        given["model"], given["data"] = None, given["model"]
    elif given["data"] is None:
        raise click.UsageError("Missing argument 'DATA'.")


def _options_of_exporter(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Take them out of `options`, and fail now on what would fail after the search."""
    prefix = f"{keyword(name)}."
    own = {k.removeprefix(prefix): options.pop(k) for k in list(options) if k.startswith(prefix)}
    entry = registry().find("exporter", name)
    entry.load()
    entry.check_options(own, positional=1)
    return own
