"""The network of "Uncertainty of Rules Extracted from Artificial Neural Networks"."""

import copy
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import fidex_core as core
from fidex_core import DataError, Hyperplanes, OptionError, Table, options
from fidex_core.capabilities import DenseLayers, Layer, Retrainable, Wiring
from fidex_plugins.oas.bins import quantile_cuts
from fidex_plugins.oas.network import run
from fidex_plugins.oas.training import train


@dataclass(repr=False, eq=False)
class BinnedMLPClassifier(ClassifierMixin, BaseEstimator):
    """Bins each feature into one-hot inputs, and trains sigmoid layers on them.

    `cuts` lists each feature's cuts, and a value equal to a cut falls in the lower bin. Without it,
    a feature gets `n_bins` bins of about equal size. On Iris, the defaults give the paper's 12-4-3
    network. Fitting sets `cuts_`, `coefs_` and `intercepts_`.
    """

    hidden_layer_sizes: Sequence[int] = (4,)
    _: KW_ONLY
    cuts: Sequence[Sequence[float]] | None = None
    n_bins: int = 3
    steps: int = 2000
    learning_rate: float = 0.03
    random_state: int | None = 0

    @core.waiting("Training the network")
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y has one class. Expected at least two.")
        self.cuts_ = self._cuts_for(values)
        inputs = self._one_hot(values)
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        hidden = [options.whole("One of hidden_layer_sizes", size) for size in sizes]
        random = check_random_state(self.random_state)
        start = [
            Layer(random.uniform(-1, 1, (m, n)) * np.sqrt(6 / (m + n)), np.zeros(n), "sigmoid")
            for m, n in pairwise([inputs.shape[1], *hidden, len(self.classes_)])
        ]
        layers = train(
            start,
            inputs,
            labels,
            steps=options.whole("steps", self.steps, 0),
            learning_rate=options.number("learning_rate", self.learning_rate, but=0),
            seed=random.randint(2**31 - 1),
        )
        self._set_layers(layers)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        winners = self._logits(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The sigmoid outputs, scaled to add up to one."""
        return softmax(log_expit(self._logits(X)), axis=1)

    def _logits(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        inputs = self._one_hot(validate_data(self, X, dtype=np.float64, reset=False))
        return run(self._layers(), inputs)[1]

    def _cuts_for(self, values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        if self.cuts is None:
            n_bins = options.whole("n_bins", self.n_bins, 2)
            return [quantile_cuts(column, n_bins) for column in values.T]
        cuts = [np.unique(np.asarray(given, dtype=np.float64)) for given in self.cuts]
        if len(cuts) != values.shape[1] or not np.isfinite(np.concatenate(cuts)).all():
            raise OptionError(
                f"cuts is {self.cuts!r}. Expected one list of finite numbers for each of "
                f"{values.shape[1]} features."
            )
        return cuts

    def _one_hot(self, values: NDArray[Any]) -> NDArray[np.float64]:
        pairs = zip(self.cuts_, values.T, strict=True)
        return np.hstack([np.eye(len(cuts) + 1)[cuts.searchsorted(x)] for cuts, x in pairs])

    def _layers(self) -> list[Layer]:
        return [Layer(w, b, "sigmoid") for w, b in zip(self.coefs_, self.intercepts_, strict=True)]

    def _set_layers(self, layers: Sequence[Layer]) -> None:
        self.coefs_ = [layer.weights for layer in layers]
        self.intercepts_ = [layer.bias for layer in layers]


class BinnedPredictor(core.Predictor, core.HyperplaneSource, DenseLayers, Retrainable):
    name, classes, inputs = BinnedMLPClassifier.__name__, (), core.Inputs()

    def __init__(self, model: BinnedMLPClassifier) -> None:
        if not hasattr(model, "coefs_"):
            raise core.ModelError(f"This {self.name} is not fitted. Call its fit method first.")
        names, count = list(getattr(model, "feature_names_in_", ())), len(model.cuts_)
        self.model, self.classes = model, tuple(model.classes_)
        self.inputs = core.Inputs(names or None, count, numeric=range(count))

    def predict(self, rows: Table) -> ArrayLike:
        return self.model.predict(self._native(rows))

    def scores(self, rows: Table) -> ArrayLike:
        return self.model.predict_proba(self._native(rows))

    def _native(self, rows: Table) -> Any:
        """A frame only for a model that was fitted on one, and each image as one row."""
        data = rows.native()
        return data if self.inputs.names else np.asarray(data).reshape(len(rows), -1)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes(self.model.cuts_)

    def layers(self) -> Sequence[Layer]:
        return self.model._layers()

    def encode(self, rows: Table) -> ArrayLike:
        # `rows.values` holds categories as codes, but the model bins the numbers that they are.
        return self.model._one_hot(np.asarray(self._native(rows), dtype=np.float64))

    def wiring(self, rows: Table) -> Wiring:
        cuts = dict(enumerate(self.model.cuts_))
        return Wiring([j for j in cuts for _ in range(len(cuts[j]) + 1)], cuts)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, core.Predictor]:
        model = copy.deepcopy(self.model)
        model._set_layers(layers)
        return model, BinnedPredictor(model)
