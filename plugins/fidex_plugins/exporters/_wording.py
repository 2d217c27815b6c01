"""The words and figures that the Markdown table, the page and the notebook share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fidex_core import RuleSet, measure_texts, percent


class Figures(NamedTuple):
    """One column of a table of rules. In a first-rule list, its last entry is the default's."""

    name: str
    meaning: str
    values: list[Any]
    show: Callable[[Any], str]

    def text(self, position: int) -> str:
        value = self.values[position]
        return "n/a" if value is None else self.show(value)


_COUNT = "{:,}".format
_SHARES = [
    ("fidelity", "fidelity", "the share of them to which the model gives the same answer", percent),
    ("accuracy", "accuracy", "the share for which that answer is the true one", percent),
]
_OF_RULES = [
    ("support", "support", "the rows that meet a rule's conditions", _COUNT),
    *_SHARES,
    ("confidence", "confidence", "the model's mean probability for it", "{:.2f}".format),
]
_OF_LISTS = [
    ("support", "covers", "the rows that meet a rule's conditions", _COUNT),
    *_SHARES,
]
_REACHING = ", and for ELSE IF no earlier rule's"


def figure_columns(rules: RuleSet) -> list[Figures]:
    """Each figure that some rule prints."""
    entries, is_ordered = (
        [rule.stated for rule in rules],
        any(rule.stated is not rule for rule in rules),
    )
    entries += (rules.decided or ())[-1:]
    columns = [
        Figures(name, meaning, [getattr(entry, field, None) for entry in entries], show)
        for field, name, meaning, show in (_OF_RULES if rules.vote == "support" else _OF_LISTS)
    ]
    columns[0] = columns[0]._replace(meaning=columns[0].meaning + _REACHING * is_ordered)
    adds = [entry.rows for entry in rules.decided or ()]
    if adds and adds != columns[0].values:
        columns.append(Figures("adds", "its rows that no earlier rule covers", adds, _COUNT))
    return [column for column in columns if any(value is not None for value in column.values)]


def remarks(rules: RuleSet, position: int) -> list[str]:
    """What the question measures, then the remarks of the rule. The default has none."""
    if rules.decided and position == len(rules):
        return measure_texts(rules.decided[-1].measures)
    rule = rules[position]
    return [*measure_texts({} if rule.finding else rule.stated.measures), *rule.remarks]
