"""scikit-learn's `MLPClassifier` as dense layers."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Predictor, Table, adapt
from fidex_core.capabilities import DenseLayers, Layer, Retrainable
from fidex_plugins.models._base import dense, several_outputs
from fidex_plugins.models._estimator import EstimatorPredictor


class MLPPredictor(EstimatorPredictor, DenseLayers, Retrainable):
    def one_output(self, index: int | str) -> Any:
        """Its layers are those of all the labels."""
        return EstimatorPredictor(self.model).one_output(index)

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
        return dense(self.native(rows)).astype(np.float64)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        network = copy.deepcopy(self.model)
        for weights, bias, layer in zip(network.coefs_, network.intercepts_, layers, strict=True):
            weights[...], bias[...] = layer.weights, layer.bias
        return network, adapt(network)
