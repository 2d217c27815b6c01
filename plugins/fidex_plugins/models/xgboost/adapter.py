"""XGBoost: the scikit-learn wrappers, a bare booster, and model files."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit, softmax

from fidex_core import OptionError, Predictor
from fidex_plugins.models._black_box import black_box
from fidex_plugins.models._estimator import encodes_its_input, not_fitted
from fidex_plugins.models._trees.predictors import (
    BareClassifier,
    TreeClassifier,
    TreeRegressor,
    overriding,
)
from fidex_plugins.models._trees.sums import identity
from fidex_plugins.models.xgboost.files import load
from fidex_plugins.models.xgboost.reader import Reader

_CLASSIFYING = ("binary:", "multi:", "reg:logistic")


def adapt_xgboost(
    model: Any,
    missing: float | None = None,
    rounds: int | str | None = None,
    categories: Mapping[str, Sequence[Any]] | None = None,
) -> Predictor:
    """`missing` is the number that stood for a gap in training; only a wrapper remembers it.

    `rounds` is "best", "all" or how many of a booster's rounds to use. `categories` lists a
    column's categories in the order of training, for a model that stores only their codes.
    """
    if missing is not None and not isinstance(missing, Real):
        raise OptionError(f"missing is {missing!r}. Expected a number.")
    if isinstance(model, Path):
        model = load(model)
    if isinstance(model, xgboost.Booster):
        return _bare(model, Reader(model, missing, rounds, categories))
    name = type(model).__name__
    for option, value in {"missing": missing, "rounds": rounds}.items():
        if value is not None:
            raise OptionError(f"{name} has its own `{option}`. Leave the option out.")
    if not model.__sklearn_is_fitted__():
        raise not_fitted(model)
    if encodes_its_input(model):
        return black_box(model)
    if type(model).__module__.startswith("xgboost.dask"):  # Its own predict needs a cluster.
        trained, model = model, getattr(xgboost, name.removeprefix("Dask"))()
        vars(model).update((key, value) for key, value in vars(trained).items() if key != "_client")
    reader = Reader(model.get_booster(), model.missing, "best", categories)
    reader.obstacle = reader.obstacle or overriding(model)
    if reader.objective == "binary:logitraw":
        # The wrapper takes this margin for a probability.
        reader.edge, reader.link = 0.5, identity
    if not isinstance(model, xgboost.XGBClassifier):
        return TreeRegressor(name, reader, model.predict)
    if reader.objective in ("binary:logitraw", "binary:hinge"):
        reader.link = None
    elif not reader.objective.startswith(_CLASSIFYING):
        reader.obstacle = f"is a classifier with the objective {reader.objective}"
    return TreeClassifier(model, lambda _: reader, scores=reader.link is not None)


def _bare(booster: Any, reader: Reader) -> Predictor:
    answer = partial(_answer, booster, reader.objective, reader.missing, reader.rounds)
    if not reader.objective.startswith(_CLASSIFYING):
        return TreeRegressor(f"XGBoost Booster ({reader.objective})", reader, answer)
    return BareClassifier("XGBoost Booster", reader, answer, reader.n_classes)


def _answer(booster: Any, objective: str, missing: float, rounds: int, data: Any) -> Any:
    answer = booster.predict(
        xgboost.DMatrix(data, missing=missing, enable_categorical=True),
        output_margin=objective == "multi:softmax",
        iteration_range=(0, rounds),
        validate_features=False,
    ).astype(np.float64)
    if objective == "multi:softmax":
        return softmax(answer, axis=1)
    return expit(answer) if objective == "binary:logitraw" else answer
