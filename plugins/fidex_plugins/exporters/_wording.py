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
    ("rows", "decides", "the rows for which a rule is the first to fire", _COUNT),
    *_SHARES,
]


def figure_columns(rules: RuleSet) -> list[Figures]:
    """Each figure that some rule has. In a first-rule list, they count the rows that it decides."""
    columns = (
        Figures(name, meaning, [getattr(entry, field) for entry in rules.decided or rules], show)
        for field, name, meaning, show in (_OF_LISTS if rules.decided else _OF_RULES)
    )
    return [column for column in columns if any(value is not None for value in column.values)]


def remarks(rules: RuleSet, position: int) -> list[str]:
    """What the question measures, then the remarks of the rule. The default has none."""
    measured = measure_texts((rules.decided or rules)[position].measures)
    return measured if position == len(rules) else [*measured, *rules[position].remarks]
