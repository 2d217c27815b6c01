"""Rules as a table: CSV, Markdown, and the columns that the page and a notebook have too."""

import re
from typing import Any, NamedTuple

from fidex_core import RuleSet, measure_texts, percent, printable

_MEANINGS = {
    "support": "the rows that meet a rule's conditions",
    "fidelity": "the share of them to which the model gives the same answer",
    "accuracy": "the share for which that answer is the true one",
    "confidence": "the model's mean probability for it",
}
_FORMULA_STARTS = ("=", "+", "-", "@")
# What Markdown could read as markup. `<` before a space or `=` opens no tag, and `_` inside a
# word starts no emphasis, so plain rules stay readable in the source too.
_MARKUP = re.compile(r"[\\`*\[\]|~&$@]|<(?![ =])|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# Not every dialect lets a backslash escape these.
_ENTITIES = {"<": "&lt;", "&": "&amp;"}


class Figures(NamedTuple):
    """One column. In a first-rule list, its last entry is the default's."""

    name: str
    meaning: str
    values: list[Any]

    def text(self, position: int) -> str:
        value = self.values[position]
        if value is None or self.name in ("fidelity", "accuracy"):
            return percent(value)
        return f"{value:.2f}" if self.name == "confidence" else f"{value:,}"


def figure_columns(rules: RuleSet) -> list[Figures]:
    """Each figure that some rule prints."""
    entries = [*(rule.stated for rule in rules), *(rules.decided or ())[-1:]]
    rows, *shares = (
        Figures(name, meaning, [getattr(entry, name, None) for entry in entries])
        for name, meaning in _MEANINGS.items()
    )
    if rules.vote != "support":
        is_ordered = any(rule.stated is not rule for rule in rules)
        meaning = rows.meaning + ", and for ELSE IF no earlier rule's" * is_ordered
        rows, shares = Figures("covers", meaning, rows.values), shares[:2]
    adds = [entry.rows for entry in (rules.decided or ())[:-1]]
    if adds != rows.values[:-1]:
        shares.append(Figures("adds", "its rows that no lower-numbered rule covers", adds))
    return [column for column in (rows, *shares) if set(column.values) - {None}]


def remarks(rules: RuleSet, position: int) -> list[str]:
    """What the question measures, then the remarks of the rule. The default has none."""
    if rules.decided and position == len(rules):
        return measure_texts(rules.decided[-1].measures)
    rule = rules[position]
    return [*measure_texts({} if rule.finding else rule.stated.measures), *rule.remarks]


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
