"""Training in torch: of the weights, with or without clarification, and of control gates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch.nn import functional

from fidex_core import OptionError
from fidex_core.capabilities import Layer
from fidex_plugins.oas.dense.network import Floats

# With more distinct rows than this, each step sees a random sample of them.
_BATCH_ROWS = 1024
_GATE_RATE, _GATE_MOMENTUM, _GATE_LIMIT = 0.1, 0.9, 10.0
_ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


class _Stack(NamedTuple):
    """One layer of several networks of the same shape, along the first axis."""

    weights: torch.Tensor
    bias: torch.Tensor
    activation: str
    slope: float

    def activate(self, sums: torch.Tensor) -> torch.Tensor:
        if self.activation == "leaky_relu":
            return functional.leaky_relu(sums, self.slope)
        return _ACTIVATIONS[self.activation](sums)


@torch.enable_grad()
def train(
    networks: Sequence[Sequence[Layer]],
    inputs: Floats,
    labels: NDArray[np.intp],
    *,
    steps: int,
    learning_rate: float,
    c: ArrayLike = 0.0,
    seed: int = 0,
    advance: Callable[[int], object] = lambda steps: None,
) -> list[list[Layer]]:
    """Gradient descent on cross entropy + `c` × the sum of min(h, 1 − h), averaged over rows.

    The networks are trained side by side, each as if alone. `c` is one number, or one for each.
    """
    distinct, counts = np.unique(np.column_stack([inputs, labels]), axis=0, return_counts=True)
    stacks = _stacked(networks)
    width = stacks[-1].bias.shape[-1]
    rows, row_weights = torch.tensor(distinct[:, :-1]), torch.tensor(counts, dtype=torch.float64)
    targets = torch.tensor(np.eye(max(2, width))[distinct[:, -1].astype(int), -width:])
    strength = torch.tensor(np.asarray(c, dtype=np.float64)).reshape(-1, 1)
    is_penalised = bool(strength.any())
    parameters = [tensor.requires_grad_() for stack in stacks for tensor in stack[:2]]
    random = np.random.default_rng(seed)
    for _ in range(steps):
        batch: Any = slice(None)
        if len(rows) > _BATCH_ROWS:
            batch = torch.tensor(random.integers(len(rows), size=_BATCH_ROWS))
        hidden, logits = _forward(stacks, rows[batch])
        losses = _cross_entropy(logits, targets[batch], stacks[-1].activation)
        for stack, outputs in zip(stacks, hidden if is_penalised else (), strict=False):
            losses = losses + strength * _indecision(outputs, stack.activation).sum(-1)
        shares = row_weights[batch] / row_weights[batch].sum()
        slopes = torch.autograd.grad((losses @ shares).sum(), parameters)
        with torch.no_grad():
            for parameter, slope in zip(parameters, slopes, strict=True):
                parameter.sub_(slope, alpha=learning_rate)
        advance(1)
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise OptionError(f"Training diverged with learning_rate={learning_rate}. Try a lower one.")
    return [
        [
            replace(
                old,
                weights=stack.weights[i].detach().numpy(),
                bias=stack.bias[i, 0].detach().numpy(),
            )
            for stack, old in zip(stacks, layers, strict=True)
        ]
        for i, layers in enumerate(networks)
    ]


@torch.enable_grad()
def fit_gates(layers: Sequence[Layer], inputs: Floats, gamma: float, steps: int) -> list[Floats]:
    """Gates for the inputs and each hidden layer: few, yet keeping the outputs for these rows."""
    stacks, rows = _stacked([layers]), torch.tensor(inputs)
    ending = stacks[-1].activation
    original = _forward(stacks, rows)[1]
    targets = original.softmax(-1) if ending == "softmax" else original.sigmoid()
    gates = [torch.ones_like(stack.weights[0, :, 0], requires_grad=True) for stack in stacks]
    velocities = [torch.zeros_like(gate) for gate in gates]
    for _ in range(steps):
        loss = _cross_entropy(_forward(stacks, rows, gates)[1], targets, ending).mean()
        slopes = torch.autograd.grad(loss + gamma * sum(gate.sum() for gate in gates), gates)
        with torch.no_grad():
            for gate, velocity, slope in zip(gates, velocities, slopes, strict=True):
                velocity.mul_(_GATE_MOMENTUM).add_(slope)
                gate.sub_(velocity, alpha=_GATE_RATE).clamp_(0, _GATE_LIMIT)
    return [gate.detach().numpy() for gate in gates]


def _stacked(networks: Sequence[Sequence[Layer]]) -> list[_Stack]:
    return [
        _Stack(
            torch.tensor(np.stack([layer.weights for layer in peers])),
            torch.tensor(np.stack([layer.bias[None] for layer in peers])),
            peers[0].activation,
            peers[0].slope,
        )
        for peers in zip(*networks, strict=True)
    ]


def _forward(
    stacks: Sequence[_Stack], rows: torch.Tensor, gates: Sequence[torch.Tensor] = ()
) -> tuple[list[torch.Tensor], torch.Tensor]:
    outputs = [rows]
    for depth, stack in enumerate(stacks):
        sums = (outputs[-1] * gates[depth] if gates else outputs[-1]) @ stack.weights + stack.bias
        outputs.append(sums if depth == len(stacks) - 1 else stack.activate(sums))
    return outputs[1:-1], outputs[-1]


def _cross_entropy(logits: torch.Tensor, targets: torch.Tensor, ending: str) -> torch.Tensor:
    if ending == "softmax":
        return -(targets * logits.log_softmax(-1)).sum(-1)
    return (functional.softplus(logits) - targets * logits).sum(-1)


def _indecision(outputs: torch.Tensor, activation: str) -> torch.Tensor:
    """min(h, 1 − h), with outputs brought to the range 0 to 1 as the diagnosis does."""
    if activation != "sigmoid":
        outputs = (outputs + 1) / 2 if activation == "tanh" else outputs.clamp(0, 1)
    return 0.5 - (outputs - 0.5).abs()
