"""The paper's small CNN, and the training loop that the image examples share."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import nn

from fidex import StaircaseLayer
from fidex_core import write_atomically

BATCH, STEPS_A_CHECKPOINT, IMAGES_A_FILE = 64, 100, 2000


def small_cnn(images: np.ndarray, n_classes: int = 10) -> nn.Module:
    """The paper's CNN-Small, untrained, for gray images shaped (n, height, width)."""
    height, width = (((size - 4) // 2 - 4) // 2 for size in images.shape[1:])
    return nn.Sequential(
        StaircaseLayer.from_data(images[:, None]),
        nn.Conv2d(1, 32, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 32, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * height * width, 256),
        nn.ReLU(),
        nn.Linear(256, n_classes),
    ).to(memory_format=torch.channels_last)


def train(
    network: nn.Module,
    images: np.ndarray,
    labels: np.ndarray,
    epochs: int,
    rate: float = 3e-3,
    checkpoint: Path | None = None,
) -> nn.Module:
    """Train on nine tenths of the images, and keep the epoch that is best on the other tenth.

    `images` are gray, or have their channels first. A run resumes from its `checkpoint`.
    """
    x = torch.as_tensor(images[:, None] if images.ndim == 3 else images)
    y = torch.tensor(labels, dtype=torch.long)
    order = torch.randperm(len(x))
    tuning, training = order[: len(x) // 10], order[len(x) // 10 :]
    shuffles = (training[torch.randperm(len(training))] for _ in range(epochs))
    batches = [batch for shuffled in shuffles for batch in shuffled.split(BATCH)]
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=len(batches))
    parts, done, best = (network, optimizer, schedule), 0, (-1.0, {})
    if checkpoint and checkpoint.exists():
        states, done, best = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step, batch in enumerate(batches[done:], done + 1):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network.train()(x[batch]), y[batch]).backward()
        optimizer.step()
        schedule.step()
        epoch, into_next = divmod(step * epochs, len(batches))
        if not into_next:
            accuracy = float((outputs(network, x[tuning]).argmax(1) == y[tuning]).float().mean())
            print(f"epoch {epoch}: {accuracy:.2%} right on the tuning images", flush=True)
            if accuracy > best[0]:
                best = accuracy, copy.deepcopy(network.state_dict())
        if checkpoint and step % STEPS_A_CHECKPOINT == 0:
            save(([part.state_dict() for part in parts], step, best), checkpoint)
    network.load_state_dict(best[1])
    return network.eval()


@torch.no_grad()
def outputs(network: nn.Module, x: torch.Tensor) -> torch.Tensor:
    return torch.cat([network.eval()(batch) for batch in x.split(BATCH)])


def kept_outputs(frozen: nn.Module, images: np.ndarray, folder: Path) -> np.ndarray:
    """What the frozen layers make of gray images. Each part is worked out once, and kept."""
    parts = []
    for number, x in enumerate(torch.tensor(images[:, None]).split(IMAGES_A_FILE)):
        if not (path := folder / f"frozen-{number}.pt").exists():
            save(outputs(frozen, x), path)
        parts.append(torch.load(path))
    return torch.cat(parts).numpy()


def save(value: object, path: Path) -> None:
    """A run that is stopped leaves no half of a file."""
    torch.save(value, draft := path.with_suffix(".part"))
    draft.replace(path)


def export(network: nn.Module, images: np.ndarray, path: Path) -> None:
    """One ONNX file that takes any number of gray images, with pixels from 0 to 255."""
    example = (torch.tensor(images[:2, None], dtype=torch.float32),)
    program = torch.onnx.export(network.eval(), example, dynamic_shapes=({0: "n"},), verbose=False)
    write_atomically(path, program.model_proto.SerializeToString())
