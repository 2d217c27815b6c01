"""Asking the model about reference rows, with the claim's feature at each of its levels."""

import math
import time

import numpy as np

from fidex_core import Proof
from fidex_plugins.proofs._pairs.pairs import Pairs
from fidex_plugins.proofs._values import Array

# The most cells, and about the most leaves, for the rows that are asked about at once.
_CELLS, _LEAVES = 1 << 21, 1 << 22
# Asking about a row costs about as much as this many more trees.
_OVERHEAD = 50
# Batches for each second of `timeout`. They are counted, so that each run gives one result.
_BATCHES_A_SECOND = 1
# What a gap adds to the size of a change, so that any plainer one is shown instead.
_UNUSUAL = 1e39


def swept(pairs: Pairs, timeout: float, deadline: float) -> tuple[Proof | None, int, int]:
    """The least change of a row that breaks the claim, how many rows have one, and of how many."""
    most = min(
        _CELLS // len(pairs.rows.schema), _LEAVES // (len(pairs.space.trees.roots) + _OVERHEAD)
    )
    order = np.random.default_rng(0).permutation(len(pairs.rows))
    found, affected, tried, asked = [], 0, 0, 0
    # The batches start small, so that a slow model does not overrun the time.
    while len(some := order[tried : tried + 1 + min(most, 999 + 4 * asked) // len(pairs.levels)]):
        tried, some = tried + len(some), some[pairs.domain.holds(pairs.rows.take(some))]
        i, k, rises, sizes, count = _breaking(pairs, some)
        affected, asked = affected + len(set(i[pairs.is_value[k]])), asked + count
        found += [(sizes[n], some[i[n]], k[n], rises[n]) for n in sizes.argsort()[:1]]
        if asked >= most * _BATCHES_A_SECOND * timeout or time.monotonic() >= deadline:
            break
    for _, place, level, is_rise in sorted(found):
        row = pairs.rows.values_at([place])[0].astype(np.float64)
        others = pairs.moved(row, level), pairs.moved(row, level, is_nearest=False)
        proof = pairs.refuted_by(*((row, other) if is_rise else (other, row) for other in others))
        if proof is not None:
            return proof, affected, tried
    return None, affected, tried


def _breaking(pairs: Pairs, some: Array) -> tuple[Array, Array, Array, Array, int]:
    """For each breaking change, its row, level, direction and size; and the rows asked."""
    rows, own = pairs.rows.values_at(some).astype(np.float64), pairs.reference.labels[some]
    if pairs.axis.levels is None:
        steps = pairs.levels.T - rows[:, pairs.columns]
    else:
        places = np.full(pairs.space.n_cells, math.nan)
        places[pairs.cells] = np.arange(len(pairs.cells))
        steps = places[pairs.cells] - places[pairs.space.point_of(rows)[:, [pairs.place]]]
    # A row with the answer in question can only lose it upwards, and any other gain it downwards.
    rises = (own == pairs.towards) | (pairs.towards is None)
    is_tried = steps != 0 if pairs.towards is None else np.where(rises[:, None], steps, -steps) > 0
    i, k = np.nonzero(is_tried & pairs.is_safe)
    changed = rows[i]
    changed[:, pairs.columns] = pairs.levels[k]
    said = pairs.reference.predict(pairs.rows.with_values(changed)) if len(i) else i
    breaks = np.where(rises[i], pairs.breaks(own[i], said), pairs.breaks(said, own[i]))
    i, k = i[breaks], k[breaks]
    gaps = np.isnan(rows[i]).any(axis=1) + 2 * ~pairs.is_value[k]
    return i, k, rises[i], np.nan_to_num(abs(steps[i, k])) + _UNUSUAL * gaps, len(changed)
