"""The sizes that `torch.export` wrote into a module."""

import sys

import torch

from fidex_plugins.models._network.feeding import Shape


def exported_sizes(module: torch.nn.Module) -> tuple[int, int, Shape | None]:
    """The least and the most rows in one batch, and the shape of a row if it is known."""
    is_exported = isinstance(module, torch.fx.GraphModule) and hasattr(module, "range_constraints")
    inputs = module.graph.find_nodes(op="placeholder") if is_exported else []
    if len(inputs) != 1 or getattr(inputs[0].meta.get("val"), "ndim", 0) < 2:
        return 1, sys.maxsize, None
    batch, *sizes = inputs[0].meta["val"].shape
    row = tuple(size if isinstance(size, int) else None for size in sizes)
    if isinstance(batch, int):
        return batch, batch, row
    if (allowed := module.range_constraints.get(batch.node.expr)) is None:
        return 1, sys.maxsize, row
    return max(1, int(allowed.lower)), int(min(allowed.upper, sys.maxsize)), row
