"""scikit-learn's `MLPClassifier` as dense layers."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from fidex_core import Predictor, Table, adapt
from fidex_core.capabilities import DenseLayers, Layer, Retrainable
from fidex_plugins.models._black_box import BlackBox
from fidex_plugins.models._outputs import several_outputs


class MLPPredictor(BlackBox, DenseLayers, Retrainable):
    def one_output(self, index: int | str) -> Any:
        """Its layers are those of all the labels."""
        return BlackBox(self.model).one_output(index)

    def layers(self) -> Sequence[Layer]:
        network = self.model
        if network.out_activation_ == "logistic" and network.n_outputs_ > 1:
            raise several_outputs(self.name)
        names = [network.activation] * (len(network.coefs_) - 1) + [network.out_activation_]
        return [
            Layer(weights, bias, name.replace("logistic", "sigmoid"))
            for weights, bias, name in zip(network.coefs_, network.intercepts_, names, strict=True)
        ]

    def encode(self, rows: Table) -> ArrayLike:
        data = self.native(rows)
        return np.asarray(data.toarray() if issparse(data) else data, dtype=np.float64)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        network = copy.deepcopy(self.model)
        for weights, bias, layer in zip(network.coefs_, network.intercepts_, layers, strict=True):
            weights[...], bias[...] = layer.weights, layer.bias
        return network, adapt(network)
