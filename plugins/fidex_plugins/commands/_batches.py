"""`fidex reasons` and `fidex contrast`: a table with a few lines for each row of a file."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from fidex_core import OptionError, Table, printable, write_atomically
from fidex_core.cli import DATA, NAMES, OUTPUT, Command, Job, echo_json, json_flag, model_and_data
from fidex_plugins.exporters.tables import frame_to_csv


def _batch_flags(command: Any) -> Any:
    for flag in (
        json_flag,
        click.option(
            "-o", "--output", type=OUTPUT, help="The CSV file to write. By default it is printed."
        ),
        click.option(
            "--row",
            "rows",
            type=click.IntRange(0),
            multiple=True,
            metavar="N",
            help="Only this row, counting from 0. Repeatable.",
        ),
        click.option("--from", "source", type=DATA, help="Take the rows from this file, not DATA."),
        model_and_data,
    ):
        command = flag(command)
    return command


@click.command(cls=Command)
@_batch_flags
@click.option("--top", type=click.IntRange(0), default=4, metavar="N", help="0 lists all. [4]")
@click.option("--background", type=DATA, help="Compare with the rows of this file, not DATA.")
@click.option("--importance", is_flag=True, help="Rank the features over the rows instead.")
def reasons(top: int, background: Path | None, importance: bool, **given: Any) -> None:
    """For each row, list the features that pushed the model to its answer, as CSV.

    MODEL is a model file. DATA holds the rows to compare with, usually the training rows.
    """

    def find(job: Job, rows: Table) -> Any:
        others = background and job.chosen(background)
        if importance:
            return job.explainer.importance(rows, others)
        return job.explainer.reasons(rows, top or None, others)

    _tabulate(given, find)


@click.command(cls=Command)
@_batch_flags
@click.option("--to", "wanted", metavar="CLASS", help="The class to reach. By default, any other.")
@click.option("--fixed", help="Features that keep their values.", **NAMES)
@click.option("--changeable", help="The only features that may change.", **NAMES)
@click.option(
    "--limits",
    multiple=True,
    metavar="NAME=LIMIT",
    help="increase, decrease, LOW..HIGH, or values as {A,B}. Repeatable.",
)
@click.option("--costs", multiple=True, metavar="NAME=COST", help="Of a change. Repeatable. [1]")
@click.option(
    "--margin", type=float, default=0, metavar="SCORE", help="How far past the threshold. [0]"
)
@click.option("-n", "--n", type=click.IntRange(1), default=1, metavar="N", help="Ways a row. [1]")
@click.option(
    "--timeout", type=click.FloatRange(0), default=10, metavar="SECONDS", help="For each row. [10]"
)
def contrast(wanted: str | None, limits: list[str], costs: list[str], **given: Any) -> None:
    """For each row, list the fewest changes that get it another answer, as CSV.

    MODEL is a model file. DATA holds rows like those it was trained on.
    """
    options = {name: given.pop(name) for name in ("fixed", "changeable", "margin", "n", "timeout")}
    options |= {"limits": dict(map(_limit, limits)), "costs": dict(map(_cost, costs))}

    def find(job: Job, rows: Table) -> Any:
        return job.explainer.contrast_rows(rows, target=wanted, **options).drop(columns="changes")

    _tabulate(given, find)


def _cost(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise OptionError(f"--costs is {text!r}. Expected NAME=COST, such as debt=2.") from None


def _limit(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise OptionError(f"--limits is {text!r}. Expected NAME=LIMIT, such as age=increase.")
    if value.lower() in ("increase", "decrease"):
        return name, value
    if ".." in value:
        return name, tuple(end.strip() or None for end in value.split(".."))
    is_set = value.startswith("{") and value.endswith("}")
    listed = NAMES["callback"](None, None, [value[1:-1] if is_set else value]) or []
    return name, set(listed) if is_set else listed


def _records(frame: Any) -> list[dict[str, Any]]:
    """pandas knows how to write each type as JSON, but rounds floats to ten decimals."""
    records = json.loads(frame.to_json(orient="records", date_format="iso", default_handler=str))
    for record, exact in zip(records, frame.to_dict("records"), strict=True):
        record.update({name: exact[name] for name in record if isinstance(record[name], float)})
    return records


def _tabulate(given: dict[str, Any], find: Callable[[Job, Table], Any]) -> None:
    with redirect_stdout(sys.stderr):
        job = Job(given["model"], given["data"], given)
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
            echo_json({"rows": _records(frame)})
        elif not is_written:
            click.echo(frame_to_csv(frame), nl=False)
