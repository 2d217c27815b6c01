"""scikit-learn's trees and the ensembles that are made of them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn import ensemble
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import get_tags

from fidex_core import Predictor, Table, float32_cuts
from fidex_core.capabilities import Trees
from fidex_plugins.models._base import Floats, Index
from fidex_plugins.models._estimator import EstimatorPredictor, encodes_its_input
from fidex_plugins.models._trees.nodes import cuts_of, joined, on_categories, set_bits
from fidex_plugins.models._trees.predictor import TreePredictor
from fidex_plugins.models._trees.sums import Sums, scaled

_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
# Sums of fractions with this denominator are exact, and stay apart when they are averaged.
_EXACT_DENOMINATOR = 2**20


def adapt_trees(model: Any) -> Predictor:
    """It also takes AdaBoost and bagging classifiers whose members are all trees."""
    if encodes_its_input(model):
        return EstimatorPredictor(model)
    if isinstance(model, _HISTOGRAM):
        return _Histograms(model)
    if isinstance(model, _BOOSTING):
        return _Boosting(model)
    return _Votes(model) if isinstance(model, ensemble.AdaBoostClassifier) else _MeanOfTrees(model)


class _MeanOfTrees(TreePredictor):
    """The mean of trees that test `float32(x) <= threshold`. One tree is a forest too."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        members = getattr(model, "estimators_", [model])
        self._members = list(members.ravel() if isinstance(members, np.ndarray) else members)
        self._sizes = [member.tree_.node_count for member in self._members]
        self.inputs = replace(self.inputs, numeric=range(model.n_features_in_))
        self._outputs = range(self._members[0].n_outputs_)
        self._takes_likeliest = type(self) is _MeanOfTrees

    def _features(self) -> Index:
        features = [member.tree_.feature for member in self._members]
        for k, subset in enumerate(getattr(self.model, "estimators_features_", ())):
            features[k] = np.where(features[k] < 0, -1, subset[features[k].clip(0)])
        return np.concatenate(features)

    def _cuts(self, rows: Table) -> dict[int, Floats]:
        """A forest has far fewer distinct thresholds than nodes."""
        found = cuts_of(self._features(), self._nodes("threshold"))
        return {j: float32_cuts(thresholds) for j, thresholds in found.items()}

    def splits(self, rows: Table) -> Trees:
        feature, cuts = self._features(), self._nodes("threshold")
        tests = np.flatnonzero((feature >= 0) & np.isfinite(cuts))
        cuts[tests] = float32_cuts(cuts[tests])
        children = [self._nodes("children_left"), self._nodes("children_right")]
        trees = joined(self._sizes, feature, cuts, children, self._nodes("missing_go_to_left"), {})
        takes_gaps = get_tags(self.model).input_tags.allow_nan and (
            self._members[0]._support_missing_values(rows.take(slice(1)).native())
        )
        refused = () if takes_gaps else range(len(rows.schema))
        return replace(on_categories(trees, rows, {}), refuses_missing=refused)

    def sums(self) -> Sums:
        count = len(self._members)
        mean = partial(scaled, np.asarray, 1, count)
        # Threads add their trees as they finish.
        made = partial(Sums, fixed_order=getattr(self.model, "n_jobs", None) in (None, 1))
        if not self.classes:
            values = self._nodes("value")[:, self._position(self._outputs)]
            return made(values, 0, mean, np.float64 if count > 1 else None)
        shares = np.concatenate([self._shares(member) for member in self._members])
        # Votes often tie, and a proof can only settle a tie if nothing is rounded.
        leaves = shares[self._nodes("feature") < 0]
        is_exact = count == 1 or not (leaves * _EXACT_DENOMINATOR % 1).any()
        if shares.shape[1] != 2:
            return made(shares, 0, None, None if is_exact else np.float64)
        is_exact &= np.array_equal(leaves[:, 1] > leaves[:, 0], leaves[:, 1] > 0.5)
        slack = 0 if is_exact else count * float(abs(leaves.sum(axis=1) - 1).max())
        return made(shares[:, 1:], 0, mean, None if is_exact else np.float64, count / 2, slack)

    def _shares(self, member: Any) -> Floats:
        """Nodes × classes. A bagged tree may have met only some of the classes."""
        shares = member.tree_.value[:, self._position(self._outputs), : len(self.classes)]
        if shares.shape[1] == len(self.classes):
            return np.asarray(shares)
        return np.asarray(shares @ np.eye(len(self.classes))[member.classes_.astype(np.intp)])

    def _nodes(self, field: str) -> NDArray[Any]:
        return np.concatenate([getattr(member.tree_, field) for member in self._members])


