"""A model's dense layers, checked against the model, and their arithmetic in numpy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fidex_core import ModelError, Reference, Table, as_model_error
from fidex_core.capabilities import DenseLayers, Layer, Wiring

Floats = NDArray[np.float64]

_MAX_CELLS = 50_000_000


def forward(layers: Sequence[Layer], first_sums: Floats) -> tuple[list[Floats], Floats]:
    """Each hidden layer's outputs, and one logit a class, from the sums of the first layer."""
    hidden, sums = [], first_sums
    for layer, following in pairwise(layers):
        hidden.append(layer.activate(sums))
        sums = hidden[-1] @ following.weights + following.bias
    return hidden, per_class(sums)


def run(layers: Sequence[Layer], inputs: Floats) -> tuple[list[Floats], Floats]:
    return forward(layers, inputs @ layers[0].weights + layers[0].bias)


def rescaled(layers: Sequence[Layer], centre: Floats, unit: Floats) -> list[Layer]:
    """The same network, for the inputs `(x - centre) / unit`."""
    first, *rest = layers
    bias = first.bias + centre @ first.weights
    return [replace(first, weights=first.weights * unit[:, None], bias=bias), *rest]


def per_class(array: Floats) -> Floats:
    """A lone output unit competes with a constant zero for the first class."""
    return np.concatenate([np.zeros_like(array), array], axis=-1) if array.shape[-1] == 1 else array


def margins(logits: Floats, label: int) -> Floats:
    """By how much the class leads its best rival."""
    return logits[..., label] - np.delete(logits, label, axis=-1).max(axis=-1)


@dataclass(frozen=True, eq=False)
class Network:
    """`inputs` is what the first layer receives for the reference rows."""

    layers: Sequence[Layer]
    wiring: Wiring
    inputs: Floats
    encode: Callable[[Table], Floats]

    @classmethod
    def of(cls, reference: Reference) -> Network:
        return reference.cached(Network, lambda: _read(reference))

    def inputs_of(self, feature: int) -> NDArray[np.intp]:
        return np.flatnonzero(self._sources == feature)

    @cached_property
    def _sources(self) -> NDArray[np.intp]:
        return np.asarray(self.wiring.sources)

    def standardisation(self) -> tuple[Floats, Floats]:
        """A centre and a unit for each input. Those that are 0 or 1 stay as they are."""
        is_flag = np.isin(self.inputs, (0, 1)).all(axis=0)
        varies = np.ptp(self.inputs, axis=0) > 0
        centre = np.where(is_flag, 0, self.inputs.mean(axis=0))
        return centre, np.where(is_flag | ~varies, 1, self.inputs.std(axis=0))


def _read(reference: Reference) -> Network:
    offer = reference.capability(DenseLayers)
    name, rows = reference.predictor.name, reference.rows

    def encode(table: Table) -> Floats:
        with as_model_error(name, "give its dense layers"):
            return np.asarray(offer.encode(table), dtype=np.float64)

    with as_model_error(name, "give its dense layers"):
        layers = tuple(offer.layers())
        widest = max(max(layer.weights.shape) for layer in layers)
        if len(rows) * widest > _MAX_CELLS:
            raise ModelError(
                f"{len(rows):,} rows × {widest:,} units in a layer is over the limit of "
                f"{_MAX_CELLS:,}. Pass a sample of the rows."
            )
        network = Network(layers, offer.wiring(rows), encode(rows), encode)
        if any(layer.activation == "softmax" for layer in layers[:-1]):
            raise ValueError("only the last layer can be softmax")
        if layers[-1].activation not in ("softmax", "sigmoid"):
            raise ValueError("the last layer must be softmax or sigmoid")
        if len(network.wiring.sources) != len(layers[0].weights):
            raise ValueError("the wiring must name one source for each input")
        logits = run(layers, network.inputs)[1]
    if logits.shape[1] != len(reference.classes):
        raise ModelError(
            f"{name} has {len(reference.classes)} classes, but its layers tell "
            f"{logits.shape[1]} apart. Expected at least two, and one output a class."
        )
    _check_agreement(name, layers[-1], logits, reference.labels)
    return network


def _check_agreement(name: str, last: Layer, logits: Floats, labels: NDArray[np.intp]) -> None:
    # Sigmoid outputs that all round to 1 are a tie, whatever their logits.
    outputs = expit(logits) if last.activation == "sigmoid" else logits
    best, chosen = outputs.max(axis=1), outputs[np.arange(len(labels)), labels]
    if differing := int((~np.isclose(best, chosen, rtol=1e-3, atol=1e-3)).sum()):
        raise ModelError(
            f"The layers of {name} give another class than the model does for {differing:,} of "
            f"{len(labels):,} rows, so it does more than apply them. Use the fidexglo extractor."
        )
