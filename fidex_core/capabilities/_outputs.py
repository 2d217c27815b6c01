"""The number before a model's decision, and models that make no decision."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from fidex_core.data.table import Table
from fidex_core.model.column_map import ColumnMap
from fidex_core.model.predictor import Predictor


class RawOutput(ABC):
    """The capability of giving one number a row: a regressor's prediction, or a margin.

    A classifier with probabilities need not offer it: its `scores` serve.
    """

    description = "a number for each row"

    @abstractmethod
    def raw_output(self, rows: Table) -> ArrayLike:
        """One number a row, from the model's own `predict`."""

    def through(self, columns: ColumnMap) -> Any:
        """The same number, for the raw rows of a pipeline."""
        return _CarriedOutput(self, columns)


class _CarriedOutput(RawOutput):
    def __init__(self, last: RawOutput, columns: ColumnMap) -> None:
        self._last, self._columns = last, columns

    def raw_output(self, rows: Table) -> ArrayLike:
        return self._last.raw_output(self._columns.transform(rows))


class Regressor(Predictor, RawOutput):
    """A model that has no classes, and predicts a number."""

    @property
    def classes(self) -> Sequence[Any]:
        return ()

    def predict(self, rows: Table) -> ArrayLike:
        return self.raw_output(rows)
