"""One layer of a dense network."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fidex_core.errors import ModelError

Activation = Literal["identity", "relu", "leaky_relu", "sigmoid", "tanh", "softmax"]


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(x @ weights + bias)`. Both arrays are copied as float64.

    The last layer is "softmax" or "sigmoid" and has one unit a class, the largest of which wins,
    or a lone sigmoid unit for the second of two classes. "leaky_relu" multiplies negative sums by
    `slope`.
    """

    weights: NDArray[np.float64]
    bias: NDArray[np.float64]
    activation: Activation
    slope: float = 0.01

    def __post_init__(self) -> None:
        weights, bias = np.array(self.weights, np.float64), np.array(self.bias, np.float64)
        if weights.ndim != 2 or bias.shape != weights.shape[1:]:
            raise ModelError(
                f"A layer has weights of shape {weights.shape} and a bias of shape {bias.shape}. "
                "Expected inputs × units, and one bias a unit."
            )
        if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
            raise ModelError("A layer has weights that are NaN or infinite. Train it again.")
        if self.activation not in get_args(Activation):
            raise ModelError(
                f"A layer has the activation {self.activation!r}. "
                f"Expected one of {', '.join(get_args(Activation))}."
            )
        if not 0 <= self.slope < np.inf:
            raise ModelError(f"A layer has the slope {self.slope}. Expected a number from 0.")
        self.__dict__.update(weights=weights, bias=bias)

    def activate(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """A hidden layer's outputs. They never fall as a sum rises, and bounds rest on that."""
        from scipy.special import expit

        if self.activation in ("sigmoid", "tanh"):
            return np.asarray((np.tanh if self.activation == "tanh" else expit)(sums))
        slope = {"relu": 0, "leaky_relu": self.slope}.get(self.activation, 1)
        # A bound may be infinite, and zero times that is NaN.
        return np.where(sums > 0, sums, slope * sums) if slope else np.maximum(sums, 0)
