"""The quantized support vector machine of the Fidex paper (section 3.2)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.svm import SVC

from fidex_core import waiting
from fidex_core.options import number, one_of
from fidex_plugins.models._quantized.base import QuantizedClassifier
from fidex_plugins.models._quantized.machine import Machine

__all__ = ["QSVMClassifier"]


@dataclass(repr=False, eq=False)
class QSVMClassifier(QuantizedClassifier):
    """scikit-learn's SVM on features that are normalised and put through a staircase.

    `kernel` is "rbf" or "linear". `C` and `gamma` ("scale" or a number) are those of `SVC`. The
    staircase has `n_steps` steps over `step_range`, in standard deviations from the mean. Three
    classes or more are decided by pairwise votes, and a tie by the margins.
    """

    _stored_as = "QSVMClassifier"
    _weights_field = "machine"

    kernel: str = "rbf"
    _: KW_ONLY
    C: float = 1.0
    gamma: float | str = "scale"
    n_steps: int = 50
    step_range: tuple[float, float] = (-5.0, 5.0)

    def fit(self, X: Any, y: Any) -> Self:
        """Freeze the staircase on the mean and deviation of `X`, and train the SVM above it."""
        kernel = one_of("kernel", self.kernel, ("linear", "rbf"))
        penalty = number("C", self.C, but=0)
        is_scaled = self.gamma == "scale"
        gamma = None if is_scaled else number("gamma, unless 'scale',", self.gamma, but=0)
        X, labels, layer = self._start_fit(X, y)
        quantized = layer(X)
        gamma = gamma or _scaled_gamma(quantized[:, layer.weight != 0])
        with waiting("Training the SVM"):
            svc = SVC(kernel=kernel, C=penalty, gamma=gamma).fit(quantized, labels)
        self.machine_ = Machine.from_svc(layer, svc)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes the second one's margin; for more, a score for each class."""
        rows = self._rows(X)
        return self.machine_.decide(rows)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


def _scaled_gamma(varying: np.ndarray) -> float:
    """The "scale" of `SVC`, worked out here so that constant columns do not move it."""
    spread = varying.shape[1] * varying.var() if varying.size else 0
    return float(1 / spread) if spread else 1.0
