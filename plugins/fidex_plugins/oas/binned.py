"""The network of "Uncertainty of Rules Extracted from Artificial Neural Networks"."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fidex_core import DataError, OptionError, options, require
from fidex_core.capabilities import Layer
from fidex_plugins.oas.dense.bins import quantile_cuts
from fidex_plugins.oas.dense.network import run

__all__ = ["BinnedMLPClassifier"]


class BinnedMLPClassifier(ClassifierMixin, BaseEstimator):
    """Bins each feature into one-hot inputs, and trains sigmoid layers on them.

    `cuts` lists each feature's cuts, and a value equal to a cut falls in the lower bin. Without it,
    a feature gets `n_bins` bins of about equal size. On Iris, the defaults give the paper's 12-4-3
    network. Fitting needs torch, and sets `cuts_`, `coefs_` and `intercepts_`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (4,),
        *,
        cuts: Sequence[Sequence[float]] | None = None,
        n_bins: int = 3,
        steps: int = 2000,
        learning_rate: float = 0.03,
        random_state: int | None = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.cuts = cuts
        self.n_bins = n_bins
        self.steps = steps
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> BinnedMLPClassifier:
        require("torch", install="fidex[torch]", purpose="Training a BinnedMLPClassifier")
        from fidex_plugins.oas.dense.gradients import train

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
        [layers] = train(
            [start],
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
