"""What a rule set answers when several of its rules fire, or none."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Schema
from fidex_core.rules.matching import matches

if TYPE_CHECKING:
    from fidex_core.rules.rule import Rule
    from fidex_core.rules.ruleset import RuleSet


class Tally(NamedTuple):
    winner: NDArray[np.intp]  # per row, the position of the class
    fired: NDArray[np.bool_]  # rows × classes


def vote_weight(rule: Rule) -> int:
    """The binary digits of the support: 1, 2 for 2 or 3 rows, 3 for 4 to 7, and so on.

    With the support itself, one wide rule would outvote any number of narrow ones. A rule that
    covers no reference row, or is wrong at least half of the time, still beats the default.
    """
    if rule.fidelity is not None and rule.fidelity <= 0.5:
        return 1
    return int(rule.support or 1).bit_length()


def tally(rules: RuleSet, schema: Schema, values: NDArray[Any]) -> Tally:
    positions = {label: k for k, label in enumerate(rules.classes)}
    classes = np.array([positions[rule.label] for rule in rules], dtype=np.intp)
    votes = np.zeros((len(values), len(positions)), dtype=np.int64)
    if rules.vote == "first":
        weights, combine = np.arange(len(rules), 0, -1), np.maximum.at
    else:
        weights, combine = np.array([vote_weight(rule) for rule in rules]), np.add.at
    for rule, row in matches([rule.conditions for rule in rules], schema, values):
        combine(votes.reshape(-1), row * len(positions) + classes[rule], weights[rule])
    fired = votes > 0
    return Tally(np.where(fired.any(axis=1), votes.argmax(axis=1), positions[rules.default]), fired)
