"""Any classifier or function. It can only be asked, so its cuts are drawn from the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import (
    Hyperplanes,
    Inputs,
    ModelError,
    OptionError,
    Predictor,
    Table,
    in_class_order,
)
from fidex_core.options import one_of
from fidex_plugins.models._estimator import (
    EstimatorPredictor,
    EstimatorRegressor,
    check_fitted,
    declared_inputs,
    encodes_its_input,
    is_regressor,
)
from fidex_plugins.models._function import FunctionPredictor, ScoredFunction, score_table
from fidex_plugins.models._trees.predictors import overriding


def adapt_anything(
    model: Any, classes: Sequence[Any] | None = None, task: str | None = None
) -> Predictor:
    """`classes` lists a function's labels, in the order of its scores if it returns scores.

    With `task="regression"`, even whole numbers are no labels.
    """
    name = type(model).__name__
    if isinstance(model, type):
        raise ModelError(
            f"{model.__name__} is a class. Expected a fitted model: create and fit one."
        )
    if not callable(getattr(model, "predict", model)):
        raise ModelError(
            f"The model is a {name}, which has no predict method and is not a function. Expected a "
            "fitted classifier, a function from rows to labels, or the path of a model file."
        )
    check_fitted(model)
    if hasattr(model, "predict") and hasattr(model, "classes_") and classes is None:
        return BlackBox(model)
    function = getattr(model, "predict", model)
    # A method such as `model.predict_proba` brings its model's classes and columns with it.
    owner = getattr(function, "__self__", None)
    if classes is not None and (isinstance(classes, str) or len(set(classes)) != len(classes)):
        raise OptionError(f"classes is {classes!r}. Expected a list of distinct labels.")
    own = list(getattr(owner, "classes_", ()))
    if own and classes is not None and not np.ndim(own[0]):
        classes = in_class_order("classes", classes, own)
    name = getattr(model, "__name__", name).replace("<lambda>", "function")
    regresses = one_of("task", task, (None, "regression")) is not None or is_regressor(owner)
    kind = (
        ScoredFunction if hasattr(model, "predict_proba") and owner is model else FunctionPredictor
    )
    return kind(function, name, declared_inputs(owner), classes, regresses, own)


def adapt_text_classifier(pipeline: Any) -> Predictor:
    """It is asked for every label's score. Texts that are too long for it are cut short."""
    labels = [label for _, label in sorted(pipeline.model.config.id2label.items())]

    def scores(texts: Any) -> pd.DataFrame:
        return score_table(pipeline(list(texts), top_k=None, truncation=True))[labels]

    return FunctionPredictor(scores, type(pipeline.model).__name__, Inputs(container="texts"))


def black_box(model: Any) -> Predictor:
    return (BlackBoxRegressor if is_regressor(model) else BlackBox)(model)


class BlackBox(EstimatorPredictor):
    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes.from_splits(rows, {}, self.name)

    def why_not(self, kind: type) -> str | None:
        return f"It {overriding(self.model)}." if encodes_its_input(self.model) else None


class BlackBoxRegressor(EstimatorRegressor, BlackBox):
    pass
