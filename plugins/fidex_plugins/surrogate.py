"""A model's summary as a scikit-learn classifier, to deploy in the model's place."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, column_or_1d, get_tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fidex_core import Explainer, OptionError

__all__ = ["RuleSurrogate"]


@dataclass(eq=False, repr=False)
class RuleSurrogate(ClassifierMixin, BaseEstimator):
    """Answers with `rules_`, the summary of `model`. `options` are those of `summarize`.

    A fitted model, or anything else that `Explainer` takes, is used as it is, also by clones, and
    needs no `y`. Of an unfitted estimator, `fit` trains a copy. Either is then `model_`.
    """

    model: Any
    max_rules: int | None = None
    _: KW_ONLY
    options: Mapping[str, Any] | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        y = None if y is None else column_or_1d(y, warn=True)
        model = self.model if _is_ready(self.model) else clone(self.model).fit(X, y)
        explainer = Explainer(model, _with_shape(X), y, random_state=self.random_state)
        explainer.predictor.need_classes("RuleSurrogate")
        rules = explainer.summarize(self.max_rules, **(self.options or {}))
        validate_data(self, X, skip_check_array=True)
        reference = explainer.reference
        answers = reference.class_positions([*(rule.label for rule in rules), rules.default])
        counts = np.zeros((len(answers), len(rules.classes)))
        np.add.at(counts, (rules.deciding(reference.rows), reference.labels), 1)
        # On few rows a rule's class may tie or trail, and `predict` must give the likeliest.
        own = np.eye(len(rules.classes), dtype=bool)[answers]
        counts[own] = np.maximum(counts[own], (counts * ~own).max(axis=1) + 0.5)
        self.model_, self.rules_, self.classes_ = model, rules, np.array(rules.classes)
        self.shares_ = counts / counts.sum(axis=1, keepdims=True)
        # A pipeline's tags do not tell that it fills gaps, but rows with gaps do.
        rows = reference.rows
        has_gaps = not rows.is_sparse and np.isnan(rows.values).any()
        self._takes_gaps = has_gaps or get_tags(self).input_tags.allow_nan
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """How the model's answers are shared among the training rows of the rule that decides."""
        check_is_fitted(self)
        raw = self.rules_.schema.raw
        if raw.all_numbers and not raw.image_shape:
            check_array(
                X, accept_sparse=True, ensure_all_finite=not self._takes_gaps, estimator=self
            )
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.shares_[self.rules_.deciding(_with_shape(X))]

    def predict(self, X: Any) -> NDArray[Any]:
        """The answer of the rules alone."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def set_params(self, **params: Any) -> Self:
        if _is_ready(params.get("model", self.model)) and any("model__" in p for p in params):
            raise OptionError("A fitted model is never changed. To tune it, pass an unfitted one.")
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        if not _is_ready(self.model):
            return super().__sklearn_clone__()
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if isinstance(self.model, BaseEstimator):
            theirs = get_tags(self.model)
            tags.input_tags = theirs.input_tags
            if theirs.classifier_tags:
                tags.classifier_tags = replace(theirs.classifier_tags, multi_label=False)
        return tags


def _is_ready(model: Any) -> bool:
    """Whether it is anything but an estimator that has yet to be fitted."""
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        return True
    if callable(getattr(model, "is_fitted", None)):  # CatBoost
        return bool(model.is_fitted())
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _with_shape(X: Any) -> Any:
    return np.asarray(X) if hasattr(X, "__array__") and not hasattr(X, "shape") else X
