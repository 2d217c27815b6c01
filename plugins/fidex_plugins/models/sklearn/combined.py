"""The sums of a wrapper that moves, calibrates, averages or transforms its members' numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from fidex_core import ModelError, Table
from fidex_core.capabilities import Outcome, TreeEnsemble, Trees, chained
from fidex_plugins.models._base import Floats
from fidex_plugins.models._estimator import EstimatorPredictor, unnamed_columns_allowed
from fidex_plugins.models.sklearn.steps import SCALERS

_THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
_RISING = (None, np.exp, np.expm1, np.exp2, np.sinh, np.cbrt)
# The share by which a member's number may be off, since many are float32.
_BLUR = 4 * float(np.finfo(np.float32).eps)


def _level(model: Any, is_margin: bool) -> float:
    """The last score of the second class that a moved threshold turns down."""
    if hasattr(model, "best_threshold_"):
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold, positive = model.threshold, model.pos_label
    if isinstance(threshold, str):
        threshold = 0.0 if is_margin else 0.5
    if positive is not None and positive == model.classes_[0]:
        return float(-threshold if is_margin else 1 - threshold)
    return float(np.nextafter(threshold, -np.inf))


def moved_threshold(model: Any) -> list[float]:
    """As `Predictor.decision_edges`. It is NaN for a threshold that is on no probability."""
    if not isinstance(model, _THRESHOLDS):
        return []
    is_margin = model.response_method == "decision_function"
    return [np.nan if is_margin else _level(model, is_margin)]


def is_combined(model: Any) -> bool:
    if isinstance(model, TransformedTargetRegressor):
        step = model.transformer_
        if type(step) is preprocessing.FunctionTransformer:
            return step.inverse_func in _RISING
        return type(step) in SCALERS
    kinds = (*_THRESHOLDS, CalibratedClassifierCV, ensemble.VotingRegressor)
    return isinstance(model, kinds) or getattr(model, "voting", None) == "soft"


class Combined(TreeEnsemble):
    """`members` pairs each estimator inside with its sums."""

    def __init__(self, wrapper: EstimatorPredictor, members: Sequence[tuple[Any, Any]]) -> None:
        self._wrapper, self._model, self._members = wrapper, wrapper.model, members

    def trees(self, rows: Table) -> Trees:
        model, classes = self._model, self._wrapper.classes
        if isinstance(model, _THRESHOLDS):
            return self._at_threshold(rows)
        if isinstance(model, TransformedTargetRegressor):
            trees = self._responding(0, rows, "predict")[0]
            return _linked(trees, partial(_inverse, model.transformer_))
        if isinstance(model, CalibratedClassifierCV):
            parts = [self._calibrated(k, rows) for k in range(len(self._members))]
        else:
            method = "predict_proba" if classes else "predict"
            parts = [self._responding(k, rows, method)[0] for k in range(len(self._members))]
        trees = parts[0]
        if len(parts) > 1 or trees.link is None:
            weights = np.array(getattr(model, "_weights_not_none", None) or [1] * len(parts))
            if (weights < 0).any():
                raise ModelError(f"{self._wrapper.name} gives a member a negative weight.")
            joined = Trees.side_by_side([part.then(part.link or np.asarray) for part in parts])
            rises = len(classes) < 3 and all(part.mix is None or part.mix_rises for part in parts)
            mean = joined.then(partial(_mean, weights / weights.sum()))
            trees = replace(mean, link=np.asarray, mix_rises=rises)
        if len(classes) > 2:
            return replace(trees, outcomes=Outcome.of_largest(classes), link=None)
        return trees.divided(classes, [0.5], _BLUR) if classes else trees

    def _responding(self, k: int, rows: Table, *methods: str) -> tuple[Trees, bool, Floats]:
        """A member's trees, linked to the first of these methods that it has.

        Also whether that gives margins, and what it gives for a few rows.
        """
        (member, offer), few = self._members[k], rows.take(slice(20))
        trees, method = offer.trees(rows), next(m for m in methods if hasattr(member, m))
        with unnamed_columns_allowed():
            given = np.asarray(getattr(member, method)(self._wrapper.native(few)))
        is_margin = method == "decision_function"
        readings = [replace(trees, link=np.asarray) if is_margin else trees]
        if given.shape[1:] == (2,):
            given = given[:, 1]
        elif given.ndim > 1 and not is_margin:
            mixes = _softmax, partial(np.multiply, 1 / len(trees.roots)), np.asarray
            readings = [replace(trees.then(mix), link=np.asarray) for mix in mixes]
        for reading in readings:
            if reading.gives(few, given):
                return reading, is_margin, given
        raise ModelError(
            f"{self._wrapper.name} reads the {method} of its {type(member).__name__}, which is no "
            "known function of that model's sums."
        )

    def _at_threshold(self, rows: Table) -> Trees:
        """The positive class wins where its score reaches the threshold."""
        model, classes = self._model, self._wrapper.classes
        methods = np.atleast_1d(model._get_response_method()).tolist()
        trees, is_margin, scores = self._responding(0, rows, *methods)
        level = _level(model, is_margin)
        blur = 0.0 if is_margin else 2 * float(np.finfo(scores.dtype).eps)
        link = self._members[0][1].trees(rows).link if is_margin else trees.link
        return replace(trees.divided(classes, [level], blur), link=link)

    def _calibrated(self, k: int, rows: Table) -> Trees:
        """With no link, its mix gives the probabilities."""
        trees, is_margin, given = self._responding(k, rows, "decision_function", "predict_proba")
        fold, link = self._model.calibrated_classifiers_[k], trees.link or np.asarray
        if fold.method == "temperature":
            cool = partial(np.multiply, fold.calibrators[0].beta_)
            if given.ndim > 1:
                return trees.then(np.asarray if is_margin else _log, cool, _softmax)
            return _linked(trees, partial(np.multiply, 2) if is_margin else _log_odds, cool, expit)
        calibrate = partial(_calibrate, fold.calibrators)
        if given.ndim > 1:
            return trees.then(calibrate, partial(np.sort, axis=0), _shares)
        if getattr(fold.calibrators[0], "a_", 0) > 0:  # it falls
            return trees.then(link, calibrate, np.flipud)
        return _linked(trees, calibrate)


def _linked(trees: Trees, *steps: Any) -> Trees:
    return replace(trees, link=partial(chained, [trees.link or np.asarray, *steps]))


def _inverse(transformer: Any, numbers: Floats) -> Floats:
    with np.errstate(over="ignore"), unnamed_columns_allowed():
        return np.reshape(transformer.inverse_transform(numbers.reshape(-1, 1)), numbers.shape)


def _calibrate(calibrators: Sequence[Any], numbers: Floats) -> Floats:
    """Their own `predict` is too slow for a search. Of several, each has a column."""
    if len(calibrators) > 1:
        return np.dstack([_calibrate([c], numbers[..., k]) for k, c in enumerate(calibrators)])
    if hasattr(one := calibrators[0], "a_"):
        return np.asarray(expit(-(one.a_ * numbers + one.b_)))
    return np.interp(numbers, one.X_thresholds_, one.y_thresholds_)


def _log(probabilities: Floats) -> Floats:
    return np.log(probabilities.clip(0, 1) + 1e-12)


def _log_odds(probabilities: Floats) -> Floats:
    return _log(probabilities) - _log(1 - probabilities)


def _softmax(bounds: Floats) -> Floats:
    """A class has least where its own sum is least and all others are greatest."""
    apart = bounds[::-1, :, None, :] - bounds[..., None]
    is_own = np.eye(bounds.shape[2], dtype=bool)
    return np.asarray(1 / np.exp(np.where(is_own, 0, apart.clip(max=700))).sum(axis=3))


def _shares(bounds: Floats) -> Floats:
    """Each number as a share of all. Where all are 0, they share alike."""
    return _softmax(np.log(bounds + 1e-300))


def _mean(weights: Floats, bounds: Floats) -> Floats:
    each = bounds.reshape(*bounds.shape[:2], len(weights), -1).clip(-1e300, 1e300)
    low, high = weights @ each
    return np.array([low - _BLUR * (1 + abs(low)), high + _BLUR * (1 + abs(high))])
