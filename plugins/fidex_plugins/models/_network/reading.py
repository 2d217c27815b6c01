"""From a network's outputs to labels and class probabilities."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from fidex_core import DataError, ModelError, OptionError

Outputs = Mapping[str, NDArray[Any]]
OUTPUT_KINDS = ("logits", "probabilities")


def as_matrix(output: Any, n_rows: int) -> NDArray[Any] | None:
    """An output as rows × columns, or None if it is not one vector for each row."""
    array = np.asarray(output)
    if n_rows > 1 and array.shape[:1] != (n_rows,):
        return None
    if not array.size or sum(size > 1 for size in array.shape) > 1 + (n_rows > 1):
        return None
    return array.reshape(n_rows, -1)


def are_close(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether two outputs are equal but for rounding."""
    if one.shape != other.shape or one.dtype.kind != "f":
        return np.array_equal(one, other)
    return np.allclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True)


def joined(batches: Sequence[Outputs]) -> Outputs:
    """The outputs that every batch has, end to end."""
    common = [name for name in batches[0] if all(name in batch for batch in batches)]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in common}


def choose(outputs: Outputs, wanted: Any) -> tuple[str | None, str | None]:
    """The names of the output that holds labels and of the one that holds scores."""
    names = list(outputs)
    if not names:
        raise ModelError(
            "The network has no output with one label, or one score a class, for each row. "
            "Expected a classifier."
        )
    if wanted is not None:
        if str(wanted) not in outputs:
            raise OptionError(f"output is {wanted!r}. Expected one of {names}.")
        names = [str(wanted)]
    labels = [n for n in names if outputs[n].dtype.kind != "f" and outputs[n].shape[1] == 1]
    scores = [n for n in names if n not in labels]
    if len(labels) > 1 or len(scores) > 1:
        raise ModelError(
            f"The network has several outputs that could be its answer: {names}. "
            "Choose one with fidex.Output(model, 0), or the adapter option `output`."
        )
    return next(iter(labels), None), next(iter(scores), None)


def kind_of(values: NDArray[Any], after_sigmoid: bool) -> str | None:
    """Whether these scores are logits or probabilities, or None if they could be either."""
    if after_sigmoid:
        return "probabilities"
    if not _in_unit_range(values):
        return "logits"
    if values.shape[1] == 1:
        return None
    return "probabilities" if np.allclose(values.sum(axis=1), 1, atol=0.01) else "logits"


def are_separate(values: NDArray[Any], after_sigmoid: bool) -> bool:
    """Whether these columns are labels, or probabilities, that do not exclude each other."""
    if values.dtype.kind in "OU":
        return True
    are_labels = values.dtype in (np.dtype(bool), np.dtype(np.int64))
    return (are_labels or after_sigmoid) and not np.allclose(values.sum(axis=1), 1, atol=0.01)


def _in_unit_range(values: NDArray[Any]) -> bool:
    return bool(((values > -1e-5) & (values < 1 + 1e-5)).all())


def winners(values: NDArray[Any], kind: str | None) -> NDArray[np.intp]:
    """The position of the class that each row of scores stands for."""
    if values.shape[1] > 1:
        return values.argmax(axis=1)
    return (values[:, 0] > (0 if kind == "logits" else 0.5)).astype(np.intp)


@dataclass(frozen=True)
class Reading:
    """Which outputs hold the answer, and how to read them. One of the two may be None.

    `is_lone` says that the answer is one number a row. Its `kind` is None if it has no known one.
    """

    labels: str | None
    scores: str | None
    kind: str | None
    classes: Sequence[Any]
    is_lone: bool = False

    @property
    def gives_labels(self) -> bool:
        return self.labels is not None or self.kind is not None

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.labels, self.scores) if name is not None]

    def read(self, outputs: Outputs) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
        """One label a row, and the class probabilities if there are any."""
        labels = None if self.labels is None else outputs[self.labels][:, 0]
        if self.scores is None:
            return np.asarray(labels), None
        values = self.numbers(outputs)
        if labels is None:
            labels = np.array(self.classes, dtype=object)[winners(values, self.kind)]
        return labels, self._probabilities(values)

    def numbers(self, outputs: Outputs) -> NDArray[np.float64]:
        """The scores as the network gives them."""
        values = outputs[str(self.scores)].astype(np.float64)
        if np.isnan(values).any():
            raise DataError(
                "The network answers NaN for some of these rows. "
                "If they have missing values, fill those in as they were for training."
            )
        return values

    def _probabilities(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.kind == "logits":
            values = expit(values) if values.shape[1] == 1 else softmax(values, axis=1)
        elif not _in_unit_range(values):
            raise ModelError(
                f"The output {self.scores!r} runs from {values.min():g} to {values.max():g}, so "
                "it does not hold probabilities. Set the adapter option output_kind='logits'."
            )
        # Independent sigmoids do not add up to 1, and may all round to 0.
        values = values.clip(np.finfo(np.float64).tiny, 1)
        if values.shape[1] == 1:
            return np.hstack([1 - values, values])
        return values / values.sum(axis=1, keepdims=True)
