"""The trees of a model whose decision scikit-learn has moved to another threshold."""

from dataclasses import replace

import numpy as np

from fidex_core import ModelError, Table
from fidex_core.capabilities import TreeEnsemble, Trees
from fidex_plugins.models._estimator import EstimatorPredictor, unnamed_columns_allowed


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
        blur = 0.0 if is_margin else 2 * float(np.finfo(scores.dtype).eps)
        return replace(replace(trees, link=link).divided(classes, [level], blur), link=trees.link)
