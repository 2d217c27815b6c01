"""scikit-learn's trees and the ensembles that are made of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

from fidex_core import Hyperplanes, Inputs, Predictor, Table, float32_cuts
from fidex_plugins.models._black_box import BlackBox
from fidex_plugins.models._estimator import EstimatorPredictor
from fidex_plugins.models._splits import by_feature, gather


def adapt_trees(model: Any) -> Predictor:
    if isinstance(model, HistGradientBoostingClassifier):
        return HistogramTrees(model)
    # Boosting can start from the answers of any other model, whose cuts are not in the trees.
    if not isinstance(getattr(model, "init_", "zero"), str | DummyClassifier):
        return BlackBox(model)
    return Trees(model)


class Trees(EstimatorPredictor):
    """Trees that test `float32(x) <= threshold`."""

    @property
    def inputs(self) -> Inputs:
        return replace(super().inputs, numeric=range(self.model.n_features_in_))

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        members = getattr(self.model, "estimators_", [self.model])
        members = members.ravel() if isinstance(members, np.ndarray) else members
        subsets = getattr(self.model, "estimators_features_", None)
        features, thresholds = [], []
        for k, member in enumerate(members):
            feature = member.tree_.feature
            splits = feature >= 0
            features.append(feature[splits] if subsets is None else subsets[k][feature[splits]])
            thresholds.append(member.tree_.threshold[splits])
        groups = by_feature(np.concatenate(features), np.concatenate(thresholds))
        return gather(rows, {j: float32_cuts(np.unique(group)) for j, group in groups.items()})


class HistogramTrees(EstimatorPredictor):
    """HistGradientBoosting, which tests `x <= threshold` in float64 and knows categories."""

    @property
    def inputs(self) -> Inputs:
        categorical = self._is_categorical()
        known: Sequence[Any] = ()
        if categorical.any():
            known = self.model._preprocessor.named_transformers_["encoder"].categories_
        categories = dict(
            zip(np.flatnonzero(categorical).tolist(), map(present, known), strict=True)
        )
        numeric = np.flatnonzero(~categorical).tolist()
        return replace(super().inputs, categories=categories, numeric=numeric)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        nodes = np.concatenate([tree.nodes for stage in self.model._predictors for tree in stage])
        nodes = nodes[nodes["is_leaf"] == 0]
        # The trees count the categorical columns first.
        columns = np.argsort(~self._is_categorical(), kind="stable")
        cuts = np.where(nodes["is_categorical"], np.nan, nodes["num_threshold"])
        return gather(rows, by_feature(columns[nodes["feature_idx"]], cuts))

    def _is_categorical(self) -> NDArray[np.bool_]:
        flags = self.model.is_categorical_
        return np.zeros(self.model.n_features_in_, dtype=bool) if flags is None else flags


def present(categories: NDArray[Any]) -> list[Any]:
    """An encoder's categories, without those that stand for a missing value."""
    import pandas as pd

    return categories[~pd.isna(categories)].tolist()
