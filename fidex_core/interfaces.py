"""The interfaces that plugins implement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import ArrayLike

from fidex_core.data.schema import Inputs
from fidex_core.errors import OptionError

if TYPE_CHECKING:
    from fidex_core.cuts import Hyperplanes
    from fidex_core.data.table import Table
    from fidex_core.reference import Reference
    from fidex_core.rules.rule import Rule
    from fidex_core.rules.ruleset import RuleSet

Capability = TypeVar("Capability")


class Predictor(ABC):
    """A model as fidex sees it: its classes, and its own answers for a batch of rows.

    The core calls `inputs`, reads the user's rows with it, calls `bind`, and from then on uses
    only the predictor that `bind` returned.
    """

    @property
    @abstractmethod
    def classes(self) -> Sequence[Any]:
        """The labels that `predict` can return, in the order of the columns of `scores`."""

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
    def inputs(self) -> Inputs:
        """What the model knows of its columns."""
        return Inputs()

    def bind(self, rows: Table) -> Predictor:
        """This predictor, ready for the reference rows. Return a copy if it learns from them."""
        return self

    def capability(self, kind: type[Capability]) -> Capability | None:
        """The object that offers the capability `kind` for this model, or None."""
        return self if isinstance(self, kind) else None


class HyperplaneSource(ABC):
    """The capability of knowing where, on each feature, a model's answer can change."""

    description = "cuts"

    @abstractmethod
    def hyperplanes(self, rows: Table) -> Hyperplanes:
        """The cuts for each feature of `rows`, the reference rows."""


class RuleExtractor(ABC):
    """Turns a model and its labelled reference rows into rules.

    A post-processor is an extractor whose first argument is the extractor that it wraps.
    """

    @property
    def needs(self) -> Sequence[type]:
        """The capabilities that the predictor must offer. A class attribute will do.

        Messages call a capability by its `description` attribute, or else by its class name.
        """
        return ()

    @abstractmethod
    def extract(self, reference: Reference) -> RuleSet:
        """Rules for the whole model. Build the result with `reference.ruleset`."""


class LocalExtractor(RuleExtractor):
    """An extractor that can also answer questions about single rows and single rules."""

    @abstractmethod
    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        """One rule for each of `rows`, in order. It covers the row and has the model's label."""

    def probe(self, reference: Reference, rule: Rule, count: int) -> Table:
        """Up to `count` plausible new rows inside `rule`, for `Explainer.check` to try."""
        raise OptionError(f"{type(self).__name__} cannot search for counterexamples.")

    def contrast(
        self, reference: Reference, row: Table, rules: Sequence[Rule], fixed: Collection[str]
    ) -> tuple[Rule, Table] | None:
        """The one of `rules` nearest to `row`, and the row changed so that the model agrees."""
        raise OptionError(f"{type(self).__name__} cannot search for contrasts.")
