"""The first layer of DIMLP and QSVM: one staircase unit for each feature."""

from dataclasses import dataclass

import numpy as np

from fidex_core import DataError, ModelError
from fidex_plugins.models.staircase import Staircase, mean_and_deviation

# Keeps an overflow, times a weight of zero, from becoming NaN.
_MOST_DEVIATIONS = 1e30


@dataclass(frozen=True, eq=False)
class StairLayer:
    """`staircase((x - mean) / deviation * weight + bias)`, in float64."""

    staircase: Staircase
    mean: np.ndarray
    deviation: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        for name in ("mean", "deviation", "weight", "bias"):
            check_shape(name, getattr(self, name), (self.mean.size,))
        if not (self.deviation > 0).all():
            raise ModelError("Expected every deviation to be above 0")

    @classmethod
    def normalizing(cls, staircase: Staircase, X: np.ndarray) -> "StairLayer":
        """The layer that only normalises these rows. A constant column gets weight 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean, deviation = mean_and_deviation(X)
        if not np.isfinite(deviation).all():
            raise DataError(
                f"Column {np.isfinite(deviation).argmin()} holds numbers too large to normalise. "
                "Expected values within 1e150 of zero: rescale it."
            )
        varies = X.min(axis=0) < X.max(axis=0)
        return cls(staircase, mean, deviation, varies.astype(np.float64), np.zeros_like(mean))

    @property
    def width(self) -> int:
        return len(self.mean)

    def normalize(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip((X - self.mean) / self.deviation, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def signal(self, X: np.ndarray) -> np.ndarray:
        return self.normalize(X) * self.weight + self.bias

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.staircase(self.signal(X))

    def cuts(self) -> list[np.ndarray]:
        return self.staircase.cuts(self.signal, self.width)


def weighted_sums(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`rows @ weights.T`. Unlike with BLAS, a row's last bits do not depend on its batch."""
    return np.einsum("ij,kj->ik", np.ascontiguousarray(rows), np.ascontiguousarray(weights))


def check_shape(name: str, values: np.ndarray, expected: tuple[int, ...]) -> None:
    if values.shape != expected or not values.size:
        raise ModelError(f"{name} has shape {values.shape}. Expected {expected}, and not empty")
