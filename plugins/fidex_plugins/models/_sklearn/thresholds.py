"""The trees of a model whose decision scikit-learn has moved to another threshold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fidex_core import ModelError, Table, bisect_cuts
from fidex_plugins.capabilities import Outcome, TreeEnsemble, Trees
from fidex_plugins.models._estimator import EstimatorPredictor, unnamed_columns_allowed

Floats = NDArray[np.float64]
_FAR = 1e30


class ThresholdTrees(TreeEnsemble):
    """The positive class wins where its score reaches the threshold."""

    def __init__(self, wrapper: EstimatorPredictor, inner: TreeEnsemble) -> None:
        self._wrapper, self._inner = wrapper, inner

    def trees(self, rows: Table) -> Trees:
        model, classes, trees = self._wrapper.model, self._wrapper.classes, self._inner.trees(rows)
        methods = np.atleast_1d(model._get_response_method()).tolist()
        method = next(name for name in methods if hasattr(model, name))
        is_margin = method == "decision_function"
        link = np.asarray if is_margin else trees.link
        few = rows.take(slice(20))
        with unnamed_columns_allowed():
            scores = getattr(model, method)(self._wrapper.native(few))
        second = scores if is_margin else scores[:, 1]
        if link is None or not np.allclose(link(trees.sums(few)[:, 0]), second, atol=1e-4):
            raise ModelError(f"The {method} of {self._wrapper.name} is not its trees' sum.")
        if hasattr(model, "best_threshold_"):
            threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
        else:
            threshold, positive = model.threshold, model.pos_label
        if isinstance(threshold, str):
            threshold = 0.0 if is_margin else 0.5
        if positive is not None and positive == classes[0]:
            level = -threshold if is_margin else 1 - threshold
        else:
            level = np.nextafter(threshold, -np.inf)
        # A probability is rounded before it meets the threshold, which blurs the edge a little.
        blur = 0.0 if is_margin else 2 * float(np.finfo(scores.dtype).eps)
        edge, *beside = _last_sums(link, level + np.array([0, -blur, blur]))
        slack = max((abs(near - edge) for near in beside if abs(near) < _FAR / 2), default=0.0)
        if abs(edge) > _FAR / 2 and slack:
            # At a probability of 0 or 1, only rounding can change the answer.
            edge = min(beside, key=abs)
            slack = abs(edge) / 2
        outcomes = Outcome.of_ranges(classes, [edge])
        return replace(trees, outcomes=outcomes, rounding=trees.rounding + float(slack))


def _last_sums(link: Callable[[Floats], Floats], levels: Floats) -> Floats:
    far = np.full(len(levels), _FAR)
    with np.errstate(all="ignore"):
        return bisect_cuts(lambda sums: link(sums) <= levels, -far, far)
