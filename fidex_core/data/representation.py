"""Choosing and building a representation by name, and the example that a rule is shown on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Inputs, Schema
from fidex_core.data.table import Representation, Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError, PluginError


class Example(NamedTuple):
    """What to show a rule on: the input that it explains, or else one that it covers.

    `image` is 8-bit, rows × columns × channels. Each of `texts` is in pieces, of which every second
    one is a part that the rule tests. `mean` is of enough images that it shows no single one.
    """

    image: NDArray[np.uint8] | None
    texts: Mapping[str, Sequence[str]]
    is_explained: bool
    mean: NDArray[np.uint8] | None = None

    @property
    def clearest(self) -> NDArray[np.uint8] | None:
        """The mean of small images. That of larger ones, such as photographs, shows little."""
        return self.image if self.mean is None or max(self.mean.shape) > 64 else self.mean


def represented(rows: Table, inputs: Inputs, name: str | None, options: Mapping[str, Any]) -> Table:
    """The reference rows as rules see them. Text and named sensors need no `name`."""
    if name is None and rows.schema.sensors:
        name = "sensors"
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
