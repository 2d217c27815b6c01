"""A capability that also works inside a Pipeline."""

from dataclasses import dataclass

from fidex_core import ColumnMap


@dataclass
class Weights:
    """How much the model rests on each feature, by position."""

    description = "weights for its features"
    of_features: dict[int, float]

    def through(self, columns: ColumnMap) -> "Weights":
        """A raw feature gets the weights of all columns that are made from it."""
        raw: dict[int, float] = {}
        for k, weight in self.of_features.items():
            raw[columns.feature(k)] = raw.get(columns.feature(k), 0) + weight
        return Weights(raw)
