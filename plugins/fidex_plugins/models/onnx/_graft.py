"""Writing arithmetic in front of a graph's inputs."""

import copy
from collections.abc import Iterator, Mapping, Sequence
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
    graph, opset, nodes = model.graph, max([_OLDEST_OPSET, *versions]), []
    taken = {name for node in all_nodes(graph) for name in (*node.input, *node.output)}
    names = (f"fidex/{n}" for n in count() if f"fidex/{n}" not in taken)

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(names)
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    results = {name: name for name in fronts}
    for name, (dtype, steps) in fronts.items():
        for operator, operands, attributes in _operators(steps, dtype, opset):
            # Constant nodes, not initializers, which old and new files list in different ways.
            constants = [add("Constant", value=numpy_helper.from_array(x)) for x in operands]
            results[name] = add(operator, results[name], *constants, **attributes)
    for node in all_nodes(graph):
        node.input[:] = [results.get(name, name) for name in node.input]
    for value in (*graph.input, *graph.value_info):
        if value.name in fronts:
            value.type.tensor_type.elem_type = np_dtype_to_tensor_dtype(fronts[value.name][0])
    for position, node in enumerate(nodes):
        graph.node.insert(position, node)
    return model


def _operators(steps: Sequence[Step], dtype: Any, opset: int) -> Iterator[tuple[str, list, dict]]:
    """The steps on values of this type, as operators with their constants and attributes."""
    for operator, operand in steps:
        if operator in BINARY:
            yield operator, [_compact(operand).astype(dtype)], {}
        elif operator == "Floor":
            yield operator, [], {}
        elif operator == "Cast":
            if operand != dtype:
                dtype = np.dtype(operand)
                yield operator, [], {"to": np_dtype_to_tensor_dtype(dtype)}
        elif dtype == np.float64 and opset < 12:
            # onnxruntime clips only float32 there, which holds every level of a staircase.
            narrow = [Step("Cast", np.float32), Step("Clip", operand), Step("Cast", dtype)]
            yield from _operators(narrow, dtype, opset)
        elif opset < 11:
            yield operator, [], {"min": operand[0], "max": operand[1]}
        else:
            yield operator, [np.array(bound, dtype) for bound in operand], {}


def _compact(operand: NDArray[Any]) -> NDArray[Any]:
    """The smallest array that broadcasts to `operand`, so that free image sizes stay free."""
    operand = np.asarray(operand)
    for axis in range(operand.ndim):
        first = operand.take([0], axis)
        operand = first if (operand == first).all() else operand
    return operand.reshape(()) if operand.size == 1 else operand
