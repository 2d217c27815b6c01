"""A trained DIMLP network."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fidex_core import ModelError
from fidex_plugins.models._quantized.layer import StairLayer, check_shape, weighted_sums


@dataclass(frozen=True, eq=False)
class Dense:
    """A layer of sigmoid units. `weights` is units × inputs."""

    weights: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True, eq=False)
class Network:
    """The staircase layer, then dense layers. `epochs` is how long it had trained when kept."""

    first: StairLayer
    dense: tuple[Dense, ...]
    epochs: int

    def __post_init__(self) -> None:
        if not self.dense:
            raise ModelError("Expected at least one dense layer")
        width = self.first.width
        for layer in self.dense:
            check_shape("bias", layer.bias, (layer.bias.size,))
            check_shape("weights", layer.weights, (layer.bias.size, width))
            width = layer.bias.size

    @property
    def n_classes(self) -> int:
        return len(self.dense[-1].bias)

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Rows × classes, each between 0 and 1."""
        active = self.first(X)
        for layer in self.dense:
            active = expit(weighted_sums(active, layer.weights) + layer.bias)
        return active
