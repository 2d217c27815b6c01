"""`fidex explain`: one row's rule, with the row's own values beside it."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from fidex_core import RuleSet, Table, cli, printable


@click.command(cls=cli.Command, extractor="robust-fidex")
@cli.model_and_data
@click.option(
    "--row",
    type=click.IntRange(0),
    metavar="N",
    help="The row, counting from 0. Not needed where --from has only one.",
)
@click.option("--from", "source", type=cli.DATA, help="Take the row from this file, not DATA.")
@click.option(
    "--rules",
    "rule_file",
    type=cli.INPUT,
    help="Show this file's rules that fire and agree with the model, or else a new one.",
)
@click.option("--html", type=cli.OUTPUT, help="A page that shows the rule, on its image or text.")
@cli.json_flag
def explain(
    model: Path,
    data: Path,
    row: int | None,
    source: Path | None,
    rule_file: Path | None,
    **given: Any,
) -> None:
    """Say why the model gives one row its label.

    MODEL is a model file. DATA holds the rows that the rule is found and scored on, usually the
    training rows. The rule is also tested on made-up rows, unless you pass `--extractor fidex`.
    """
    with redirect_stdout(sys.stderr):
        saved = None if rule_file is None else RuleSet.load(rule_file)
        job = cli.Job(model, data, given, saved)
        if row is None and source is None:
            raise click.UsageError("Missing option '--row'.")
        chosen = job.chosen(source, [] if row is None else [row])
        if len(chosen) > 1:
            raise click.UsageError(f"{source} has several rows. Choose one with --row.")
        if saved is None:
            found = job.explainer.explain_rows(chosen, given["extractor"])
        else:
            found = job.explainer.explain_with(saved, chosen, given["extractor"])
    is_new = saved is None or found.basis is not saved.basis
    _echo(found, chosen, row or 0, is_new, given["as_json"])
    if given["html"]:
        found.to_html(given["html"], images=chosen if found.schema.raw.image_size else None)
        click.echo(f"Wrote {printable(given['html'])}", err=True)


def _echo(found: RuleSet, row: Table, number: int, is_new: bool, as_json: bool) -> None:
    label = found[0].label
    used = dict.fromkeys(condition.feature for rule in found for condition in rule.conditions)
    row = Table.for_schema(found.schema, row)  # the rule may cite a word that only this row has
    values = {name: row.cell(0, name) for name in used}
    if as_json:
        about = {"row": number, "label": label, "values": values, "new": is_new}
        cli.echo_json({**about, **cli.rules_as_json(found)})
        return
    lines = [f"Row {number}: the model says {found.basis.class_name(label)}"]
    lines += (
        f"  {name} is missing" if value is None else f"  {name} = {value}"
        for name, value in values.items()
    )
    notes = [f"Note: {printable(note)}" for note in found.notes]
    click.echo("\n".join([*map(printable, lines), "", *map(str, found), *notes]))
