"""What all models with scikit-learn's `predict` and `classes_` have in common."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Hyperplanes, Inputs, ModelError, Table
from fidex_core.capabilities import RawOutput, TreeEnsemble
from fidex_plugins.models._base import BasePredictor, Floats, as_two_classes

# The cuts of each feature that is read, and the parts of the model that hide those of some.
Reading = tuple[dict[int, Floats], dict[int, str]]

_LIBRARIES = ("builtins", "abc", "sklearn", "imblearn", "xgboost", "lightgbm", "catboost")
_ANSWERING = {"predict", "predict_proba", "decision_function"}
# Methods that train, describe or store a model, or choose its columns, and make no answer.
_HARMLESS = re.compile(
    r"fit|^score$|param|tags|request|search|support|importance|repr|^__(?!getattr)"
)


class EstimatorPredictor(BasePredictor):
    """Labels and scores come from the estimator itself. It is a black box but for `reading`.

    `obstacle` says, as a clause, why it is no plain sum. `notes` go with its cuts into the rules.
    """

    notes: Sequence[str] = ()
    _has_scores = True

    def __init__(self, model: Any) -> None:
        check_fitted(model)
        self.model, self.name, self.inputs = model, type(model).__name__, declared_inputs(model)
        self._listed = () if is_regressor(model) else getattr(model, "classes_", ())
        is_black_box = type(self) is EstimatorPredictor and not encodes_its_input(model)
        self.obstacle = None if is_black_box else overriding(model)

    def native(self, rows: Table) -> Any:
        """The user's own kind of rows, with each image as one row if the model counts columns."""
        is_flattened = rows.schema.image_shape is not None and self.inputs.count is not None
        return rows.native().reshape(len(rows), -1) if is_flattened else rows.native()

    def _call(self, method: str, rows: Table, **options: Any) -> Any:
        with unnamed_columns_allowed():
            return getattr(self.model, method)(self.native(rows), **options)

    def predict(self, rows: Table) -> ArrayLike:
        return self._picked(self._call("predict", rows))

    def scores(self, rows: Table) -> ArrayLike | None:
        if not (self._has_scores and self.classes and hasattr(self.model, "predict_proba")):
            return None
        scores = self._call("predict_proba", rows)
        if self._index is not None:
            return as_two_classes(self._picked(scores))
        if not np.allclose(np.asarray(scores).sum(axis=-1), 1, atol=1e-3):
            self.predict(rows)  # refuses a model of several labels
        # A boosted model that was fitted on one class still scores two.
        return np.asarray(scores)[:, :1] if len(self.classes) == 1 else scores

    def raw_output(self, rows: Table) -> ArrayLike:
        return self.predict(rows)

    def _offer(self, kind: type) -> Any:
        if kind is TreeEnsemble and self.obstacle:
            raise ModelError(f"It {self.obstacle}.")
        if kind is RawOutput and self.classes:
            has_margin = len(self.classes) == 2 and hasattr(self.model, "decision_function")
            return _Margin(self) if has_margin else None
        return super()._offer(kind)

    def reading(self, rows: Table) -> Reading:
        return hidden_by(self.name, len(rows.schema))

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        found = Hyperplanes.from_splits(rows, *self.reading(rows))
        return replace(found, notes=[*found.notes, *self.notes]) if self.notes else found


class _Margin(RawOutput):
    """A classifier's number, which unlike a regressor's is not the predictor's own answer."""

    def __init__(self, predictor: EstimatorPredictor) -> None:
        self._predictor = predictor

    def raw_output(self, rows: Table) -> ArrayLike:
        return self._predictor._picked(self._predictor._call("decision_function", rows))


def hidden_by(part: str, width: int) -> Reading:
    return {}, dict.fromkeys(range(width), part)


def declared_inputs(estimator: Any) -> Inputs:
    """The names and the number of the columns that an estimator was fitted on."""
    if encodes_its_input(estimator):
        return Inputs()
    names = getattr(estimator, "feature_names_in_", None)
    count = getattr(estimator, "n_features_in_", None) or None
    return Inputs(None if names is None else [str(name) for name in names], count)


def is_regressor(model: Any) -> bool:
    tags = model.__sklearn_tags__() if hasattr(model, "__sklearn_tags__") else None
    kind = getattr(tags, "estimator_type", None) or getattr(model, "_estimator_type", None)
    # A ranker gives a number too, but no tag says so.
    inner = getattr(model, "_final_estimator", getattr(model, "estimator", model))
    return kind == "regressor" or "Ranker" in type(inner).__name__


def check_fitted(model: Any) -> None:
    if hasattr(model, "__sklearn_tags__") and not hasattr(model, "classes_"):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(model)
        except NotFittedError:
            raise not_fitted(model) from None


def not_fitted(model: Any) -> ModelError:
    return ModelError(f"This {type(model).__name__} is not fitted. Call its fit method first.")


@lru_cache(maxsize=64)
def _ancestry(kind: Any) -> tuple[set[str], list[type]]:
    """The names that a model's library defines for it, and the classes that its user wrote."""
    own = [each for each in kind.__mro__ if each.__module__.partition(".")[0] not in _LIBRARIES]
    return {name for each in kind.__mro__ if each not in own for name in vars(each)}, own


def encodes_its_input(model: Any) -> bool:
    """Whether it is a subclass that both trains and answers in its own way.

    What its library has stored may then be about other columns and units than it takes.
    """
    theirs, kinds = _ancestry(model.__class__)
    own = {name for kind in kinds for name in vars(kind)}
    return "fit" in theirs & own and bool(own & _ANSWERING)


def overriding(model: Any) -> str | None:
    """The obstacle of a model, or a member of it, whose user has changed how it answers."""
    members = getattr(model, "__dict__", {}).get("estimators_")
    members = members.ravel() if isinstance(members, np.ndarray) else members or ()
    parts: list[Any] = [model, getattr(model, "_Booster", None), *members]
    for each in parts:
        theirs, kinds = _ancestry(each.__class__)
        for scope in (each, *kinds):
            for name, value in getattr(scope, "__dict__", {}).items():
                is_known = name in theirs or name in (*_ANSWERING, "transform", "__getattr__")
                is_method = is_known and (callable(value) or hasattr(value, "__get__"))
                if is_method and not _HARMLESS.search(name):
                    owner = "has" if each is model else f"holds a {type(each).__name__} that has"
                    return f"{owner} a {name} method of its own"
    return None


@contextmanager
def unnamed_columns_allowed() -> Iterator[None]:
    """Rules may name the columns of a model that was fitted on an array; that needs no warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has feature names|X does not have valid feature names")
        yield
