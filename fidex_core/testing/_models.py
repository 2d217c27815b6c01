"""Models that the checks of extractors bring along."""

from typing import Any

import numpy as np

from fidex_core.data.table import Table
from fidex_core.model.cuts import Hyperplanes
from fidex_core.model.predictor import HyperplaneSource, Predictor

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
        return Hyperplanes.from_splits(rows, dict.fromkeys(range(len(rows.schema)), _CUTS))


def plain_example() -> tuple[StepModel, np.ndarray]:
    """Numbers rounded so that rows lie on the cuts."""
    return StepModel(4), np.random.default_rng(1).normal(size=(150, 4)).round(1)


def awkward_examples() -> dict[str, tuple[StepModel, Any]]:
    import pandas as pd

    model, X = plain_example()
    X = X[:60]  # a local extractor searches for each row
    mixed = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(d=["red", "green", "blue"] * 20)
    return {
        "missing values": (model, np.where(np.abs(X) > 1.5, np.nan, X)),
        "a column of categories": (model, mixed),
        "a constant column and repeated rows": (model, np.tile(X[:20] * [1, 1, 1, 0], (3, 1))),
        "rows of one class": (model, X[:1].repeat(5, axis=0)),
    }
