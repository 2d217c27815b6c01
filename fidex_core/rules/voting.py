"""What a rule set answers when several of its rules fire, or none."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table

if TYPE_CHECKING:
    from fidex_core.rules.ruleset import RuleSet


class Tally(NamedTuple):
    winner: NDArray[np.intp]  # per row, the position of the class
    fired: NDArray[np.bool_]  # rows × classes


def tally(rules: RuleSet, rows: Table) -> Tally:
    positions = {label: k for k, label in enumerate(rules.classes)}
    classes = np.array([positions[rule.label] for rule in rules], dtype=np.intp)
    votes = np.zeros((len(rows), len(positions)), dtype=np.int64)
    if rules.vote == "first":
        weights, combine = np.arange(len(rules), 0, -1), np.maximum.at
    else:
        weights, combine = np.array([rule.votes for rule in rules]), np.add.at
    for rule, row in rules.matches(rows):
        combine(votes.reshape(-1), row * len(positions) + classes[rule], weights[rule])
    fired = votes > 0
    return Tally(np.where(fired.any(axis=1), votes.argmax(axis=1), positions[rules.default]), fired)
