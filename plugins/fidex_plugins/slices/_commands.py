"""`fidex slices`, `mistakes` and `drift`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

import fidex_core.cli as cli
from fidex_core import FileRows
from fidex_plugins.slices.finding import find_drift, find_slices


def _search_flags(command: Any) -> Any:
    rules = click.option("--max-rules", default=5, help="The most rules. [5]")
    length = click.option("--max-length", default=3, help="The most conditions in one rule. [3]")
    excluded = click.option("--exclude-features", help="Never use these features.", **cli.NAMES)
    return rules(length(excluded(cli.json_flag(command))))


def _flags_without_model(command: Any) -> Any:
    seed = click.option("--random-state", default=0, help="The seed. [0]")
    features = click.option("--representation", help="What rules speak of, such as words.")
    return _search_flags(seed(features(cli.data_flags(command))))


def _options(given: dict[str, Any], file: FileRows | None = None) -> dict[str, Any]:
    names = "max_rules", "max_length", "exclude_features", "random_state"
    options = {name: given[name] for name in names if given[name] is not None}
    if file is not None:
        options |= {"feature_names": file.feature_names, "representation": given["representation"]}
    return options


def _labelled(y: Any) -> Any:
    if y is None:
        raise click.UsageError("Name the column to go by, with --target.")
    return y


@click.command(cls=cli.Command, exports=True)
@click.argument("data", type=cli.DATA)
@_flags_without_model
def slices(data: Path, **given: Any) -> None:
    """Find the few short rules under which the column --target is highest."""
    file = cli.read_rows(data, given)
    X, values = file.X, _labelled(file.y)
    if hasattr(X, "assign") and (name := given["target"]):  # so that the rules name the column
        X, values = X.assign(**{name: values}), name
    cli.put_out(find_slices(X, values, **_options(given, file)), given)


@click.command(cls=cli.Command, exports=True)
@cli.model_and_data
@_search_flags
def mistakes(model: Path | None, data: Path, **given: Any) -> None:
    """Say where a model errs most. DATA holds rows that it was not trained on, with --target."""
    with redirect_stdout(sys.stderr):
        job = cli.Job(model, data, given, prefer_test=True)
        rows, labels = job.held_out(data)
        found = job.explainer.mistakes(rows, _labelled(labels), **_options(given))
    cli.put_out(found, given, rows=job.rows)


@click.command(cls=cli.Command, exports=True)
@click.argument("before", type=cli.DATA)
@click.argument("after", type=cli.DATA)
@_flags_without_model
def drift(before: Path, after: Path, **given: Any) -> None:
    """Find the rules whose share of rows changed most. The column --target is left out."""
    earlier = cli.read_rows(before, given)
    later = cli.read_rows(after, given, like=earlier)
    cli.put_out(find_drift(earlier.X, later.X, **_options(given, earlier)), given)
