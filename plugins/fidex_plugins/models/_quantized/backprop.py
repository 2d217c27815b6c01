"""Compiled back-propagation, one row at a time, in float32.

No gradient passes a staircase, so training uses the sigmoid that the staircase approximates.

`diagonal[0]` holds the first layer's weights and `diagonal[1]` its biases. Each row of `dense` is
one unit of a later layer: its weights, then its bias. `widths` counts the units of each layer.
"""

import numpy as np

from fidex_plugins._kernels import kernel

_ONE = np.float32(1)
_SATURATED = np.float32(20)
_SHRINK = np.float32(-1 / 32)
_C2, _C3, _C4, _C5 = (np.float32(1 / factorial) for factorial in (2, 6, 24, 120))


@kernel
def sigmoid(z: np.float32) -> np.float32:
    """Within 2e-6 of the true one. A series to the 32nd power vectorises; a call to exp won't."""
    t = min(max(z, -_SATURATED), _SATURATED) * _SHRINK
    square = t * t
    power = (_ONE + t) + square * ((_C2 + _C3 * t) + square * (_C4 + _C5 * t))
    for _ in range(5):
        power *= power
    return _ONE / (_ONE + power)


@kernel
def _forward(active: np.ndarray, widths: np.ndarray, dense: np.ndarray) -> None:
    """Fill in each layer's outputs from the first one's. A 1 after them feeds the next biases."""
    unit = 0
    for layer in range(1, len(widths)):
        for k in range(widths[layer]):
            total = np.float32(0)
            for j in range(widths[layer - 1] + 1):
                total += dense[unit + k, j] * active[layer - 1, j]
            active[layer, k] = total
        for k in range(widths[layer]):
            active[layer, k] = sigmoid(active[layer, k])
        unit += widths[layer]


@kernel
def squared_error(
    first_outputs: np.ndarray, labels: np.ndarray, widths: np.ndarray, dense: np.ndarray
) -> float:
    """The mean over rows of the squared distance from the outputs to the one-hot label."""
    active = np.ones((len(widths), widths.max() + 1), dtype=np.float32)
    total = 0.0
    for row in range(len(labels)):
        for j in range(widths[0]):
            active[0, j] = first_outputs[row, j]
        _forward(active, widths, dense)
        for k in range(widths[-1]):
            total += (np.float32(k == labels[row]) - active[-1, k]) ** 2
    return total / len(labels)


@kernel
def descend(
    rows: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    widths: np.ndarray,
    diagonal: np.ndarray,
    dense: np.ndarray,
    diagonal_steps: np.ndarray,
    dense_steps: np.ndarray,
    rate: np.float32,
    momentum: np.float32,
    flat_spot: np.float32,
) -> None:
    """Take one step down the squared error for each row in `order`, changing the weights."""
    last = len(widths) - 1
    active = np.ones((len(widths), widths.max() + 1), dtype=np.float32)
    errors = np.zeros_like(active)
    for row in order:
        for j in range(widths[0]):
            active[0, j] = sigmoid(rows[row, j] * diagonal[0, j] + diagonal[1, j])
        _forward(active, widths, dense)

        unit = len(dense)
        for k in range(widths[last]):
            errors[last, k] = np.float32(k == labels[row]) - active[last, k]
        for layer in range(last, 0, -1):
            unit -= widths[layer]
            for j in range(widths[layer - 1] + 1):
                errors[layer - 1, j] = 0
            for k in range(widths[layer]):
                output = active[layer, k]
                delta = errors[layer, k] * (output * (_ONE - output) + flat_spot)
                for j in range(widths[layer - 1] + 1):
                    step = rate * delta * active[layer - 1, j] + momentum * dense_steps[unit + k, j]
                    errors[layer - 1, j] += delta * dense[unit + k, j]
                    dense_steps[unit + k, j] = step
                    dense[unit + k, j] += step
        for j in range(widths[0]):
            output = active[0, j]
            push = rate * errors[0, j] * (output * (_ONE - output) + flat_spot)
            diagonal_steps[0, j] = push * rows[row, j] + momentum * diagonal_steps[0, j]
            diagonal_steps[1, j] = push + momentum * diagonal_steps[1, j]
            diagonal[0, j] += diagonal_steps[0, j]
            diagonal[1, j] += diagonal_steps[1, j]
