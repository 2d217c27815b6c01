"""One label or target of a model that has several."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fidex_core import Table, Wrapper
from fidex_core.capabilities import RawOutput
from fidex_core.options import distinct_names, one_of, whole


class Output(Wrapper):
    """The output of `model` at the position `index`, from 0, or of that name.

    `names` lists the outputs, for a model that keeps no names. `y` may hold them all. `model` is
    any model, model file or function. Further keywords are options of its adapter.
    """

    def __init__(
        self, model: Any, index: int | str, names: Sequence[str] | None = None, **options: Any
    ) -> None:
        self.index = self._called = index if isinstance(index, str) else whole("index", index, 0)
        if names is not None:
            known = distinct_names("names", names)
            if isinstance(index, str):
                self.index = known.index(one_of("index", index, known))
            self._called = known[whole("index", self.index, 0, len(known) - 1)]
        super().__init__(model, options)
        self._model = self._model.one_output(self.index)

    @property
    def question(self) -> str:
        return ", ".join(filter(None, [f"output {self._called}", self._model.question]))

    def bind(self, rows: Table) -> Self:
        bound = super().bind(rows)
        # Scores alone would not show that the model lacks this output.
        number = bound._model.capability(RawOutput)
        (number.raw_output if number else bound._model.predict)(rows.take([0]))
        return bound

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
