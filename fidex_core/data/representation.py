"""Features that a person can read, computed from raw input such as images or text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Feature, Inputs, Schema
from fidex_core.discovery.registry import registry
from fidex_core.errors import PluginError

if TYPE_CHECKING:
    from fidex_core.data.table import Table


class Representation(ABC):
    """Rules speak of its `features`, while the model still gets the raw input.

    It is built as `target(raw, **settings)`, from the schema of the raw rows. Each feature
    describes one *part* of an input, such as a window or a word. New inputs are made by changing
    parts. Every `Table` that it gets or gives holds raw rows.
    """

    name = ""  # as registered; set by fidex
    # Ends the sentence "The rule holds on 97% of 500 ...", of the rows that `kept` makes.
    manner = "made-up inputs that keep its parts"
    donors = 4  # how many rows to take a part from, to see what it does; 1 if parts are removed

    def __init__(self, raw: Schema) -> None:
        self.raw = raw

    @property
    def settings(self) -> Mapping[str, Any]:
        """JSON values from which the same features can be built again, with no model."""
        return {}

    def learn(self, rows: Table, inputs: Inputs) -> Mapping[str, Any]:
        """The settings for these reference rows, and for what the model says of its input."""
        return self.settings

    def widen(self, rows: Table) -> Mapping[str, Any]:
        """The settings with features for parts that only these rows have, such as new words."""
        return self.settings

    def narrow(self, names: Collection[str]) -> Mapping[str, Any]:
        """The settings to save with rules that test only the features of these names."""
        return self.settings

    @property
    @abstractmethod
    def features(self) -> Sequence[Feature]:
        """Features of the raw rows may be among them, with their values unchanged."""

    @abstractmethod
    def encode(self, rows: Table) -> Any:
        """Rows × features, as an array or a sparse matrix. A row's values depend on it alone."""

    @property
    @abstractmethod
    def parts(self) -> Sequence[str]:
        """What to call each part."""

    @property
    @abstractmethod
    def part_of(self) -> NDArray[np.intp]:
        """For each feature, the position of the part that it describes."""

    @property
    def sizes(self) -> NDArray[np.float64]:
        """How much of an input each part is. Smaller parts make better explanations."""
        return np.ones(len(self.parts))

    def present(self, row: Table) -> NDArray[np.intp]:
        """The positions of the parts that can be changed in this one row."""
        return np.arange(len(self.parts))

    @abstractmethod
    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        """Each row with the parts in its entry of `taken` from its donor, or else removed."""

    @abstractmethod
    def kept(
        self, rows: Table, donors: Table, kept: Sequence[Collection[int]], rng: np.random.Generator
    ) -> Table:
        """Each row with the parts in its entry of `kept` as they are, and the rest varied."""

    def window(self, part: int) -> tuple[int, int, int, int] | None:
        """For pictures, a part's top, left, height and width in pixels."""
        return None

    def spans(self, text: str, part: int) -> Sequence[tuple[int, int]]:
        """For marking a text, the start and the end of each place at which it has a part."""
        return ()

    @cached_property
    def schema(self) -> Schema:
        """The schema of the features."""
        return Schema(tuple(self.features), representation=self)


def represent(name: str, raw: Schema, settings: Mapping[str, Any]) -> Representation:
    made = registry().find("representation", name).call(raw, **settings)
    if not isinstance(made, Representation):
        raise PluginError(f"The {name} representation is not a Representation.")
    made.name = name
    return made
