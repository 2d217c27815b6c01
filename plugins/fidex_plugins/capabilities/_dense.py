"""What a model offers so that OAS, Clarification and CDRP can work on it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from fidex_core import Predictor, Table
from fidex_plugins.capabilities._layers import Layer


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
