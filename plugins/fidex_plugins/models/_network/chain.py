"""Folding a chain of linear steps, normalisations and activations into dense layers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.capabilities import Activation, Layer

Floats = NDArray[np.float64]


class Unreadable(Exception):
    """The model lacks a capability. The text is a sentence on why, for `Predictor.why_not`."""


def foreign(step: str) -> Unreadable:
    return Unreadable(
        f"It has {step}, but only a chain of linear layers, batch normalisation, dropout, ReLU, "
        "LeakyReLU, sigmoid and tanh can be read."
    )


@dataclass(frozen=True)
class Affine:
    """`x * scale + shift`, with one number or one a unit."""

    scale: Any = 1.0
    shift: Any = 0.0

    @classmethod
    def normalising(cls, gain: Any, offset: Any, mean: Any, variance: Any, eps: float) -> Affine:
        scale = gain / np.sqrt(variance + eps)
        return cls(scale, offset - mean * scale)

    def then(self, other: Affine) -> Affine:
        return Affine(self.scale * other.scale, self.shift * other.scale + other.shift)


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
        self._waiting: tuple[str, Affine] | None = None
        self._last_activation = ""

    @property
    def _is_open(self) -> bool:
        return bool(self.stages) and self.stages[-1].activation == "identity"

    def linear(self, name: str, weights: Floats, bias: Floats) -> None:
        if self.stages and self.stages[-1].activation == "softmax":
            raise foreign(f"{self._last_activation} before its last layer")
        before = self._waiting[1] if self._waiting else Affine()
        self.stages.append(Stage(name, weights, bias, before))
        self._waiting = None

    def affine(self, step: str, affine: Affine) -> None:
        if self._is_open:
            self.stages[-1].after = self.stages[-1].after.then(affine)
        else:
            self._waiting = step, self._waiting[1].then(affine) if self._waiting else affine

    def activate(self, step: str, activation: Activation, slope: float = 0.01) -> None:
        if not self._is_open:
            raise foreign(f"{step} with no linear layer before it")
        if slope < 0:
            raise foreign(f"{step} with a slope below 0")
        self.stages[-1].activation, self.stages[-1].slope = activation, slope
        self._last_activation = step

    def finished(self) -> list[Stage]:
        if not self.stages:
            raise foreign("no linear layer")
        last = self.stages[-1]
        if self._waiting or last.activation not in ("identity", "sigmoid", "softmax"):
            step = self._waiting[0] if self._waiting else self._last_activation
            raise foreign(f"{step} after its last layer")
        if last.activation == "identity":
            last.activation = "sigmoid" if len(last.bias) == 1 else "softmax"
        return self.stages
