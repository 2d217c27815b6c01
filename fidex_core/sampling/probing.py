"""New rows inside a rule, on which the model may disagree with it."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered
from fidex_core.sampling.neighbours import nearest_rows

if TYPE_CHECKING:
    from fidex_core.sampling.source import MadeUpRows

# Partners come from further away only while too few different rows have been made.
_NEIGHBOURS_BY_ROUND = (10, 10, 40, 160)
_CELLS_AT_ONCE = 1 << 21
_MOST_EVENED = 200


def probe(
    source: MadeUpRows,
    rows: Table,
    conditions: Sequence[Condition],
    count: int,
    rng: np.random.Generator,
) -> Table:
    failures = np.zeros(len(rows), dtype=np.intp)
    for condition in conditions:
        failures += ~covered([condition], rows)
    order = rng.permutation(len(rows))
    order = order[failures[order].argsort(kind="stable")]
    real, outside = np.split(order, [np.count_nonzero(failures == 0)])
    # Wide rows are made a part at a time, from fewer parents.
    step = max(16, min(2 * count, _CELLS_AT_ONCE // len(rows.schema)))
    near = rows.take(outside[: min(count, step)])
    parents = rows.take(real[: min(count, step)])
    parents = parents if len(real) else source.moved_into(conditions, near, rng)
    if not len(parents):
        return rows.take([])

    pool = rows.with_values(np.concatenate([parents.values, near.values]))
    seen = {
        key for i in range(0, len(real), step) for key in _keys(rows.values_at(real[i : i + step]))
    }
    found, size = np.empty((count, len(rows.schema)), pool.values.dtype), 0
    for neighbours in _NEIGHBOURS_BY_ROUND:
        partners = nearest_rows(pool, neighbours, rng)
        for _ in range(-(-2 * count // step)):
            chosen = rng.integers(len(parents), size=step)
            donors = pool.take(partners[chosen, rng.integers(partners.shape[1], size=step)])
            shares = rng.random((step, 1))
            made = _inside(source, conditions, parents.take(chosen), donors, shares, rng)
            # Every other row also takes a few choices from rows anywhere, rare values first.
            donors = _far_donors(source, rows, step, rng)
            shares = np.arange(step)[:, None] % 2 * rng.random((step, 1)) ** 2
            values = _inside(source, conditions, made, donors, shares, rng).values
            for key, row in zip(_keys(values), values, strict=True):
                if key not in seen and size < count:
                    seen.add(key)
                    found[size], size = row, size + 1
            if size == count:
                return rows.with_values(found)
    return rows.with_values(found[:size]) if size else rows.take([])


def _inside(
    source: MadeUpRows,
    conditions: Sequence[Condition],
    rows: Table,
    donors: Table,
    shares: NDArray[Any],
    rng: np.random.Generator,
) -> Table:
    """Each row with about its share of choices from its donor, unless they would break the rule."""
    taken = rng.random((len(rows), len(source.choices)), dtype=np.float32) < shares
    for condition in conditions:
        choice = source.choice_of[rows.schema.position(condition.feature)]
        taken[:, choice] &= covered([condition], donors)
    return source.swapped(rows, donors, taken)


def _far_donors(source: MadeUpRows, rows: Table, count: int, rng: np.random.Generator) -> Table:
    """Random rows, in which each distinct value of a choice is about as likely as any other."""
    values = rows.values_at(rng.integers(len(rows), size=count))
    if len(source.choices) <= _MOST_EVENED:
        for choice in source.choices:
            keys = rows.columns(choice) @ np.arange(1.0, len(choice) + 1)
            firsts = np.unique(keys, return_index=True)[1]
            values[:, choice] = rows.values_at(rng.choice(firsts, count), choice)
    return rows.with_values(values)


def _keys(values: NDArray[Any]) -> list[bytes]:
    return [
        blake2b(row.tobytes(), digest_size=12).digest() for row in values + 0
    ]  # -0.0 + 0 is 0.0
