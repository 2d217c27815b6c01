"""The sizes that `torch.export` wrote into a module."""

from __future__ import annotations

import sys
from dataclasses import dataclass

import torch

from fidex_plugins.models._network.feeding import Shape


@dataclass(frozen=True)
class Sizes:
    """The `least` and the `most` rows in one batch, and the shape of a row if it is known."""

    least: int = 1
    most: int = sys.maxsize
    row: Shape | None = None

    @classmethod
    def of(cls, module: torch.nn.Module) -> Sizes:
        ranges = getattr(module, "range_constraints", None)
        if ranges is None or not isinstance(module, torch.fx.GraphModule):
            return cls()
        examples = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        if len(examples) != 1 or getattr(examples[0], "ndim", 0) < 2:
            return cls()
        batch, *sizes = examples[0].shape
        row = tuple(size if isinstance(size, int) else None for size in sizes)
        if isinstance(batch, int):
            return cls(batch, batch, row)
        allowed = ranges.get(batch.node.expr)
        if allowed is None:
            return cls(row=row)
        return cls(max(1, int(allowed.lower)), int(min(allowed.upper, sys.maxsize)), row)
