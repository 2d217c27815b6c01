"""Questions about the number before a model's decision."""

import itertools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import DataError, HyperplaneSource, ModelError, Predictor, Table, Wrapper, counted
from fidex_core.capabilities import RawOutput, TreeEnsemble, Trees, sums_of
from fidex_core.options import refusal

_MOST_BANDS = 100


class _OfNumber(Wrapper, TreeEnsemble):
    """Keeps the model's inputs, cuts and trees, and decides by its number."""

    def _number(self, rows: Table) -> NDArray[Any]:
        return self._probabilities(rows)[:, 1]

    @property
    @abstractmethod
    def _asked(self) -> str: ...

    @property
    def question(self) -> str:
        return ", ".join(filter(None, [self._model.question, self._asked]))

    def capability(self, kind: Any) -> Any:
        if isinstance(self, kind):
            return self if kind is not TreeEnsemble or sums_of(self._model) else None
        # Any other capability speaks of the model's own decision.
        return self._model.capability(kind) if kind is HyperplaneSource else None

    def why_not(self, kind: type) -> str | None:
        if kind in (HyperplaneSource, TreeEnsemble):
            return self._model.why_not(kind)
        return f"{type(self).__name__} keeps a model's cuts and trees, and nothing else."

    def trees(self, rows: Table) -> Trees:
        source: Any = sums_of(self._model)
        trees, few = source.trees(rows), rows.take(slice(20))
        number = self._number(few)
        if not trees.gives(few, number):
            raise ModelError(f"The number that {self.name} gives is not the sum of its trees.")
        is_single = number.dtype == np.float32 or (np.float32(number) == number).all()
        precision = np.finfo(np.float32 if is_single and trees.rounding else np.float64).eps
        levels = self.decision_edges
        return trees.divided(self.classes, levels, 2 * float(precision) * max(1, *map(abs, levels)))

    def _probabilities(self, rows: Table) -> NDArray[Any]:
        self._model.need_classes(type(self).__name__)
        scores = self._model.scores(rows) if len(self._model.classes) == 2 else None
        if scores is None:
            has = f"{len(self._model.classes)} classes"
            raise ModelError(
                f"{type(self).__name__} needs the probability of the second of two classes, but "
                f"{self.name} has {'none' if len(self._model.classes) == 2 else has}."
            )
        return np.asarray(scores)


class Threshold(_OfNumber):
    """The second of two classes where its probability is at least `threshold`, and else the first.

    `model` is any model or model file. Further keywords are options of its adapter.
    """

    def __init__(self, model: Any, threshold: float, **options: Any) -> None:
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < threshold < 1:
            raise refusal("threshold", threshold, "a probability between 0 and 1, such as 0.2")
        super().__init__(model, options)
        self.threshold: float = float(threshold)

    @property
    def _asked(self) -> str:
        second = self.classes[-1] if len(self.classes) else "the second class"
        return f"{second} where its probability is at least {self.threshold!r}"

    def predict(self, rows: Table) -> ArrayLike:
        return self.predict_and_score(rows)[0]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike]:
        scores = self._probabilities(rows)
        is_second = scores[:, 1] >= self.threshold
        return np.array(self.classes, dtype=object)[is_second.astype(np.intp)], scores

    @property
    def decision_edges(self) -> Sequence[float]:
        return [np.nextafter(self.threshold, 0)]


