"""`fidex reasons` and `fidex contrast`: a table with a few lines for each row of a file."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from fidex_core import Table, cli, printable, write_atomically
from fidex_plugins.exporters.tables import frame_to_csv

_COUNT: dict[str, Any] = {"type": click.IntRange(0), "metavar": "N"}


def _batch_flags(command: Any) -> Any:
    source = click.option(
        "--from", "source", type=cli.DATA, help="Take the rows from this file, not DATA."
    )
    rows = click.option(
        "--row", "rows", multiple=True, help="Only this row, counting from 0. Repeatable.", **_COUNT
    )
    output = click.option(
        "-o", "--output", type=cli.OUTPUT, help="The CSV file to write. By default it is printed."
    )
    return cli.model_and_data(source(rows(output(cli.json_flag(command)))))


def _limit(text: str) -> Any:
    text = text.strip()
    if text.lower() in ("increase", "decrease"):
        return text
    if ".." in text:
        return tuple(end.strip() or None for end in text.split(".."))
    is_set = text.startswith("{") and text.endswith("}")
    listed = cli.NAMES["callback"](None, None, [text[1:-1] if is_set else text]) or []
    return set(listed) if is_set else listed


@click.command(cls=cli.Command)
@_batch_flags
@click.option("--top", default=4, help="0 lists all. [4]", **_COUNT)
@click.option("--background", type=cli.DATA, help="Compare with the rows of this file, not DATA.")
@click.option("--importance", is_flag=True, help="Rank the features over the rows instead.")
def reasons(top: int, background: Path | None, importance: bool, **given: Any) -> None:
    """For each row, list the features that pushed the model to its answer, as CSV.

    MODEL is a model file. DATA holds the rows to compare with, usually the training rows.
    """

    def find(job: cli.Job, rows: Table) -> Any:
        others = background and job.chosen(background)
        if importance:
            return job.explainer.importance(rows, others)
        return job.explainer.reasons(rows, top or None, others)

    _tabulate(given, find)


@click.command(cls=cli.Command)
@_batch_flags
@click.option("--to", "wanted", metavar="CLASS", help="The class to reach. By default, any other.")
@click.option("--fixed", help="Features that keep their values.", **cli.NAMES)
@click.option("--changeable", help="The only features that may change.", **cli.NAMES)
@click.option(
    "--limits",
    help="increase, decrease, LOW..HIGH, or values as {A,B}. Repeatable.",
    **cli.pairs("NAME=LIMIT", _limit),
)
@click.option(
    "--costs",
    help="Of a change. Repeatable. [1]",
    **cli.pairs("NAME=COST", float, split=str.rpartition),
)
@click.option(
    "--margin", type=float, default=0, metavar="SCORE", help="How far past the threshold. [0]"
)
@click.option("-n", "--n", type=click.IntRange(1), default=1, metavar="N", help="Ways a row. [1]")
@click.option(
    "--timeout", type=click.FloatRange(0), default=10, metavar="SECONDS", help="For each row. [10]"
)
def contrast(wanted: str | None, **given: Any) -> None:
    """For each row, list the fewest changes that get it another answer, as CSV.

    MODEL is a model file. DATA holds rows like those it was trained on.
    """
    names = "fixed", "changeable", "limits", "costs", "margin", "n", "timeout"
    options = {name: given[name] for name in names}

    def find(job: cli.Job, rows: Table) -> Any:
        return job.explainer.contrast_rows(rows, target=wanted, **options).drop(columns="changes")

    _tabulate(given, find)


def _records(frame: Any) -> list[dict[str, Any]]:
    """pandas knows how to write each type as JSON, but rounds floats to ten decimals."""
    records = json.loads(frame.to_json(orient="records", date_format="iso", default_handler=str))
    for record, exact in zip(records, frame.to_dict("records"), strict=True):
        record.update({name: exact[name] for name in record if isinstance(record[name], float)})
    return records


def _tabulate(given: dict[str, Any], find: Callable[[cli.Job, Table], Any]) -> None:
    with redirect_stdout(sys.stderr):
        job = cli.Job(given["model"], given["data"], given)
        chosen = job.chosen(given["source"], given["rows"])
        numbers = given["rows"] or range(len(chosen))
        chosen.index = None
        frame = find(job, chosen)
    if frame.index.name != "feature":
        frame = frame.set_axis([numbers[i] for i in frame.index]).rename_axis("row")
    frame = frame.reset_index()
    is_written = False
    try:
        if output := given["output"]:
            write_atomically(output, frame_to_csv(frame))
            click.echo(f"Wrote {printable(output)}", err=True)
            is_written = True
    finally:  # A file that fails does not cost the result.
        if given["as_json"]:
            cli.echo_json({"rows": _records(frame)})
        elif not is_written:
            click.echo(frame_to_csv(frame), nl=False)
