"""DIMLP and QSVM as fidex sees them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fidex_core import ModelError, Table
from fidex_plugins.models._estimator import EstimatorPredictor, Reading, not_fitted
from fidex_plugins.models._quantized import storage
from fidex_plugins.models._quantized.base import QuantizedClassifier
from fidex_plugins.models.dimlp import DIMLPClassifier, DIMLPEnsemble
from fidex_plugins.models.qsvm import QSVMClassifier

_MODELS: dict[str, type[QuantizedClassifier]] = {
    kind._stored_as: kind for kind in (DIMLPClassifier, DIMLPEnsemble, QSVMClassifier)
}


class QuantizedPredictor(EstimatorPredictor):
    def __init__(self, model: Any) -> None:
        """From a fitted model, or the path of a saved one."""
        if isinstance(model, Path):
            stored = storage.read(model)
            model = _MODELS[stored.model]._from_stored(stored, model)
        if not isinstance(model, QuantizedClassifier):
            raise ModelError(f"Got a {type(model).__name__}. Expected one of {', '.join(_MODELS)}.")
        if not model.__sklearn_is_fitted__():
            raise not_fitted(model)
        super().__init__(model)
        self.inputs = replace(self.inputs, numeric=range(model.n_features_in_))
        self.obstacle = None  # Its methods are our own.

    def reading(self, rows: Table) -> Reading:
        return {j: cuts for j, cuts in enumerate(self.model.cuts()) if len(cuts)}, {}

    def native(self, rows: Table) -> Any:
        # A table holds booleans and categories as codes, but the model was fitted on their values.
        matrix = rows.values if rows.schema.all_numbers else np.asarray(rows.native())
        names = self.inputs.names
        return matrix if names is None else pd.DataFrame(matrix, columns=names)
