"""`fidex summarize`, `rules`, `evaluate` and `show`.

While a model is at work, whatever its library prints goes to stderr: stdout holds the result alone.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from fidex_core import Explainer, RuleSet, Table, cli

_MOST_AUDITED = 300
_test_flag = click.option("--test", type=cli.DATA, help="Held-out rows to report on.")
_groups_flag = click.option(
    "--groups", help="Features by whose values to audit the rules.", **cli.NAMES
)


@click.command(cls=cli.Command, extractor="summary", exports=True)
@cli.model_and_data
@_test_flag
@_groups_flag
@cli.json_flag
def summarize(**given: Any) -> None:
    """Say what the whole model does, in a short list of short rules.

    MODEL is a model file, and DATA holds the rows that rules are found and scored on, usually the
    training rows. `fidex plugins` lists the kinds of both.
    """
    _extract(given)


@click.command(cls=cli.Command, extractor="fidexglo", exports=True)
@cli.model_and_data
@_test_flag
@cli.json_flag
def rules(**given: Any) -> None:
    """Find rules that explain every row, as many as that takes.

    MODEL is a model file, and DATA holds the rows that rules are found and scored on, usually the
    training rows. `fidex plugins` lists the kinds of both.
    """
    _extract(given)


def _extract(given: Mapping[str, Any]) -> None:
    with redirect_stdout(sys.stderr):
        job = cli.Job(given["model"], given["data"], given)
        is_recorded = given["model"] is None and given["test"] is not None
        judge = cli.Job(None, given["test"], given) if is_recorded else job
        rows, labels = (None, None) if is_recorded else job.held_out(given["test"])
        if isinstance(rows, Table):
            job.explainer.reference.predict(rows)  # a row that the model refuses costs no search
        for name in given.get("groups") or ():
            job.explainer.reference.made_up.positions(name)
        found = job.explainer.extract(given["extractor"])
    report = audit = None
    try:
        with redirect_stdout(sys.stderr):
            report = judge.explainer.evaluate(found, rows, labels)
            report = replace(report, on_reference_rows=False) if is_recorded else report
            # The page of a summary compares the use of features, where that is quick.
            raw = job.rows.schema.raw
            is_small = len(raw) <= _MOST_AUDITED and job.explainer.predictor.is_live
            if given.get("groups") or (
                "groups" in given and "html" in given["exports"] and is_small and found.classes
            ):
                held_out = () if report.on_reference_rows else (rows, labels)
                audit = job.explainer.audit(found, *held_out, groups=given["groups"])
    finally:
        cli.put_out(found, given, report, rows=job.rows, audit=audit)
    if audit is not None and given["groups"] and not given["as_json"]:
        click.echo(f"\n{audit}")


@click.command(cls=cli.Command)
@cli.model_and_data
@click.option(
    "--rules", "rule_file", type=cli.INPUT, required=True, help="The rule file to measure."
)
@cli.json_flag
def evaluate(**given: Any) -> None:
    """Measure how well saved rules stand in for the model.

    MODEL is a model file. DATA holds the rows to measure on, usually held-out ones.
    """
    _measure(given, "report", Explainer.evaluate)


@click.command(cls=cli.Command)
@cli.model_and_data
@click.option("--rules", "rule_file", type=cli.INPUT, required=True, help="The rule file to audit.")
@_groups_flag
@cli.json_flag
def audit(**given: Any) -> None:
    """Compare how saved rules and the model use each feature, and how they treat groups.

    MODEL is a model file. DATA holds the rows to measure on, usually held-out ones.
    """
    _measure(given, "audit", partial(Explainer.audit, groups=given["groups"]))


def _measure(given: Mapping[str, Any], key: str, measure: Callable[..., Any]) -> None:
    with redirect_stdout(sys.stderr):
        saved = RuleSet.load(given["rule_file"])
        job = cli.Job(given["model"], given["data"], given, saved, prefer_test=True)
        found = replace(measure(job.explainer, saved), on_reference_rows=False)
    if given["as_json"]:
        cli.echo_json({key: found.to_dict()})
    else:
        click.echo(str(found))


@click.command(cls=cli.Command, exports=True)
@click.argument("rule_file", metavar="RULES", type=cli.INPUT)
@cli.json_flag
def show(rule_file: Path, **given: Any) -> None:
    """Print a rule file, or write it in other formats. Needs no model."""
    cli.put_out(RuleSet.load(rule_file), given)
