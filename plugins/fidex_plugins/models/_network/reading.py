"""From a network's outputs to labels and class probabilities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from fidex_core import DataError, ModelError, OptionError

Outputs = Mapping[str, NDArray[Any]]
OUTPUT_KINDS = ("logits", "probabilities")


def in_batches(
    run: Callable[[Any], Mapping[str, Any]], count: int, least: int, most: int
) -> Outputs:
    """The outputs of `run`, which takes the index of some rows, as rows × columns.

    A short batch is filled with copies of its last row. Outputs of any other form are left out.
    """
    found: dict[str, list[NDArray[Any]]] = {}
    for start in range(0, count, most):
        size = min(most, count - start)
        fed, some = max(size, least), slice(start, start + size)
        outputs = run(some if fed == size else start + np.arange(fed).clip(max=size - 1))
        for name, array in ((name, np.asarray(output)) for name, output in outputs.items()):
            is_vectors = array.size and sum(n > 1 for n in array.shape) <= 1 + (fed > 1)
            if is_vectors and (fed == 1 or array.shape[:1] == (fed,)):
                found.setdefault(name, []).append(array.reshape(fed, -1)[:size])
    return {n: np.concatenate(own) for n, own in found.items() if sum(map(len, own)) == count}


def are_close(ones: Outputs, others: Outputs) -> bool:
    """Whether `others` has these outputs too, but for the rounding of sums whose order varies."""

    def is_close(one: NDArray[Any], other: NDArray[Any]) -> bool:
        if one.shape != other.shape or one.dtype.kind != "f":
            return np.array_equal(one, other)
        noise = max(1e-4, 4 * np.finfo(one.dtype).eps) * abs(one[np.isfinite(one)]).max(initial=0)
        return np.allclose(one, other, rtol=0, atol=noise, equal_nan=True)

    return all(name in others and is_close(ones[name], others[name]) for name in ones)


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
    if after_sigmoid or (values.shape[1] > 1 and _in_unit_range(values) and _add_up(values)):
        return "probabilities"
    return None if values.shape[1] == 1 and _in_unit_range(values) else "logits"


def are_separate(values: NDArray[Any], after_sigmoid: bool) -> bool:
    """Whether these columns are labels, or probabilities, that do not exclude each other."""
    are_labels = values.dtype in (np.dtype(bool), np.dtype(np.int64))
    return values.dtype.kind in "OU" or ((are_labels or after_sigmoid) and not _add_up(values))


def _add_up(values: NDArray[Any]) -> bool:
    return np.allclose(values.sum(axis=1), 1, atol=0.01)


def _in_unit_range(values: NDArray[Any]) -> bool:
    return bool(((values > -1e-5) & (values < 1 + 1e-5)).all())


def winners(values: NDArray[Any], kind: str | None) -> NDArray[np.intp]:
    """The position of the class that each row of scores stands for."""
    if values.shape[1] > 1:
        return values.argmax(axis=1)
    return (values[:, 0] > (0 if kind == "logits" else 0.5)).astype(np.intp)


class Reading(NamedTuple):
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
