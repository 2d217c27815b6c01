"""Looking for a place between two cuts at which a model's answer changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.model.cuts import Hyperplanes, bisect_cuts
from fidex_core.model.labelling import ask
from fidex_core.model.reference import Reference

Floats = NDArray[np.float64]

# Scores of one row differ by a few float32 roundings from batch to batch.
SCORE_NOISE = 1e-5
_MOST_FEATURES = 32
_MOST_PAIRS = 4000
_MOST_BISECTED = 16


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows that differ on one feature, by `low` against `high`, with no cut between."""

    rows: Table
    row: NDArray[np.intp]
    feature: NDArray[np.intp]
    low: Floats
    high: Floats

    def at(self, values: Floats) -> Table:
        matrix = self.rows.values[self.row].astype(np.float64)
        whole = self.rows.values.dtype == np.uint8
        matrix[np.arange(len(matrix)), self.feature] = np.floor(values) if whole else values
        return self.rows.with_values(matrix)

    def take(self, some: NDArray[np.intp]) -> "Pairs":
        return Pairs(self.rows, self.row[some], self.feature[some], self.low[some], self.high[some])


def pairs_between_cuts(rows: Table, found: Hyperplanes) -> Pairs | None:
    """Reference rows moved to the two ends of the intervals that the cuts make."""
    random = np.random.default_rng(0)
    numeric = [
        j
        for j, feature in enumerate(rows.schema.features)
        if feature.kind == "number" and j not in found.ignored
    ]
    intervals = [
        (j, *ends)
        for j in random.permutation(numeric)[:_MOST_FEATURES]
        for ends in _interval_ends(rows, j, found.cuts[j])
    ]
    if not intervals:
        return None
    # Each interval is tried on as many rows as the budget allows: few rows reach a deep split.
    chosen = random.permutation(intervals)[:_MOST_PAIRS]
    repeats = min(len(rows), _MOST_PAIRS // len(chosen))
    row = np.concatenate([random.choice(len(rows), repeats, replace=False) for _ in chosen])
    feature, low, high = np.repeat(chosen, repeats, axis=0).T
    return Pairs(rows, row, feature.astype(np.intp), low, high)


def _interval_ends(rows: Table, j: int, cuts: Floats) -> list[tuple[float, float]]:
    """The least and greatest value of each interval that the column's type can hold."""
    if rows.values.dtype == np.uint8:
        values = np.arange(256.0)
    else:
        cuts = cuts[np.abs(cuts) < 1e38]  # Many libraries refuse what float32 cannot hold.
        narrow = cuts.astype(np.float32)
        beside = [np.nextafter(near, side) for near in (cuts, narrow) for side in (-np.inf, np.inf)]
        wanted = np.unique(np.concatenate([cuts, narrow, *beside, rows.distinct(j)]))
        if not len(wanted):
            return []
        matrix = np.repeat(rows.values[:1].astype(np.float64), len(wanted), axis=0)
        matrix[:, j] = wanted
        values = rows.conform(rows.with_values(matrix).native()).distinct(j)
    groups = np.split(values, np.searchsorted(values, cuts, side="right"))
    return [(group[0], group[-1]) for group in groups if len(group) > 1]


def find_step(reference: Reference, pairs: Pairs) -> tuple[int, float] | None:
    """A feature and the last float before the label, or else a score, jumps inside a pair."""

    def labels(rows: Table) -> Floats:
        return reference.predict(rows)[:, None].astype(np.float64)

    def scores(rows: Table) -> Floats:
        return np.asarray(ask(reference.predictor, rows, True, False)[1])

    found = _find_jump(labels, pairs)
    return found if found or reference.scores is None else _find_jump(scores, pairs)


def _find_jump(answer: Callable[[Table], Floats], pairs: Pairs) -> tuple[int, float] | None:
    def alike(one: Floats, other: Floats) -> NDArray[np.bool_]:
        return np.abs(one - other).max(axis=1) <= SCORE_NOISE

    at_low = answer(pairs.at(pairs.low))
    uneven = np.flatnonzero(~alike(at_low, answer(pairs.at(pairs.high))))[:_MOST_BISECTED]
    if not len(uneven):
        return None
    suspects, at_low = pairs.take(uneven), at_low[uneven]
    steps = bisect_cuts(
        lambda values: alike(at_low, answer(suspects.at(values))), suspects.low, suspects.high
    )
    # A score may drift smoothly between cuts. Only a jump from one float to the next is a step.
    jumps = ~alike(answer(suspects.at(steps)), answer(suspects.at(np.nextafter(steps, np.inf))))
    first = jumps.argmax()
    return (int(suspects.feature[first]), float(steps[first])) if jumps.any() else None
