"""Searches that query the model, run side by side so that they share its batches.

A search is a generator. It yields the rows that it wants labelled, and is sent the answers.
"""

from collections.abc import Generator, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from fidex_core import Reference, Table
from fidex_plugins.search.robust.bins import Floats, Index

Result = TypeVar("Result")
Answers = tuple[Index, Floats | None]
Steps = Generator[Table, Answers, Result]


class OutOfCalls(Exception):
    pass


class Queries:
    """One search's account: it may put `left` more rows to the model, which has got `asked`."""

    def __init__(self, left: float) -> None:
        self.left, self.asked = left, 0
        self._known: dict[int, tuple[int, Any]] = {}

    def ask(self, rows: Table) -> Steps[Answers]:
        self._spend(len(rows))
        self.asked += len(rows)
        return (yield rows) if len(rows) else (np.empty(0, dtype=np.intp), None)

    def ask_once(self, inputs: Table) -> Steps[Answers]:
        """The same for raw inputs, of which the model gets none twice."""
        self._spend(len(inputs))
        keys = input_keys(inputs)
        if new := {key: i for i, key in enumerate(keys) if key not in self._known}:
            self.asked += len(new)
            labels, scores = yield inputs.take(list(new.values()))
            for i, key in enumerate(new):
                self._known[key] = labels[i], None if scores is None else scores[i]
        said, scored = ([self._known[key][k] for key in keys] for k in (0, 1))
        has_scores = bool(keys) and scored[0] is not None
        return np.array(said, dtype=np.intp), np.array(scored) if has_scores else None

    def _spend(self, count: int) -> None:
        if count > self.left:
            raise OutOfCalls
        self.left -= count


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
        batch = _joined(list(asked.values()))
        is_table = reference.made_up.parts is None  # whose search has no use for scores
        labels, scores = (reference.predict(batch), None) if is_table else reference.ask(batch)
        spans = pairwise(np.cumsum([0, *map(len, asked.values())]))
        answers = {
            i: (labels[start:end], None if scores is None else scores[start:end])
            for i, (start, end) in zip(asked, spans, strict=True)
        }


def input_keys(inputs: Table) -> list[int]:
    """Equal for equal inputs, also across tables that give one text different codes."""
    if inputs.is_sparse:
        cells = inputs.sparse.sorted_indices()
        spans = (slice(*ends) for ends in pairwise(cells.indptr))
        return [hash((cells.indices[i].tobytes(), cells.data[i].tobytes())) for i in spans]
    coded = _categories([inputs])
    numbers = np.delete(inputs.values, list(coded), axis=1) if coded else inputs.values
    rows = zip(numbers, *coded.values(), strict=True)
    return [hash((row.tobytes(), *map(repr, texts))) for row, *texts in rows]


def _joined(tables: Sequence[Table]) -> Table:
    first = tables[0]
    if len(tables) == 1 or first.is_sparse:
        return reduce(Table.joined, tables)
    values = np.concatenate([table.values for table in tables])
    if any(table.schema is not first.schema for table in tables):
        coded = _categories(tables)
        first = first.knowing({j: (c for c in own if c is not None) for j, own in coded.items()})
        for j, cells in coded.items():
            values[:, j] = [first.schema.features[j].codes.get(cell, np.nan) for cell in cells]
    return first.with_values(values)


def _categories(tables: Sequence[Table]) -> dict[int, list[Any]]:
    """For each column of categories or text, its cells in all these tables."""
    schema = tables[0].schema
    return {
        j: [c for t in tables for c in t.schema.features[j].categories_at(t.values[:, j], None)]
        for j, feature in enumerate(() if schema.all_numbers else schema.features)
        if feature.kind == "category"
    }
