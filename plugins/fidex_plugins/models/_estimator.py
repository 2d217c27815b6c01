"""What all models with scikit-learn's `predict` and `classes_` have in common."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import HyperplaneSource, Inputs, ModelError, Predictor, Table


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


def flat(rows: Table) -> Any:
    """The user's own kind of rows, but with each image as one row of pixels."""
    data = rows.native()
    return data if rows.schema.image_shape is None else data.reshape(len(rows), -1)


def declared_inputs(estimator: Any) -> Inputs:
    """The names and the number of the columns that an estimator was fitted on."""
    names = getattr(estimator, "feature_names_in_", None)
    count = getattr(estimator, "n_features_in_", None) or None
    return Inputs(None if names is None else [str(name) for name in names], count)


def check_classifier(model: Any) -> None:
    """Refuse an estimator that is a regressor, is not fitted, or has several outputs."""
    name = type(model).__name__
    if hasattr(model, "__sklearn_tags__"):
        from sklearn.base import is_regressor
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        if is_regressor(model):
            raise not_a_classifier(f"{name} is a regressor")
        try:
            if not hasattr(model, "classes_"):
                check_is_fitted(model)
        except NotFittedError:
            raise ModelError(f"This {name} is not fitted. Call its fit method first.") from None
    if any(np.ndim(label) for label in getattr(model, "classes_", ())):
        raise several_outputs(name)


def not_a_classifier(finding: str) -> ModelError:
    return ModelError(
        f"{finding}, but fidex explains classifiers. To explain a decision that is based on it, "
        "pass a function such as `lambda X: model.predict(X) > 0.5`."
    )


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
