"""Models that hold other models, whichever adapters take those."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

from fidex_core import ColumnMap, HyperplaneSource, ModelError, Predictor, Table
from fidex_plugins.models._estimator import EstimatorPredictor, Reading, hidden_by


class Composite(EstimatorPredictor):
    @abstractmethod
    def _inside(self, kind: type) -> Any:
        """As `_offer`, from the model inside."""

    def _offer(self, kind: type) -> Any:
        own = super()._offer(kind)
        if own is None and self.obstacle:
            raise ModelError(f"It {self.obstacle}.")
        return own or self._inside(kind)


def offer_of(predictor: Predictor, kind: type) -> Any:
    """Its capability, or None, or a ModelError with its reason."""
    found: Any = predictor.capability(kind)
    if found is None and (reason := predictor.why_not(kind)):
        raise ModelError(reason)
    return found


def reading_of(predictor: Predictor, width: int, get_rows: Callable[[], Table]) -> Reading:
    """The rows can be costly to make, as the many columns of a text are. A black box needs none."""
    source = predictor.capability(HyperplaneSource)
    if source is None or getattr(type(source), "reading", None) is EstimatorPredictor.reading:
        return hidden_by(predictor.name, width)
    if isinstance(source, EstimatorPredictor):
        return source.reading(get_rows())
    found = source.hyperplanes(get_rows())
    cuts = {j: cuts for j, cuts in enumerate(found.cuts) if j not in found.ignored}
    return cuts, {} if found.own else dict.fromkeys(cuts, predictor.name)


class Behind:
    """A model behind steps that make its columns. These are traced once, when first needed."""

    def __init__(self, predictor: Predictor, trace: Callable[[], ColumnMap]) -> None:
        self._unbound, self._trace = predictor, trace
        self._offers: dict[type, Any] = {}

    @cached_property
    def _columns(self) -> ColumnMap:
        return self._trace()

    @cached_property
    def _predictor(self) -> Predictor:
        if type(self._unbound).bind is Predictor.bind or self._columns.rows is None:
            return self._unbound
        return self._unbound.bind(self._columns.sample)

    def reading(self) -> Reading:
        columns, width = self._columns, len(self._columns.columns)
        if all(column.hidden_by for column in columns.columns):
            return columns.raw_cuts(*hidden_by("", width))
        return columns.raw_cuts(*reading_of(self._predictor, width, lambda: columns.sample))

    def offer(self, kind: type) -> Any:
        """As `offer_of`, for raw rows."""
        if kind not in self._offers:
            inner = offer_of(self._predictor, kind)
            self._offers[kind] = None if inner is None else self._columns.carry(inner, kind)
        return self._offers[kind]
