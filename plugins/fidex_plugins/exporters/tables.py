"""Rules as a table: CSV or Markdown."""

import re
from typing import Any

from fidex_core import RuleSet, printable
from fidex_plugins.exporters._wording import figure_columns, remarks

_FORMULA_STARTS = ("=", "+", "-", "@")
# What Markdown could read as markup. `<` before a space or `=` opens no tag, and `_` inside a
# word starts no emphasis, so plain rules stay readable in the source too.
_MARKUP = re.compile(r"[\\`*\[\]|~&$@]|<(?![ =])|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# Not every dialect lets a backslash escape these.
_ENTITIES = {"<": "&lt;", "&": "&amp;"}


def to_csv(rules: RuleSet) -> str:
    return frame_to_csv(rules.to_frame())


def frame_to_csv(frame: Any) -> str:
    cells = frame.reset_index(drop=True).rename(columns=_spreadsheet_cell)
    for name in cells.select_dtypes(exclude=["number", "bool"]):
        cells[name] = cells[name].astype(object).map(_spreadsheet_cell, na_action="ignore")
    return str(cells.to_csv(index=False, lineterminator="\n"))


def _spreadsheet_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def to_markdown(rules: RuleSet) -> str:
    figures, positions = figure_columns(rules), range(len(rules))
    columns = {
        "#": [str(position + 1) for position in positions],
        "If": [rule.premise if not rule.after else f"ELSE IF {rule.premise}" for rule in rules],
        "Then": [rule.conclusion for rule in rules],
        **{column.name.capitalize(): list(map(column.text, positions)) for column in figures},
    }
    alignments = ["---:", "---", "---", *["---:"] * len(figures)]
    said = ["; ".join(remarks(rules, position)) for position in positions]
    if any(said):
        columns["Remarks"] = said
        alignments.append("---")
    body = (map(_markdown_text, row) for row in zip(*columns.values(), strict=True))
    table = "\n".join(f"| {' | '.join(row)} |" for row in (columns, alignments, *body))
    closing = map(_markdown_text, rules.closing_lines)
    tables = [table] * bool(rules or rules.classes)
    return "\n\n".join([_markdown_text(rules.heading), *tables, *closing]) + "\n"


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), printable(text))
