"""JSON Lines: a reader of rows, and an exporter of rules."""

import json
from pathlib import Path

import pandas as pd

from fidex_core import RuleSet


def read_rows(path: Path) -> pd.DataFrame:
    return pd.read_json(path, lines=True, convert_dates=False, precise_float=True)


def write_rules(rules: RuleSet) -> str:
    records = ({"rule": rule.text, "fidelity": rule.fidelity} for rule in rules)
    return "".join(f"{json.dumps(record)}\n" for record in records)
