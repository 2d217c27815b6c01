"""Searches that query the model, run side by side so that they share its batches.

A search is a generator. It yields the rows that it wants labelled, and is sent the answers.
"""

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from fidex_core import Reference, Table
from fidex_plugins.search.robust.bins import Floats, Index

Result = TypeVar("Result")
Steps = Generator[Table, tuple[Index, Floats | None], Result]

# Margins keep this far from 0, which is all that a model without scores gives them.
LEAST_MARGIN = 0.25


class Queries:
    """One search's questions about the `label`. The model gets no input twice."""

    def __init__(self, reference: Reference, label: int) -> None:
        self._label, self._margins, scores = label, dict[int, float](), reference.scores
        # A forest's share of 0 is hardly less than one tree's vote.
        self._floor = 0 if scores is None else max(scores[scores > 0].min() / 2, 1e-30)
        # No rows, but the codes of all texts so far, so that equal inputs hash alike.
        self._known: list[Table] = []

    @property
    def asked(self) -> int:
        return len(self._margins)

    def ask(self, *tables: Table) -> Steps[Floats]:
        """The label's log odds against its best rival, above 0 just where the model gives it."""
        inputs = Table.joined(*self._known, *(table.model_input for table in tables))
        keys, self._known = inputs.hashes(), [inputs.take([])]
        if new := {key: i for i, key in enumerate(keys) if key not in self._margins}:
            labels, scores = yield inputs.take(list(new.values()))
            odds = np.zeros(len(new))
            if scores is not None:
                logs = np.log(scores.clip(0) + self._floor)
                odds = logs[:, self._label] - np.delete(logs, self._label, 1).max(1, initial=-99)
            # The label decides: a question may set its threshold elsewhere than at even odds.
            signs = np.where(labels == self._label, 1, -1)
            margins = signs * ((signs * odds).clip(0) + LEAST_MARGIN)
            self._margins.update(zip(new, margins.tolist(), strict=True))
        return np.array([self._margins[key] for key in keys])


def run_together(reference: Reference, searches: Sequence[Steps[Result]]) -> list[Result]:
    """The result of each search. Each round puts what they all ask to the model in one batch."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(searches)))
    while True:
        asked: dict[int, Table] = {}
        for i, answer in answers.items():
            try:
                asked[i] = searches[i].send(answer)
            except StopIteration as end:
                results[i] = end.value
        if not asked:
            return [results[i] for i in range(len(searches))]
        labels, scores = reference.ask(Table.joined(*asked.values()))
        spans = pairwise(np.cumsum([0, *map(len, asked.values())]))
        answers = {
            i: (labels[start:end], None if scores is None else scores[start:end])
            for i, (start, end) in zip(asked, spans, strict=True)
        }
