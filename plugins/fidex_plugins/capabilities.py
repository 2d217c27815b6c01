"""What a model offers so that OAS, Clarification and CDRP can work on it.

An adapter returns an implementation from `Predictor.capability(kind)`, or inherits from these.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import ModelError, Predictor, Table

__all__ = ["DenseLayers", "Layer", "Retrainable", "Wiring"]

Activation = Literal["identity", "relu", "sigmoid", "tanh", "softmax"]


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(x @ weights + bias)`. Both arrays are copied as float64.

    The last layer is "softmax" or "sigmoid" and has one unit a class, the largest of which wins,
    or a lone sigmoid unit for the second of two classes.
    """

    weights: NDArray[np.float64]
    bias: NDArray[np.float64]
    activation: Activation

    def __post_init__(self) -> None:
        weights, bias = np.array(self.weights, np.float64), np.array(self.bias, np.float64)
        if weights.ndim != 2 or bias.shape != weights.shape[1:]:
            raise ModelError(
                f"A layer has weights of shape {weights.shape} and a bias of shape {bias.shape}. "
                "Expected inputs × units, and one bias a unit."
            )
        if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
            raise ModelError("A layer has weights that are NaN or infinite. Train it again.")
        if self.activation not in get_args(Activation):
            raise ModelError(
                f"A layer has the activation {self.activation!r}. "
                f"Expected one of {', '.join(get_args(Activation))}."
            )
        self.__dict__.update(weights=weights, bias=bias)


@dataclass(frozen=True, eq=False)
class Wiring:
    """How features become network inputs. Input `i` depends on the feature `sources[i]` alone.

    `cuts` maps the position of each binned feature to its sorted cuts in raw units: its inputs are
    constant on every `low < x <= high` between them. Each input of any other numeric feature must
    only rise, or only fall, with it. Certificates rest on these promises.
    """

    sources: Sequence[int]
    cuts: Mapping[int, ArrayLike] = field(default_factory=dict)


class DenseLayers(ABC):
    """The capability of being a stack of dense layers. By default, it reads features unchanged."""

    description = "dense layers whose inputs each come from one feature"

    @abstractmethod
    def layers(self) -> Sequence[Layer]:
        """The layers, first to last."""

    def encode(self, rows: Table) -> ArrayLike:
        """What the first layer receives, rows × inputs."""
        return rows.values

    def wiring(self, rows: Table) -> Wiring:
        """Where each input comes from, for the reference rows `rows`."""
        return Wiring(range(len(rows.schema)))


class Retrainable(ABC):
    """The capability of making a copy of a dense network with other weights."""

    description = "retraining"

    @abstractmethod
    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        """A copy of the user's model that has these layers, and the predictor for that copy."""
