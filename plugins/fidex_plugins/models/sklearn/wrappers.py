"""Models that decide from the answers of others. Their cuts are their members' together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import _safe_indexing

from fidex_core import Column, ColumnMap, Inputs, ModelError, Predictor, Table, adapt
from fidex_core.capabilities import TreeEnsemble, sums_of
from fidex_plugins.models._estimator import EstimatorPredictor, Reading, check_fitted, is_regressor
from fidex_plugins.models._function import adapt_anything
from fidex_plugins.models.sklearn.combined import Combined, is_combined, moved_threshold
from fidex_plugins.models.sklearn.composite import Behind, Composite, offer_of, reading_of
from fidex_plugins.models.sklearn.kinds import Kinds
from fidex_plugins.models.sklearn.trees import adapt_trees

_BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_BOOSTING = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
# These answer exactly as the one model inside does, and so do searches.
_TRANSPARENT = (FrozenEstimator, RFE, SelfTrainingClassifier)


def adapt_wrapper(model: Any, categories: Any = None) -> Predictor:
    """`categories` is the option of members that store only their codes."""
    options = {} if categories is None else {"categories": categories}
    regresses = is_regressor(model)
    check_fitted(model)
    if hasattr(model, "cv_results_") and not getattr(model, "refit", True):
        raise ModelError(
            f"This {type(model).__name__} kept no model, because it has refit=False. "
            "Fit it with refit=True, or fit a model with its best_params_."
        )
    if not regresses and not hasattr(model, "classes_"):
        return adapt_anything(model)
    members = _members(model)
    is_ensemble = isinstance(model, (*_BAGGING, ensemble.AdaBoostClassifier))
    tree = DecisionTreeRegressor if regresses else DecisionTreeClassifier
    if is_ensemble and all(isinstance(member, tree) for member in members):
        return adapt_trees(model)
    is_known = all(is_classifier(member) or is_regressor(member) for member in members)
    # A stack may show raw columns to its last model too.
    if getattr(model, "passthrough", False) or not members or not is_known:
        return EstimatorPredictor(model)
    return MetaEstimator(model, [adapt(member, options=options) for member in members])


class MetaEstimator(Composite):
    def __init__(self, model: Any, members: Sequence[Predictor]) -> None:
        super().__init__(model)
        self._members, self._subsets = members, _subsets(model)
        self._behind = self._behind_subsets(None)
        self.name += f"({', '.join(dict.fromkeys(member.name for member in members))})"
        self.inputs = self._shared_inputs(self.inputs, [member.inputs for member in members])

    def _shared_inputs(self, inputs: Inputs, inner: Sequence[Inputs]) -> Inputs:
        if self._subsets is None:
            # A member that rewrites names has lost the user's spelling, so it comes last.
            named = (each for each in inner if each.names is not None)
            plain = replace(inner[0], names=inputs.names, count=inputs.count)
            inputs = min(named, key=lambda found: found.spelling is not str, default=plain)
        inputs = replace(inputs, count=inputs.count or inner[0].count)
        kinds, subsets = Kinds(), self._subsets or [range(inputs.count or 0)] * len(inner)
        for each, subset in zip(inner, subsets, strict=True):
            if len(subset):
                kinds.read_by(each, _columns(subset))
        return kinds.added_to(inputs)

    @property
    def decision_edges(self) -> Sequence[float]:
        if _is_transparent(self.model):
            return self._members[0].decision_edges
        return moved_threshold(self.model)

    def one_output(self, index: int | str) -> Any:
        chosen, members = super().one_output(index), self._members
        if isinstance(self.model, MultiOutputClassifier | MultiOutputRegressor):
            own = members[chosen._position(range(len(members)))]
            return chosen if self.obstacle else own
        if _is_transparent(self.model):
            chosen._members = [members[0].one_output(index)]
        return chosen

    def bind(self, rows: Table) -> Self:
        if self._subsets is None:
            return self._with(_members=[member.bind(rows) for member in self._members])
        return self._with(_behind=self._behind_subsets(rows))

    def native(self, rows: Table) -> Any:
        first = self._members[0]
        if self._subsets is None and isinstance(first, EstimatorPredictor):
            return first.native(rows)
        return super().native(rows)

    def reading(self, rows: Table) -> Reading:
        if self._subsets is None:
            found = [reading_of(m, len(rows.schema), lambda: rows) for m in self._members]
        else:
            found = [behind.reading() for behind in self._behind_subsets(rows)]
        read = {j for cuts, _ in found for j in cuts}
        cuts = {j: np.concatenate([cuts.get(j, np.empty(0)) for cuts, _ in found]) for j in read}
        return cuts, {j: name for _, hidden in reversed(found) for j, name in hidden.items()}

    def _inside(self, kind: type) -> Any:
        model, first = self.model, self._members[0]
        if kind is TreeEnsemble and is_combined(model) and self._index is None:
            offers = list(map(sums_of, self._members))
            if None in offers:
                member = self._members[offers.index(None)]
                reason = f"The {member.name} inside has none. {member.why_not(kind) or ''}"
                raise ModelError(reason.strip())
            return Combined(self, list(zip(_members(model), offers, strict=True)))
        inner = self._behind[0].offer(kind) if self._behind else offer_of(first, kind)
        if inner is None or _is_transparent(model):
            return inner
        raise ModelError(
            f"The {first.name} inside has, but {type(model).__name__} makes answers of its own "
            "from that model's, and those may differ."
        )

    def _behind_subsets(self, rows: Table | None) -> list[Behind]:
        return [
            Behind(m, partial(ColumnMap, _columns(s), partial(self._chosen, s), rows, m.inputs))
            for m, s in zip(self._members, self._subsets or (), strict=False)
        ]

    def _chosen(self, subset: Any, rows: Table) -> Any:
        data = _safe_indexing(self.native(rows), subset, axis=1)
        return data.to_numpy() if hasattr(data, "to_numpy") else data


def _is_transparent(model: Any) -> bool:
    return isinstance(model, _TRANSPARENT) or hasattr(model, "best_estimator_")


def _columns(subset: Sequence[int]) -> list[Column]:
    return [Column((int(j),)) for j in subset]


def _members(model: Any) -> list[Any]:
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    for name in "best_estimator_", "regressor_":
        if hasattr(model, name):
            return [getattr(model, name)]
    if hasattr(model, "calibrated_classifiers_"):
        return [calibrated.estimator for calibrated in model.calibrated_classifiers_]
    if hasattr(model, "estimators_"):
        # A multiclass wrapper puts a constant in place of a model that would see only one class.
        return [m for m in model.estimators_ if type(m).__name__ != "_ConstantPredictor"]
    return [getattr(model, "estimator_", model.estimator)]


def _subsets(model: Any) -> list[Any] | None:
    """The columns that each member gets, as an array; or None if all get the rows as they are."""
    if isinstance(model, _BAGGING):
        return list(model.estimators_features_)
    if isinstance(model, _BOOSTING):
        return [np.arange(model.n_features_in_)] * len(model.estimators_)
    return [model.get_support(indices=True)] if isinstance(model, RFE) else None
