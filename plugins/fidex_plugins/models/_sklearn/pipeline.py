"""A pipeline as one model: raw rows go in, and its cuts are in their units."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from fidex_core import Inputs, Predictor, Table, adapt
from fidex_plugins.models._black_box import adapt_anything
from fidex_plugins.models._estimator import (
    check_classifier,
    declared_inputs,
    unnamed_columns_allowed,
)
from fidex_plugins.models._sklearn.steps import active, through_all
from fidex_plugins.models._sklearn.uses import (
    Composite,
    Uses,
    declared_uses,
    inner_uses,
    listed,
    with_kinds,
)

Capability = TypeVar("Capability")
# The last step is shown transformed rows only to give its cuts, so a part of a wide table will do.
_MOST_INNER_CELLS = 1_000_000


def adapt_pipeline(model: Any) -> Predictor:
    check_classifier(model)
    return PipelinePredictor(model) if hasattr(model, "classes_") else adapt_anything(model)


class PipelinePredictor(Composite):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._steps = active(model.steps[:-1])
        self._last = adapt(model.steps[-1][1])
        kinds = through_all(self._steps, declared_uses(self._last.inputs), None)
        columns = _taken_by(self._steps[0]) if self._steps else self._last.inputs
        self._inputs = with_kinds(columns, kinds)
        self._dtypes = {
            j: list(use.categories)
            for j, use in listed(kinds, columns.count or 0).items()
            if use.as_dtype and use.categories
        }

    @property
    def name(self) -> str:
        return f"Pipeline({self._last.name})"

    @property
    def inputs(self) -> Inputs:
        return self._inputs

    def native(self, rows: Table) -> Any:
        """Text that reaches the last step as it is gets the categorical type of training."""
        frame = super().native(rows)
        if isinstance(frame, pd.DataFrame):
            for j, known in self._dtypes.items():
                column = frame.iloc[:, j].astype("category")
                if column.cat.categories.tolist() != known:
                    column = column.cat.set_categories(known)
                frame.isetitem(j, column)
        return frame

    def uses(self, rows: Table) -> Uses:
        with unnamed_columns_allowed():
            after = inner_uses(self._last, lambda: self._transformed(rows))
            return through_all(self._steps, after, self.native(rows.take(slice(5))))

    def capability(self, kind: type[Capability]) -> Capability | None:
        if isinstance(self, kind):
            return self
        from fidex_plugins.models._sklearn.dense import pipeline_capability

        return pipeline_capability(self, kind)

    def _transformed(self, rows: Table) -> Table:
        inputs = self._last.inputs
        stride = 1 + len(rows) * (inputs.count or len(rows.schema)) // _MOST_INNER_CELLS
        data = self.native(rows.take(slice(None, None, stride)))
        for step in self._steps:
            data = step.transform(data)
        return Table.from_data(_finite(data), inputs)


def _finite(data: Any) -> Any:
    """Some models take the infinities that a logarithm makes, but a table does not."""
    if isinstance(data, pd.DataFrame):
        return data.replace([np.inf, -np.inf], np.nan)
    is_floats = isinstance(data, np.ndarray) and data.dtype.kind == "f"
    return np.where(np.isinf(data), np.nan, data) if is_floats else data


def _taken_by(first: Any) -> Inputs:
    inputs = declared_inputs(first)
    # A function of the user's may take images, and then what it has counted is their height.
    may_take_images = isinstance(first, FunctionTransformer) and not isinstance(
        first.func, np.ufunc
    )
    return Inputs() if may_take_images and first.func and inputs.names is None else inputs
