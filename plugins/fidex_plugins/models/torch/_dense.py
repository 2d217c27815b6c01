"""A torch module as dense layers, if its `forward` is a chain of linear layers and activations."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from fidex_core import Predictor, Table
from fidex_plugins.capabilities import DenseLayers, Layer, Retrainable
from fidex_plugins.capabilities._layers import Activation

Capability = TypeVar("Capability")

# Keys are the names of modules, functions and methods, in lower case and without underscores.
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "sigmoid": "sigmoid",
    "tanh": "tanh",
    "softmax": "softmax",
    "logsoftmax": "softmax",
}
_NO_EFFECT = {"dropout", "identity", "flatten", "view", "reshape", "squeeze", "contiguous", "float"}
_SHAPE_QUERIES = {"size", "getattr"}


@dataclass
class _Stage:
    """The names of a linear module and of the batch normalisation that follows it."""

    linear: str
    norm: str | None = None
    activation: Activation = "identity"


def dense_capability(
    kind: type[Capability],
    module: torch.nn.Module,
    encode: Callable[[Table], ArrayLike],
    rebuild: Callable[[torch.nn.Module], Predictor],
) -> Capability | None:
    """`encode` gives what the module is fed, and `rebuild` adapts a retrained copy of it."""
    stages = _stages(module) if kind in (DenseLayers, Retrainable) else None
    return cast(Capability, _Layers(module, stages, encode, rebuild)) if stages else None


@dataclass
class _Layers(DenseLayers, Retrainable):
    module: torch.nn.Module
    stages: list[_Stage]
    feed: Callable[[Table], ArrayLike]
    rebuild: Callable[[torch.nn.Module], Predictor]

    def layers(self) -> Sequence[Layer]:
        layers = []
        for stage in self.stages:
            linear = self.module.get_submodule(stage.linear)
            scale, shift = self._normalisation(stage)
            bias = np.zeros(linear.out_features) if linear.bias is None else _array(linear.bias)
            weights = _array(linear.weight).T
            layers.append(Layer(weights * scale, bias * scale + shift, stage.activation))
        return layers

    def encode(self, rows: Table) -> ArrayLike:
        return np.asarray(self.feed(rows)).reshape(len(rows), -1)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        module = copy.deepcopy(self.module)
        for stage, layer in zip(self.stages, layers, strict=True):
            linear = module.get_submodule(stage.linear)
            scale, shift = self._normalisation(stage)
            scale = np.where(scale == 0, 1, scale)
            arrays = {"weight": (layer.weights / scale).T, "bias": (layer.bias - shift) / scale}
            for name, array in arrays.items():
                tensor = torch.tensor(array).to(linear.weight).contiguous()
                setattr(linear, name, torch.nn.Parameter(tensor))
        return module, self.rebuild(module)

    def _normalisation(self, stage: _Stage) -> tuple[Any, Any]:
        if stage.norm is None:
            return 1.0, 0.0
        norm = self.module.get_submodule(stage.norm)
        gain, offset = (_array(norm.weight), _array(norm.bias)) if norm.affine else (1.0, 0.0)
        scale = gain / np.sqrt(_array(norm.running_var) + norm.eps)
        return scale, offset - _array(norm.running_mean) * scale


def _array(tensor: torch.Tensor) -> NDArray[np.float64]:
    return tensor.detach().cpu().double().numpy()


def _stages(module: torch.nn.Module) -> list[_Stage] | None:
    if type(module) is torch.nn.Linear:
        stages = [_Stage("")]
    else:
        try:
            graph = torch.fx.Tracer().trace(copy.deepcopy(module).eval())
        except Exception:  # a forward that depends on its data is no plain chain
            return None
        stages = _chain(graph, module)
    if not stages or len({stage.linear for stage in stages}) < len(stages):
        return None
    *hidden, last = stages
    if last.activation in ("relu", "tanh") or any(s.activation == "softmax" for s in hidden):
        return None
    if last.activation == "identity":
        is_lone = module.get_submodule(last.linear).out_features == 1
        last.activation = "sigmoid" if is_lone else "softmax"
    return stages


def _chain(graph: torch.fx.Graph, module: torch.nn.Module) -> list[_Stage]:
    """The stages of a traced `forward`, or none if it does anything else."""
    stages: list[_Stage] = []
    current, *nodes = graph.nodes
    shapes = set()
    for node in nodes:
        called = module.get_submodule(node.target) if node.op == "call_module" else None
        name = getattr(node.target if called is None else type(called), "__name__", node.target)
        name = name.lower().replace("_", "")
        data = [source for source in node.all_input_nodes if source not in shapes]
        if name in _SHAPE_QUERIES or (node.all_input_nodes and not data):
            shapes.add(node)
            continue
        is_open = bool(stages) and stages[-1].activation == "identity"
        if data != [current]:
            return []
        if type(called) is torch.nn.Linear:
            stages.append(_Stage(node.target))
        elif name in _ACTIVATIONS and is_open:
            stages[-1].activation = _ACTIVATIONS[name]
        elif name == "batchnorm1d" and is_open and stages[-1].norm is None and _is_fixed(called):
            stages[-1].norm = node.target
        elif name not in _NO_EFFECT and node.op != "output":
            return []
        current = node
    return stages


def _is_fixed(norm: Any) -> bool:
    return norm.running_mean is not None
