"""A pipeline as one model: raw rows go in, and all that it offers is in their units."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from fidex_core import ColumnMap, Inputs, Predictor, Table, adapt
from fidex_plugins.models._estimator import (
    Reading,
    check_fitted,
    declared_inputs,
    is_regressor,
    unnamed_columns_allowed,
)
from fidex_plugins.models._function import adapt_anything
from fidex_plugins.models.sklearn.composite import Behind, Composite
from fidex_plugins.models.sklearn.derived import derive
from fidex_plugins.models.sklearn.steps import VECTORIZERS, StepTracer, active, raw_columns, widened


def adapt_pipeline(model: Any, categories: Any = None) -> Predictor:
    """`categories` is the option of a last step that stores only their codes."""
    check_fitted(model)
    if not is_regressor(model) and not hasattr(model, "classes_"):
        return adapt_anything(model)
    return PipelinePredictor(model, {} if categories is None else {"categories": categories})


class PipelinePredictor(Composite):
    _rows: Table | None = None

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        super().__init__(model)
        self._steps = active(model.steps[:-1])
        self._last = adapt(model.steps[-1][1], options=options)
        inputs = _taken_by(self._steps[0]) if self._steps else self._last.inputs
        tracer = StepTracer()
        if inputs.count:
            columns = tracer.chain(self._steps, raw_columns(inputs.count, None), None)
            if not all(column.hidden_by for column in columns):
                tracer.kinds.read_by(self._last.inputs, columns)
            inputs = tracer.kinds.added_to(inputs)
        self.inputs = replace(inputs, derive=partial(derive, self._steps))
        self.name, self._typed = f"Pipeline({self._last.name})", tracer.kinds.typed
        self._behind = Behind(self._last, self._column_map)

    @property
    def decision_edges(self) -> Sequence[float]:
        return self._last.decision_edges

    def _with(self, **changes: Any) -> Self:
        changed = super()._with(**changes)
        changed._behind = Behind(changed._last, changed._column_map)
        return changed

    def one_output(self, index: int | str) -> Self:
        return self._with(_index=index, _last=self._last.one_output(index))

    def bind(self, rows: Table) -> Self:
        return self if rows is self._rows else self._with(_rows=rows)

    def native(self, rows: Table) -> Any:
        """Text that reaches the last step as it is gets the categorical type of training."""
        frame = super().native(rows)
        if isinstance(frame, pd.DataFrame):
            for j, known in self._typed.items():
                column = frame.iloc[:, j].astype("category")
                if column.cat.categories.tolist() != known:
                    column = column.cat.set_categories(known)
                frame.isetitem(j, column)
        return frame

    def reading(self, rows: Table) -> Reading:
        return self.bind(rows)._behind.reading()

    def _inside(self, kind: type) -> Any:
        return self._behind.offer(kind)

    def _column_map(self) -> ColumnMap:
        rows, last = self._rows, self._last.inputs
        if rows is None:
            width, sample = self.inputs.count or last.count or 1, None
        else:
            width, sample = len(rows.schema), self.native(rows.take(slice(5)))
        tracer = StepTracer(None if rows is None else rows.schema)
        with unnamed_columns_allowed(), np.errstate(all="ignore"):
            columns = tracer.chain(self._steps, raw_columns(width, sample), sample)
        count = last.count or (1 if rows is None else self._run(rows.take(slice(1))).shape[1])
        return ColumnMap(widened(columns, count), self._run, rows, last, self._with_last)

    def _run(self, rows: Table) -> Any:
        data = self.native(rows)
        with unnamed_columns_allowed(), np.errstate(all="ignore"):
            for step in self._steps:
                data = step.transform(data)
        return _finite(data)

    def _with_last(self, last: Any) -> tuple[Any, Predictor]:
        model = copy.deepcopy(self.model, {id(self.model.steps[-1][1]): last})
        return model, adapt(model)


def _finite(data: Any) -> Any:
    """Some models take the infinities that a logarithm makes, but a table does not."""
    far = float(np.finfo(np.float32).max)
    if isinstance(data, pd.DataFrame):
        return data.replace({np.inf: far, -np.inf: -far})
    is_floats = isinstance(data, np.ndarray) and data.dtype.kind == "f"
    return np.nan_to_num(data, nan=np.nan) if is_floats else data


def _taken_by(first: Any) -> Inputs:
    if isinstance(first, Pipeline) and (steps := active(first.steps)):
        return _taken_by(steps[0])
    if isinstance(first, DictVectorizer) or getattr(first, "input_type", None) == "dict":
        return Inputs(container="records")
    is_union = isinstance(first, FeatureUnion)
    parts = map(_taken_by, active(first.transformer_list if is_union else ()))
    if isinstance(first, VECTORIZERS) or any(part.container == "texts" for part in parts):
        return Inputs(count=1, container="texts")
    inputs = declared_inputs(first)
    # A function of the user's may take images, and then what it has counted is their height.
    function = first.func if isinstance(first, FunctionTransformer) else None
    may_take_images = function and not isinstance(function, np.ufunc)
    return Inputs() if may_take_images and inputs.names is None else inputs
