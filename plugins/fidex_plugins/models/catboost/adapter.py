"""CatBoost: fitted models, and their .cbm and JSON files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import catboost

from fidex_core import Predictor
from fidex_plugins.models._black_box import black_box
from fidex_plugins.models._estimator import encodes_its_input, not_fitted
from fidex_plugins.models._trees.predictors import TreeClassifier, TreeRegressor, overriding
from fidex_plugins.models.catboost.files import load
from fidex_plugins.models.catboost.reader import Reader

_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass", "Focal")


def adapt_catboost(model: Any) -> Predictor:
    if isinstance(model, Path):
        model = load(model)
    if not model.is_fitted():
        raise not_fitted(model)
    if encodes_its_input(model):
        return black_box(model)
    loss = _loss(model)
    reader = Reader(model, loss)
    reader.obstacle = reader.obstacle or overriding(model)
    if type(model) is catboost.CatBoost:  # Its own predict gives margins.
        is_classifier = loss.startswith(_CLASSIFYING) or len(model.classes_)
        kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
        plain, model = model.copy(), kind()
        vars(model).update(vars(plain))
    if isinstance(model, catboost.CatBoostClassifier):
        return _Classifier(model, lambda _: reader, scores=loss != "MultiClassOneVsAll")
    return TreeRegressor(type(model).__name__, reader, model.predict)


def _loss(model: Any) -> str:
    """A sum of models has no training parameters, only the loss that its parts share."""
    told = dict(model.get_metadata())
    trained = json.loads(told.get("params") or "{}").get("loss_function")
    return str((trained or json.loads(told.get("loss_function") or "{}")).get("type", ""))


class _Classifier(TreeClassifier):
    @property
    def classes(self) -> Sequence[Any]:
        # A model that was trained on probabilities lists none.
        return super().classes or [0, 1]
