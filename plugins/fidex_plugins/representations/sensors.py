"""Rules about sequences, in terms of what each sensor reads over a stretch of steps."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np

from fidex_core import DataError, Feature, OptionError, Representation, Schema, Table
from fidex_core.options import distinct_names, refusal, whole
from fidex_plugins.representations._windows import Array, stretches

__all__ = ["Sensors"]

_MEASURES: Mapping[str, Callable[..., Array]] = {
    "mean": np.mean,
    "minimum": np.min,
    "maximum": np.max,
    "standard deviation": np.std,
    "change": lambda readings, axis: readings[..., -1] - readings[..., 0],
}
# Up to this many steps each have a feature. Made-up sequences change in this many tiles.
_MOST_SINGLE_STEPS, _TILES = 32, 8


class Sensors(Representation):
    """Rows are steps × sensors, or sensors × steps if only that fits the number of `names`.

    `windows` lists further stretches to measure, each as its first and its last step.
    """

    legend = "Steps count from 0. A change is the last reading of a stretch less the first."

    def __init__(
        self, raw: Schema, names: Sequence[str] | None = None, windows: Sequence[Sequence[int]] = ()
    ) -> None:
        shape, names = raw.image_shape or (), distinct_names("names", names or raw.sensors)
        if len(shape) != 2:
            raise DataError("Sensors are for sequences. Pass an array of rows × steps × sensors.")
        if len(names) not in shape:
            raise OptionError(
                f"There are {len(names)} names for rows of shape {shape}. For steps × sensors, "
                "feature_names has one for each sensor. For images, leave it out."
            )
        super().__init__(replace(raw, sensors=names))
        self._axis = 2 if shape[1] == len(names) else 1
        last = len(raw) // len(names) - 1
        if (pairs := np.array(windows, dtype=object)).size and pairs.shape[1:] != (2,):
            raise refusal("windows", windows, "a list of pairs of steps, such as [(5, 30)]")
        self._asked = [
            (whole("A window's start", a, 0, last), whole("A window's end", b, a, last))
            for a, b in windows
        ]
        edges = sorted({k * (last + 1) // _TILES for k in range(_TILES + 1)})
        tiles = [(start, end - 1) for start, end in pairwise(edges)]
        singles = range(last + 1) if last < _MOST_SINGLE_STEPS else (0, last)
        spans = [*tiles, *self._asked, *stretches(last + 1), *((k, k) for k in singles)]
        self._spans, self._tiles = list(dict.fromkeys(spans)), np.arange(len(tiles) * len(names))
        self._parts = list(product(self._spans, range(len(names))))
        self.parts = [
            f"{names[k]} " + (f"at step {a}" if a == b else f"over steps {a} to {b}")
            for (a, b), k in self._parts
        ]
        steps = np.array([b - a + 1 for (a, b), _ in self._parts])
        self.part_of = np.arange(len(steps)).repeat(np.where(steps == 1, 1, len(_MEASURES)))
        self.sizes = steps / len(raw)
        self.sizes[self._tiles] = 1 / len(self._tiles)  # They may differ by a step.

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"names": list(self.raw.sensors), "windows": list(map(list, self._asked))}

    @cached_property
    def features(self) -> Sequence[Feature]:
        return [
            Feature(name)
            for part, ((a, b), _) in zip(self.parts, self._parts, strict=True)
            for name in ([part] if a == b else (f"{measure} of {part}" for measure in _MEASURES))
        ]

    def encode(self, rows: Table) -> Array:
        # With the steps last, each stretch is summed in one order, whatever the batch.
        readings, found = self._by_sensor(rows.values).astype(np.float64, order="C"), []
        for a, b in self._spans:
            part = readings[..., a : b + 1]
            measures = [np.mean] if a == b else _MEASURES.values()
            found.append(np.stack([f(part, axis=-1) for f in measures], axis=-1, dtype=np.float32))
        return np.hstack([each.reshape(len(rows), math.prod(each.shape[1:])) for each in found])

    def present(self, row: Table) -> Array:
        """The tiles do not overlap, so their effects add up."""
        return self._tiles

    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        values = rows.values.astype(np.result_type(rows.values, donors.values), order="C")
        made, theirs = self._by_sensor(values), self._by_sensor(donors.values)
        for i, parts in enumerate(taken):
            for (a, b), k in map(self._parts.__getitem__, parts):
                made[i, k, a : b + 1] = theirs[i, k, a : b + 1]
        return rows.with_values(values)

    def _by_sensor(self, values: Array) -> Array:
        """A view of flat rows as rows × sensors × steps."""
        return np.moveaxis(values.reshape(-1, *self.raw.image_shape or ()), self._axis, 1)
