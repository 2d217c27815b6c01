"""The paper's small CNN, and the training loop that the image examples share."""

import copy
from collections.abc import Callable
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import nn

from fidex import StaircaseLayer

BATCH = 64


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
    network: nn.Module, images: np.ndarray, labels: np.ndarray, epochs: int, rate: float = 3e-3
) -> nn.Module:
    """Train on nine tenths of the images, and keep the epoch that is best on the other tenth."""
    x, y = torch.tensor(images[:, None]), torch.tensor(labels, dtype=torch.long)
    order = torch.randperm(len(x))
    tuning, training = order[: len(x) // 10], order[len(x) // 10 :]
    optimizer = torch.optim.Adam([p for p in network.parameters() if p.requires_grad])
    steps = epochs * ceil(len(training) / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    best_accuracy, best_weights = -1.0, {}
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in training[torch.randperm(len(training))].split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
            optimizer.step()
            schedule.step()
        network.eval()
        with torch.no_grad():
            said = torch.cat([network(x[batch]).argmax(1) for batch in tuning.split(BATCH)])
        accuracy = float((said == y[tuning]).float().mean())
        print(f"epoch {epoch}: {accuracy:.2%} right on the tuning images", flush=True)
        if accuracy > best_accuracy:
            best_accuracy, best_weights = accuracy, copy.deepcopy(network.state_dict())
    network.load_state_dict(best_weights)
    return network


def load_or_train(network: nn.Module, path: Path, fit: Callable[[], object]) -> nn.Module:
    """Reuse the weights at `path`, or else call `fit` and save them there."""
    if path.exists():
        print(f"Reusing {path}. Delete it to train again.")
        network.load_state_dict(torch.load(path, weights_only=True))
    else:
        fit()
        torch.save(network.state_dict(), path)
    return network.eval()
