"""What all our predictors share: offering capabilities, and choosing one of several outputs."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from fidex_core import HyperplaneSource, Inputs, ModelError, OptionError, Predictor, Table, listing
from fidex_core.capabilities import RawOutput

Floats = NDArray[np.float64]
Index = NDArray[np.intp]


class BasePredictor(Predictor, HyperplaneSource, RawOutput):
    """A subclass gives its answers in `predict_and_score`, or else in `predict` and `scores`."""

    name = ""
    inputs = Inputs()
    _classes: Sequence[Any] = ()  # as the user or the answers settled them
    _listed: Sequence[Any] = ()  # the model's `classes_`
    _index: int | str | None = None  # the chosen output

    @property
    def classes(self) -> Sequence[Any]:
        if self._classes or not len(listed := self._listed):
            return self._classes
        if any(map(np.ndim, listed)):
            return list(listed[self._position(range(len(listed)))])
        # Where each of several labels is on or off, a model only lists the labels.
        return list(listed) if self._index is None else [0, 1]

    def predict(self, rows: Table) -> ArrayLike:
        return self.predict_and_score(rows)[0]

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.predict_and_score(rows)[1]

    def _offer(self, kind: type) -> Any:
        """The capability `kind`, or None, or a ModelError that says why there is none."""
        return super().capability(kind)

    def capability(self, kind: type) -> Any:
        try:
            return self._offer(kind)
        except ModelError:
            return None

    def why_not(self, kind: type) -> str | None:
        try:
            self._offer(kind)
        except ModelError as reason:
            return str(reason)
        return None

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def one_output(self, index: int | str) -> Any:
        return self._with(_index=index)

    def _position(self, outputs: Sequence[Any]) -> int:
        """`outputs` holds their names, or is a range."""
        index = self._index
        if index is None:
            if len(outputs) > 1:
                raise several_outputs(self.name)
            return 0
        if len(outputs) == 1:
            raise ModelError(f"{self.name} has one output. Leave out Output, or --model-output.")
        if isinstance(index, str) and index in outputs:
            return list(outputs).index(index)
        if isinstance(index, int) and index < len(outputs):
            return index
        hint = " It does not name them: pass Output `names`." * isinstance(outputs, range)
        raise OptionError(
            f"{self.name} has no output {index!r}, only {listing(outputs)}."
            + hint * isinstance(index, str)
        )

    def _picked(self, answer: Any) -> NDArray[Any]:
        """The chosen output, or the only one: a column, or one of several arrays."""
        if isinstance(answer, Mapping) or hasattr(answer, "columns"):
            names = list(getattr(answer, "columns", answer))
            return np.asarray(answer[names[self._position(names)]])
        if isinstance(answer, tuple) or (isinstance(answer, list) and np.ndim(answer[0]) == 2):
            return np.asarray(answer[self._position(range(len(answer)))])
        columns = dense(answer)
        columns = columns[:, None] if columns.ndim == 1 else columns
        return columns[:, self._position(range(columns.shape[1]))]


def dense(data: Any) -> NDArray[Any]:
    return np.asarray(data.toarray() if issparse(data) else data)


def decoded(codes: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """The value that each category code stands for. The last of `values` is for missing ones."""
    return values[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def as_two_classes(scores: NDArray[Any]) -> NDArray[Any]:
    """One label's probability as those of 0 and of 1. Scores for each class stay as they are."""
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def several_outputs(name: str, otherwise: str = "") -> ModelError:
    return ModelError(
        f"{name} has several outputs, and rules explain one. Choose it by position or name with "
        f"fidex.Output(model, 0), or on the command line with --model-output 0.{otherwise}"
    )
