"""One label or target of a model that has several."""

import copy
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Predictor, Table, adapt
from fidex_core.capabilities import RawOutput
from fidex_core.options import distinct_names, one_of, whole


class Output(Predictor):
    """The output of `model` at the position `index`, from 0, or of that name.

    `names` lists the outputs, for a model that keeps no names. `y` may hold them all. `model` is
    any model, model file or function. Further keywords are options of its adapter.
    """

    name: Any = property(attrgetter("_model.name"))
    classes: Any = property(attrgetter("_model.classes"))
    inputs: Any = property(attrgetter("_model.inputs"))
    decision_edges: Any = property(attrgetter("_model.decision_edges"))

    def __init__(
        self, model: Any, index: int | str, names: Sequence[str] | None = None, **options: Any
    ) -> None:
        self.index = self._called = index if isinstance(index, str) else whole("index", index, 0)
        if names is not None:
            known = distinct_names("names", names)
            if isinstance(index, str):
                self.index = known.index(one_of("index", index, known))
            self._called = known[whole("index", self.index, 0, len(known) - 1)]
        whole_model = adapt(model, options=options)
        self._model = whole_model.one_output(self.index)
        self.adapter_options, self.is_live = dict(whole_model.adapter_options), whole_model.is_live

    @property
    def question(self) -> str:
        return ", ".join(filter(None, [f"output {self._called}", self._model.question]))

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        bound._model = model = self._model.bind(rows)
        # Scores alone would not show that the model lacks this output.
        number = model.capability(RawOutput)
        (number.raw_output if number else model.predict)(rows.take([0]))
        return bound

    def predict(self, rows: Table) -> ArrayLike:
        return self._model.predict(rows)

    def scores(self, rows: Table) -> ArrayLike | None:
        return self._model.scores(rows)

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        return self._model.predict_and_score(rows)

    def true_labels(self, y: Any) -> Any:
        return self._model.true_labels(self._own(y))

    def measures(self, rows: Table, y: Any) -> Mapping[str, ArrayLike]:
        return self._model.measures(rows, self._own(y))

    def _own(self, y: Any) -> Any:
        if self._called in list(getattr(y, "columns", ())) and isinstance(self._called, str):
            return y[self._called]
        if np.ndim(y) == 2 and np.shape(y)[1] > 1 and isinstance(self.index, int):
            return np.asarray(y)[:, self.index]
        return y

    def capability(self, kind: Any) -> Any:
        return self._model.capability(kind)

    def why_not(self, kind: type) -> str | None:
        return self._model.why_not(kind)
