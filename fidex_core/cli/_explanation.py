"""Printing one row's explanation, with the row's own values beside the rule."""

import datetime
import math

import click
import numpy as np

from fidex_core._text import printable
from fidex_core.cli._results import echo_json, rules_as_json
from fidex_core.data.schema import Plain
from fidex_core.data.table import Table
from fidex_core.rules.ruleset import RuleSet


def echo_explanation(found: RuleSet, row: Table, number: int, is_new: bool, as_json: bool) -> None:
    label = found[0].label
    used = dict.fromkeys(condition.feature for rule in found for condition in rule.conditions)
    values = {name: _cell(row, name) for name in used}
    if as_json:
        about = {"row": number, "label": label, "values": values, "new": is_new}
        echo_json({**about, **rules_as_json(found)})
        return
    lines = [f"Row {number}: the model says {found.basis.class_name(label)}"]
    lines += (
        f"  {name} is missing" if value is None else f"  {name} = {value}"
        for name, value in values.items()
    )
    notes = [f"Note: {printable(note)}" for note in found.notes]
    click.echo("\n".join([*map(printable, lines), "", *map(str, found), *notes]))


def _cell(row: Table, name: str) -> Plain | None:
    j = row.schema.position(name)
    feature, value = row.schema.features[j], row.values[0, j]
    if math.isnan(value):
        return None
    if feature.kind == "category":
        return feature.categories[int(value)]
    if feature.kind == "date":
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=int(value))
        return str(moment).removesuffix(" 00:00:00")
    if value == np.floor(value) and abs(float(value)) < 2**53:
        return int(value)
    return float(str(value))  # by way of text, a float32 keeps its short form
