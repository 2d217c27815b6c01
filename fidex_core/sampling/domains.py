"""The values that each feature really takes, and which of them satisfy a condition."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Feature
from fidex_core.rules.condition import Condition

Values = NDArray[np.float64]

_DAY = 86_400_000_000


class Domain:
    """The distinct values of one feature among the reference rows, and how common each is."""

    def __init__(self, feature: Feature, column: NDArray[Any]) -> None:
        self.feature = feature
        self._dtype = column.dtype
        values, self._counts = np.unique(column[~np.isnan(column)], return_counts=True)
        self._values = values.astype(np.float64)
        self._ranks = (self._counts.cumsum() - self._counts / 2) / len(column)

    def inside(self, condition: Condition) -> tuple[Values, Values]:
        """The values that satisfy `condition`, ascending, and the share of rows that each has.

        If no row has one, that is a missing value or one made up to fit. It may be none at all.
        """
        if condition.categories is None:
            bounds = self._values.searchsorted([condition.low, condition.high], side="right")
            kept: Any = slice(*bounds)
        else:
            codes = [self.feature.codes.get(value, -1) for value in condition.categories]
            kept = np.isin(self._values, codes, invert=condition.negated)
        counts = self._counts[kept]
        if len(counts):
            return self._values[kept], counts / counts.sum()
        made = np.array(self._made_up(condition))
        return made, np.ones(len(made))

    def distance(self, start: float, end: float) -> float:
        """How big a change is: the share of rows that it passes, or 1/2 if there is no order."""
        if self.feature.kind == "category" or math.isnan(start + end) or not len(self._values):
            return 0.5
        return float(np.ptp(np.interp([start, end], self._values, self._ranks)))

    def rarity(self, value: float) -> float:
        """How far from the median a value lies, as a share of the rows."""
        if math.isnan(value) or not len(self._values):
            return 0.0
        return abs(float(np.interp(value, self._values, self._ranks)) - 0.5)

    def _made_up(self, condition: Condition) -> list[float]:
        if condition.missing and self._dtype.kind == "f":
            return [math.nan]
        if condition.categories is not None or self.feature.kind == "category":
            codes = self.feature.codes
            fitting = [c for c in codes if (c in (condition.categories or ())) != condition.negated]
            return [float(codes[category]) for category in fitting[:1]]
        low, high = condition.low, condition.high
        step = _DAY if self.feature.kind == "date" and not (self._values % _DAY).any() else 1
        if (low, high) == (-math.inf, math.inf):
            value = 0.0
        elif not (self._values % step).any():
            value = (low // step + 1) * step if low > -math.inf else high // step * step
        elif math.isfinite(high - low):
            value = low / 2 + high / 2
        else:
            margin = (np.ptp(self._values) or abs(self._values[0])) / 100
            value = low + margin if low > -math.inf else high - margin
        with np.errstate(invalid="ignore", over="ignore"):
            value = float(np.float64(value).astype(self._dtype))
        return [value] if low < value <= high and math.isfinite(value) else []
