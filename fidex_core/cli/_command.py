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
    Flag,
    group,
    refuse_repeats,
)
from fidex_core.cli._option_flags import PATH, option_flags
from fidex_core.cli._results import check_outputs
from fidex_core.discovery.registry import registry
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
    ("--progress/--no-progress", "By default, long runs show a bar.", {"default": None}),
)


def model_flags(command: Any) -> Any:
    """Give a command the flags that `Job` reads: those for a model, and for its data files."""
    return _model_flags(data_flags(command))


def model_and_data(command: Any) -> Any:
    """Give a command the arguments MODEL and DATA, and `model_flags`."""
    # With a column of predictions, the only argument is DATA. `Command` sorts that out.
    data = click.argument("data", type=DATA, required=False, metavar="DATA")
    return click.argument("model", type=DATA)(data(model_flags(command)))


class _PluginFlag(Flag):
    """The flag for one `option` of the plugin `owner`, or for its file if `option` is None."""

    def __init__(self, flag: str, owner: str, option: str | None, **settings: Any) -> None:
        key = f"_{flag.partition('/')[0].encode().hex()}"
        super().__init__([flag, key], default=None, **settings)
        self.owner, self.option = owner, option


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
        holder = click.Command(None)
        if extractor:
            group(
                _SEARCH,
                ("--extractor", f"The extractor. [{extractor}]", {**NAME, "default": extractor}),
                (
                    "--postprocessor postprocessors",
                    "Wrap the extractor in this. Repeatable, innermost first.",
                    {**NAME, "multiple": True},
                ),
            )(holder)
        if extractor or exports:
            text = "Any option, as NAME=VALUE for the extractor, or PLUGIN.NAME=VALUE. Repeatable."
            group(_SEARCH if extractor else "Options", ("--option options", text, OPTIONS))(holder)
        if exports:
            limit = {"type": click.IntRange(0), "default": 25, "metavar": "N"}
            group("Options", ("--limit", "Print the first N rules, or all for 0. [25]", limit))(
                holder
            )
            group(
                _FILES,
                ("-o --output", "The rule file, for --rules and RuleSet.load.", {"type": OUTPUT}),
                ("--export exports", "The rules in the format NAME. Repeatable.", NAMED_FILES),
            )(holder)
        if exports and extractor:
            text = "Pickle an object that the search hands over, such as a retrained model."
            group(_FILES, ("--artifact artifacts", text, NAMED_FILES))(holder)
        self.params += reversed(holder.params)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[f"{self.name}.flags"] = self._plugins_flags(ctx, args)
        refuse_repeats(ctx, args)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if (key := f"{self.name}.flags") not in ctx.meta:
            ctx.meta[key] = self._plugins_flags(ctx, ["--help"])
        return [*super().get_params(ctx), *ctx.meta[key]]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": [], _FILES: [], _SEARCH: []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl([(flag, printable(text)) for flag, text in records])

    def _plugins_flags(self, ctx: click.Context, args: Sequence[str]) -> list[_PluginFlag]:
        """An earlier flag keeps its name; --option and --export still reach the later one."""
        taken = {flag for known in super().get_params(ctx) for flag in known.opts}
        words = [word for arg in args for word in arg.split("=", 1)]
        flags = []
        asked = _question_flags() if "--adapter" in taken else ()
        for flag in (*asked, *self._extractor_flags(words), *self._exporter_flags(words)):
            if taken.isdisjoint(flag.opts):
                taken.update(flag.opts)
                flags.append(flag)
        return flags

    def _extractor_flags(self, words: Sequence[str]) -> Iterator[_PluginFlag]:
        if self._extractor is None:
            return
        named = [name for flag, name in pairwise(words) if flag == "--extractor"]
        chosen = named[-1] if named else self._extractor
        for flag in option_flags(registry().find("extractor", chosen), 0):
            shown = {"heading": _SEARCH, "help": flag.help}
            yield _PluginFlag(flag.spelt(), "", flag.name, **shown, **(flag.settings or LITERAL))

    def _exporter_flags(self, words: Sequence[str]) -> Iterator[_PluginFlag]:
        for entry in registry().of_kind("exporter") if self._exports else ():
            name, text = entry.spec.name, entry.spec.summary
            yield _PluginFlag(f"--{name}", name, None, heading=_FILES, help=text, type=OUTPUT)
            if {f"--{name}", name, "--help", "-h"}.isdisjoint(words):
                continue
            with suppress(FidexError):  # a broken exporter says so when it is used
                for flag in (flag for flag in option_flags(entry, 1) if flag.help):
                    shown = {"heading": _FILES, "help": f"For --{name}: {flag.help}"}
                    yield _PluginFlag(
                        flag.spelt(), name, flag.name, **shown, **flag.settings or LITERAL
                    )

    def invoke(self, ctx: click.Context) -> Any:
        given, parameters = ctx.params, self.get_params(ctx)
        options: dict[str, Any] = given.pop("options") if self._extractor or self._exports else {}
        inputs = []
        _gather_questions(ctx, parameters)
        outputs = {
            f"{flag} {name}": path
            for flag in (("export", "artifact") if self._exports else ())
            for name, path in given.get(f"{flag}s", {}).items()
        }
        for parameter in parameters:
            value, flag = given.get(parameter.name or ""), parameter.opts[-1].lstrip("-")
            if isinstance(parameter, _PluginFlag) and parameter.owner != _QUESTION:
                if parameter.type is PATH and value is None and parameter.option in options:
                    outputs[flag] = Path(str(options[parameter.option]))
                _hand_over(parameter, given, options)
            if isinstance(value, Path) and parameter.type in (OUTPUT, PATH):
                outputs[flag] = value
            elif isinstance(value, Path):
                inputs.append(value)
        check_outputs(outputs, inputs)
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


