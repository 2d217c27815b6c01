"""What all models with scikit-learn's `predict` and `classes_` have in common."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import HyperplaneSource, Inputs, ModelError, Table
from fidex_core.capabilities import RawOutput, Regressor
from fidex_plugins.models._outputs import OfOutputs, as_two_classes

Capability = TypeVar("Capability")
LIBRARIES = ("builtins", "abc", "sklearn", "imblearn", "xgboost", "lightgbm", "catboost")


class EstimatorPredictor(OfOutputs, HyperplaneSource):
    """Labels and scores come from the estimator itself. A subclass says where its cuts are."""

    def __init__(self, model: Any) -> None:
        check_fitted(model)
        self.model = model

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def classes(self) -> Sequence[Any]:
        return self._own_classes(self.model.classes_)

    @property
    def inputs(self) -> Inputs:
        return declared_inputs(self.model)

    def native(self, rows: Table) -> Any:
        """The rows as the estimator takes them."""
        takes_images = rows.schema.image_shape is not None and self.inputs.count is None
        return rows.native() if takes_images else flat(rows)

    def predict(self, rows: Table) -> ArrayLike:
        with unnamed_columns_allowed():
            return self._picked(self.model.predict(self.native(rows)))

    def scores(self, rows: Table) -> ArrayLike | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        with unnamed_columns_allowed():
            scores = self.model.predict_proba(self.native(rows))
        if self._index is not None:
            return as_two_classes(self._picked(scores))
        if not np.allclose(np.asarray(scores).sum(axis=-1), 1, atol=1e-3):
            self.predict(rows)  # refuses a model of several labels
        # A boosted model that was fitted on one class still scores two.
        return np.asarray(scores)[:, :1] if len(self.classes) == 1 else scores

    def capability(self, kind: type[Capability]) -> Capability | None:
        has_margin = kind is RawOutput and hasattr(self.model, "decision_function")
        if has_margin and not isinstance(self, kind) and len(self.classes) == 2:
            return cast(Capability, _Margin(self))
        return super().capability(kind)


class EstimatorRegressor(Regressor, EstimatorPredictor):
    """Put it before a subclass of `EstimatorPredictor`, to make that one's regressor."""

    def scores(self, rows: Table) -> None:
        return None

    def raw_output(self, rows: Table) -> ArrayLike:
        return EstimatorPredictor.predict(self, rows)


class _Margin(RawOutput):
    def __init__(self, predictor: EstimatorPredictor) -> None:
        self._predictor = predictor

    def raw_output(self, rows: Table) -> ArrayLike:
        predictor = self._predictor
        with unnamed_columns_allowed():
            return predictor._picked(predictor.model.decision_function(predictor.native(rows)))


def flat(rows: Table) -> Any:
    """The user's own kind of rows, but with each image as one row of pixels."""
    data = rows.native()
    return data if rows.schema.image_shape is None else data.reshape(len(rows), -1)


def declared_inputs(estimator: Any) -> Inputs:
    """The names and the number of the columns that an estimator was fitted on."""
    if encodes_its_input(estimator):
        return Inputs()
    names = getattr(estimator, "feature_names_in_", None)
    count = getattr(estimator, "n_features_in_", None) or None
    return Inputs(None if names is None else [str(name) for name in names], count)


def is_regressor(model: Any) -> bool:
    tags = model.__sklearn_tags__() if hasattr(model, "__sklearn_tags__") else None
    # A ranker gives a number too, but no tag says so.
    inner = getattr(model, "_final_estimator", getattr(model, "estimator", model))
    return getattr(tags, "estimator_type", None) == "regressor" or "Ranker" in type(inner).__name__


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


def encodes_its_input(model: Any) -> bool:
    """Whether it is a subclass that both trains and answers in its own way.

    What its library has stored may then be about other columns and units than it takes.
    """
    theirs, own = set[str](), set[str]()
    for kind in type(model).__mro__:
        (theirs if kind.__module__.partition(".")[0] in LIBRARIES else own).update(vars(kind))
    return "fit" in theirs & own and bool(own & {"predict", "predict_proba", "decision_function"})


@contextmanager
def unnamed_columns_allowed() -> Iterator[None]:
    """Rules may name the columns of a model that was fitted on an array; that needs no warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has feature names|X does not have valid feature names")
        yield
