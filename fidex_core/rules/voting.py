"""What a rule set answers when several of its rules fire, or none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.rules.contents import Contents
from fidex_core.rules.matching import Matcher


class Voters:
    """A rule set, ready to answer: built once, as one row costs less than reading the rules."""

    def __init__(self, contents: Contents) -> None:
        rules = contents.rules
        labels = contents.classes or [*(float(r.label) for r in rules), float(contents.default)]
        self.matcher = Matcher([rule.conditions for rule in rules], contents.schema)
        positions = {label: k for k, label in enumerate(labels)}
        # The default comes last, so that the position -1 finds it.
        self.classes = np.array([*(positions[r.label] for r in rules), positions[contents.default]])
        is_mixed = len({type(label) for label in labels}) > 1
        self.labels = np.array(labels, dtype=object if is_mixed else None)
        self._is_list, self._is_sum = contents.vote == "first", contents.vote == "sum"
        weights = range(len(rules), 0, -1) if self._is_list else [rule.votes for rule in rules]
        self._weights = np.array(weights, dtype=np.int64)

    def answers(self, rows: Table) -> NDArray[Any]:
        if self._is_sum:
            sums = np.full(len(rows), self.labels[-1])
            for rule, row in self.matcher.pairs(rows):
                np.add.at(sums, row, self.labels[rule])
            return sums
        return self.labels[self.winners(rows)]

    def winners(self, rows: Table) -> NDArray[np.intp]:
        return self.classes[self.deciding(rows)] if self._is_list else self.tally(rows)[0]

    def tally(self, rows: Table) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each row's winning class, and for rows × classes whether a rule fires."""
        votes = np.zeros((len(rows), len(self.labels)), dtype=np.int64)
        combine = np.maximum.at if self._is_list else np.add.at
        for rule, row in self.matcher.pairs(rows):
            places = row * len(self.labels) + self.classes[rule]
            combine(votes.reshape(-1), places, self._weights[rule])
        fired = votes > 0
        return np.where(fired.any(axis=1), votes.argmax(axis=1), self.classes[-1]), fired

    def deciding(self, rows: Table, winner: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
        count = len(self._weights)
        first = np.full(len(rows), count)
        if not self._is_list and winner is None:
            winner = self.tally(rows)[0]
        for rule, row in self.matcher.pairs(rows, first=self._is_list):
            wins = slice(None) if winner is None else self.classes[rule] == winner[row]
            np.minimum.at(first, row[wins], rule[wins])
        return np.where(first == count, -1, first)