class Bands(_OfNumber, RawOutput):
    """One class for each band of a regressor's prediction, or of a classifier's probability.

    `edges` lists where each band but the last ends; an edge belongs to the band below it. A whole
    number asks for that many bands, equally filled by the reference rows. `model` is any model,
    model file or function. Further keywords are options of its adapter.
    """

    def __init__(self, model: Any, edges: int | Sequence[float], **options: Any) -> None:
        self._count = int(edges) if isinstance(edges, Integral) else 0
        self.edges: Sequence[float] = () if 2 <= self._count <= _MOST_BANDS else _checked(edges)
        self._is_probability = False
        super().__init__(model, options)

    @property
    def classes(self) -> Sequence[str]:
        ends = [np.format_float_positional(edge, trim="-") for edge in self.edges]
        between = [f"{low} to {high}" for low, high in itertools.pairwise(ends)]
        return [f"up to {ends[0]}", *between, f"over {ends[-1]}"] if ends else []

    @property
    def _asked(self) -> str:
        return f"bands of the {self._measured}: {', '.join(self.classes)}"

    @property
    def _measured(self) -> str:
        return f"probability of {self._model.classes[1]}" if self._is_probability else "prediction"

    def bind(self, rows: Table) -> Self:
        bound = super().bind(rows)
        model = bound._model
        number = model.capability(RawOutput)
        is_told = "output_kind" in model.adapter_options
        # A classifier's margin is a number too, but its probability is the one that people know.
        bound._is_probability = number is None or (
            (is_told or not isinstance(number, Predictor))
            and len(model.classes) == 2
            and model.scores(rows.take([0])) is not None
        )
        if not self.edges:
            bound.edges = _equally_filled(bound._number(rows), self._count)
        return bound

    def predict(self, rows: Table) -> ArrayLike:
        return self._band(self._number(rows))

    def scores(self, rows: Table) -> None:
        return None

    def true_labels(self, y: Any) -> Any:
        if self._is_probability:
            return None
        y = super().true_labels(y)
        try:
            numbers = np.asarray(y, dtype=np.float64)
        except (TypeError, ValueError):
            return y
        if np.isnan(numbers).any():
            raise DataError("y has missing values. Drop those rows, or leave y out.")
        return self._band(numbers)

    def measures(self, rows: Table, y: Any) -> Mapping[str, ArrayLike]:
        return {self._measured: self._number(rows)}

    def _band(self, numbers: NDArray[Any]) -> NDArray[Any]:
        return np.array(self.classes, dtype=object)[np.searchsorted(self.edges, numbers)]

    def _number(self, rows: Table) -> NDArray[Any]:
        if self._is_probability:
            return super()._number(rows)
        source: Any = self._model.capability(RawOutput)
        numbers = np.asarray(source.raw_output(rows), dtype=np.float64)
        if not np.isfinite(numbers).all():
            raise ModelError(f"{self.name} predicts NaN or infinity for some of these rows.")
        return numbers

    raw_output = _number

    @property
    def decision_edges(self) -> Sequence[float]:
        return self.edges


def _checked(edges: Any) -> list[float]:
    try:
        found = np.array(edges, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        found = np.empty(0)
    is_list = not isinstance(edges, Integral) and found.ndim == 1 and 0 < len(found) < _MOST_BANDS
    if not is_list or not np.isfinite(found).all() or (np.diff(found) <= 0).any():
        wanted = f"2 to {_MOST_BANDS} bands, or rising edges, such as [100, 250] or a single 100.0"
        raise refusal("edges", edges, wanted)
    return list(found.tolist())


def _equally_filled(numbers: NDArray[Any], count: int) -> list[float]:
    """Each edge is the shortest number that leaves the bands within a hundredth of even."""
    distinct, sizes = np.unique(numbers.astype(np.float64), return_counts=True)
    if len(distinct) < count:
        has = counted(len(distinct), "distinct value")
        raise DataError(f"The prediction takes {has} on these rows, too few for {count} bands.")
    below, edges, first = sizes.cumsum()[:-1] / len(numbers), [], 0
    for k in range(1, count):
        # Each later edge needs a gap of its own.
        off = abs(below[first : len(below) - (count - 1 - k)] - k / count)
        near = first + np.flatnonzero(off <= off.min() + 0.01 / count)
        low, high = distinct[near[0]], distinct[near[-1] + 1]
        rounded = (float(f"{low / 2 + high / 2:.{digits}e}") for digits in range(17))
        edges.append(next((edge for edge in rounded if low < edge < high), float(low)))
        first = int(distinct.searchsorted(edges[-1], "right"))
    return edges
