"""Models that the checks of extractors bring along."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fidex_core.data.schema import Inputs
from fidex_core.data.table import Table
from fidex_core.model.cuts import Hyperplanes
from fidex_core.model.predictor import HyperplaneSource, Predictor

Capability = TypeVar("Capability")

_CUTS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])


class StepModel(Predictor, HyperplaneSource):
    """Three classes from a random table of points for each step of each feature."""

    classes = ("high", "low", "middle")

    def __init__(self, n_features: int) -> None:
        self.points = np.random.default_rng(0).normal(size=(n_features, len(_CUTS) + 2, 3))

    def scores(self, rows: Table) -> np.ndarray:
        steps = np.where(np.isnan(rows.values), -1, np.searchsorted(_CUTS, rows.values))
        odds = np.exp(self.points[np.arange(len(self.points)), steps].sum(axis=1))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, rows: Table) -> np.ndarray:
        return np.array(self.classes)[self.scores(rows).argmax(axis=1)]

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes(
            [_CUTS[: 0 if f.kind == "category" else None] for f in rows.schema.features]
        )


def plain_example() -> tuple[StepModel, np.ndarray]:
    """Numbers rounded so that rows lie on the cuts."""
    return StepModel(4), np.random.default_rng(1).normal(size=(150, 4)).round(1)


def awkward_examples() -> dict[str, tuple[StepModel, Any]]:
    import pandas as pd

    model, X = plain_example()
    X = X[:60]  # a local extractor searches for each row
    return {
        "missing values": (model, np.where(np.abs(X) > 1.5, np.nan, X)),
        "a column of categories": (
            model,
            pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(d=["red", "green", "blue"] * 20),
        ),
        "a constant column and repeated rows": (model, np.tile(X[:20] * [1, 1, 1, 0], (3, 1))),
        "rows of one class": (model, X[:1].repeat(5, axis=0)),
    }


class Restricted(Predictor):
    """A predictor that offers only some of its capabilities."""

    name = "A model that offers just what `needs` lists"

    def __init__(self, whole: Predictor, offered: Sequence[type]) -> None:
        self.whole, self.offered = whole, offered

    @property
    def classes(self) -> Sequence[Any]:
        return self.whole.classes

    @property
    def inputs(self) -> Inputs:
        return self.whole.inputs

    def predict(self, rows: Table) -> ArrayLike:
        return self.whole.predict(rows)

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.whole.scores(rows)

    def capability(self, kind: type[Capability]) -> Capability | None:
        is_offered = any(issubclass(offer, kind) for offer in self.offered)
        return self.whole.capability(kind) if is_offered else None
