"""scikit-learn's linear models, and its other regressors that no adapter reads."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model._base import LinearModel
from sklearn.linear_model._glm import _GeneralizedLinearRegressor
from sklearn.linear_model._stochastic_gradient import BaseSGDRegressor

from fidex_core import Column, ColumnMap, Table
from fidex_core.capabilities import Outcome, TreeEnsemble, Trees, carried
from fidex_plugins.models._base import dense
from fidex_plugins.models._estimator import EstimatorPredictor

_MOST_COLUMNS = 10_000


def adapt_regressor(model: Any) -> EstimatorPredictor:
    is_linear = isinstance(model, LinearModel | _GeneralizedLinearRegressor | BaseSGDRegressor)
    return (Linear if is_linear else EstimatorPredictor)(model)


class Linear(EstimatorPredictor, TreeEnsemble):
    """It has no cuts of its own, but its weights are known."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if (self.inputs.count or 0) > _MOST_COLUMNS:
            self.obstacle = f"has over {_MOST_COLUMNS:,} columns"

    def trees(self, rows: Table) -> Trees:
        model, labels = self.model, self.classes
        weights = np.atleast_2d(dense(model.coef_)).T
        bias = np.zeros(weights.shape[1]) + model.intercept_
        if self._index is not None:
            weights, bias = self._picked(weights)[:, None], self._picked(bias[None])
        trees = Trees.linear(weights.astype(np.float64), bias, weights.dtype)
        known = {j: f.categories for j, f in enumerate(rows.schema.features) if f.categories}
        if known:  # booleans, or categories that are numbers
            columns = ColumnMap([Column((j,)) for j in range(len(weights))], _as_numbers, rows)
            trees = replace(carried(trees, columns), categories=known)
        if len(labels) > 2:
            return replace(trees, outcomes=Outcome.of_largest(labels))
        if labels:
            link = _huber if getattr(model, "loss", None) == "modified_huber" else expit
            trees = replace(trees, outcomes=Outcome.of_ranges(labels, [0]))
            return replace(trees, link=link) if hasattr(model, "predict_proba") else trees
        is_generalized = isinstance(model, _GeneralizedLinearRegressor)
        return replace(trees, link=model._base_loss.link.inverse if is_generalized else np.asarray)


def _as_numbers(rows: Table) -> Any:
    return np.asarray(rows.native(), dtype=np.float64)


def _huber(margins: Any) -> Any:
    return (np.clip(margins, -1, 1) + 1) / 2
