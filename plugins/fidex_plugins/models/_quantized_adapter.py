"""DIMLP and QSVM as fidex sees them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import Hyperplanes, Inputs, ModelError, Table
from fidex_plugins.models._estimator import EstimatorPredictor
from fidex_plugins.models._quantized import storage
from fidex_plugins.models._quantized.base import QuantizedClassifier
from fidex_plugins.models.dimlp import DIMLPClassifier, DIMLPEnsemble
from fidex_plugins.models.qsvm import QSVMClassifier

_MODELS: dict[str, type[QuantizedClassifier]] = {
    kind._stored_as: kind for kind in (DIMLPClassifier, DIMLPEnsemble, QSVMClassifier)
}


class QuantizedPredictor(EstimatorPredictor):
    @property
    def inputs(self) -> Inputs:
        return replace(super().inputs, numeric=range(self.model.n_features_in_))

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cuts = self.model.cuts()
        ignored = [j for j, found in enumerate(cuts) if not len(found)]
        pairs = zip(rows.schema.features, cuts, strict=True)
        cuts = [found if feature.kind == "number" else np.empty(0) for feature, found in pairs]
        return Hyperplanes(cuts, ignored=ignored)

    def native(self, rows: Table) -> Any:
        # A table holds booleans and categories as codes, but the model was fitted on their values.
        matrix = rows.values if rows.schema.all_numbers else np.asarray(rows.native())
        names = self.inputs.names
        return matrix if names is None else pd.DataFrame(matrix, columns=names)


def adapt_quantized(model: Any) -> QuantizedPredictor:
    """The predictor for a fitted model, or for the path of a saved one."""
    if isinstance(model, Path):
        stored = storage.read(model)
        model = _MODELS[stored.model]._from_stored(stored, model)
    if not isinstance(model, QuantizedClassifier):
        raise ModelError(f"Got a {type(model).__name__}. Expected one of {', '.join(_MODELS)}.")
    if not model.__sklearn_is_fitted__():
        raise ModelError(f"This {type(model).__name__} is not fitted. Call its fit(X, y) first.")
    return QuantizedPredictor(model)
