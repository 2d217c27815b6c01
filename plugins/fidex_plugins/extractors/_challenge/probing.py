"""New rows inside a rule, on which the model may disagree with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Reference, Rule, Table
from fidex_plugins.extractors._challenge.domains import domain
from fidex_plugins.extractors._challenge.neighbours import nearest_rows
from fidex_plugins.extractors._challenge.synthesis import check_room

# Partners come from further away only while too few different rows have been made.
_NEIGHBOURS_BY_ROUND = (10, 10, 40, 160)


def probe(reference: Reference, rule: Rule, count: int) -> Table:
    """Up to `count` different rows that the rule covers and that are not reference rows.

    Each lies between a covered row and one of its neighbours, inside the rule or not: it takes some
    features from the neighbour, as far as the rule allows. A rule with little room gives fewer.
    """
    rows = reference.rows
    check_room(rows, count, f"probes={count}")
    rng = np.random.default_rng(reference.random_state)
    failures = np.zeros(len(rows), dtype=np.intp)
    for _, failing in _failing(rule, rows):
        failures += failing
    order = rng.permutation(len(rows))
    order = order[failures[order].argsort(kind="stable")]
    real, outside = np.split(order, [np.count_nonzero(failures == 0)])
    near = rows.values[outside[:count]]
    parents = rows.values[real[:count]] if len(real) else _moved_in(reference, rule, near, rng)
    if not len(parents):
        return rows.take([])

    pool = rows.with_values(np.concatenate([parents, near]))
    known = set(_keys(rows.values[real]))
    found: dict[bytes, NDArray[Any]] = {}
    for neighbours in _NEIGHBOURS_BY_ROUND:
        partners = nearest_rows(pool, neighbours, rng)
        chosen = rng.integers(len(parents), size=2 * count)
        made = pool.values[partners[chosen, rng.integers(partners.shape[1], size=len(chosen))]]
        kept = rng.random(made.shape, dtype=np.float32) < rng.random((len(made), 1))
        for j, failing in _failing(rule, rows.with_values(made)):
            kept[:, j] |= failing
        made = np.where(kept, parents[chosen], made)
        found |= {key: row for key, row in zip(_keys(made), made, strict=True) if key not in known}
        if len(found) >= count:
            break
    return rows.with_values(list(found.values())[:count]) if found else rows.take([])


def _failing(rule: Rule, rows: Table) -> list[tuple[int, NDArray[np.bool_]]]:
    """For each condition, the position of its feature and which rows fail it."""
    return [
        (rows.schema.position(condition.feature), ~Rule([condition], rule.label).covers(rows))
        for condition in rule.conditions
    ]


def _moved_in(
    reference: Reference, rule: Rule, values: NDArray[Any], rng: np.random.Generator
) -> NDArray[Any]:
    """These rows with a fitting value wherever they fail, or none if there is no such value."""
    moved = values.copy()
    failures = _failing(rule, reference.rows.with_values(values))
    for condition, (j, failing) in zip(rule.conditions, failures, strict=True):
        options, shares = domain(reference, j).inside(condition)
        if not len(options):
            return moved[:0]
        moved[failing, j] = rng.choice(options, failing.sum(), p=shares)
    return moved


def _keys(values: NDArray[Any]) -> list[bytes]:
    return [row.tobytes() for row in values + 0]  # adding 0 turns -0.0 into 0.0