def _question_flags() -> Iterator[_PluginFlag]:
    for entry in registry().of_kind("question"):
        name, is_column = entry.spec.name, getattr(entry.spec, "takes_column", False)
        kind = {"metavar": "COLUMN"} if is_column else LITERAL
        yield _PluginFlag(
            f"--{name}", _QUESTION, name, heading=_QUESTION, help=entry.spec.summary, **kind
        )


def _gather_questions(ctx: click.Context, parameters: Sequence[click.Parameter]) -> None:
    """Put them in `questions`, a column first, and settle which argument is which."""
    given = ctx.params
    flags = [flag for flag in parameters if getattr(flag, "owner", None) == _QUESTION]
    flags.sort(key=lambda flag: flag.metavar != "COLUMN")
    values = {flag: given.pop(flag.name or "") for flag in flags}
    asked: Any = [flag for flag in flags if values[flag] is not None]
    if asked:
        given["questions"] = {flag.option: values[flag] for flag in asked}
    if not {"model", "data"} <= set(given):
        return
    if asked and asked[0].metavar == "COLUMN":
        if given["data"] is not None:
            raise click.UsageError(f"{asked[0].opts[0]} takes the place of MODEL. Leave it out.")
        given["model"], given["data"] = None, given["model"]
    elif given["data"] is None:
        raise click.UsageError("Missing argument 'DATA'.")


def _hand_over(flag: _PluginFlag, given: dict[str, Any], options: dict[str, Any]) -> None:
    value = given.pop(flag.name or "")
    if value is None:
        return
    if flag.option is None:
        if flag.owner in given["exports"]:
            raise OptionError(f"{flag.owner} is given twice: by --export and by its own flag.")
        given["exports"] = {**given["exports"], flag.owner: value}
        return
    key = f"{flag.owner.replace('-', '_')}.{flag.option}".lstrip(".")
    if key in options:
        raise OptionError(f"{flag.option} is given twice: by --option and by its own flag.")
    options[key] = value


def _options_of_exporter(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Take them out of `options`, and fail now on what would fail after the search."""
    prefix = f"{name.replace('-', '_')}."
    own = {k.removeprefix(prefix): options.pop(k) for k in list(options) if k.startswith(prefix)}
    entry = registry().find("exporter", name)
    entry.load()
    entry.check_options(own, positional=1)
    return own
