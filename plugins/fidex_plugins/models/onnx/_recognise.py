"""Finding a staircase that a graph already has. Exporters keep no names, so it goes by form."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from fidex_plugins.models._network.arithmetic import BINARY, Step
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, Port, attributes
from fidex_plugins.models.staircase import MOST_STEPS, Staircase

_FLOATS = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64}


def find_staircase(
    graph: Graph, port: Port, shape: tuple[int, ...]
) -> tuple[Staircase, list[Step]] | None:
    """The staircase that all of an input goes through, and the arithmetic that leads up to it.

    That is element-wise arithmetic with constants, then Floor, then Clip from 0. Operands come
    back with one number for each element of a row of this `shape`, in the order of the input.
    """
    places = np.arange(np.prod(shape, dtype=int)).reshape(1, *shape)
    shape_is_known = True
    signal: list[Step] = []
    value = port.name
    while (node := _sole_reader(graph, value)) is not None:
        if node.op_type == "Floor":
            stairs = _stairs_after(graph, node.output[0])
            return None if stairs is None else (stairs, signal)
        if node.op_type in BINARY:
            operand = _operand(graph, node, value, places, shape_is_known)
            if operand is None:
                return None
            signal.append(Step(node.op_type, operand))
        elif node.op_type == "Cast" and (to := attributes(node)["to"]) in _FLOATS:
            signal.append(Step("Cast", _FLOATS[to]))
        elif node.op_type == "Transpose" and shape_is_known:
            places = places.transpose(attributes(node).get("perm"))
        elif node.op_type in RESHAPING:
            shape_is_known &= node.op_type == "Identity"
        else:
            return None
        value = node.output[0]
    return None


def _sole_reader(graph: Graph, value: str) -> onnx.NodeProto | None:
    readers = graph.readers.get(value, [])
    return readers[0] if len(readers) == 1 else None


def _operand(
    graph: Graph, node: onnx.NodeProto, value: str, places: NDArray[np.intp], shape_is_known: bool
) -> NDArray[Any] | None:
    left, right = node.input
    if left != value and node.op_type in ("Sub", "Div"):
        return None
    constant = graph.constant(right if left == value else left)
    if constant is None or constant.dtype == np.float16:
        return None
    if constant.size not in (1, places.size):
        pairs = zip(constant.shape[::-1], places.shape[::-1], strict=False)
        if not shape_is_known or any(size not in (1, whole) for size, whole in pairs):
            return None
        constant = constant * np.ones(places.shape, constant.dtype)
    operand = np.empty(places.size)
    operand[places.ravel()] = constant.ravel()
    return operand


def _stairs_after(graph: Graph, value: str) -> Staircase | None:
    node = _sole_reader(graph, value)
    while node is not None and node.op_type == "Cast":
        node = _sole_reader(graph, node.output[0])
    if node is None or node.op_type != "Clip":
        return None
    # The bounds are attributes up to opset 10, and inputs from 11.
    given = zip(("min", "max"), map(graph.constant, node.input[1:]), strict=False)
    low, high = map((attributes(node) | dict(given)).get, ("min", "max"))
    if low != 0 or high is None or high % 1 or not 1 <= high <= MOST_STEPS:
        return None
    return Staircase(int(high), 0.0, float(high))
