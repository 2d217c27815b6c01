"""Models that decide from the answers of others. Their cuts are their members' together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing

from fidex_core import Inputs, ModelError, Predictor, Table, adapt
from fidex_plugins.models._black_box import BlackBox, adapt_anything
from fidex_plugins.models._estimator import (
    EstimatorPredictor,
    check_classifier,
    declared_inputs,
    unnamed_columns_allowed,
)
from fidex_plugins.models._sklearn.trees import Trees
from fidex_plugins.models._sklearn.uses import (
    Composite,
    Uses,
    declared_uses,
    inner_uses,
    listed,
    merged,
    with_kinds,
)

Capability = TypeVar("Capability")


def adapt_wrapper(model: Any) -> Predictor:
    check_classifier(model)
    if hasattr(model, "cv_results_") and not getattr(model, "refit", True):
        raise ModelError(
            f"This {type(model).__name__} kept no model, because it has refit=False. "
            "Fit it with refit=True, or fit a model with its best_params_."
        )
    if not hasattr(model, "classes_"):
        return adapt_anything(model)
    members = _members(model)
    is_ensemble = isinstance(model, AdaBoostClassifier | BaggingClassifier)
    if is_ensemble and all(isinstance(member, DecisionTreeClassifier) for member in members):
        return Trees(model)
    # A stack may show raw columns to its last model too, or hold regressors.
    if getattr(model, "passthrough", False) or not members or not all(map(is_classifier, members)):
        return BlackBox(model)
    return Wrapper(model, [adapt(member) for member in members])


class Wrapper(Composite):
    def __init__(self, model: Any, members: Sequence[Predictor]) -> None:
        super().__init__(model)
        self._members = members
        self._subsets = _subsets(model)

    @property
    def name(self) -> str:
        inner = ", ".join(dict.fromkeys(member.name for member in self._members))
        return f"{type(self.model).__name__}({inner})"

    @property
    def inputs(self) -> Inputs:
        inputs = declared_inputs(self.model)
        if self._subsets is None:
            named = [member.inputs for member in self._members if member.inputs.names is not None]
            # A member that rewrites names has lost the user's spelling, so it comes last.
            inputs = min(named, key=lambda found: found.spelling is not str, default=inputs)
        inputs = replace(inputs, count=inputs.count or self._members[0].inputs.count)
        kinds = [declared_uses(member.inputs) for member in self._members]
        return with_kinds(inputs, self._together(kinds, inputs.count or 0))

    def bind(self, rows: Table) -> Predictor:
        if self._subsets is not None:
            return self
        return Wrapper(self.model, [member.bind(rows) for member in self._members])

    def native(self, rows: Table) -> Any:
        first = self._members[0]
        if self._subsets is None and isinstance(first, EstimatorPredictor):
            return first.native(rows)
        return super().native(rows)

    def uses(self, rows: Table) -> Uses:
        with unnamed_columns_allowed():
            found = [
                inner_uses(member, partial(self._rows_of, k, rows))
                for k, member in enumerate(self._members)
            ]
        return self._together(found, len(rows.schema))

    def capability(self, kind: type[Capability]) -> Capability | None:
        if isinstance(self, kind):
            return self
        # Only these two answer exactly as the model inside does.
        if isinstance(self.model, FrozenEstimator) or hasattr(self.model, "best_estimator_"):
            return self._members[0].capability(kind)
        return None

    def _rows_of(self, k: int, rows: Table) -> Table:
        if self._subsets is None:
            return rows
        data = _safe_indexing(self.native(rows), self._subsets[k], axis=1)
        data = data.to_numpy() if hasattr(data, "to_numpy") else data
        return Table.from_data(data, self._members[k].inputs)

    def _together(self, found: Sequence[Uses], width: int) -> Uses:
        subsets = self._subsets or [range(width)] * len(found)
        return merged(
            (columns[j], use)
            for uses, columns in zip(found, subsets, strict=True)
            for j, use in listed(uses, len(columns)).items()
        )


def _members(model: Any) -> list[Any]:
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if hasattr(model, "best_estimator_"):
        return [model.best_estimator_]
    if hasattr(model, "calibrated_classifiers_"):
        return [calibrated.estimator for calibrated in model.calibrated_classifiers_]
    if hasattr(model, "estimators_"):
        # A multiclass wrapper puts a constant in place of a model that would see only one class.
        return [m for m in model.estimators_ if type(m).__name__ != "_ConstantPredictor"]
    return [getattr(model, "estimator_", model.estimator)]


def _subsets(model: Any) -> list[Any] | None:
    """The columns that each member gets, as an array; or None if all get the rows as they are."""
    if isinstance(model, BaggingClassifier):
        return list(model.estimators_features_)
    if isinstance(model, AdaBoostClassifier):
        return [np.arange(model.n_features_in_)] * len(model.estimators_)
    return [model.get_support(indices=True)] if isinstance(model, RFE) else None
