"""Models that hold other models, whichever adapters take those."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from fidex_core import ColumnMap, Hyperplanes, HyperplaneSource, ModelError, Predictor, Table
from fidex_plugins.models._black_box import BlackBox
from fidex_plugins.models._estimator import EstimatorPredictor
from fidex_plugins.models._trees.nodes import Floats
from fidex_plugins.models._trees.predictors import overriding

Capability = TypeVar("Capability")
# The cuts of each feature that is read, and the parts that hide those of some.
Reading = tuple[dict[int, Floats], dict[int, str]]


class Composite(EstimatorPredictor):
    @abstractmethod
    def reading(self, rows: Table) -> Reading: ...

    @abstractmethod
    def _offer(self, kind: type[Capability]) -> tuple[Capability | None, str | None]:
        """The capability of the model inside, or else the reason why there is none."""

    def capability(self, kind: type[Capability]) -> Capability | None:
        return super().capability(kind) or (None if self._obstacle else self._offer(kind)[0])

    def why_not(self, kind: type) -> str | None:
        return f"It {self._obstacle}." if self._obstacle else self._offer(kind)[1]

    @cached_property
    def _obstacle(self) -> str | None:
        return overriding(self.model)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes.from_splits(rows, *self.reading(rows))


def reading_of(predictor: Predictor, width: int, get_rows: Callable[[], Table]) -> Reading:
    if isinstance(predictor, Composite):
        return predictor.reading(get_rows())
    source = predictor.capability(HyperplaneSource)
    if source is None or isinstance(predictor, BlackBox):
        return {}, dict.fromkeys(range(width), predictor.name)
    found = source.hyperplanes(get_rows())
    cuts = {j: cuts for j, cuts in enumerate(found.cuts) if j not in found.ignored}
    return cuts, {} if found.own else dict.fromkeys(cuts, predictor.name)


class Behind:
    """A model behind steps that make its columns. These are traced once, when first needed."""

    def __init__(self, predictor: Predictor, trace: Callable[[], ColumnMap]) -> None:
        self._unbound, self._trace = predictor, trace
        self._offers: dict[type, tuple[Any, str | None]] = {}

    @cached_property
    def _columns(self) -> ColumnMap:
        return self._trace()

    @cached_property
    def _predictor(self) -> Predictor:
        # Its rows can be costly to make, as the many columns of a text are.
        if type(self._unbound).bind is Predictor.bind or self._columns.rows is None:
            return self._unbound
        return self._unbound.bind(self._columns.sample)

    def reading(self) -> Reading:
        columns = self._columns
        if all(column.hidden_by for column in columns.columns):
            return columns.raw_cuts({}, dict.fromkeys(range(len(columns.columns)), ""))
        inner = reading_of(self._predictor, len(columns.columns), lambda: columns.sample)
        return columns.raw_cuts(*inner)

    def offer(self, kind: type[Capability]) -> tuple[Capability | None, str | None]:
        """The capability for raw rows, or else the reason why there is none, if one is known."""
        if kind not in self._offers:
            self._offers[kind] = self._carried(kind)
        return self._offers[kind]

    def _carried(self, kind: type[Capability]) -> tuple[Capability | None, str | None]:
        inner = self._predictor.capability(kind)
        if inner is None:
            return None, self._predictor.why_not(kind)
        try:
            return self._columns.carry(inner, kind), None
        except ModelError as error:
            return None, str(error)
