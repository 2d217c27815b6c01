"""The adapter for `BinnedMLPClassifier`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Hyperplanes, Inputs, Predictor, Table
from fidex_core.capabilities import DenseLayers, Layer, Retrainable, Wiring
from fidex_plugins.models._estimator import EstimatorPredictor


class BinnedPredictor(EstimatorPredictor, DenseLayers, Retrainable):
    @property
    def inputs(self) -> Inputs:
        return replace(super().inputs, numeric=range(self.model.n_features_in_))

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes(self.model.cuts_)

    def layers(self) -> Sequence[Layer]:
        return self.model._layers()

    def encode(self, rows: Table) -> ArrayLike:
        # `rows.values` holds categories as codes, but the model bins the numbers that they are.
        return self.model._one_hot(np.asarray(self.native(rows), dtype=np.float64))

    def wiring(self, rows: Table) -> Wiring:
        cuts = dict(enumerate(self.model.cuts_))
        return Wiring([j for j in cuts for _ in range(len(cuts[j]) + 1)], cuts)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, Predictor]:
        model = copy.deepcopy(self.model)
        model._set_layers(layers)
        return model, BinnedPredictor(model)
