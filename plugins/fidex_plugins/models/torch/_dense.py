"""A torch module as dense layers, if its `forward` is a chain of linear layers and activations."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from fidex_core import Predictor, Table
from fidex_core.capabilities import Activation, DenseLayers, Layer, Retrainable
from fidex_plugins.models._network.chain import Affine, Chain, Floats, Stage, Unreadable, foreign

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
class ModuleLayers(DenseLayers, Retrainable):
    """`feed` gives what the module is fed, and `rebuild` adapts a retrained copy of it."""

    module: torch.nn.Module
    feed: Callable[[Table], ArrayLike]
    rebuild: Callable[[torch.nn.Module], Predictor]

    def __post_init__(self) -> None:
        self._stages = _stages(self.module)

    def layers(self) -> Sequence[Layer]:
        return [stage.layer() for stage in self._stages]

    def encode(self, rows: Table) -> ArrayLike:
        return np.asarray(self.feed(rows)).reshape(len(rows), -1)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        module = copy.deepcopy(self.module)
        for stage, layer in zip(self._stages, layers, strict=True):
            linear = module.get_submodule(stage.name)
            weights, bias = stage.unfolded(layer)
            for name, array in (("weight", weights.T), ("bias", bias)):
                tensor = torch.tensor(array).to(linear.weight).contiguous()
                setattr(linear, name, torch.nn.Parameter(tensor))
        return module, self.rebuild(module)


def _stages(module: torch.nn.Module) -> list[Stage]:
    chain = Chain()
    if type(module) is torch.nn.Linear:
        _add_linear(chain, "", module)
        return chain.finished()
    current, *nodes = _traced(module).nodes
    shapes = set()
    for node in nodes:
        called = module.get_submodule(node.target) if node.op == "call_module" else None
        step = getattr(node.target if called is None else type(called), "__name__", node.target)
        data = [source for source in node.all_input_nodes if source not in shapes]
        if step in _SHAPE_QUERIES or (node.all_input_nodes and not data):
            shapes.add(node)
        elif node.op not in ("get_attr", "placeholder"):  # the step that reads these is named
            if data != [current]:
                raise foreign("several outputs" if node.op == "output" else f"the step {step}")
            if node.op != "output":
                _add(chain, step, node, called)
            current = node
    return chain.finished()


def _traced(module: torch.nn.Module) -> torch.fx.Graph:
    if isinstance(module, torch.jit.ScriptModule) or hasattr(module, "range_constraints"):
        raise Unreadable("It is scripted, traced or exported. Pass the module that it came from.")
    try:
        return torch.fx.Tracer().trace(copy.deepcopy(module).eval())
    except Exception as error:  # the user's own code runs here
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise Unreadable(f"Its forward cannot be traced as a plain chain: {reason}.") from error


def _add(chain: Chain, step: str, node: torch.fx.Node, called: Any) -> None:
    name = step.lower().replace("_", "")
    if type(called) is torch.nn.Linear:
        _add_linear(chain, str(node.target), called)
    elif name in _ACTIVATIONS:
        chain.activate(step, _ACTIVATIONS[name])
    elif name == "leakyrelu":
        given: Any = node.args[1] if node.args[1:] else node.kwargs.get("negative_slope", 0.01)
        chain.activate(step, "leaky_relu", getattr(called, "negative_slope", given))
    elif name == "batchnorm1d":
        if called.running_mean is None:
            raise foreign(f"{step} with no running statistics")
        gain = 1.0 if called.weight is None else _array(called.weight)
        offset = 0.0 if called.bias is None else _array(called.bias)
        mean, variance = _array(called.running_mean), _array(called.running_var)
        chain.affine(step, Affine.normalising(gain, offset, mean, variance, called.eps))
    elif name not in _NO_EFFECT:
        raise foreign(f"the step {step}" if called is None else f"the layer {step}")


def _add_linear(chain: Chain, name: str, linear: torch.nn.Linear) -> None:
    if any(stage.name == name for stage in chain.stages):
        raise foreign(f"the layer {name!r} twice")
    bias = np.zeros(linear.out_features) if linear.bias is None else _array(linear.bias)
    chain.linear(name, _array(linear.weight).T, bias)


def _array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()
