"""What DIMLP and QSVM share as scikit-learn classifiers: input checks, cuts and files."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fidex_core import DataError, ModelError, OptionError
from fidex_plugins.models._quantized import storage
from fidex_plugins.models._quantized.layer import StairLayer
from fidex_plugins.models.staircase import Staircase


class QuantizedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that sees its features only through staircases."""

    n_steps: int
    step_range: tuple[float, float]
    # The model's name in a file, and the field there that holds its weights. The fitted attribute
    # has that name with an underscore after it.
    _stored_as: ClassVar[Any]
    _weights_field: ClassVar[str]

    @property
    def _parts(self) -> Sequence[Any]:
        """Its networks, or its one machine."""
        weights = getattr(self, f"{self._weights_field}_")
        return weights if isinstance(weights, tuple) else [weights]

    def cuts(self) -> list[np.ndarray]:
        """For each feature, the sorted raw values after which the model's answer can change."""
        check_is_fitted(self)
        by_feature = zip(*(part.first.cuts() for part in self._parts), strict=True)
        return [np.unique(np.concatenate(cuts)) for cuts in by_feature]

    def save(self, path: storage.FilePath) -> None:
        """Write the fitted model as JSON. fidex knows a model file by the suffix `.fidexmodel`."""
        check_is_fitted(self)
        classes = [_plain(label) for label in self.classes_]
        if self.classes_.dtype.kind in "mM" or not isinstance(classes[0], storage.Plain):
            raise ModelError(
                f"A label such as {self.classes_[0]!r} cannot be saved. "
                "Fit the model on labels that are text or numbers."
            )
        names = getattr(self, "feature_names_in_", None)
        stored = storage.ModelFile(
            model=self._stored_as,
            parameters={name: _plain(value) for name, value in self.get_params().items()},
            classes=classes,
            feature_names=None if names is None else names.tolist(),
            **{self._weights_field: getattr(self, f"{self._weights_field}_")},
        )
        storage.write(stored, path)

    @classmethod
    def load(cls, path: storage.FilePath) -> Self:
        """Read a model that `save` wrote. Nothing in the file is run."""
        return cls._from_stored(storage.read(path), path)

    @classmethod
    def _from_stored(cls, stored: storage.ModelFile, path: storage.FilePath) -> Self:
        if stored.model != cls._stored_as:
            raise ModelError(f"{path} holds a {stored.model}. Use {stored.model}.load.")
        if unknown := stored.parameters.keys() - cls().get_params().keys():
            raise ModelError(
                f"{path} sets {sorted(unknown)}, which a {stored.model} does not have. "
                "Save the model again."
            )
        model = cls(**stored.parameters)
        model.classes_ = np.array(stored.classes)
        model.n_features_in_ = stored.parts[0].first.width
        if stored.feature_names is not None:
            model.feature_names_in_ = np.array(stored.feature_names, dtype=object)
        setattr(model, f"{cls._weights_field}_", getattr(stored, cls._weights_field))
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, f"{self._weights_field}_")

    def _start_fit(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, StairLayer]:
        """The rows, their labels as positions in `classes_`, and the layer that normalises them."""
        if np.array(self.step_range, dtype=object).shape != (2,):
            raise OptionError(f"step_range is {self.step_range!r}. Expected (low, high).")
        staircase = Staircase(self.n_steps, *self.step_range)
        # A fit that fails must not leave old weights beside new columns or classes.
        self.__dict__.pop(f"{self._weights_field}_", None)
        X, y = self._validated(X, y=y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError(
                f"y holds only one class, {_plain(self.classes_[0])!r}. "
                "Expected rows of two classes or more."
            )
        return X, labels, StairLayer.normalizing(staircase, X)

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._validated(X, reset=False)

    def _validated(self, X: Any, **given: Any) -> Any:
        try:
            data = validate_data(self, X, dtype=np.float64, order="C", **given)
            if "y" in given:
                check_classification_targets(data[1])
            return data
        except np.exceptions.DTypePromotionError as error:
            raise DataError(
                f"{type(self).__name__} got a column of dates or durations. "
                "Expected numbers: convert it first."
            ) from error
        except ValueError as error:
            is_text = "could not convert" in str(error)
            advice = ". Expected numbers: encode text first, in a Pipeline." if is_text else ""
            raise DataError(f"{type(self).__name__} cannot use this: {error}{advice}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, range):
        return list(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
