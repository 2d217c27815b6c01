"""Printing results, and writing them to the files that the user named."""

import json
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from fidex_core._text import listing, printable, write_atomically
from fidex_core.errors import FidexError, OptionError
from fidex_core.evaluation.report import Report
from fidex_core.rules.ruleset import RuleSet

JSON_VERSION = 1
_FILE_FLAGS = ("output", "html", "csv", "markdown", "sql", "dimlpfidex", "checkpoint")
_ABOUT_THE_SET = ("model", "n_rows", "classes", "class_names", "default", "vote", "cuts")


def echo_json(result: Mapping[str, Any]) -> None:
    # json.dumps writes ASCII, so no name can act on a terminal.
    click.echo(json.dumps({"version": JSON_VERSION, **result}, indent=1))


def rules_as_json(rules: RuleSet) -> dict[str, Any]:
    """The rules as their file stores them, each with its text, but without the schema."""
    from fidex_core.rules.storage import to_json

    stored = json.loads(to_json(rules))
    records = [
        {"text": rule.text, **record} for rule, record in zip(rules, stored["rules"], strict=True)
    ]
    about = {key: stored[key] for key in (*_ABOUT_THE_SET, "settings", "notes", "details")}
    return {**about, "rules": records}


def echo_rules(rules: RuleSet, report: Report | None, given: Mapping[str, Any]) -> None:
    if given["as_json"]:
        echo_json({**rules_as_json(rules), "report": report and report.to_dict()})
        return
    limit = given["limit"] or len(rules)
    click.echo(rules.to_text(limit))
    if limit < len(rules):
        click.echo("Add --limit 0 to print every rule.")
    if report is not None:
        click.echo(f"\n{report}")


def check_outputs(given: Mapping[str, Any], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, a file that could not be written or that would replace another."""
    taken = {path: "which is an input" for path in inputs if path is not None}
    for flag, path in _paths(given).items():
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


def _paths(given: Mapping[str, Any]) -> dict[str, Path]:
    paths = {flag: given[flag] for flag in _FILE_FLAGS if given.get(flag) is not None}
    if isinstance(checkpoint := given.get("options", {}).get("checkpoint"), str):
        paths["option checkpoint"] = Path(checkpoint)
    return paths | {f"artifact {name}": path for name, path in given.get("artifacts", {}).items()}


def _is_printed_to(path: Path) -> bool:
    """Whether the shell sends stdout or stderr there. Replacing the file would lose that text."""
    with suppress(OSError):  # either may be closed
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def write_outputs(
    rules: RuleSet, given: Mapping[str, Any], report: Report | None = None, rows: Any = None
) -> list[str]:
    """Write each file that can be written, and return why the others cannot.

    One format that cannot express the rules must not cost the user a long search.
    """
    images = rows if rules.schema.image_shape else None
    writers: dict[str, Callable[[Path], object]] = {
        "output": rules.save,
        "html": lambda path: rules.to_html(path, report=report, images=images),
        "csv": rules.to_csv,
        "markdown": rules.to_markdown,
        "sql": lambda path: write_atomically(path, rules.export("sql")),
        "dimlpfidex": lambda path: rules.to_dimlpfidex(path, rows),
    }
    for name in given.get("artifacts", ()):
        writers[f"artifact {name}"] = partial(_pickle_artifact, rules, name)
    paths, failures = _paths(given), []
    for flag, write in writers.items():
        if (path := paths.get(flag)) is None:
            continue
        try:
            write(path)
        except FidexError as error:
            failures.append(f"--{flag} was not written. {error}")
        else:
            click.echo(f"Wrote {printable(path)}", err=True)
    return failures


def _pickle_artifact(rules: RuleSet, name: str, path: Path) -> None:
    if name not in rules.artifacts:
        raise OptionError(f"The search handed over {listing(rules.artifacts) or 'nothing'}.")
    try:
        content = pickle.dumps(rules.artifacts[name])
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise OptionError(f"It cannot be pickled: {error}") from error
    write_atomically(path, content)
