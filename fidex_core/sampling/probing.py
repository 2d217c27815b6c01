"""New rows inside a rule, on which the model may disagree with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import covered
from fidex_core.sampling.inputs import MadeUpInputs
from fidex_core.sampling.neighbours import nearest_rows
from fidex_core.sampling.source import MadeUpRows

# Partners come from further away only while too few different rows have been made.
_NEIGHBOURS_BY_ROUND = (10, 10, 40, 160)
_CELLS_AT_ONCE = 1 << 18
_MOST_EVENED = 200


def probes(
    source: MadeUpRows, conditions: Sequence[Condition], count: int, rng: np.random.Generator
) -> Table:
    """Up to `count` new rows that meet `conditions`, made to find counterexamples.

    They are no fair sample: rare values are much commoner in them than in real rows.
    """
    if isinstance(source, MadeUpInputs):
        return _with_parts_kept(source, conditions, min(count, source.most_rows), rng)
    source.check_room(count, f"probes={count}")
    rows = source.rows
    failures = np.zeros(len(rows), dtype=np.intp)
    for condition in conditions:
        failures += ~covered([condition], rows)
    order = rng.permutation(len(rows))
    order = order[failures[order].argsort(kind="stable")]
    real, outside = np.split(order, [np.count_nonzero(failures == 0)])
    # Wide rows are made a part at a time, from fewer parents.
    step = max(16, min(2 * count, _CELLS_AT_ONCE // len(rows.schema)))
    parents, near = (rows.take(some[: min(count, step)]) for some in (real, outside))
    if not len(real):
        moved = source.moved_into([conditions], near, int(rng.integers(2**63)))
        parents = moved.take(covered(conditions, moved))
    if not len(parents):
        return rows.take([])

    def varied(start: Table, donors: Table, shares: NDArray[Any]) -> Table:
        """Each row with about its share of its donor's choices, but none that breaks the rule."""
        taken = rng.random((len(start), len(source.choices)), dtype=np.float32) < shares
        for choice, tests in source.by_choice(conditions).items():
            taken[:, choice] &= covered(tests, donors)
        return source.swapped(start, donors, taken)

    def keys(values: NDArray[Any]) -> list[int]:
        return rows.with_values(values + 0).hashes()  # -0.0 + 0 is 0.0

    pool, found = rows.with_values(np.concatenate([parents.values, near.values])), {}
    blocks = (rows.values_at(real[i : i + step]) for i in range(0, len(real), step))
    old = {key for block in blocks for key in keys(block)}
    for neighbours in _NEIGHBOURS_BY_ROUND:
        partners = nearest_rows(pool, neighbours, rng)
        for _ in range(-(-2 * count // step)):
            chosen = rng.integers(len(parents), size=step)
            donors = pool.take(partners[chosen, rng.integers(partners.shape[1], size=step)])
            made = varied(parents.take(chosen), donors, rng.random((step, 1)))
            # Every other row also takes a few choices from rows anywhere, rare values first.
            donors = _far_donors(source, step, rng)
            made = varied(made, donors, np.arange(step)[:, None] % 2 * rng.random((step, 1)) ** 2)
            for key, row in zip(keys(made.values), made.values, strict=True):
                if key not in old and key not in found:
                    found[key] = row
            if len(found) >= count:
                return rows.with_values([*found.values()][:count])
    return rows.with_values([*found.values()]) if found else rows.take([])


def _with_parts_kept(
    source: MadeUpInputs, conditions: Sequence[Condition], count: int, rng: np.random.Generator
) -> Table:
    """Covered reference inputs with the rule's parts kept, and the rest varied."""
    parents, raw = np.flatnonzero(covered(conditions, source.rows)), source.rows.model_input
    if not len(parents):
        return source.rows.take([])
    rows, donors = raw.take(rng.choice(parents, count)), raw.take(rng.choice(len(raw), count))
    kept = [list(source.by_choice(conditions))] * count
    return source.seen(source.parts.kept(rows, donors, kept, rng))


def _far_donors(source: MadeUpRows, count: int, rng: np.random.Generator) -> Table:
    """Random rows, in which each distinct value of a choice is about as likely as any other."""
    rows = source.rows
    values = rows.values_at(rng.integers(len(rows), size=count))
    if len(source.choices) <= _MOST_EVENED:
        for choice in source.choices:
            keys = rows.columns(choice) @ np.arange(1.0, len(choice) + 1)
            firsts = np.unique(keys, return_index=True)[1]
            values[:, choice] = rows.values_at(rng.choice(firsts, count), choice)
    return rows.with_values(values)
