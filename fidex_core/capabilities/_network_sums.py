"""A small dense network as sums, those of its first layer, which the later layers mix."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fidex_core.capabilities._dense import DenseLayers
from fidex_core.capabilities._layers import Layer
from fidex_core.capabilities._tree_ensemble import TreeEnsemble, carried
from fidex_core.capabilities._trees import Floats, Index, Outcome, Trees
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.column_map import Column, ColumnMap
from fidex_core.model.labelling import as_model_error
from fidex_core.model.predictor import Predictor

_MOST_WEIGHTS, _EPSILON = 50_000, float(np.finfo(np.float32).eps)


def sums_of(predictor: Predictor) -> TreeEnsemble | None:
    """The model's `TreeEnsemble`, or one that is made from its `DenseLayers`."""
    own = predictor.capability(TreeEnsemble)
    network = None if own else predictor.capability(DenseLayers)
    return own if network is None else _NetworkSums(network, predictor)


class _NetworkSums(TreeEnsemble):
    def __init__(self, network: DenseLayers, predictor: Predictor) -> None:
        self._network, self._name, self._labels = network, predictor.name, predictor.classes

    def trees(self, rows: Table) -> Trees:
        network, layers = self._network, list(self._network.layers())
        if (count := sum(layer.weights.size for layer in layers)) > _MOST_WEIGHTS:
            raise ModelError(
                f"{self._name} has {count:,} weights, and proofs take up to {_MOST_WEIGHTS:,}."
            )
        wiring = network.wiring(rows)
        columns = [
            Column((j,)).stepped(wiring.cuts.get(j, ()))
            if j in wiring.cuts or rows.schema.features[j].kind == "category"
            else Column((j,)).mapped(partial(self._input, rows.take([0]), j), k)
            for k, j in enumerate(wiring.sources)
        ]
        first = Trees.linear(layers[0].weights, layers[0].bias, np.float32)
        sums = carried(first, ColumnMap(columns, network.encode, rows))
        return _decided(sums, layers, self._labels)

    def _input(self, row: Table, j: int, values: Floats, keys: Index) -> Floats:
        cells = np.repeat(row.values.astype(np.float64), len(values), axis=0)
        cells[:, j] = values[:, 0]
        with as_model_error(self._name, "encode these values"):
            return np.asarray(self._network.encode(row.with_values(cells)))[:, keys]


def _decided(sums: Trees, layers: list[Layer], labels: Sequence[object]) -> Trees:
    """The outputs are the leads of each class over the others, which have tighter bounds."""
    last, count = layers[-1], len(labels)
    outcomes, link = Outcome.of_largest(labels), None
    if last.activation == "sigmoid" and len(last.bias) > 1:
        # These are compared as they are, since high ones round to a tie.
        layers = [*layers, Layer(np.eye(count), np.zeros(count), "identity")]
        leads = np.eye(count)
    elif count == 2:
        leads = np.array([[-1.0], [1.0]])[-len(last.bias) :]
        outcomes, link = (
            Outcome.of_ranges(labels, [0]),
            replace(last, activation="sigmoid").activate,
        )
    else:
        leads = np.vstack([outcome.weights for outcome in outcomes]).T
        own = np.split(np.eye(leads.shape[1]), count)
        outcomes = [replace(o, weights=rows) for o, rows in zip(outcomes, own, strict=True)]
    if len(layers) == 1:
        layers = [
            replace(last, activation="identity"),
            Layer(np.eye(len(leads)), np.zeros(len(leads)), "identity"),
        ]
    steps = [
        partial(_through, before, layer, leads if layer is layers[-1] else np.eye(len(layer.bias)))
        for before, layer in pairwise(layers)
    ]
    return replace(sums.then(*steps), outcomes=outcomes, link=link)


def _through(before: Layer, layer: Layer, leads: Floats, bounds: Floats) -> Floats:
    """From bounds on the sums of the layer `before`, those on `leads` of the next one's."""
    (low, high), weights = before.activate(bounds), layer.weights @ leads
    rising, falling = weights.clip(min=0), weights.clip(max=0)
    sizes = np.maximum(-low, high) @ abs(layer.weights) + abs(layer.bias) + 1
    off = (len(weights) + 8) * _EPSILON * sizes @ abs(leads)
    least, most = low @ rising + high @ falling - off, high @ rising + low @ falling + off
    return np.asarray(np.array([least, most]) + layer.bias @ leads)
