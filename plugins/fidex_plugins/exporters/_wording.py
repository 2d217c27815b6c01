"""The words and figures that the Markdown table, the page and the notebook share."""

from collections.abc import Callable, Sequence
from typing import Any

from fidex_core import Rule, percent

_FORMATS: dict[str, Callable[[Any], str]] = {
    "support": "{:,}".format,
    "fidelity": percent,
    "accuracy": percent,
    "confidence": "{:.2f}".format,
}


def figure_columns(rules: Sequence[Rule]) -> dict[str, list[str]]:
    """Each figure that some rule has, printed for all the rules."""
    columns = {}
    for name, show in _FORMATS.items():
        values = [getattr(rule, name) for rule in rules]
        if any(value is not None for value in values):
            columns[name] = ["n/a" if value is None else show(value) for value in values]
    return columns


def premise(rule: Rule) -> str:
    return " AND ".join(map(str, rule.conditions)) or "TRUE"


def remarks(rule: Rule) -> list[str]:
    """The extractor's verdict, the targets that it missed, and its notes."""
    verdict = [rule.status] if rule.status else []
    return [*verdict, *(f"missed: {miss}" for miss in rule.missed), *rule.notes]
