"""An ONNX graph as dense layers, if it ends in a chain of linear steps and activations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from fidex_core.capabilities import DenseLayers, Layer
from fidex_plugins.models._network.chain import Chain, foreign
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, attributes

_LINEAR = ("Gemm", "MatMul")
# Steps that only turn the last layer's scores into outputs.
_READING = {*RESHAPING, "Cast", "ArgMax", "ArrayFeatureExtractor", "ZipMap"}
_COMPLEMENT = ("Sub", "Concat")
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)


@dataclass
class GraphLayers(DenseLayers):
    """The layers from the tensor `start` on."""

    start: str
    found: Sequence[Layer]

    def layers(self) -> Sequence[Layer]:
        return self.found


def read_layers(graph: Graph) -> GraphLayers:
    varying, chain = graph.varying(), Chain()
    linear = [node for node in graph.nodes_of(_LINEAR) if node.output[0] in varying]
    if not linear:
        raise foreign("no linear layer")
    start = current = linear[0].input[0]
    if not graph.is_cut_by([start]):
        raise foreign("inputs that bypass its first layer")
    for node in graph.descendants([start]):
        data = [name for name in node.input if name in varying]
        is_last = len(chain.stages) == len(linear)
        # Converters write the first class of two as 1 less the second.
        is_sigmoid = is_last and chain.stages[-1].activation == "sigmoid"
        if (is_last and node.op_type in _READING) or (is_sigmoid and node.op_type in _COMPLEMENT):
            current = node.output[0] if data == [current] else current
        elif data != [current]:
            raise foreign(f"the step {node.op_type}")
        else:
            _add(chain, graph, node, current)
            current = node.output[0]
    return GraphLayers(start, [stage.layer() for stage in chain.finished()])


def _add(chain: Chain, graph: Graph, node: onnx.NodeProto, current: str) -> None:
    step, settings = node.op_type, attributes(node)
    if step in (*RESHAPING, "Dropout") or (step == "Cast" and settings["to"] in _FLOATS):
        return
    others: list[Any] = [graph.constant(name) for name in node.input if name and name != current]
    if any(other is None for other in others):
        raise foreign(f"the step {step}, with weights that are computed")
    numbers = [other.astype(float) for other in others]
    is_first = node.input[0] == current
    if step in _LINEAR and is_first and numbers[0].ndim == 2 and not settings.get("transA"):
        weights = numbers[0].T if settings.get("transB") else numbers[0]
        bias = numbers[1].ravel() * settings.get("beta", 1) if numbers[1:] else 0
        chain.linear(node.name, weights * settings.get("alpha", 1), bias)
    elif step == "BatchNormalization":
        chain.normalise(step, numbers, settings.get("epsilon", 1e-5))
    elif step == "Add" or (step == "Sub" and is_first):
        chain.affine(step, shift=numbers[0].ravel() * (1 if step == "Add" else -1))
    elif step == "Mul" or (step == "Div" and is_first):
        chain.affine(step, numbers[0].ravel() ** (1 if step == "Mul" else -1))
    else:
        chain.activate(step, settings.get("alpha", 0.01))
