"""A small dense network as sums, those of its first layer, which the later layers mix."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fidex_core.capabilities._dense import DenseLayers, Layer
from fidex_core.capabilities._tree_ensemble import TreeEnsemble, carried
from fidex_core.capabilities._trees import Floats, Function, Index, Outcome, Trees
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.column_map import Column, ColumnMap
from fidex_core.model.labelling import as_model_error
from fidex_core.model.predictor import Predictor

_MOST_WEIGHTS, _EPSILON = 50_000, float(np.finfo(np.float32).eps)


def sums_of(predictor: Predictor) -> TreeEnsemble | None:
    """The model's `TreeEnsemble`, or one that is made from its `DenseLayers`."""
    own = predictor.capability(TreeEnsemble)
    network = None if own or not len(predictor.classes) else predictor.capability(DenseLayers)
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
        sums = carried(first, ColumnMap(columns, self._encode, rows))
        return _decided(sums, layers, self._labels)

    def _input(self, row: Table, j: int, values: Floats, keys: Index) -> Floats:
        cells = np.repeat(row.values.astype(np.float64), len(values), axis=0)
        cells[:, j] = values[:, 0]
        return self._encode(row.with_values(cells))[:, keys]

    def _encode(self, rows: Table) -> Floats:
        with as_model_error(self._name, "encode these values"):
            return np.asarray(self._network.encode(rows), dtype=np.float64)


def _decided(sums: Trees, layers: list[Layer], labels: Sequence[object]) -> Trees:
    """The outputs are the leads of each class over the others, which have tighter bounds."""
    *hidden, last = layers
    outcomes, units, link = Outcome.of_largest(labels), len(last.bias), None
    leads = np.vstack([outcome.weights for outcome in outcomes]).T
    own = np.split(np.eye(leads.shape[1]), len(labels))
    outcomes = [replace(o, weights=rows) for o, rows in zip(outcomes, own, strict=True)]
    if len(labels) == 2:
        leads, outcomes = leads[-units:, 1:], Outcome.of_ranges(labels, [0])
        link = replace(last, activation="sigmoid").activate
    steps = [(a.activate, b, np.eye(len(b.bias))) for a, b in pairwise(layers)]
    if (saturates := last.activation == "sigmoid" and units > 1) or not hidden:
        same = Layer(np.eye(units), np.zeros(units), "identity")
        steps.append((_log_sigmoid if saturates else same.activate, same, leads))
    steps[-1] = *steps[-1][:2], leads
    mixed = sums.then(*(partial(_through, *step) for step in steps))
    return replace(mixed, outcomes=outcomes, link=link)


def _log_sigmoid(sums: Floats) -> Floats:
    """High outputs round to a tie at 1. In float32, those of sums under -80 may tie at 0."""
    low, high = -np.logaddexp(0, -sums)
    return np.array([np.where(low < -80, -1e4, low), high.clip(min=-80)])


def _through(activate: Function, layer: Layer, leads: Floats, bounds: Floats) -> Floats:
    """From bounds on the sums of the layer before, those on the `leads` of this one's."""
    (low, high), weights = activate(bounds), layer.weights @ leads
    share = (len(weights) + 8) * _EPSILON
    rising, falling = weights.clip(min=0), weights.clip(max=0)
    off = share * (np.maximum(-low, high) @ abs(layer.weights) + abs(layer.bias) + 1) @ abs(leads)
    least, most = low @ rising + high @ falling - off, high @ rising + low @ falling + off
    return np.asarray(np.array([least, most]) + layer.bias @ leads)
