"""A trained QSVM as plain arrays, so that it predicts the same before and after saving."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import cdist

from fidex_core import ModelError
from fidex_plugins.models._quantized.layer import StairLayer, check_shape, weighted_sums

_KERNEL_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Support:
    """One class's support vectors, and their coefficients against each other class in order."""

    vectors: np.ndarray
    coefficients: np.ndarray


@dataclass(frozen=True, eq=False)
class Machine:
    """One SVM for each pair of classes. A positive margin speaks for the pair's first class."""

    first: StairLayer
    kernel: Literal["linear", "rbf"]
    gamma: float
    support: tuple[Support, ...]
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        if not self.gamma > 0:
            raise ModelError("Expected gamma to be above 0")
        check_shape("intercepts", self.intercepts, (self.n_classes * (self.n_classes - 1) // 2,))
        for part in self.support:
            count = part.vectors.size // self.first.width
            check_shape("vectors", part.vectors, (count, self.first.width))
            check_shape("coefficients", part.coefficients, (self.n_classes - 1, count))

    @classmethod
    def from_svc(cls, first: StairLayer, svc: Any) -> "Machine":
        # For two classes, scikit-learn turns the margin round to speak for the second.
        sign = -1 if len(svc.classes_) == 2 else 1
        ends = np.cumsum(svc.n_support_)[:-1]
        vectors = np.split(svc.support_vectors_, ends)
        coefficients = np.split(sign * svc.dual_coef_, ends, axis=1)
        support = tuple(map(Support, vectors, coefficients))
        return cls(first, svc.kernel, float(svc.gamma), support, sign * svc.intercept_)

    @property
    def n_classes(self) -> int:
        return len(self.support)

    def decide(self, X: np.ndarray) -> np.ndarray:
        """As `SVC.decision_function`: the second class's margin, or each class's votes."""
        step = max(1, _KERNEL_CELLS // sum(len(part.vectors) for part in self.support))
        return np.concatenate([self._decide(X[i : i + step]) for i in range(0, len(X), step)])

    def _decide(self, X: np.ndarray) -> np.ndarray:
        rows = self.first(X)
        sums = [weighted_sums(self._similarity(rows, s), s.coefficients) for s in self.support]
        votes, lead = np.zeros((2, len(rows), self.n_classes))
        pairs = combinations(range(self.n_classes), 2)
        for (i, j), intercept in zip(pairs, self.intercepts, strict=True):
            margin = sums[i][:, j - 1] + sums[j][:, i] + intercept
            votes[:, i] += margin >= 0
            votes[:, j] += margin < 0
            lead[:, i] += margin
            lead[:, j] -= margin
        if self.n_classes == 2:
            return lead[:, 1]
        # Squeezed under a third, the margins settle a tie but never outweigh a vote.
        return votes + lead / (3 * (np.abs(lead) + 1))

    def _similarity(self, rows: np.ndarray, part: Support) -> np.ndarray:
        if self.kernel == "linear":
            return weighted_sums(rows, part.vectors)
        return np.exp(-self.gamma * cdist(rows, part.vectors, "sqeuclidean"))
