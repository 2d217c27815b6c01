"""New rows inside a rule, on which the model may disagree with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.model.made_up.neighbours import nearest_rows
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import satisfies

if TYPE_CHECKING:
    from fidex_core.model.made_up.source import MadeUpRows

# Partners come from further away only while too few different rows have been made.
_NEIGHBOURS_BY_ROUND = (10, 10, 40, 160)


def probe(
    source: MadeUpRows,
    rows: Table,
    conditions: Sequence[Condition],
    count: int,
    rng: np.random.Generator,
) -> Table:
    failures = np.zeros(len(rows), dtype=np.intp)
    for condition in conditions:
        failures += ~satisfies(condition, rows.schema, rows.values)
    order = rng.permutation(len(rows))
    order = order[failures[order].argsort(kind="stable")]
    real, outside = np.split(order, [np.count_nonzero(failures == 0)])
    near = rows.take(outside[:count])
    parents = rows.take(real[:count]) if len(real) else source.moved_into(conditions, near, rng)
    if not len(parents):
        return rows.take([])

    pool = rows.with_values(np.concatenate([parents.values, near.values]))
    known = set(_keys(rows.values[real]))
    found: dict[bytes, NDArray[Any]] = {}
    for neighbours in _NEIGHBOURS_BY_ROUND:
        partners = nearest_rows(pool, neighbours, rng)
        chosen = rng.integers(len(parents), size=2 * count)
        donors = pool.take(partners[chosen, rng.integers(partners.shape[1], size=len(chosen))])
        shape = len(chosen), len(source.choices)
        taken = rng.random(shape, dtype=np.float32) < rng.random((len(chosen), 1))
        for condition in conditions:
            choice = source.choice_of[rows.schema.position(condition.feature)]
            taken[:, choice] &= satisfies(condition, rows.schema, donors.values)
        made = source.swapped(parents.take(chosen), donors, taken).values
        found |= {key: row for key, row in zip(_keys(made), made, strict=True) if key not in known}
        if len(found) >= count:
            break
    return rows.with_values(list(found.values())[:count]) if found else rows.take([])


def _keys(values: NDArray[Any]) -> list[bytes]:
    return [row.tobytes() for row in values + 0]  # adding 0 turns -0.0 into 0.0
