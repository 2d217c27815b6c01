"""An adapter for Bernoulli naive Bayes, which sees each feature only as `x > binarize`."""

import numpy as np
from sklearn.naive_bayes import BernoulliNB

from fidex_core import (
    Hyperplanes,
    HyperplaneSource,
    Inputs,
    ModelError,
    Predictor,
    Table,
    float32_cuts,
)
from fidex_example.weights import Weights


class BernoulliPredictor(Predictor, HyperplaneSource):
    name = "BernoulliNB"

    def __init__(self, model: BernoulliNB) -> None:
        if not hasattr(model, "classes_"):
            raise ModelError("This BernoulliNB is not fitted. Call its fit method first.")
        self.model = model

    @property
    def classes(self) -> list:
        return list(self.model.classes_)

    @property
    def inputs(self) -> Inputs:
        count = self.model.n_features_in_
        names = getattr(self.model, "feature_names_in_", None)
        return Inputs(None if names is None else list(names), count, numeric=range(count))

    def predict(self, rows: Table) -> np.ndarray:
        return self.model.predict(rows.native())

    def scores(self, rows: Table) -> np.ndarray:
        return self.model.predict_proba(rows.native())

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cut = self.model.binarize
        if cut is None:  # The model then reads the values as they are.
            return Hyperplanes.from_data(rows)
        if np.asarray(rows.native()).dtype == np.float32:  # It compares in the rows' own type.
            cut = float32_cuts(np.float32(cut))
        return Hyperplanes([np.array([cut])] * len(rows.schema))

    def capability(self, kind: type) -> object | None:
        if kind is Weights:
            return Weights(dict(enumerate(np.ptp(self.model.feature_log_prob_, axis=0))))
        return super().capability(kind)
