"""scikit-learn's `MLPClassifier` as dense layers, alone or behind column-wise steps."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar, cast

from numpy.typing import ArrayLike
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from fidex_core import Predictor, Table, adapt
from fidex_plugins.capabilities import DenseLayers, Layer, Retrainable, Wiring
from fidex_plugins.models._black_box import BlackBox
from fidex_plugins.models._estimator import EstimatorPredictor, several_outputs
from fidex_plugins.models._sklearn import wiring

Capability = TypeVar("Capability")


class MLPPredictor(BlackBox):
    def capability(self, kind: type[Capability]) -> Capability | None:
        return super().capability(kind) or pipeline_capability(self, kind)


def pipeline_capability(predictor: EstimatorPredictor, kind: type[Capability]) -> Capability | None:
    """Dense layers or retraining, if the model ends in a network that can be traced to features."""
    if kind not in (DenseLayers, Retrainable):
        return None
    *steps, last = _steps(predictor.model)
    if isinstance(last, MLPClassifier) and all(map(wiring.is_columnwise, steps)):
        return cast(Capability, _Layers(predictor.model))
    return None


class _Layers(DenseLayers, Retrainable):
    def __init__(self, model: Any) -> None:
        self._model = model
        *self._front, self._network = _steps(model)

    def layers(self) -> Sequence[Layer]:
        network = self._network
        if network.out_activation_ == "logistic" and network.n_outputs_ > 1:
            raise several_outputs(type(network).__name__)
        names = [network.activation] * (len(network.coefs_) - 1) + [network.out_activation_]
        return [
            Layer(weights, bias, name.replace("logistic", "sigmoid"))
            for weights, bias, name in zip(network.coefs_, network.intercepts_, names, strict=True)
        ]

    def encode(self, rows: Table) -> ArrayLike:
        with warnings.catch_warnings(action="ignore"):
            return wiring.as_matrix(wiring.through(self._front, rows.native()))

    def wiring(self, rows: Table) -> Wiring:
        with warnings.catch_warnings(action="ignore"):
            return wiring.trace(self._front, rows)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        model = copy.deepcopy(self._model)
        network = _steps(model)[-1]
        for weights, bias, layer in zip(network.coefs_, network.intercepts_, layers, strict=True):
            weights[...], bias[...] = layer.weights, layer.bias
        return model, adapt(model)


def _steps(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in _steps(step)]
    return [model]
