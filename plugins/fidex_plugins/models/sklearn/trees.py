"""scikit-learn's trees and the ensembles that are made of them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn import ensemble
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import get_tags

from fidex_core import Hyperplanes, Predictor, Table, float32_cuts
from fidex_core.capabilities import Trees
from fidex_plugins.models._black_box import black_box
from fidex_plugins.models._estimator import (
    declared_inputs,
    encodes_its_input,
    not_fitted,
    unnamed_columns_allowed,
)
from fidex_plugins.models._trees.nodes import Floats, joined, on_categories, set_bits
from fidex_plugins.models._trees.predictors import (
    TreeClassifier,
    TreeReader,
    TreeRegressor,
    overriding,
)
from fidex_plugins.models._trees.sums import Sums, by_class, identity, scaled

_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
# Sums of fractions with this denominator are exact, and stay apart when they are averaged.
_EXACT_DENOMINATOR = 2**20


def adapt_trees(model: Any) -> Predictor:
    """It also takes AdaBoost and bagging classifiers whose members are all trees."""
    if encodes_its_input(model):
        return black_box(model)
    if not is_regressor(model):
        return TreeClassifier(model, _read)
    if not hasattr(model, "n_features_in_"):
        raise not_fitted(model)
    return TreeRegressor(type(model).__name__, _read(model), model.predict)


def _read(model: Any) -> TreeReader:
    reader: TreeReader
    if isinstance(model, _HISTOGRAM):
        reader = _Histograms(model)
    elif isinstance(model, _BOOSTING):
        reader = _Boosting(model)
    else:
        reader = _Votes(model) if isinstance(model, ensemble.AdaBoostClassifier) else _Forest(model)
    reader.obstacle = reader.obstacle or overriding(model)
    return reader


class _Forest(TreeReader):
    """The mean of trees that test `float32(x) <= threshold`. One tree is a forest too."""

    def __init__(self, model: Any) -> None:
        self._model = model
        members = getattr(model, "estimators_", [model])
        self._members = list(members.ravel() if isinstance(members, np.ndarray) else members)
        self._sizes = [member.tree_.node_count for member in self._members]
        self.inputs = replace(declared_inputs(model), numeric=range(model.n_features_in_))
        self.outputs = range(self._members[0].n_outputs_)

    def splits(self, rows: Table) -> Trees:
        features = [member.tree_.feature for member in self._members]
        for k, subset in enumerate(getattr(self._model, "estimators_features_", ())):
            features[k] = np.where(features[k] < 0, -1, subset[features[k].clip(0)])
        feature, cuts = np.concatenate(features), self._nodes("threshold")
        tests = np.flatnonzero((feature >= 0) & np.isfinite(cuts))
        cuts[tests] = float32_cuts(cuts[tests])
        trees = joined(
            self._sizes,
            feature=feature,
            cut=cuts,
            left=self._nodes("children_left"),
            right=self._nodes("children_right"),
            missing_left=self._nodes("missing_go_to_left"),
        )
        takes_gaps = get_tags(self._model).input_tags.allow_nan and (
            self._members[0]._support_missing_values(rows.take(slice(1)).native())
        )
        refused = () if takes_gaps else range(len(rows.schema))
        return replace(on_categories(trees, rows), refuses_missing=refused)

    def sums(self) -> Sums:
        # Threads add their trees as they finish.
        is_serial = getattr(self._model, "n_jobs", None) in (None, 1)
        return replace(self._mean(), fixed_order=is_serial)

    def _mean(self) -> Sums:
        count = len(self._members)
        mean = partial(scaled, identity, 1, count)
        if is_regressor(self._model):
            values = self._nodes("value")[:, self.position]
            return Sums(values, 0, mean, np.float64 if count > 1 else None)
        shares = np.concatenate([self._shares(member) for member in self._members])
        # Votes often tie, and a proof can only settle a tie if nothing is rounded.
        leaves = shares[self._nodes("feature") < 0]
        is_exact = count == 1 or not (leaves * _EXACT_DENOMINATOR % 1).any()
        if shares.shape[1] != 2:
            return Sums(shares, 0, None, None if is_exact else np.float64)
        is_exact &= np.array_equal(leaves[:, 1] > leaves[:, 0], leaves[:, 1] > 0.5)
        slack = 0 if is_exact else count * float(abs(leaves.sum(axis=1) - 1).max())
        return Sums(shares[:, 1:], 0, mean, None if is_exact else np.float64, count / 2, slack)

    def _shares(self, member: Any) -> Floats:
        """Nodes × classes. A bagged tree may have met only some of the classes."""
        if len(self.outputs) > 1:
            count = self._model.n_classes_[self.position]
            return np.asarray(member.tree_.value[:, self.position, :count])
        shares = np.zeros((member.tree_.node_count, len(self._model.classes_)))
        met = slice(None) if member is self._model else member.classes_.astype(np.intp)
        shares[:, met] = member.tree_.value[:, 0]
        return shares

    def _nodes(self, field: str) -> NDArray[Any]:
        return np.concatenate([getattr(member.tree_, field) for member in self._members])


class _Votes(_Forest):
    """AdaBoost, in which each tree gives its weight to one class."""

    def sums(self) -> Sums:
        weights = self._model.estimator_weights_
        winners = np.eye(len(self._model.classes_))[self._nodes("value")[:, 0].argmax(axis=1)]
        votes = winners * np.repeat(weights[: len(self._sizes)], self._sizes)[:, None]
        # The library also takes a share of each weight from the other classes.
        slack = float(np.finfo(float).eps * (len(weights) + 4) * weights.sum())
        return Sums(votes, 0, partial(scaled, expit, 2, weights.sum()), slack=slack)


class _Boosting(_Forest):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        is_constant = isinstance(model.init_, str | DummyClassifier | DummyRegressor)
        if not is_constant or getattr(model.init_, "strategy", None) == "stratified":
            self.obstacle = f"starts from the answers of a {type(model.init_).__name__}"

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        if isinstance(self._model.init_, str | DummyClassifier | DummyRegressor):
            return super().hyperplanes(rows)
        return Hyperplanes.from_splits(rows, {}, type(self._model).__name__)

    def sums(self) -> Sums:
        model = self._model
        n_sums = model.estimators_.shape[1]
        steps = model.learning_rate * self._nodes("value")[:, 0, 0]
        values = by_class(steps, self._sizes, np.arange(len(self._sizes)) % n_sums, n_sums)
        base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
        # A margin of exactly 0 gives the second class.
        return Sums(values, base, model._loss.link.inverse, edge=np.nextafter(0, -1))


class _Histograms(TreeReader):
    """HistGradientBoosting, which tests `x <= threshold` in float64 and knows categories."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._trees = [tree for stage in model._predictors for tree in stage]
        self._sizes = [len(tree.nodes) for tree in self._trees]
        flags = model.is_categorical_
        flags = np.zeros(model.n_features_in_, dtype=bool) if flags is None else flags
        # The trees count the categorical columns first.
        self._columns = np.argsort(~flags, kind="stable")
        known = model._preprocessor.named_transformers_["encoder"].categories_ if any(flags) else ()
        present = (values[~pd.isna(values)].tolist() for values in known)
        categories = dict(zip(np.flatnonzero(flags).tolist(), present, strict=True))
        numeric = np.flatnonzero(~flags).tolist()
        self.inputs = replace(declared_inputs(model), categories=categories, numeric=numeric)

    def splits(self, rows: Table) -> Trees:
        nodes = np.concatenate([tree.nodes for tree in self._trees])
        owners = np.repeat(np.arange(len(self._trees)), self._sizes)
        trees = joined(
            self._sizes,
            feature=np.where(nodes["is_leaf"], -1, self._columns[nodes["feature_idx"]]),
            cut=nodes["num_threshold"],
            left=nodes["left"],
            right=nodes["right"],
            missing_left=nodes["missing_go_to_left"],
            sets={
                k: set_bits(self._trees[owners[k]].raw_left_cat_bitsets[nodes["bitset_idx"][k]])
                for k in np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
            },
        )
        return on_categories(trees, rows, self._codes(rows))

    def sums(self) -> Sums:
        model = self._model
        n_sums = model.n_trees_per_iteration_
        steps = np.concatenate([tree.nodes["value"] for tree in self._trees])
        values = by_class(steps, self._sizes, np.arange(len(self._sizes)) % n_sums, n_sums)
        return Sums(values, model._baseline_prediction, model._loss.link.inverse)

    def _codes(self, rows: Table) -> dict[int, Floats]:
        """What the model's own encoder makes of each category, and of a gap: None may be a code."""
        counts = {j: len(rows.schema.features[j].categories) for j in self.inputs.categories}
        if not counts:
            return {}
        values = np.repeat(rows.values[:1].astype(np.float64), max(counts.values()) + 1, axis=0)
        for j, count in counts.items():
            values[:count, j], values[count:, j] = np.arange(count), np.nan
        with unnamed_columns_allowed():
            codes = self._model._preprocess_X(self.native(rows.with_values(values)), reset=False)
        return {j: codes[: count + 1, k] for k, (j, count) in enumerate(counts.items())}
