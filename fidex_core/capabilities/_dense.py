"""A dense network's layers, which OAS, Clarification, CDRP and proofs work on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.column_map import ColumnMap
from fidex_core.model.predictor import Predictor

Activation = Literal["identity", "relu", "leaky_relu", "sigmoid", "tanh", "softmax"]


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(x @ weights + bias)`. Both arrays are copied as float64.

    The last layer is "softmax" or "sigmoid" and has one unit a class, the largest of which wins,
    or a lone sigmoid unit for the second of two classes. "leaky_relu" multiplies negative sums by
    `slope`.
    """

    weights: NDArray[np.float64]
    bias: NDArray[np.float64]
    activation: Activation
    slope: float = 0.01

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
        if not 0 <= self.slope < np.inf:
            raise ModelError(f"A layer has the slope {self.slope}. Expected a number from 0.")
        self.__dict__.update(weights=weights, bias=bias)

    def activate(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """A hidden layer's outputs. They never fall as a sum rises, and bounds rest on that."""
        from scipy.special import expit

        if self.activation in ("sigmoid", "tanh"):
            return np.asarray((np.tanh if self.activation == "tanh" else expit)(sums))
        slope = {"relu": 0, "leaky_relu": self.slope}.get(self.activation, 1)
        # A bound may be infinite, and zero times that is NaN.
        return np.where(sums > 0, sums, slope * sums) if slope else np.maximum(sums, 0)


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

    def through(self, columns: ColumnMap) -> Any:
        """The same layers, reading the raw features of a pipeline."""
        return _CarriedLayers(self, columns)


class Retrainable(ABC):
    """The capability of making a copy of a dense network with other weights."""

    description = "retraining"

    @abstractmethod
    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        """A copy of the user's model that has these layers, and the predictor for that copy."""

    def through(self, columns: ColumnMap) -> Any:
        """Retraining that gives a copy of the whole pipeline."""
        if columns.with_last is None:
            raise ModelError("It cannot be put together again around a retrained network.")
        return _CarriedRetraining(self, columns.with_last)


class _CarriedRetraining(Retrainable):
    def __init__(self, last: Retrainable, rebuild: Callable[[Any], tuple[Any, Predictor]]) -> None:
        self._last, self._rebuild = last, rebuild

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        return self._rebuild(self._last.with_layers(layers)[0])


class _CarriedLayers(DenseLayers):
    def __init__(self, last: DenseLayers, columns: ColumnMap) -> None:
        self._last, self._columns = last, columns
        self._features = [columns.feature(k) for k in range(len(columns.columns))]
        for column in columns.columns:
            if not column.is_stepped and any(len(step.breaks) for step in column.steps):
                raise ModelError(
                    "A step before the network, such as a logarithm or an imputer of a number, "
                    "does not keep the order of all values."
                )

    def layers(self) -> Sequence[Layer]:
        return self._last.layers()

    def encode(self, rows: Table) -> ArrayLike:
        return self._last.encode(self._columns.transform(rows))

    def wiring(self, rows: Table) -> Wiring:
        columns = self._columns if self._columns.rows else replace(self._columns, rows=rows)
        inner = self._last.wiring(columns.sample)
        binned = {k: np.asarray(cuts, dtype=np.float64) for k, cuts in inner.cuts.items()}
        binned |= {k: np.empty(0) for k in inner.sources if columns.columns[k].is_stepped}
        cuts = {j: found for j, found in columns.raw_cuts(binned, {})[0].items() if len(found)}
        for k in inner.sources:
            if k not in binned and self._features[k] in cuts:
                raise ModelError(
                    f"{rows.schema.names[self._features[k]]!r} reaches the network both binned and "
                    "unbinned. Expected one or the other. FidexGlo takes any pipeline."
                )
        return Wiring([self._features[k] for k in inner.sources], cuts)
