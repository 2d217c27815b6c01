"""`fidex prove`: a gate for a retrained model."""

import json
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click

from fidex_core import FidexError, RuleError, RuleSet
from fidex_core.cli import INPUT, Command, Job, json_flag, model_and_data, put_out
from fidex_plugins.proofs._domain import OPTIONS

_TYPED_FILES = (".parquet", ".feather", ".arrow", ".npy", ".npz")


@click.command(cls=Command, exports=True)
@model_and_data
@click.option("--rules", "rule_file", type=INPUT, required=True, help="A policy, or a rule file.")
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=10,
    metavar="SECONDS",
    help="For each proof. [10]",
)
@click.option(
    "--gaps/--no-gaps",
    default=None,
    help="Let values be missing wherever the model takes that, as by default, or nowhere.",
)
@click.option(
    "--whole/--fractions",
    default=None,
    help="Keep features whole if they are in DATA, or none. By default, those stored as integers.",
)
@click.option(
    "--dummies",
    is_flag=True,
    default=None,
    help="Take the dummy columns in DATA for one choice each.",
)
@click.option(
    "--solver", default="prove", metavar="NAME", help="A plugin's solver, in place of ours."
)
@json_flag
def prove(model: Path, data: Path, rule_file: Path, timeout: float, **given: Any) -> None:
    """Prove a policy's rules and claims on every input. Exits with 1 unless all are proved.

    MODEL is a model file. DATA holds rows like those it was trained on, which tell its columns.
    """
    with redirect_stdout(sys.stderr):
        saved = RuleSet.load(rule_file) if _is_rule_file(rule_file) else None
        explainer = Job(model, data, given, saved).explainer
        rules = explainer.load_rules("policy", rule_file) if saved is None else saved
        if not len(rules) and not rules.settings.get("claims"):
            raise RuleError(f"{rule_file} holds no rules, and no claims.")
        options = {name: given[name] for name in OPTIONS if given[name] is not None}
        is_text = not any(path.suffix in _TYPED_FILES for path in (data, *data.rglob("*")))
        if is_text and "whole" not in {*options, *rules.settings}:
            options["whole"] = False  # The types of a text file are guessed from its rows.
        proofs = explainer.prove(rules, timeout, solver=given["solver"], **options)
    put_out(proofs.rules, given)
    for proof in () if given["as_json"] else proofs[len(rules) :]:
        click.echo(proof)
    names = [f"rule {k + 1}" for k in range(len(rules))]
    names += [f"claim {k + 1}" for k in range(len(proofs) - len(rules))]
    if failed := [f"{name} ({p.status})" for name, p in zip(names, proofs, strict=True) if not p]:
        more = " and more" * (len(failed) > 10)
        raise FidexError(f"Not proved: {', '.join(failed[:10])}{more}.")
    click.echo(f"Every rule{' and claim' * (len(proofs) > len(rules))} is proved.", err=True)
    if len(rules):
        click.echo("The answer where no rule fires is not judged.", err=True)


def _is_rule_file(path: Path) -> bool:
    if path.stat().st_size > 1 << 24:
        return True
    with suppress(ValueError, RecursionError, TypeError):
        return "format" in json.loads(path.read_bytes())
    return False
