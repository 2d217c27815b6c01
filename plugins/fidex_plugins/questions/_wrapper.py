"""What all questions around one model have in common."""

import copy
from operator import attrgetter
from typing import Any, Self

from fidex_core import Predictor, Table, adapt


class Wrapper(Predictor):
    """Says of itself what its model does. The `options` are those of the model's adapter."""

    name: Any = property(attrgetter("_model.name"))
    classes: Any = property(attrgetter("_model.classes"))
    inputs: Any = property(attrgetter("_model.inputs"))
    question: Any = property(attrgetter("_model.question"))
    decision_edges: Any = property(attrgetter("_model.decision_edges"))

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        self._model = adapt(model, options=options)
        self.adapter_options, self.is_live = dict(self._model.adapter_options), self._model.is_live

    def true_labels(self, y: Any) -> Any:
        return self._model.true_labels(y)

    def one_output(self, index: int | str) -> Self:
        chosen = copy.copy(self)
        chosen._model = self._model.one_output(index)
        return chosen

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        bound._model = self._model.bind(rows)
        return bound
