"""Looking for a place between two cuts at which a model's answer changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.model.cuts import Hyperplanes, bisect_cuts
from fidex_core.model.reference import Reference

Floats = NDArray[np.float64]

# Scores of one row differ by a few float32 roundings from batch to batch.
SCORE_NOISE = 1e-5
_MOST_FEATURES, _MOST_PAIRS, _MOST_BISECTED = 32, 4000, 16


def moved_to_ends(rows: Table, found: Hyperplanes) -> list[Table]:
    """Rows with one feature at the low end of an interval between cuts, and at its high end."""
    random, features = np.random.default_rng(0), enumerate(rows.schema.features)
    numeric = [j for j, feature in features if feature.kind == "number" and j not in found.ignored]
    tried = random.permutation(numeric)[:_MOST_FEATURES]
    intervals = [(j, *ends) for j in tried for ends in _interval_ends(rows, j, found.cuts[j])]
    if not intervals:
        return []
    # Each interval is tried on as many rows as the budget allows: few rows reach a deep split.
    chosen = random.permutation(intervals)[:_MOST_PAIRS]
    repeats = min(len(rows), _MOST_PAIRS // len(chosen))
    some = np.concatenate([random.choice(len(rows), repeats, replace=False) for _ in chosen])
    feature, *ends = np.repeat(chosen, repeats, axis=0).T
    return [_with_cells(rows.take(some), feature.astype(np.intp), cells) for cells in ends]


def _with_cells(rows: Table, features: Any, cells: Floats) -> Table:
    matrix, is_whole = rows.values.astype(np.float64), rows.values.dtype == np.uint8
    matrix[np.arange(len(matrix)), features] = np.floor(cells) if is_whole else cells
    return rows.with_values(matrix)


def _interval_ends(rows: Table, j: int, cuts: Floats) -> list[tuple[float, float]]:
    """The least and greatest value of each interval that the column's type can hold."""
    cuts, values = cuts[np.abs(cuts) < 1e38], np.arange(256.0)  # many libraries take only float32
    if rows.values.dtype != np.uint8:
        narrow = cuts.astype(np.float32)
        beside = [np.nextafter(near, side) for near in (cuts, narrow) for side in (-np.inf, np.inf)]
        values = np.unique(np.concatenate([cuts, narrow, *beside, rows.distinct(j)]))
        if len(values):
            moved = _with_cells(rows.take(np.zeros(len(values))), j, values)
            values = rows.conform(moved.native()).distinct(j)
    groups = np.split(values, np.searchsorted(values, cuts, side="right"))
    return [(group[0], group[-1]) for group in groups if len(group) > 1]


def find_step(reference: Reference, ends: list[Table], part: int) -> tuple[int, float] | None:
    """A feature, and its last float before the label (`part` 0) or a score (1) jumps."""

    def answer(rows: Table) -> Floats:
        return np.reshape(reference.ask(rows)[part], (len(rows), -1))  # type: ignore[arg-type]

    def at(cells: Floats) -> Floats:
        return answer(_with_cells(low.take(uneven), features, cells))

    def differ(one: Floats, other: Floats) -> NDArray[np.bool_]:
        return np.abs(one - other).max(axis=1) > SCORE_NOISE

    (low, high), at_low = ends, answer(ends[0])
    if not len(uneven := np.flatnonzero(differ(at_low, answer(high)))[:_MOST_BISECTED]):
        return None
    features = (low.values < high.values)[uneven].argmax(axis=1)
    start, end = low.values[uneven, features], high.values[uneven, features]
    steps = bisect_cuts(lambda cells: ~differ(at_low[uneven], at(cells)), start, end)
    # A score may drift smoothly between cuts. Only a jump from one float to the next is a step.
    jumps = np.flatnonzero(differ(at(steps), at(np.nextafter(steps, np.inf))))
    return (int(features[jumps[0]]), float(steps[jumps[0]])) if len(jumps) else None
