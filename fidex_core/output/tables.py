"""Rules as a table: a pandas frame, CSV or Markdown."""

import re
from typing import Any

import pandas as pd

from fidex_core.output.wording import figure_columns, premise, remarks
from fidex_core.rules.ruleset import RuleSet
from fidex_core.rules.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")
# What Markdown could read as markup. `<` before a space or `=` opens no tag, and `_` inside a
# word starts no emphasis, so plain rules stay readable in the source too.
_MARKUP = re.compile(r"[\\`*\[\]|~&$@]|<(?![ =])|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# Not every dialect lets a backslash escape these.
_ENTITIES = {"<": "&lt;", "&": "&amp;"}


def to_frame(rules: RuleSet) -> pd.DataFrame:
    def column(field: str, dtype: Any) -> pd.Series:
        return pd.Series([getattr(rule, field) for rule in rules], dtype=dtype)

    is_counted = all(rule.support is not None for rule in rules)
    return pd.DataFrame(
        {
            "rule": column("text", str),
            "label": column("label", None),
            "n_conditions": pd.Series([len(rule.conditions) for rule in rules], dtype="int64"),
            "support": column("support", "int64" if is_counted else "Int64"),
            "fidelity": column("fidelity", float),
            "accuracy": column("accuracy", float),
            "confidence": column("confidence", float),
            "status": pd.Series([rule.status or "" for rule in rules], dtype=str),
            "missed": pd.Series(["; ".join(rule.missed) for rule in rules], dtype=str),
        }
    )


def to_csv(rules: RuleSet) -> str:
    frame = to_frame(rules)
    for name in ("label", "status", "missed"):
        frame[name] = frame[name].map(_spreadsheet_cell)
    return str(frame.to_csv(index=False, lineterminator="\n"))


def _spreadsheet_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def to_markdown(rules: RuleSet) -> str:
    figures = figure_columns(rules)
    columns = {
        "#": [str(number) for number in range(1, len(rules) + 1)],
        "If": [premise(rule) for rule in rules],
        "Then": [rules.basis.class_name(rule.label) for rule in rules],
        **{name.capitalize(): cells for name, cells in figures.items()},
    }
    alignments = ["---:", "---", "---", *["---:"] * len(figures)]
    if any(map(remarks, rules)):
        columns["Remarks"] = ["; ".join(remarks(rule)) for rule in rules]
        alignments.append("---")
    body = (map(_markdown_text, row) for row in zip(*columns.values(), strict=True))
    table = "\n".join(f"| {' | '.join(row)} |" for row in (columns, alignments, *body))
    closing = map(_markdown_text, rules._closing_lines())
    return "\n\n".join([_markdown_text(rules._heading()), table, *closing]) + "\n"


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), printable(text))
