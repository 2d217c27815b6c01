"""What an adapter makes of a model: its answers, and its further capabilities."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from fidex_core.data.schema import Inputs
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.cuts import Hyperplanes

Capability = TypeVar("Capability")


class Predictor(ABC):
    """A model as fidex sees it: its classes, and its own answers for a batch of rows.

    The core calls `inputs`, reads the user's rows with it, calls `bind`, and from then on uses
    only the predictor that `bind` returned. `adapt` fills in `adapter_options`.
    """

    adapter_options: Mapping[str, Any] = MappingProxyType({})
    # False for logged answers, which exist for the reference rows only.
    is_live = True

    @property
    @abstractmethod
    def classes(self) -> Sequence[Any]:
        """The labels that `predict` can return, in the order of the columns of `scores`.

        A regressor has none, and its `predict` returns numbers.
        """

    @abstractmethod
    def predict(self, rows: Table) -> ArrayLike:
        """One label a row, from the model's own `predict`."""

    def scores(self, rows: Table) -> ArrayLike | None:
        """Class probabilities, rows × classes, or None if the model has none."""
        return None

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        """Both answers. Override it where one run of the model gives both."""
        return self.predict(rows), self.scores(rows)

    @property
    def name(self) -> str:
        """What rules and reports call the model."""
        return type(self).__name__

    @property
    def question(self) -> str | None:
        """A few words on what the labels mean, if they are not the model's own decision.

        A clause that starts "LABEL where" is printed with the name of that class.
        """
        return None

    @property
    def decision_edges(self) -> Sequence[float]:
        """Where each class but the last ends, if one number decides and 0.5 is not its threshold.

        That number is the second class's probability, or else the `RawOutput` and first measure.
        """
        return ()

    @property
    def inputs(self) -> Inputs:
        """What the model knows of its columns."""
        return Inputs()

    def true_labels(self, y: Any) -> Any:
        """The user's true answers as labels of the question, or None if it has no true ones."""
        return y

    def measures(self, rows: Table, y: Any) -> Mapping[str, ArrayLike]:
        """Numbers or booleans, one a row, whose means each rule should show. `y` may be None."""
        return {}

    def need_classes(self, purpose: str) -> None:
        """Once bound, refuse a `purpose`, such as "Threshold", if the model is a regressor."""
        if not len(self.classes):
            raise ModelError(
                f"{purpose} needs classes, but {self.name} gives numbers, as a regressor does. "
                "Give it classes with fidex.Bands(model, [edge, ...]) or fidex.Bands(model, 3), or "
                "on the command line with --bands. `summarize` and `reasons` take it as it is."
            )

    def one_output(self, index: int | str) -> "Predictor":
        """Before `bind`, the predictor of one of several labels or targets, by place or name."""
        raise ModelError(f"{self.name} has no outputs to choose from.")

    def bind(self, rows: Table) -> "Predictor":
        """This predictor, ready for the reference rows. Return a copy if it learns from them."""
        return self

    def capability(self, kind: type[Capability]) -> Capability | None:
        """The object that offers the capability `kind` for this model, or None."""
        return self if isinstance(self, kind) else None

    def why_not(self, kind: type) -> str | None:
        """A sentence on why this model lacks the capability `kind`, where that is not obvious."""
        return None


class HyperplaneSource(ABC):
    """The capability of knowing where, on each feature, a model's answer can change."""

    description = "cuts"

    @abstractmethod
    def hyperplanes(self, rows: Table) -> Hyperplanes:
        """The cuts for each feature of `rows`, the reference rows."""


def describe_capability(kind: type) -> str:
    return getattr(kind, "description", kind.__name__)


def why_not(predictor: Predictor, *kinds: type) -> str:
    """The predictor's own words on lacking these, each after a space."""
    return "".join(f" {why}" for why in dict.fromkeys(map(predictor.why_not, kinds)) if why)
