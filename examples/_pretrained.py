"""VGG-16 and ResNet-18 behind a staircase, started from ImageNet weights on the Hugging Face hub.

Layers are named as in torchvision and timm, so the weight files of either one load.
"""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from fidex import StaircaseLayer


class ToColour(nn.Module):
    """Turns the staircase's output into what ImageNet networks expect: three channels around 0."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.interpolate(5 * (x - 0.5), size=self.size, mode="bilinear")
        return x.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


class Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else []))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (branch + self.downsample(x)).relu()


def vgg16() -> nn.Sequential:
    layers: list[nn.Module] = []
    before = 3
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers += [nn.Conv2d(before, width, 3, padding=1), nn.ReLU()]
            before = width
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(OrderedDict(features=nn.Sequential(*layers)))


def resnet18() -> nn.Sequential:
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for number, (before, after) in enumerate(((64, 64), (64, 128), (128, 256), (256, 512)), 1):
        layers[f"layer{number}"] = nn.Sequential(Residual(before, after), Residual(after, after))
    return nn.Sequential(layers)


class Backbone(NamedTuple):
    build: Callable[[], nn.Sequential]
    name_on_hub: str
    block_ends: tuple[int, ...]
    peak_rate: float


BACKBONES = {
    "vgg16": Backbone(vgg16, "timm/vgg16.tv_in1k", (0, 5, 10, 17, 24, 31), 2e-4),
    "resnet18": Backbone(resnet18, "timm/resnet18.a1_in1k", (0, 4, 5, 6, 7, 8), 1e-3),
}


def pretrained(
    backbone: Backbone, weights: Path | None, X: np.ndarray, n_classes: int, size: int, frozen: int
) -> nn.Sequential:
    """The paper's arrangement: the staircase, the backbone, then two dense layers.

    It comes in two parts: all up to the end of `frozen` blocks, and the rest, which is to learn.
    """
    network = backbone.build()
    load_weights(network, weights or from_hub(backbone.name_on_hub))
    layers, end = list(getattr(network, "features", network)), backbone.block_ends[frozen]
    front = StaircaseLayer.from_data(X[:, None]), ToColour(size)
    head = nn.Linear(512 * (size // 32) ** 2, 256), nn.ReLU(), nn.Linear(256, n_classes)
    return nn.Sequential(
        nn.Sequential(*front, *layers[:end]), nn.Sequential(*layers[end:], nn.Flatten(), *head)
    ).to(memory_format=torch.channels_last)


def from_hub(name: str) -> Path:
    """The weights of this model, fetched once and then found in the hub's cache."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "model.safetensors"))


def load_weights(backbone: nn.Module, path: Path) -> None:
    """Fill the backbone from a state dict. Layers that it lacks are left out."""
    if path.suffix == ".safetensors":
        from safetensors.torch import load_file

        weights = load_file(path)
    else:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    missing = backbone.load_state_dict(weights, strict=False).missing_keys
    if missing:
        raise SystemExit(f"{path} is for another network: it has no {missing[0]}.")
