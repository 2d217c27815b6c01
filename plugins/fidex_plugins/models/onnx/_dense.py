"""An ONNX graph as dense layers, if it ends in a chain of linear steps and activations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from fidex_core.capabilities import Activation, DenseLayers, Layer
from fidex_plugins.models._network.chain import Affine, Chain, Floats, foreign
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, attributes

_ACTIVATIONS: dict[str, Activation] = {
    "Relu": "relu",
    "LeakyRelu": "leaky_relu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "Softmax": "softmax",
    "LogSoftmax": "softmax",
}
_LINEAR = ("Gemm", "MatMul")
# Steps that only turn the last layer's scores into outputs.
_READING = {*RESHAPING, "Cast", "ArgMax", "ArrayFeatureExtractor", "ZipMap", "Concat", "Sub"}


@dataclass
class GraphLayers(DenseLayers):
    """The layers from the tensor `start` on."""

    start: str
    found: Sequence[Layer]

    def layers(self) -> Sequence[Layer]:
        return self.found


def read_layers(graph: Graph) -> GraphLayers:
    varying, chain = graph.varying(), Chain()
    nodes = [node for node in graph.model.graph.node if varying.intersection(node.output)]
    linear = [node for node in nodes if node.op_type in _LINEAR]
    if not linear:
        raise foreign("no linear layer")
    start = current = linear[0].input[0]
    if not graph.is_cut_by([start]):
        raise foreign("inputs that bypass its first layer")
    for node in graph.descendants(start):
        data = [name for name in node.input if name in varying]
        is_last = len(chain.stages) == len(linear)
        if is_last and node.op_type in _READING and _has_ended(chain, node):
            current = node.output[0] if data == [current] else current
        elif data != [current]:
            raise foreign(f"the step {node.op_type}")
        else:
            _add(chain, graph, node, current)
            current = node.output[0]
    return GraphLayers(start, [stage.layer() for stage in chain.finished()])


def _has_ended(chain: Chain, node: onnx.NodeProto) -> bool:
    """Converters write the first class of two as 1 less the second."""
    return node.op_type not in ("Sub", "Concat") or chain.stages[-1].activation == "sigmoid"


def _add(chain: Chain, graph: Graph, node: onnx.NodeProto, current: str) -> None:
    step, settings = node.op_type, attributes(node)
    if step in (*RESHAPING, "Cast", "Dropout"):
        return
    others: list[Any] = [graph.constant(name) for name in node.input if name and name != current]
    if any(other is None for other in others):
        raise foreign(f"the step {step}, with weights that are computed")
    numbers: list[Floats] = [other.astype(np.float64) for other in others]
    is_first = node.input[0] == current
    if step in _LINEAR and is_first and numbers[0].ndim == 2 and not settings.get("transA"):
        weights = (numbers[0].T if settings.get("transB") else numbers[0]) * settings.get(
            "alpha", 1
        )
        bias = numbers[1].ravel() * settings.get("beta", 1) if numbers[1:] else 0
        chain.linear(node.name, weights, np.zeros(weights.shape[1]) + bias)
    elif step in _ACTIVATIONS:
        chain.activate(step, _ACTIVATIONS[step], settings.get("alpha", 0.01))
    elif step == "BatchNormalization":
        gain, offset, mean, variance = numbers
        epsilon = settings.get("epsilon", 1e-5)
        chain.affine(step, Affine.normalising(gain, offset, mean, variance, epsilon))
    elif step == "Add" or (step == "Sub" and is_first):
        chain.affine(step, Affine(shift=numbers[0].ravel() * (1 if step == "Add" else -1)))
    elif step == "Mul" or (step == "Div" and is_first):
        chain.affine(step, Affine(numbers[0].ravel() ** (1 if step == "Mul" else -1)))
    else:
        raise foreign(f"the step {step}")
