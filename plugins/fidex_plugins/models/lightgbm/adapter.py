"""LightGBM: the scikit-learn wrappers, a bare booster, and model files."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from fidex_core import ModelError, OptionError, Predictor, Table
from fidex_plugins.models._black_box import black_box
from fidex_plugins.models._estimator import encodes_its_input, not_fitted
from fidex_plugins.models._trees.predictors import (
    BareClassifier,
    TreeClassifier,
    TreeRegressor,
    overriding,
)
from fidex_plugins.models.lightgbm.files import load
from fidex_plugins.models.lightgbm.reader import Reader

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "cross_entropy")


def adapt_lightgbm(
    model: Any, categories: Mapping[str, Sequence[Any]] | None = None, task: str | None = None
) -> Predictor:
    """`categories` lists the categories of each column that was a pandas categorical in training.

    `task` is "classification" or "regression", for a booster with a custom objective.
    """
    if isinstance(model, Path):
        model = load(model)
    if isinstance(model, lightgbm.Booster):
        return _bare(model, Reader(model, categories), task)
    name = type(model).__name__
    if task is not None:
        raise OptionError(f"{name} knows its `task`. Leave the option out.")
    if not model.__sklearn_is_fitted__():
        raise not_fitted(model)
    if encodes_its_input(model):
        return black_box(model)
    if type(model).__module__ == "lightgbm.dask":  # Its own predict needs a cluster.
        model = model.to_local()
    reader = Reader(model.booster_, categories)
    reader.obstacle = reader.obstacle or overriding(model)
    if model.get_params().get("pred_early_stop"):
        reader.obstacle = "leaves out trees once it is sure (pred_early_stop)"
    if not isinstance(model, lightgbm.LGBMClassifier):
        return TreeRegressor(name, reader, model.predict)
    if reader.objective == "custom":
        reader.link = None
        return _ByRawScore(model, lambda _: reader, scores=False)
    if reader.objective not in _CLASSIFYING:
        reader.obstacle = f"is a classifier with the objective {reader.objective}"
    return TreeClassifier(model, lambda _: reader, scores=reader.objective in _CLASSIFYING)


class _ByRawScore(TreeClassifier):
    """With a custom objective, the wrapper's `predict` gives raw scores in place of labels."""

    def predict(self, rows: Table) -> ArrayLike:
        raw = self.model.booster_.predict(self.native(rows))
        return self.model.classes_[raw.argmax(axis=1) if raw.ndim == 2 else (raw > 0).astype(int)]


def _bare(booster: Any, reader: Reader, task: str | None) -> Predictor:
    name, n_sums = "LightGBM Booster", booster.num_model_per_iteration()
    if task not in (None, "classification", "regression"):
        raise OptionError(f'task is {task!r}. Expected "classification" or "regression".')
    if reader.objective != "custom":
        if task is not None:
            raise OptionError(f"The objective {reader.objective} settles `task`. Leave it out.")
        if reader.objective in _CLASSIFYING:
            return BareClassifier(name, reader, booster.predict, n_sums)
    elif task == "classification" or n_sums > 1:
        reader.link = expit
        return BareClassifier(name, reader, partial(_probabilities, booster), n_sums)
    elif task is None:
        raise ModelError(
            "This LightGBM model has a custom objective, so it does not say what its raw score "
            'means. Pass the adapter option task="classification" if the second class is where '
            'the raw score is above 0, or task="regression" if the score is the prediction.'
        )
    return TreeRegressor(f"{name} (objective {reader.objective})", reader, booster.predict)


def _probabilities(booster: Any, data: Any) -> Any:
    raw = booster.predict(data)
    return softmax(raw, axis=1) if raw.ndim == 2 else expit(raw)
