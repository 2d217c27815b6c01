"""A torch module as dense layers, if its `forward` is a chain of linear layers and activations."""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from fidex_core import ModelError
from fidex_core.capabilities import Layer
from fidex_plugins.models._network.chain import Chain, Stage, foreign

_NO_EFFECT = {"dropout", "identity", "flatten", "view", "reshape", "squeeze", "contiguous", "float"}
_SHAPE_QUERIES = {"size", "getattr"}


def rewritten(module: torch.nn.Module, stages: list[Stage], layers: Sequence[Layer]) -> Any:
    """A copy of the module whose `stages` make these layers."""
    module = copy.deepcopy(module)
    for stage, layer in zip(stages, layers, strict=True):
        linear = module.get_submodule(stage.name)
        weights, bias = stage.unfolded(layer)
        for name, array in (("weight", weights.T), ("bias", bias)):
            tensor = torch.tensor(array).to(linear.weight).contiguous()
            setattr(linear, name, torch.nn.Parameter(tensor))
    return module


def stages_of(module: torch.nn.Module) -> list[Stage]:
    chain = Chain()
    if type(module) is torch.nn.Linear:
        chain.linear("", _array(module.weight).T, _array(module.bias))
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
        raise ModelError("It is scripted, traced or exported. Pass the module that it came from.")
    try:
        return torch.fx.Tracer().trace(copy.deepcopy(module).eval())
    except Exception as error:  # the user's own code runs here
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"Its forward cannot be traced as a plain chain: {reason}.") from error


def _add(chain: Chain, step: str, node: torch.fx.Node, called: Any) -> None:
    if type(called) is torch.nn.Linear:
        if any(stage.name == node.target for stage in chain.stages):
            raise foreign(f"the layer {node.target!r} twice")
        chain.linear(str(node.target), _array(called.weight).T, _array(called.bias))
    elif step == "BatchNorm1d":
        if called.running_mean is None:
            raise foreign(f"{step} with no running statistics")
        others = map(_array, (called.bias, called.running_mean, called.running_var))
        chain.normalise(step, [_array(called.weight, 1.0), *others], called.eps)
    elif step.lower().replace("_", "") not in _NO_EFFECT:
        is_given = step.startswith("leaky") and node.args[1:]
        slope: Any = node.args[1] if is_given else node.kwargs.get("negative_slope", 0.01)
        chain.activate(step, getattr(called, "negative_slope", slope))


def _array(tensor: torch.Tensor | None, absent: float = 0.0) -> Any:
    return absent if tensor is None else tensor.detach().cpu().double().numpy()
