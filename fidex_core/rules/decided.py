"""The rows that each rule of a set decides, which are fewer than those that it covers."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from msgspec import Meta

from fidex_core._util.wording import counted, percent, printable
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import Index

Columns = Mapping[Any, Any]
# By name, a mean and a standard deviation. A share of rows has no deviation.
Measures = Mapping[str, tuple[float, Annotated[float, Meta(ge=0)] | None]]


class Decided(NamedTuple):
    """Of the `rows` that a rule decides, how many have its label from the model, and in truth."""

    rows: int
    agreeing: int
    right: int | None = None
    measures: Measures = {}  # noqa: RUF012

    @property
    def fidelity(self) -> float | None:
        return self.agreeing / self.rows if self.rows else None

    @property
    def accuracy(self) -> float | None:
        return self.right / self.rows if self.rows and self.right is not None else None

    @property
    def support(self) -> int:
        return self.rows

    def __str__(self) -> str:
        figures = {"fidelity": self.fidelity, "accuracy": self.accuracy}
        known = (f"{name} {percent(share)}" for name, share in figures.items() if share is not None)
        return ", ".join([counted(self.rows, "row"), *known, *measure_texts(self.measures)])


class After(NamedTuple):
    """The place of a rule that holds only where the `n_earlier` rules before it do not fire.

    `decided` counts those rows. `premises` are the conditions of each rule of its list, if known.
    """

    n_earlier: int
    decided: Decided | None
    premises: Sequence[Sequence[Condition]] = ()


def measure_texts(measures: Measures) -> list[str]:
    """Each measure as it prints: a share, or a mean with its spread."""
    texts = []
    for name, (mean, spread) in measures.items():
        if spread is None:
            texts.append(f"{printable(name)} {percent(mean)}")
        else:
            places = min(max(0, 1 - math.floor(math.log10(spread or abs(mean) / 100 or 1))), 9)
            texts.append(f"{printable(name)} {mean:,.{places}f} ± {spread:,.{places}f}")
    return texts


class Counts:
    """Sums over the rows of each of `size` rules. Those of several batches of rows add up."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.sums: Any = Counter()  # whose `update` adds

    def add(self, rule: Index, columns: Columns, measures: Columns) -> Self:
        """A column, unless None, and a measure hold a number for each entry of `rule`."""
        weights = {"rows": None, **{key: c for key, c in columns.items() if c is not None}}
        for name, column in measures.items():
            powers = (1,) if column.dtype == bool else (1, 2)
            weights |= {(name, power): column**power for power in powers}
        self.sums.update({key: np.bincount(rule, weights[key], self.size) for key in weights})
        return self

    def __iadd__(self, other: Self) -> Self:
        self.sums.update(other.sums)
        return self

    def count(self, key: Any, i: int) -> int:
        return int(self.sums[key][i]) if key in self.sums else 0

    def mean(self, key: Any, i: int) -> float | None:
        is_known = key in self.sums and self.sums["rows"][i]
        return float(self.sums[key][i] / self.sums["rows"][i]) if is_known else None

    def measures(self, i: int) -> Measures:
        found = {}
        for name in (key[0] for key in self.sums if isinstance(key, tuple) and key[1] == 1):
            mean, square = self.mean((name, 1), i), self.mean((name, 2), i)
            if mean is not None:
                found[name] = mean, None if square is None else math.sqrt(max(square - mean**2, 0))
        return found

    def decided(self) -> list[Decided]:
        has_truth = "right" in self.sums
        return [
            Decided(
                self.count("rows", i),
                self.count("agreeing", i),
                self.count("right", i) if has_truth else None,
                self.measures(i),
            )
            for i in range(self.size)
        ]


def merged(classes: Any, rest: Index) -> Any:
    """These positions of classes, if any, with the first of `rest` in the place of all of it."""
    if classes is None or not len(rest):
        return classes
    return np.where(np.isin(classes, rest), rest[0], classes)


def count_decided(
    n_rules: int,
    deciding: Index,
    said: Index,
    labels: Index,
    truth: Index | None,
    measures: Columns,
) -> Counts:
    """One entry for each rule, then the default's. `said` is the rules' class for each row."""
    columns = {"agreeing": said == labels, "right": None if truth is None else said == truth}
    return Counts(n_rules + 1).add(deciding % (n_rules + 1), columns, measures)
