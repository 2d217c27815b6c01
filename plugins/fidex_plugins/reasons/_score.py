"""The number that a row's effects add up to."""

from typing import Any

import numpy as np

from fidex_core import Reference, Table, as_model_error
from fidex_core.capabilities import RawOutput

Array = Any


class Score:
    """How sure the model is of a given answer, or else the number that a question divides.

    That is a probability, failing that a margin, and failing that 1 for the answer and 0 for any
    other. A regressor's number, or that of `Bands`, `is_signed`: it is the same for every answer.
    """

    def __init__(self, reference: Reference) -> None:
        self.reference, predictor = reference, reference.predictor
        number = predictor.capability(RawOutput) if reference.scores is None else None
        self.is_signed = number is not None and predictor.question is not None
        self._number = number if self.is_signed or len(reference.classes) == 2 else None
        self.scale = "raw score" if self._number else "answer, 0 or 1"
        if not reference.classes:
            self.is_signed, self.scale = True, "prediction"
        elif self.is_signed:
            measures = predictor.measures(reference.rows.model_input.take([0]), None)
            self.scale = next(iter(measures), "prediction")
        elif reference.scores is not None:
            self.scale = "probability"

    def __call__(self, rows: Table, labels: Array) -> Array:
        """For each row, the score of its entry in `labels`."""
        if self._number is not None:
            with as_model_error(self.reference.predictor.name, "predict on these rows"):
                number = np.asarray(self._number.raw_output(rows.model_input), dtype=np.float64)
            return number if self.is_signed else np.where(labels, number, -number)
        said, scores = self.reference.ask(rows)
        return (said == labels) * 1.0 if scores is None else scores[np.arange(len(rows)), labels]
