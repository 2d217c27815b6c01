"""A model of trees. Its library's adapter reads the nodes, which give its cuts and its sums."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Table
from fidex_core.capabilities import TreeEnsemble, Trees
from fidex_plugins.models._base import Floats, as_two_classes
from fidex_plugins.models._estimator import EstimatorPredictor, Reading, hidden_by
from fidex_plugins.models._trees.nodes import cuts_of
from fidex_plugins.models._trees.sums import Sums, summed


class TreePredictor(EstimatorPredictor, TreeEnsemble):
    _sizes: list[int]  # the number of nodes in each tree
    _outputs: Sequence[Any] = range(1)
    _opaque = ""  # what to call a model whose cuts cannot be read
    _takes_likeliest = False  # whether the library's `predict` only takes the likeliest class
    # What a bare booster has in place of an estimator's methods: a function from the library's
    # rows to predictions, to rows × classes, or to the second class's probability.
    _answer: Callable[[Any], Any] | None = None

    @abstractmethod
    def splits(self, rows: Table) -> Trees:
        """The trees without their sums, which cuts do not need and which can be large."""

    @abstractmethod
    def sums(self) -> Sums:
        """The values of the nodes, in the order of `splits`."""

    def one_output(self, index: int | str) -> Self:
        return self._with(_index=self._with(_index=index)._position(self._outputs))

    def bind(self, rows: Table) -> Self:
        self._position(self._outputs)
        takes_dates = any(f.kind not in ("number", "category") for f in rows.schema.features)
        obstacle = "takes dates or durations as numbers" if takes_dates else self.obstacle
        return self._with(obstacle=obstacle)

    def reading(self, rows: Table) -> Reading:
        if self._opaque:
            return hidden_by(self._opaque, len(rows.schema))
        return self._cuts(rows), {}

    def _cuts(self, rows: Table) -> dict[int, Floats]:
        trees = self.splits(rows)
        return cuts_of(trees.feature, trees.cut)

    def trees(self, rows: Table) -> Trees:
        self._offer(TreeEnsemble)  # which refuses a model that is no plain sum
        return summed(self.splits(rows), self.sums(), self.classes)

    def _by_class(self, values: ArrayLike, n_sums: int, classes: Any = None) -> Floats:
        """Nodes × sums, for trees that each add to one class's sum. By default they take turns."""
        classes = np.arange(len(self._sizes)) % n_sums if classes is None else classes
        spread = np.zeros((sum(self._sizes), n_sums))
        spread[np.arange(len(spread)), np.array(classes, np.intp).repeat(self._sizes)] = values
        return spread

    def predict(self, rows: Table) -> ArrayLike:
        answer = self.predict_and_score(rows)[0] if self._answer else super().predict(rows)
        return answer if self.classes else np.asarray(answer, dtype=np.float64)

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.predict_and_score(rows)[1] if self._answer else super().scores(rows)

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        if self._answer:
            answer = np.asarray(self._answer(self.native(rows)), dtype=np.float64)
            answer = self._picked(answer) if len(self._outputs) > 1 else answer
            if not self.classes:
                return answer, None
            scores = as_two_classes(answer)
        elif self._takes_likeliest and self.classes and not self.obstacle and self._index is None:
            scores = np.asarray(self.scores(rows))
        else:
            return super().predict_and_score(rows)
        return np.array(self.classes)[scores.argmax(axis=1)], scores if self._has_scores else None
