"""Running a user's module in evaluation mode, and leaving it as it was found."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fidex_core import ModelError

# Modes and hooks are set on the user's own module, so only one thread may run it at a time.
MODULE_LOCK = threading.RLock()


@contextmanager
def evaluating(module: torch.nn.Module, name: str) -> Iterator[None]:
    """Set the flags directly: `eval()` can be overridden, and `train()` unfreezes every part.

    No flag reaches a traced or exported graph, which may write to its buffers. So it gets copies.
    """
    with MODULE_LOCK:
        parts = list(module.modules())
        modes = [(part, "training", part.training) for part in parts if hasattr(part, "training")]
        buffers = [
            (part, key, buffer)
            for part in parts
            for key, buffer in part.named_buffers(recurse=False)
            if not torch.nn.parameter.is_lazy(buffer)
        ]
        try:
            for part, key, value in *modes, *buffers:
                setattr(part, key, False if key == "training" else value.detach().clone())
            yield
            if any(k == "running_mean" and not old.equal(getattr(p, k)) for p, k, old in buffers):
                raise ModelError(
                    f"{name} runs batch normalisation in train mode, so a row's answer depends on "
                    "its batch. Call eval() on the module before you trace or export it."
                )
        finally:
            for part, key, value in *modes, *buffers:
                setattr(part, key, value)
