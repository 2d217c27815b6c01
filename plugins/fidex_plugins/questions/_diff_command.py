"""`fidex diff`: what changed between two models."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fidex_core import Report, RuleSet, counted, percent
from fidex_core.cli import DATA, INPUT, Command, Job, json_flag, model_flags, put_out
from fidex_plugins.questions import Disagreement

_CHANGES_LISTED = 6


@click.command(cls=Command, extractor="summary", exports=True)
@click.argument("old", type=INPUT)
@click.argument("new", type=INPUT)
@click.argument("data", type=DATA)
@model_flags
@click.option("--test", type=DATA, help="Held-out rows to report on.")
@json_flag
def diff(old: Path, new: Path, data: Path, test: Path | None, **given: Any) -> None:
    """Count the rows whose answer differs between two models, and say where they are.

    OLD and NEW are model files, of any libraries. With --target, each rule also says how often
    either model is right on its rows. --class-names says what the classes 0, 1, ... stand for.
    """
    with redirect_stdout(sys.stderr):
        both = Disagreement(Job.load(old, given), Job.load(new, given), given["class_names"])
        job = Job(both, data, given | {"class_names": None})
        rows, labels = job.held_out(test)
        found = job.explainer.extract(given["extractor"])
    report = None
    try:
        with redirect_stdout(sys.stderr):
            found = _with_tally(found, job.explainer.evaluate(found))
            report = job.explainer.evaluate(found, rows, labels)
    finally:
        put_out(found, given, report, rows=job.rows)


def _with_tally(rules: RuleSet, report: Report) -> RuleSet:
    changes = Counter({entry.label: entry.n_rows for entry in report.per_class if entry.n_rows})
    count = report.n_rows - changes.pop(Disagreement.SAME, 0)
    kinds = ", ".join(f"{n:,} {change}" for change, n in changes.most_common(_CHANGES_LISTED))
    tally = (
        f"The answer changes for {count:,} of {counted(report.n_rows, 'row')} "
        f"({percent(count / report.n_rows)}){': ' * bool(count)}{kinds}."
    )
    return replace(
        rules, notes=[tally, *rules.notes], details={**rules.details, "changes": dict(changes)}
    )
