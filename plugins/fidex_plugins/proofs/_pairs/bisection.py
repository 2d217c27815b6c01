"""Making rows next to the model's threshold, where the least move changes the answer."""

import math
import time
from contextlib import suppress

import numpy as np

from fidex_core import ModelError, Proof
from fidex_plugins.proofs._pairs.pairs import Pairs
from fidex_plugins.proofs._values import Array, differ

_ROWS, _HALVINGS = 1024, 20


def bisected(pairs: Pairs, starts: Array, steps: Array, deadline: float) -> Proof | None:
    """Seeks a refutation near these encoded rows, each of which takes one of the `steps`.

    A row is changed at random. Where that changes its answer, the change is halved again and again.
    """
    random, is_safe = np.random.default_rng(0), pairs.is_safe[steps] & pairs.is_safe[steps + 1]
    some = np.resize(np.flatnonzero(is_safe), _ROWS * is_safe.any())
    starts, steps = starts[some].astype(np.float64), steps[some]
    ends, found = _apart(pairs, starts, random), []

    def answers(i: Array, rows: Array) -> Array:
        both = np.vstack([rows, rows])
        both[:, pairs.columns] = pairs.levels[np.r_[steps[i], steps[i] + 1]]
        low, high = pairs.reference.predict(pairs.rows.with_values(both)).reshape(2, -1)
        for n in np.flatnonzero(pairs.breaks(low, high)):
            found.append((differ(rows[n], starts[i[n]]).sum(), steps[i[n]], rows[n]))
        return np.asarray(low if pairs.towards is None else low == pairs.towards)

    with suppress(ModelError):  # it may refuse a made-up row, or have none to answer
        i = np.arange(len(steps))
        own = answers(i, ends[0])
        i = i[own != answers(i, ends[1])]
        for _ in range(_HALVINGS * (3 if pairs.space.trees.curves else 1)):
            i, middle = _halfway(pairs, i, ends[0, i], ends[1, i], random)
            if found or not len(i) or time.monotonic() >= deadline:
                break
            ends[1 * (answers(i, middle) != own[i]), i] = middle
    return pairs.refuted_at(*min(found, key=lambda each: each[0])[1:]) if found else None


def _apart(pairs: Pairs, starts: Array, random: np.random.Generator) -> Array:
    """The rows, moved into the domain; and those with other values, in one feature or up to all."""
    ends, axes = np.array([starts, starts]), pairs.space.axes
    shares = np.geomspace(1 / len(axes), 1, len(starts))
    for axis in (axis for axis in axes if axis is not pairs.axis):
        columns, allowed = list(axis.columns), pairs.box[axis.cells]
        if axis.levels is None:
            values, is_safe = pairs.numbers(axis, not allowed[:-1].any())
        else:
            values, is_safe = axis.levels, allowed
        drawn = random.choice(values[is_safe] if is_safe.any() else values, (2, len(starts)))
        is_inside = pairs.region.holds(columns, starts[:, columns])
        ends[:, :, columns] = np.where(is_inside[:, None], starts[:, columns], drawn[0])
        changed = np.flatnonzero(random.random(len(starts)) < shares)
        ends[1, changed[:, None], columns] = drawn[1, changed]
    return ends


def _halfway(
    pairs: Pairs, i: Array, one: Array, other: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Those of `i` whose two rows have any between them, and such a row for each."""
    space, apart = pairs.space, differ(one, other)
    middle = np.where(random.random(one.shape)[:, space.axis_of] < 0.5, one, other)
    is_open = apart.sum(axis=1) > 1
    last, j = np.nonzero(apart & ~space.is_set[space.axis_of] & ~is_open[:, None])
    low, high = np.sort([one[last, j], other[last, j]], axis=0)
    middle[last, j] = pairs.region.nearest(math.nan, j, (2 * low + high) / 3, (low + 2 * high) / 3)
    is_open[last] = ~np.isnan(middle[last, j])
    return i[is_open], middle[is_open]
