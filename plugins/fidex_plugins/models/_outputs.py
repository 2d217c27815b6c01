"""Choosing one of a model's several labels or targets."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from fidex_core import ModelError, OptionError, Predictor, listing


class OfOutputs(Predictor):
    """A model that may have several outputs. `_index` is the chosen one, if any is."""

    _index: int | str | None = None

    def one_output(self, index: int | str) -> Self:
        chosen = copy.copy(self)
        chosen._index = index
        return chosen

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

    def _own_classes(self, listed: Sequence[Any]) -> list[Any]:
        """From a model's `classes_`. Where each label is on or off, it only lists the labels."""
        if any(map(np.ndim, listed)):
            return list(listed[self._position(range(len(listed)))])
        return list(listed) if self._index is None or not len(listed) else [0, 1]

    def _picked(self, answer: Any) -> NDArray[Any]:
        """The chosen output, or the only one: a column, or one of several arrays."""
        if isinstance(answer, Mapping) or hasattr(answer, "columns"):
            names = list(getattr(answer, "columns", answer))
            return np.asarray(answer[names[self._position(names)]])
        if isinstance(answer, tuple) or (isinstance(answer, list) and np.ndim(answer[0]) == 2):
            return np.asarray(answer[self._position(range(len(answer)))])
        columns = np.asarray(answer.toarray() if issparse(answer) else answer)
        columns = columns[:, None] if columns.ndim == 1 else columns
        return np.asarray(columns[:, self._position(range(columns.shape[1]))])


def as_two_classes(scores: NDArray[Any]) -> NDArray[Any]:
    """One label's probability as those of 0 and of 1. Scores for each class stay as they are."""
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def several_outputs(name: str, otherwise: str = "") -> ModelError:
    return ModelError(
        f"{name} has several outputs, and rules explain one. Choose it by position or name with "
        f"fidex.Output(model, 0), or on the command line with --model-output 0.{otherwise}"
    )
