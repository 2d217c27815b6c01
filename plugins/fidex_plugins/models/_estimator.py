"""What all models with scikit-learn's `predict` and `classes_` have in common."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import HyperplaneSource, Inputs, ModelError, Predictor, Table
from fidex_core.capabilities import RawOutput, Regressor

Capability = TypeVar("Capability")


class EstimatorPredictor(Predictor, HyperplaneSource):
    """Labels and scores come from the estimator itself. A subclass says where its cuts are."""

    def __init__(self, model: Any) -> None:
        check_classifier(model)
        self.model = model

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def classes(self) -> Sequence[Any]:
        return list(self.model.classes_)

    @property
    def inputs(self) -> Inputs:
        return declared_inputs(self.model)

    def native(self, rows: Table) -> Any:
        """The rows as the estimator takes them."""
        takes_images = rows.schema.image_shape is not None and self.inputs.count is None
        return rows.native() if takes_images else flat(rows)

    def predict(self, rows: Table) -> ArrayLike:
        with unnamed_columns_allowed():
            return self.model.predict(self.native(rows))

    def scores(self, rows: Table) -> ArrayLike | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        with unnamed_columns_allowed():
            scores = self.model.predict_proba(self.native(rows))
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
        answer = np.asarray(EstimatorPredictor.predict(self, rows))
        if answer.size != len(rows):
            raise several_outputs(self.name)
        return answer.reshape(-1)


class _Margin(RawOutput):
    def __init__(self, predictor: EstimatorPredictor) -> None:
        self._predictor = predictor

    def raw_output(self, rows: Table) -> ArrayLike:
        with unnamed_columns_allowed():
            return np.ravel(self._predictor.model.decision_function(self._predictor.native(rows)))


def flat(rows: Table) -> Any:
    """The user's own kind of rows, but with each image as one row of pixels."""
    data = rows.native()
    return data if rows.schema.image_shape is None else data.reshape(len(rows), -1)


def declared_inputs(estimator: Any) -> Inputs:
    """The names and the number of the columns that an estimator was fitted on."""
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


def check_classifier(model: Any) -> None:
    """Refuse an estimator that is not fitted, or has several outputs."""
    check_fitted(model)
    if any(np.ndim(label) for label in getattr(model, "classes_", ())):
        raise several_outputs(type(model).__name__)


def several_outputs(name: str) -> ModelError:
    return ModelError(
        f"This {name} has several outputs. Expected one label a row. To explain one output, "
        "pass a function such as `lambda X: model.predict(X)[:, 0]`."
    )


@contextmanager
def unnamed_columns_allowed() -> Iterator[None]:
    """Rules may name the columns of a model that was fitted on an array; that needs no warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has feature names|X does not have valid feature names")
        yield
