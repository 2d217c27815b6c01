"""Gradient descent: on the weights, with or without clarification, and on control gates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from fidex_core import OptionError
from fidex_core.capabilities import Layer
from fidex_plugins.oas.network import Floats, levels, run

# With more distinct rows than this, each step sees a random sample of them.
_BATCH_ROWS = 1024
_GATE_RATE, _GATE_MOMENTUM, _GATE_LIMIT = 0.1, 0.9, 10.0


@np.errstate(all="ignore")
def train(
    layers: Sequence[Layer],
    inputs: Floats,
    labels: NDArray[np.intp],
    *,
    steps: int,
    learning_rate: float,
    c: float = 0.0,
    seed: int = 0,
    advance: Callable[[int], object] = lambda steps: None,
) -> list[Layer]:
    """Copies of the layers, after descent on cross entropy + `c` × the sum of min(h, 1 − h)."""
    layers, width = [replace(layer) for layer in layers], len(layers[-1].bias)
    distinct, counts = np.unique(np.column_stack([inputs, labels]), axis=0, return_counts=True)
    rows, targets = distinct[:, :-1], np.eye(max(2, width))[distinct[:, -1].astype(int), -width:]
    random, is_sampled = np.random.default_rng(seed), len(rows) > _BATCH_ROWS
    for _ in range(steps):
        batch: Any = random.integers(len(rows), size=_BATCH_ROWS) if is_sampled else slice(None)
        gradients = _gradients(layers, rows[batch], targets[batch], counts[batch], c)
        for layer, (of_weights, of_bias) in zip(layers, gradients, strict=True):
            layer.weights[:] -= learning_rate * of_weights
            layer.bias[:] -= learning_rate * of_bias
        advance(1)
    if not all(np.isfinite(layer.weights + layer.bias).all() for layer in layers):
        raise OptionError(f"Training diverged with learning_rate={learning_rate}. Try a lower one.")
    return layers


def fit_gates(layers: Sequence[Layer], inputs: Floats, gamma: float, steps: int) -> list[Floats]:
    """Gates for the inputs and each hidden layer: few, yet keeping the outputs for these rows."""
    targets = _probabilities(layers[-1], run(layers, inputs)[1])
    gates = [np.ones(len(layer.weights)) for layer in layers]
    velocities = [np.zeros_like(gate) for gate in gates]
    for _ in range(steps):
        # A gate on a unit is a factor on the weights that leave it.
        gated = [replace(x, weights=x.weights * gates[k][:, None]) for k, x in enumerate(layers)]
        gradients = _gradients(gated, inputs, targets, np.ones(len(inputs)), 0)
        for k, (of_weights, _) in enumerate(gradients):
            of_gates = (of_weights * layers[k].weights).sum(axis=1) + gamma
            velocities[k] = _GATE_MOMENTUM * velocities[k] + of_gates
            gates[k] = (gates[k] - _GATE_RATE * velocities[k]).clip(0, _GATE_LIMIT)
    return gates


def _gradients(
    layers: Sequence[Layer], inputs: Floats, targets: Floats, counts: NDArray[Any], c: float
) -> list[tuple[Floats, Floats]]:
    """Of the mean loss, for each layer's weights and bias. Each row stands for `counts` rows."""
    (hidden, logits), shares = run(layers, inputs), counts[:, None] / counts.sum()
    deltas = [shares * (_probabilities(layers[-1], logits) - targets)]
    for k, outputs in reversed(list(enumerate(hidden))):
        delta = deltas[0] @ layers[k + 1].weights.T
        if c:
            level, scale = levels(layers[k], outputs), 0.5 if layers[k].activation == "tanh" else 1
            delta += c * scale * shares * np.sign(0.5 - level) * ((level > 0) & (level < 1))
        deltas.insert(0, delta * _derivative(layers[k], outputs))
    return [(x.T @ d, d.sum(axis=0)) for x, d in zip([inputs, *hidden], deltas, strict=True)]


def _probabilities(last: Layer, logits: Floats) -> Floats:
    outputs = softmax(logits, axis=1) if last.activation == "softmax" else expit(logits)
    return outputs[:, -len(last.bias) :]


def _derivative(layer: Layer, outputs: Floats) -> Floats:
    if layer.activation in ("sigmoid", "tanh"):
        return outputs * (1 - outputs) if layer.activation == "sigmoid" else 1 - outputs**2
    return np.where(outputs > 0, 1, -layer.activate(-np.ones(1)))