class _Votes(_MeanOfTrees):
    """AdaBoost, in which each tree gives its weight to one class."""

    def sums(self) -> Sums:
        weights = self.model.estimator_weights_
        winners = np.eye(len(self.classes))[self._nodes("value")[:, 0].argmax(axis=1)]
        votes = winners * np.repeat(weights[: len(self._sizes)], self._sizes)[:, None]
        # The library also takes a share of each weight from the other classes.
        slack = float(np.finfo(float).eps * (len(weights) + 4) * weights.sum())
        return Sums(votes, 0, partial(scaled, expit, 2, weights.sum()), slack=slack)


class _Boosting(_MeanOfTrees):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not isinstance(model.init_, str | DummyClassifier | DummyRegressor):
            self._opaque = self.name
        if self._opaque or getattr(model.init_, "strategy", None) == "stratified":
            self.obstacle = f"starts from the answers of a {type(model.init_).__name__}"

    def sums(self) -> Sums:
        model = self.model
        steps = model.learning_rate * self._nodes("value")[:, 0, 0]
        values = self._by_class(steps, model.estimators_.shape[1])
        base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
        # A margin of exactly 0 gives the second class.
        return Sums(values, base, model._loss.link.inverse, edge=np.nextafter(0, -1))


class _Histograms(TreePredictor):
    """HistGradientBoosting, which tests `x <= threshold` in float64 and knows categories."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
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
        self.inputs = replace(self.inputs, categories=categories, numeric=numeric)

    def splits(self, rows: Table) -> Trees:
        nodes = np.concatenate([tree.nodes for tree in self._trees])
        owners = np.repeat(np.arange(len(self._trees)), self._sizes)
        sets = {
            k: set_bits(self._trees[owners[k]].raw_left_cat_bitsets[nodes["bitset_idx"][k]])
            for k in np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
        }
        feature = np.where(nodes["is_leaf"], -1, self._columns[nodes["feature_idx"]])
        children, gap_left = [nodes["left"], nodes["right"]], nodes["missing_go_to_left"]
        trees = joined(self._sizes, feature, nodes["num_threshold"], children, gap_left, sets)
        return on_categories(trees, rows, self._codes(rows))

    def sums(self) -> Sums:
        steps = np.concatenate([tree.nodes["value"] for tree in self._trees])
        values = self._by_class(steps, self.model.n_trees_per_iteration_)
        return Sums(values, self.model._baseline_prediction, self.model._loss.link.inverse)

    def _codes(self, rows: Table) -> dict[int, Floats]:
        """What the model's own encoder makes of each category, and of a gap: None may be a code."""
        counts = {j: len(rows.schema.features[j].categories) for j in self.inputs.categories}
        if not counts:
            return {}
        values = np.repeat(rows.values[:1].astype(np.float64), max(counts.values()) + 1, axis=0)
        for j, count in counts.items():
            values[:count, j], values[count:, j] = np.arange(count), np.nan
        codes = self._call("_preprocess_X", rows.with_values(values), reset=False)
        return {j: codes[: count + 1, k] for k, (j, count) in enumerate(counts.items())}
