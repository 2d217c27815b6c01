"""Features that a person can read, computed from raw input such as images or text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Feature, Inputs, Schema
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError, PluginError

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
    legend = ""  # a sentence on how to read the features, for the notes of each rule set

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
        """The share of an input that each part is. Smaller parts make better explanations."""
        return np.zeros(len(self.parts))

    def present(self, row: Table) -> NDArray[np.intp]:
        """The positions of the parts that can be changed in this one row."""
        return np.arange(len(self.parts))

    @abstractmethod
    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        """Each row with the parts in its entry of `taken` as its donor has them, or lacks them."""

    @abstractmethod
    def kept(
        self, rows: Table, donors: Table, kept: Sequence[Collection[int]], rng: np.random.Generator
    ) -> Table:
        """Each row with the parts in its entry of `kept` as they are, and the rest varied."""

    def window(self, part: int) -> tuple[int, int, int, int] | None:
        """For pictures, a part's top, left, height and width in pixels."""
        return None

    def caption(self, feature: int, side: str) -> str:
        """For pictures, a word or two on what a `Condition.side` of this feature asks for."""
        return self.features[feature].name

    def spans(self, row: Table, parts: Collection[int]) -> Mapping[str, Sequence[tuple[int, int]]]:
        """For each column of text in one row, the start and end of each place of these parts."""
        return {}

    @cached_property
    def schema(self) -> Schema:
        """The schema of the features."""
        return Schema(tuple(self.features), representation=self)


class Example(NamedTuple):
    """What to show a rule on: the input that it explains, or else one like those that it covers.

    `image` is 8-bit, rows × columns × channels. Each of `texts` is in pieces, of which every second
    one is a part that the rule tests.
    """

    image: NDArray[np.uint8] | None
    texts: Mapping[str, Sequence[str]]
    is_explained: bool


def represented(rows: Table, inputs: Inputs, name: str | None, options: Mapping[str, Any]) -> Table:
    """The reference rows as rules see them. Text needs no `name`."""
    if name is None and (inputs.text or rows.is_texts):
        kinds = registry().of_kind("representation")
        name = next((e.spec.name for e in kinds if getattr(e.spec, "for_text", False)), None)
    if name is None:
        if options:
            raise OptionError("representation_options are for a representation. Name one.")
        return rows
    settings = represent(name, rows.schema, options).learn(rows, inputs)
    return rows.represented(represent(name, rows.schema, settings))


def represent(name: str, raw: Schema, settings: Mapping[str, Any]) -> Representation:
    made = registry().find("representation", name).call(raw, **settings)
    if not isinstance(made, Representation):
        raise PluginError(f"The {name} representation is not a Representation.")
    made.name = name
    return made
