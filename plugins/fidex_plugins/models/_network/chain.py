"""Folding a chain of linear steps, normalisations and activations into dense layers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fidex_core import ModelError
from fidex_core.capabilities import Activation, Layer
from fidex_plugins.models._base import Floats

# By the names of operators, modules and functions, in lower case and without underscores.
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "leakyrelu": "leaky_relu",
    "sigmoid": "sigmoid",
    "tanh": "tanh",
    "softmax": "softmax",
    "logsoftmax": "softmax",
}


def foreign(step: str) -> ModelError:
    return ModelError(
        f"It has {step}, but only a chain of linear layers, batch normalisation, dropout, ReLU, "
        "LeakyReLU, sigmoid and tanh can be read."
    )


@dataclass
class Affine:
    """`x * scale + shift`, with one number or one a unit."""

    scale: Any = 1.0
    shift: Any = 0.0


@dataclass
class Stage:
    """The linear step called `name`, with the normalisations on either side of it."""

    name: str
    weights: Floats
    bias: Floats
    before: Affine
    after: Affine = field(default_factory=Affine)
    activation: Activation = "identity"
    slope: float = 0.01

    def layer(self) -> Layer:
        weights = np.reshape(self.before.scale, (-1, 1)) * self.weights * self.after.scale
        bias = (self._drift(self.weights) + self.bias) * self.after.scale + self.after.shift
        return Layer(weights, bias, self.activation, self.slope)

    def unfolded(self, layer: Layer) -> tuple[Floats, Floats]:
        """The weights and bias that make this stage into `layer`."""
        before, after = (np.where(a.scale == 0, 1, a.scale) for a in (self.before, self.after))
        weights = layer.weights / before.reshape(-1, 1) / after
        return weights, (layer.bias - self.after.shift) / after - self._drift(weights)

    def _drift(self, weights: Floats) -> Floats:
        return np.broadcast_to(self.before.shift, len(weights)) @ weights


class Chain:
    """Takes a network's steps in order. `step` is what a refusal calls each."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        # A normalisation that follows an activation belongs to the next linear step.
        self._waiting, self._last_step = Affine(), ""

    @property
    def _is_open(self) -> bool:
        return bool(self.stages) and self.stages[-1].activation == "identity"

    def linear(self, name: str, weights: Floats, bias: Any) -> None:
        if self.stages and self.stages[-1].activation == "softmax":
            raise foreign("a softmax before its last layer")
        bias = np.zeros(weights.shape[1]) + bias
        self.stages.append(Stage(name, weights, bias, self._waiting))
        self._waiting, self._last_step = Affine(), ""

    def affine(self, step: str, scale: Any = 1.0, shift: Any = 0.0) -> None:
        so_far = self.stages[-1].after if self._is_open else self._waiting
        so_far.scale, so_far.shift = so_far.scale * scale, so_far.shift * scale + shift
        self._last_step = "" if self._is_open else step

    def normalise(self, step: str, numbers: list[Any], eps: float) -> None:
        gain, offset, mean, variance = numbers
        scale = gain / np.sqrt(variance + eps)
        self.affine(step, scale, offset - mean * scale)

    def activate(self, step: str, slope: float) -> None:
        """Any step that is no activation is refused."""
        if (activation := _ACTIVATIONS.get(step.lower().replace("_", ""))) is None:
            raise foreign(f"the step {step}")
        if not self._is_open:
            raise foreign(f"{step} with no linear layer before it")
        if slope < 0:
            raise foreign(f"{step} with a slope below 0")
        self.stages[-1].activation, self.stages[-1].slope = activation, slope
        self._last_step = "" if activation in ("sigmoid", "softmax") else step

    def finished(self) -> list[Stage]:
        if not self.stages:
            raise foreign("no linear layer")
        if self._last_step:
            raise foreign(f"{self._last_step} after its last layer")
        if self._is_open:
            self.stages[-1].activation = "sigmoid" if len(self.stages[-1].bias) == 1 else "softmax"
        return self.stages
