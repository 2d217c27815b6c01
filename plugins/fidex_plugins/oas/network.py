"""A model's dense layers, checked against the model, and their arithmetic."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fidex_core import ModelError, Reference, Table, as_model_error
from fidex_core.capabilities import DenseLayers, Layer

Floats = NDArray[np.float64]

_MAX_CELLS = 50_000_000


class DenseNetwork:
    """`inputs` is what the first layer receives for the reference rows.

    `hidden` and `logits` are what the layers make of that. `inputs_of[j]` come from the feature j.
    """

    @classmethod
    def of(cls, reference: Reference) -> "DenseNetwork":
        return reference.cached(DenseNetwork, lambda: cls(reference))

    def __init__(self, reference: Reference) -> None:
        self._offer, self._name = reference.capability(DenseLayers), reference.predictor.name
        rows = reference.rows
        with as_model_error(self._name, "give its dense layers"):
            self.layers = layers = tuple(self._offer.layers())
            widest = max(max(layer.weights.shape) for layer in layers)
            if len(rows) * widest > _MAX_CELLS:
                raise ModelError(
                    f"{len(rows):,} rows × {widest:,} units in a layer is over the limit of "
                    f"{_MAX_CELLS:,}. Pass a sample of the rows."
                )
            self.wiring, self.inputs = self._offer.wiring(rows), self.encode(rows)
            if any(layer.activation == "softmax" for layer in layers[:-1]):
                raise ValueError("only the last layer can be softmax")
            if layers[-1].activation not in ("softmax", "sigmoid"):
                raise ValueError("the last layer must be softmax or sigmoid")
            if len(sources := np.asarray(self.wiring.sources)) != len(layers[0].weights):
                raise ValueError("the wiring must name one source for each input")
            self.hidden, self.logits = run(layers, self.inputs)
        self.inputs_of = [np.flatnonzero(sources == j) for j in range(len(rows.schema))]
        self._check_agreement(reference.labels, len(reference.classes))

    def encode(self, rows: Table) -> Floats:
        with as_model_error(self._name, "give its dense layers"):
            return np.asarray(self._offer.encode(rows), dtype=np.float64)

    def _check_agreement(self, labels: NDArray[np.intp], n_classes: int) -> None:
        if self.logits.shape[1] != n_classes:
            raise ModelError(
                f"{self._name} has {n_classes} classes, but its layers tell "
                f"{self.logits.shape[1]} apart. Expected at least two, and one output a class."
            )
        # Sigmoid outputs that all round to 1 are a tie, whatever their logits.
        outputs = expit(self.logits) if self.layers[-1].activation == "sigmoid" else self.logits
        best, chosen = outputs.max(axis=1), outputs[np.arange(len(labels)), labels]
        if differing := int((~np.isclose(best, chosen, rtol=1e-3, atol=1e-3)).sum()):
            raise ModelError(
                f"The layers of {self._name} give another class than the model does for "
                f"{differing:,} of {len(labels):,} rows, so it does more than apply them. "
                "Use the fidexglo extractor."
            )

    def standardisation(self) -> tuple[Floats, Floats]:
        """A centre and a unit for each input. Those that are 0 or 1 stay as they are."""
        is_flag = np.isin(self.inputs, (0, 1)).all(axis=0)
        varies = np.ptp(self.inputs, axis=0) > 0
        centre = np.where(is_flag, 0, self.inputs.mean(axis=0))
        return centre, np.where(is_flag | ~varies, 1, self.inputs.std(axis=0))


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


def levels(layer: Layer, outputs: Floats) -> Floats:
    """Hidden outputs from 0, off, to 1, on. Tanh is rescaled, and unbounded ones are clipped."""
    return (outputs + 1) / 2 if layer.activation == "tanh" else outputs.clip(0, 1)
