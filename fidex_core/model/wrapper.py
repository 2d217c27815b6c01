"""A predictor around another, as a question is."""

import copy
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Self

from numpy.typing import ArrayLike

from fidex_core.data.table import Table
from fidex_core.model.adapting import adapt
from fidex_core.model.predictor import Predictor


class Wrapper(Predictor):
    """Does as its `_model` does, in all that a subclass leaves alone.

    It takes any model, model file or function, and the `options` of its adapter.
    """

    name: Any = property(attrgetter("_model.name"))
    classes: Any = property(attrgetter("_model.classes"))
    inputs: Any = property(attrgetter("_model.inputs"))
    question: Any = property(attrgetter("_model.question"))
    decision_edges: Any = property(attrgetter("_model.decision_edges"))

    def __init__(self, model: Any, options: Mapping[str, Any] | None = None) -> None:
        self._model = adapt(model, options=options)
        self.adapter_options, self.is_live = dict(self._model.adapter_options), self._model.is_live

    def predict(self, rows: Table) -> ArrayLike:
        return self._model.predict(rows)

    def scores(self, rows: Table) -> ArrayLike | None:
        return self._model.scores(rows)

    def true_labels(self, y: Any) -> Any:
        return self._model.true_labels(y)

    def capability(self, kind: Any) -> Any:
        return self._model.capability(kind)

    def why_not(self, kind: type) -> str | None:
        return self._model.why_not(kind)

    def one_output(self, index: int | str) -> Self:
        chosen = copy.copy(self)
        chosen._model = self._model.one_output(index)
        return chosen

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        bound._model = self._model.bind(rows)
        return bound
