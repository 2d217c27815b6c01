"""The adapter for `BinnedMLPClassifier`."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Hyperplanes, HyperplaneSource, Inputs, ModelError, Predictor, Table
from fidex_core.capabilities import DenseLayers, Layer, Retrainable, Wiring
from fidex_plugins.oas.binned import BinnedMLPClassifier


class BinnedPredictor(Predictor, HyperplaneSource, DenseLayers, Retrainable):
    def __init__(self, model: BinnedMLPClassifier) -> None:
        if not hasattr(model, "coefs_"):
            raise ModelError("This BinnedMLPClassifier is not fitted. Call its fit method first.")
        self.model, self._names = model, getattr(model, "feature_names_in_", None)

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def classes(self) -> Sequence[Any]:
        return list(self.model.classes_)

    @property
    def inputs(self) -> Inputs:
        names, count = None if self._names is None else list(self._names), len(self.model.cuts_)
        return Inputs(names, count, numeric=range(count))

    def predict(self, rows: Table) -> ArrayLike:
        return self.model.predict(self._native(rows))

    def scores(self, rows: Table) -> ArrayLike:
        return self.model.predict_proba(self._native(rows))

    def _native(self, rows: Table) -> Any:
        """A frame only for a model that was fitted on one, and each image as one row."""
        data = rows.native()
        return np.asarray(data).reshape(len(rows), -1) if self._names is None else data

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes(self.model.cuts_)

    def layers(self) -> Sequence[Layer]:
        return self.model._layers()

    def encode(self, rows: Table) -> ArrayLike:
        # `rows.values` holds categories as codes, but the model bins the numbers that they are.
        return self.model._one_hot(np.asarray(self._native(rows), dtype=np.float64))

    def wiring(self, rows: Table) -> Wiring:
        cuts = dict(enumerate(self.model.cuts_))
        return Wiring([j for j in cuts for _ in range(len(cuts[j]) + 1)], cuts)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        model = copy.deepcopy(self.model)
        model._set_layers(layers)
        return model, BinnedPredictor(model)
