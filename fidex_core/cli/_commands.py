"""`fidex rules`, `explain`, `evaluate` and `show`.

Each imports the readers only when it runs, so that --help stays quick. While a model is at work,
whatever its library prints goes to stderr: stdout holds the result alone.
"""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fidex_core._text import listing
from fidex_core.cli import _flags as flags
from fidex_core.cli import _results as results
from fidex_core.cli._data_flags import data_flags
from fidex_core.errors import FidexError, OptionError
from fidex_core.model.extractors import RuleExtractor, build_extractor, build_postprocessor
from fidex_core.rules.ruleset import RuleSet

_model = click.argument("model", type=flags.INPUT)
_data = click.argument("data", type=flags.INPUT)


@click.command(cls=flags.Command)
@_model
@_data
@click.option("--test", type=flags.INPUT, help="Held-out rows to report on.")
@flags.limit
@flags.as_json
@flags.outputs
@flags.artifacts
@flags.global_search
@flags.model
@data_flags
def rules(model: Path, data: Path, test: Path | None, **given: Any) -> None:
    """Find rules for what the whole model does.

    MODEL is a model file; `fidex plugins` lists the kinds. DATA holds the rows that rules are
    found and scored on, usually the training rows: CSV or TSV (gzipped too), Parquet, .npy or .npz.
    """
    from fidex_core.cli._job import Job

    results.check_outputs(given, [model, data, test])
    with redirect_stdout(sys.stderr):
        extractor = _extractor(given)
        job = Job(model, data, given)
        held_out = job.held_out(test)
        found = job.explainer.extract(extractor)
        if given["output"]:
            # The model may still fail on a held-out row, and that must not lose the search.
            found.save(given["output"])
        report = job.explainer.evaluate(found, *held_out)
        failures = results.write_outputs(found, given, report, job.rows)
    results.echo_rules(found, report, given)
    _fail_on(failures)


@click.command(cls=flags.Command)
@_model
@_data
@click.option(
    "--row", type=click.IntRange(0), required=True, metavar="N", help="The row, counting from 0."
)
@click.option("--from", "source", type=flags.INPUT, help="Take the row from this file, not DATA.")
@click.option(
    "--rules",
    "rule_file",
    type=flags.INPUT,
    help="Show this file's rules that fire and agree with the model, or else a new one.",
)
@flags.as_json
@flags.local_search
@flags.model
@data_flags
def explain(
    model: Path, data: Path, row: int, source: Path | None, rule_file: Path | None, **given: Any
) -> None:
    """Say why the model gives one row its label.

    MODEL is a model file. DATA holds the rows that the rule is found and scored on, usually the
    training rows: CSV or TSV (gzipped too), Parquet, .npy or .npz.
    """
    from fidex_core.cli._explanation import echo_explanation
    from fidex_core.cli._job import Job

    with redirect_stdout(sys.stderr):
        extractor = _extractor(given)
        saved = None if rule_file is None else RuleSet.load(rule_file)
        job = Job(model, data, given, saved)
        rows = job.rows if source is None else job.unlabelled(source)
        if row >= len(rows):
            raise OptionError(
                f"There is no row {row}: {source or data} has the rows 0 to {len(rows) - 1}."
            )
        chosen = rows.take([row])
        if saved is None:
            found = job.explainer.explain_rows(chosen, extractor)
        else:
            found = job.explainer.explain_with(saved, chosen, extractor)
    is_new = saved is None or found.basis is not saved.basis
    echo_explanation(found, chosen, row, is_new, given["as_json"])


@click.command(cls=flags.Command)
@_model
@_data
@click.option(
    "--rules", "rule_file", type=flags.INPUT, required=True, help="The rule file to measure."
)
@flags.as_json
@flags.model
@data_flags
def evaluate(model: Path, data: Path, rule_file: Path, **given: Any) -> None:
    """Measure how well saved rules stand in for the model.

    MODEL is a model file. DATA holds the rows to measure on, usually held-out ones.
    """
    from fidex_core.cli._job import Job

    with redirect_stdout(sys.stderr):
        saved = RuleSet.load(rule_file)
        job = Job(model, data, given, saved, prefer_test=True)
        report = replace(job.explainer.evaluate(saved), on_reference_rows=False)
    if given["as_json"]:
        results.echo_json({"report": report.to_dict()})
    else:
        click.echo(str(report))


@click.command(cls=flags.Command)
@click.argument("rule_file", metavar="RULES", type=flags.INPUT)
@flags.limit
@flags.as_json
@flags.outputs
def show(rule_file: Path, **given: Any) -> None:
    """Print a rule file, or write it in other formats. Needs no model."""
    results.check_outputs(given, [rule_file])
    saved = RuleSet.load(rule_file)
    failures = results.write_outputs(saved, given)
    results.echo_rules(saved, None, given)
    _fail_on(failures)


def _extractor(given: Mapping[str, Any]) -> RuleExtractor:
    """The extractor inside its post-processors. Only flags that were given become options."""
    wrappers = given.get("postprocessors", ())
    owners = {name.replace("-", "_"): name for name in (*wrappers, given["extractor"])}
    options: dict[str, dict[str, Any]] = {name: {} for name in owners.values()}
    own = options[given["extractor"]]
    own |= {name: given[name] for name in flags.SEARCH_OPTIONS if given.get(name) is not None}
    for key, value in given["options"].items():
        owner, _, name = key.rpartition(".")
        if owner and owner not in owners:
            raise OptionError(
                f"--option {key} is for {owner!r}, but this run has only {listing(options)}. "
                "Add it with --postprocessor."
            )
        taken = options[owners[owner]] if owner else own
        if name in taken:
            raise OptionError(f"{name} is given twice: by --option and by its own flag.")
        taken[name] = value
    extractor = build_extractor(given["extractor"], own)
    for name in wrappers:
        extractor = build_postprocessor(name, extractor, options[name])
    return extractor


def _fail_on(failures: list[str]) -> None:
    if failures:
        raise FidexError(" ".join(failures))
