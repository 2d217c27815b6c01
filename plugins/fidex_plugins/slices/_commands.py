"""`fidex slices`, `mistakes` and `drift`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click
import pandas as pd

from fidex_core.cli import (
    DATA,
    NAMES,
    Command,
    Job,
    data_flags,
    json_flag,
    model_and_data,
    put_out,
    read_rows,
)
from fidex_plugins.slices.finding import find_drift, find_slices


def _search_flags(command: Any) -> Any:
    for flag in (
        json_flag,
        click.option("--exclude-features", help="Never use these features.", **NAMES),
        click.option("--max-length", default=3, help="The most conditions in one rule. [3]"),
        click.option("--max-rules", default=5, help="The most rules. [5]"),
    ):
        command = flag(command)
    return command


def _flags_without_model(command: Any) -> Any:
    seed = click.option("--random-state", default=0, help="The seed. [0]")
    features = click.option("--representation", help="What rules speak of, such as words.")
    return _search_flags(seed(features(data_flags(command))))


def _options(given: dict[str, Any], *more: str) -> dict[str, Any]:
    names = "max_rules", "max_length", "exclude_features", "random_state", *more
    return {name: given[name] for name in names if given[name] is not None}


def _labelled(y: Any) -> Any:
    if y is None:
        raise click.UsageError("Name the column to go by, with --target.")
    return y


@click.command(cls=Command, exports=True)
@click.argument("data", type=DATA)
@_flags_without_model
def slices(data: Path, **given: Any) -> None:
    """Find the few short rules under which the column --target is highest."""
    file = read_rows(data, given)
    options = _options(given, "representation")
    values, index = _labelled(file.y), file.X.index if hasattr(file.X, "columns") else None
    values = values if hasattr(values, "name") else pd.Series(values, index, name=given["target"])
    put_out(find_slices(file.X, values, feature_names=file.feature_names, **options), given)


@click.command(cls=Command, exports=True)
@model_and_data
@_search_flags
def mistakes(model: Path | None, data: Path, **given: Any) -> None:
    """Say where a model errs most. DATA holds rows that it was not trained on, with --target."""
    with redirect_stdout(sys.stderr):
        job = Job(model, data, given, prefer_test=True)
        rows, labels = job.held_out(data)
        found = job.explainer.mistakes(rows, _labelled(labels), **_options(given))
    put_out(found, given, rows=job.rows)


@click.command(cls=Command, exports=True)
@click.argument("before", type=DATA)
@click.argument("after", type=DATA)
@_flags_without_model
def drift(before: Path, after: Path, **given: Any) -> None:
    """Find the rules whose share of rows changed most. The column --target is left out."""
    earlier = read_rows(before, given)
    later, options = read_rows(after, given, like=earlier), _options(given, "representation")
    put_out(find_drift(earlier.X, later.X, feature_names=earlier.feature_names, **options), given)
