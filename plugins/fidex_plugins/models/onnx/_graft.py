"""Writing arithmetic in front of a graph's inputs."""

import copy
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper, version_converter
from onnx.helper import np_dtype_to_tensor_dtype

from fidex_plugins.models._network.arithmetic import BINARY, Step
from fidex_plugins.models.onnx._graph import all_nodes

_OLDEST_OPSET = 7


def graft(
    original: onnx.ModelProto, fronts: Mapping[str, tuple[np.dtype[Any], Sequence[Step]]]
) -> onnx.ModelProto:
    """A copy in which each named input has the given type and goes through its steps first.

    Operands are shaped like one row of their input. Inputs keep their names and shapes.
    """
    model = copy.deepcopy(original)
    # A graph of trees may import no standard operators, or old ones.
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if not versions:
        model.opset_import.append(helper.make_opsetid("", _OLDEST_OPSET))
    elif max(versions) < _OLDEST_OPSET:
        model = version_converter.convert_version(model, _OLDEST_OPSET)
    graph = model.graph
    writer = _Writer(graph, max([_OLDEST_OPSET, *versions]))
    results = {name: writer.write(name, *front) for name, front in fronts.items()}
    for node in all_nodes(graph):
        node.input[:] = [results.get(name, name) for name in node.input]
    for value in (*graph.input, *graph.value_info):
        if value.name in fronts:
            value.type.tensor_type.elem_type = np_dtype_to_tensor_dtype(fronts[value.name][0])
    for position, node in enumerate(writer.nodes):
        graph.node.insert(position, node)
    return model


class _Writer:
    """Uses Constant nodes, not initializers, which old and new files list in different ways."""

    def __init__(self, graph: onnx.GraphProto, opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        taken = {name for node in all_nodes(graph) for name in (*node.input, *node.output)}
        self._names = (name for n in count() if (name := f"fidex/{n}") not in taken)
        self._opset = opset

    def write(self, value: str, dtype: np.dtype[Any], steps: Sequence[Step]) -> str:
        """Add nodes for the steps, and return the name of their result."""
        for operator, operand in steps:
            if operator in BINARY:
                value = self._node(operator, value, self._constant(_compact(operand), dtype))
            elif operator == "Clip":
                value = self._clip(value, dtype, *operand)
            elif operator == "Floor":
                value = self._node(operator, value)
            elif operand != dtype:
                value, dtype = self._cast(value, operand), np.dtype(operand)
        return value

    def _clip(self, value: str, dtype: np.dtype[Any], low: float, high: float) -> str:
        if dtype == np.float64 and self._opset < 12:
            # onnxruntime clips only float32 there, which holds every level of a staircase.
            narrow = self._clip(self._cast(value, np.float32), np.dtype(np.float32), low, high)
            return self._cast(narrow, dtype)
        if self._opset < 11:
            return self._node("Clip", value, min=low, max=high)
        return self._node("Clip", value, self._constant(low, dtype), self._constant(high, dtype))

    def _cast(self, value: str, dtype: Any) -> str:
        return self._node("Cast", value, to=np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, value: Any, dtype: np.dtype[Any]) -> str:
        return self._node("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name


def _compact(operand: NDArray[Any]) -> NDArray[Any]:
    """The smallest array that broadcasts to `operand`, so that free image sizes stay free."""
    operand = np.asarray(operand)
    for axis in range(operand.ndim):
        first = operand.take([0], axis)
        operand = first if (operand == first).all() else operand
    return operand.reshape(()) if operand.size == 1 else operand
