"""Printing results, and writing them to the files that the user named."""

import json
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from fidex_core._util.files import write_atomically
from fidex_core._util.progress import waiting
from fidex_core._util.wording import listing, printable
from fidex_core.discovery.registry import registry
from fidex_core.errors import FidexError, OptionError
from fidex_core.evaluation.report import Report
from fidex_core.rules.ruleset import RuleSet

JSON_VERSION = 1
_STATED = "support", "fidelity", "accuracy", "confidence"
_OF_MODEL = "model", "question", "n_rows", "classes", "class_names"
_OF_SET = "default", "vote", "cuts", "decided", "settings", "notes", "details"


def echo_json(result: Mapping[str, Any]) -> None:
    """Print the one object that --json asks for."""
    # json.dumps writes ASCII, so no name can act on a terminal.
    click.echo(json.dumps({"version": JSON_VERSION, **result}, indent=1))


def rules_as_json(rules: RuleSet) -> dict[str, Any]:
    """The rules as their file stores them, with the text and the figures that each prints."""
    from fidex_core.rules.storage import to_json

    stored = json.loads(to_json(rules))
    records = [
        {"text": rule.text, **record, **{key: getattr(rule.stated, key, None) for key in _STATED}}
        for rule, record in zip(rules, stored["rules"], strict=True)
    ]
    about = {key: stored.get(key) for key in _OF_MODEL + _OF_SET}
    return {**about, "rules": records}


def put_out(
    rules: RuleSet, given: Mapping[str, Any], report: Report | None = None, **known: Any
) -> None:
    """Write the files that a `Command` with `exports` was asked for, and print the rules.

    An exporter gets `report`, and whatever is `known`, such as `rows`, if it names them. A file
    that fails costs no other, nor the printed rules: the error comes last.
    """
    writers: list[tuple[str, Path, Callable[[Path], object]]] = []
    if given["output"]:
        writers.append(("output", given["output"], rules.save))
    for name, (path, options) in given["exports"].items():
        names = registry().find("exporter", name).option_names(positional=1) or ()
        offered = {key: value for key, value in {"report": report, **known}.items() if key in names}
        writers.append((name, path, partial(rules.export, name, **offered | options)))
    for name, path in given.get("artifacts", {}).items():
        writers.append((f"artifact {name}", path, partial(_pickle_artifact, rules, name)))
    failures = []
    for flag, path, write in writers:
        try:
            with redirect_stdout(sys.stderr), waiting(f"Writing {path}", given.get("progress")):
                write(path)
        except Exception as error:
            cause = error if isinstance(error, FidexError) else f"{type(error).__name__}: {error}"
            failures.append(f"--{flag} was not written. {cause}")
        else:
            click.echo(f"Wrote {printable(path)}", err=True)
    if given.get("as_json"):
        echo_json({**rules_as_json(rules), "report": report and report.to_dict()})
    elif len(rules) or not rules.settings.get("claims"):  # A policy may have claims alone.
        limit = given["limit"] or len(rules)
        click.echo(rules.to_text(limit))
        if limit < len(rules):
            click.echo("Add --limit 0 to print every rule.")
        if report is not None:
            click.echo(f"\n{report}")
    if failures:
        raise FidexError(" ".join(failures))


def check_outputs(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file that could not be written or that would replace another."""
    taken = dict.fromkeys(inputs, "which is an input")
    for flag, path in outputs.items():
        for other, role in taken.items():
            if _same_file(path, other):
                raise OptionError(f"--{flag} would overwrite {other}, {role}. Choose another path.")
        taken[path] = f"which --{flag} writes"
        if path == Path("-") or (path.exists() and (not path.is_file() or _is_printed_to(path))):
            raise OptionError(f"Cannot write {path}: --{flag} needs a regular file of its own.")
        try:
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
        except OSError as error:
            raise OptionError(f"Cannot write {path}: {error.strerror}.") from error


def _is_printed_to(path: Path) -> bool:
    """Whether the shell sends stdout or stderr there. Replacing the file would lose that text."""
    with suppress(OSError):  # either may be closed
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _pickle_artifact(rules: RuleSet, name: str, path: Path) -> None:
    if name not in rules.artifacts:
        raise OptionError(f"The search handed over {listing(rules.artifacts) or 'nothing'}.")
    try:
        content = pickle.dumps(rules.artifacts[name])
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise OptionError(f"It cannot be pickled: {error}") from error
    write_atomically(path, content)
