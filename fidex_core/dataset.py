"""The rows that figures are counted on, whether they are in memory or in a Dask frame.

`partitioned` needs Dask, so it is imported only once such a frame has been seen.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from fidex_core.data.containers import is_partitioned
from fidex_core.data.table import Table
from fidex_core.errors import DataError, warn
from fidex_core.evaluation.report import Report, measure
from fidex_core.model.extractors import LocalExtractor, RuleExtractor
from fidex_core.model.labelling import Answers
from fidex_core.model.predictor import Predictor
from fidex_core.model.reference import Reference
from fidex_core.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from fidex_core.partitioned.search import LargeTable


class InMemory:
    """Rows that are all in the `reference`. A `LargeTable` does the same for a Dask frame.

    `given` are the reference rows as they came, and `digests` identify a frame's partitions.
    """

    digests: frozenset[str] = frozenset()

    def __init__(self, reference: Reference, given: Any) -> None:
        self.reference, self.given, self.n_rows = reference, given, len(reference.rows)

    def extract(self, extractor: RuleExtractor) -> RuleSet:
        return extractor.extract(self.reference)

    def explain(self, extractor: LocalExtractor, rows: Table) -> RuleSet:
        return extractor.explain(self.reference, rows)

    def scored(self, rules: RuleSet) -> RuleSet:
        """Rules that are scored on `reference`, with figures that are counted on all rows."""
        return rules

    def evaluate(self, rules: RuleSet, y: Any) -> Report:
        reference = self.reference
        answers = reference.answers if y is None else reference._answers_for(reference.rows, y)
        # An extractor may name the reference rows that it never saw.
        if "held_out" in rules.artifacts and rules.basis is reference.basis:
            held = rules.artifacts["held_out"]
            measures = {name: values[held] for name, values in answers.measures.items()}
            truth = None if answers.truth is None else answers.truth[held]
            answers = Answers(answers.rows.take(held), answers.labels[held], None, truth, measures)
        return measure(rules, reference, answers)

    def rows_at(self, numbers: Sequence[int]) -> Table:
        return self.reference.rows.take(list(numbers))


Dataset: TypeAlias = "InMemory | LargeTable"


def open_dataset(
    predictor: Predictor,
    X: Any,
    y: Any,
    read: Callable[[Any], Table],
    refer: Callable[[Predictor, Table, Any], Reference],
    n_jobs: int,
    seed: int,
) -> Dataset:
    """`read` makes a table of rows like `X`, and `refer` the reference of a model and a table."""
    if is_partitioned(X):
        from fidex_core.partitioned import frames, search

        return search.LargeTable(frames.Partitions(X, y, n_jobs), predictor, read, refer, seed)
    return InMemory(refer(predictor, read(X), y), X)


def report(data: Dataset, rules: RuleSet, X: Any, y: Any) -> Report:
    """The report on the rows `X`, or else on those of `data`."""
    reference = data.reference
    if X is None:
        return data.evaluate(rules, y)
    if is_partitioned(X):
        from fidex_core.partitioned import search

        return search.evaluate(rules, reference, X, y, data.digests)
    return measure(rules, reference, reference._answers_for(rows_like(data, X), y))


def rows_like(data: Dataset, X: Any) -> Table:
    rows = data.reference.rows.conform(X)
    if not len(rows):
        raise DataError("The data has no rows.")
    return rows


def row_like(data: Dataset, row: Any) -> Table:
    table = rows_like(data, row)
    if len(table) != 1:
        raise DataError(f"Expected one row, but got {len(table)}. Use explain_rows for many.")
    return table


def sampled(data: Dataset, method: str, needs_classes: bool = True) -> Reference:
    """The reference, for a method of `Explainer` that does not go through all of a Dask frame."""
    if needs_classes:
        data.reference.predictor.need_classes(method)
    _warn_of_sample(method, len(data.reference.rows), data.n_rows, "for its reference rows")
    return data.reference


def held_out(data: Dataset, method: str, X: Any, y: Any = None) -> tuple[Table, Any]:
    """The rows of `X` and their labels, or a sample if they are a Dask frame."""
    if is_partitioned(X):
        from fidex_core.partitioned import frames, search

        X, y, count = frames.sample_of(X, y, search.MOST_ROWS, data.reference.random_state)
        _warn_of_sample(method, len(X), count, "of X_test")
    return rows_like(data, X), y


def _warn_of_sample(method: str, size: int, count: int, which: str) -> None:
    if size < count:
        warn(f"{method} takes a sample of {size:,} of the {count:,} rows {which}.")
