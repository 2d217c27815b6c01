"""The rows that each rule of a set decides, which are fewer than those that it covers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core._text import counted, percent

Index = NDArray[np.intp]


class Decided(NamedTuple):
    """Of the `rows` that a rule decides, how many have its label from the model, and in truth."""

    rows: int
    agreeing: int
    right: int | None = None

    @property
    def fidelity(self) -> float | None:
        return self.agreeing / self.rows if self.rows else None

    @property
    def accuracy(self) -> float | None:
        return self.right / self.rows if self.rows and self.right is not None else None

    def __str__(self) -> str:
        figures = {"fidelity": self.fidelity, "accuracy": self.accuracy}
        known = (f"{name} {percent(share)}" for name, share in figures.items() if share is not None)
        return ", ".join([f"decides {counted(self.rows, 'row')}", *known])


def count_decided(
    n_rules: int, deciding: Index, said: Index, labels: Index, truth: Index | None
) -> list[Decided]:
    """One entry for each rule, then the default's. `said` is the rules' class for each row."""
    place = deciding % (n_rules + 1)
    picks = [place, place[said == labels], *([] if truth is None else [place[said == truth]])]
    counts = (np.bincount(pick, minlength=n_rules + 1).tolist() for pick in picks)
    return [Decided(*entry) for entry in zip(*counts, strict=True)]
