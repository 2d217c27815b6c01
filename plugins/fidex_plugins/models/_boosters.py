"""What XGBoost and LightGBM share: pandas categories, and boosters that only give scores."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fidex_core import DataError, HyperplaneSource, Predictor, Table
from fidex_plugins.models._estimator import flat


class BoosterPredictor(Predictor, HyperplaneSource):
    """A bare booster. Its classes are 0, 1, ..., and the highest probability gives the label."""

    def __init__(self, n_classes: int) -> None:
        self._n_classes = max(n_classes, 2)

    @abstractmethod
    def probabilities(self, rows: Table) -> NDArray[Any]:
        """Rows × classes, or the second class's alone."""

    @property
    def classes(self) -> Sequence[int]:
        return range(self._n_classes)

    def predict(self, rows: Table) -> ArrayLike:
        return self.predict_and_score(rows)[0]

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.predict_and_score(rows)[1]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        scores = np.asarray(self.probabilities(rows), dtype=np.float64)
        if scores.ndim == 1:
            scores = np.column_stack([1 - scores, scores])
        return scores.argmax(axis=1), scores


def check_categories(rows: Table, known: Mapping[int, pd.Index]) -> None:
    """Refuse a column of which the model knows no value: all of it would count as missing."""
    for j, categories in known.items():
        feature = rows.schema.features[j]
        if feature.categories and not categories.isin(feature.categories).any():
            raise DataError(
                f"Column {feature.name!r} holds values such as {list(feature.categories[:3])}, but "
                f"the model knows it by categories such as {categories[:3].tolist()}. "
                "Pass the categories themselves, not their codes."
            )


def with_categories(rows: Table, known: Mapping[int, pd.Index]) -> Any:
    """The rows with these columns as the categoricals of training. Other values become missing."""
    frame = flat(rows)
    if not known:
        return frame
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame(rows.values, columns=rows.schema.names, copy=True)
    for j, categories in known.items():
        feature = rows.schema.features[j]
        positions = {category: code for code, category in enumerate(categories)}
        codes = np.array([*(positions.get(value, -1) for value in feature.categories), -1])
        column = codes[np.nan_to_num(rows.values[:, j], nan=-1).astype(np.intp)]
        frame.isetitem(j, pd.Categorical.from_codes(column, categories))
    return frame
