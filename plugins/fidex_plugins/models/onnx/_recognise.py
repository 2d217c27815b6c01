"""Finding a staircase that a graph already has. Exporters keep no names, so it goes by form."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from fidex_plugins.models._base import Floats, Index
from fidex_plugins.models._network.arithmetic import BINARY, Step
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, attributes
from fidex_plugins.models.staircase import MOST_STEPS

_FLOATS = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64}


def find_staircase(graph: Graph, port: str, order: Index) -> tuple[list[Step], int] | None:
    """The arithmetic up to the staircase that all of an input goes through, and its stairs.

    That is element-wise arithmetic with constants, then Floor, then Clip from 0. Operands come
    back with one number for each feature of a row that is laid out as `order`, in that order.
    """
    places = np.arange(order.size).reshape(1, *order.shape)  # flat, once the shape is unknown
    nodes, signal = graph.sole_readers(port), list[Step]()
    for node in nodes:
        kind, settings = node.op_type, attributes(node)
        if kind == "Floor":
            n_steps = _clipped_at(graph, nodes)
            return (signal, n_steps) if n_steps else None
        if kind in BINARY and (operand := _spread(graph.operand(node), places)) is not None:
            signal.append(Step(kind, operand))
        elif kind == "Cast" and settings["to"] in _FLOATS:
            signal.append(Step(kind, _FLOATS[settings["to"]]))
        elif kind == "Transpose" and places.ndim > 1:
            places = places.transpose(settings.get("perm"))
        elif kind in RESHAPING:
            places = places if kind == "Identity" else places.ravel()
        else:
            break
    return None


def _spread(constant: Any, places: Index) -> Floats | None:
    if constant is None or constant.dtype == np.float16:
        return None
    if constant.size != places.size:
        sizes = zip(constant.shape[::-1], places.shape[::-1], strict=False)
        if constant.size > 1 and (places.ndim == 1 or any(n not in (1, m) for n, m in sizes)):
            return None
        constant = constant * np.ones(places.shape)
    return constant.astype(float).ravel()[np.argsort(places, axis=None)]


def _clipped_at(graph: Graph, nodes: Iterator[onnx.NodeProto]) -> int | None:
    node = next((node for node in nodes if node.op_type != "Cast"), None)
    if node is None or node.op_type != "Clip":
        return None
    # The bounds are attributes up to opset 10, and inputs from 11.
    given = zip(("min", "max"), map(graph.constant, node.input[1:]), strict=False)
    low, high = map((attributes(node) | dict(given)).get, ("min", "max"))
    return int(high) if low == 0 and high and high % 1 == 0 and 1 <= high <= MOST_STEPS else None
