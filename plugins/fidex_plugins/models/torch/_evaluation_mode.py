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

    No flag reaches a traced or exported graph, which may write to its buffers on each run.
    """
    with MODULE_LOCK:
        modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
        buffers = [
            (part, key, buffer, buffer.detach().clone())
            for part in module.modules()
            for key, buffer in part.named_buffers(recurse=False)
            if buffer.layout == torch.strided and not torch.nn.parameter.is_lazy(buffer)
        ]
        try:
            for part, _ in modes:
                part.training = False
            yield
        finally:
            for part, mode in modes:
                part.training = mode
            changed = [key for part, key, *saved in buffers if _restore(part, key, *saved)]
    if "running_mean" in changed:
        raise ModelError(
            f"{name} runs batch normalisation in train mode, so a row's answer depends on its "
            "batch. Call eval() on the module before you trace or export it."
        )


def _restore(part: torch.nn.Module, key: str, buffer: torch.Tensor, saved: torch.Tensor) -> bool:
    """Put a buffer back, and say whether it had changed."""
    is_replaced = getattr(part, key) is not buffer
    if is_replaced:
        setattr(part, key, buffer)
    is_same = torch.equal(buffer, saved) or (
        buffer.shape == saved.shape and bool(((buffer == saved) | saved.isnan()).all())
    )
    if not is_same:
        with torch.no_grad():
            buffer.resize_(saved.shape).copy_(saved)
    return is_replaced or not is_same
