"""New rows inside a rule, on which the model may disagree with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import Reference, Rule, Table
from fidex_plugins.extractors._challenge.domains import domain
from fidex_plugins.extractors._challenge.synthesis import check_room, crossed

_ROUNDS = 4


def probe(reference: Reference, rule: Rule, count: int) -> Table:
    """Up to `count` different rows that the rule covers and that are not reference rows.

    Half cross two rows that the rule covers. The others are rows that it nearly covers, moved in
    on the conditions that they fail. A rule that leaves little room gives fewer.
    """
    rows = reference.rows
    check_room(rows, count, f"probes={count}")
    rng = np.random.default_rng(reference.random_state)
    failures = np.zeros(len(rows), dtype=np.intp)
    for condition in rule.conditions:
        failures += ~Rule([condition], rule.label).covers(rows)
    inside = rows.values[failures == 0]
    outside = rng.permutation(np.flatnonzero(failures))
    outside = outside[failures[outside].argsort(kind="stable")]
    # Rows that fail fewest conditions come first, and need least change.
    near = rows.values[outside[: max(count // 4, len(inside), 1)]]

    known = set(_keys(inside))
    found: dict[bytes, NDArray[Any]] = {}
    for _ in range(_ROUNDS):
        batches = []
        if len(inside):
            batches.append(crossed(rng.choice(inside, count), rng.choice(inside, count), rng))
        if len(near):
            batches.append(_moved_in(reference, rule, rng.choice(near, count), inside, rng))
        made = np.stack(batches, axis=1).reshape(-1, len(rows.schema))
        made = made[rule.covers(rows.with_values(made))]
        found |= {key: row for key, row in zip(_keys(made), made, strict=True) if key not in known}
        if len(found) >= count:
            break
    values = np.array(list(found.values())[:count], dtype=rows.values.dtype)
    return rows.with_values(values.reshape(-1, len(rows.schema)))


def _moved_in(
    reference: Reference,
    rule: Rule,
    values: NDArray[Any],
    inside: NDArray[Any],
    rng: np.random.Generator,
) -> NDArray[Any]:
    """Each row takes what it lacks from one covered row, or failing that from any row."""
    before = reference.rows.with_values(values)
    donors = rng.choice(inside, len(values)) if len(inside) else None
    for condition in rule.conditions:
        j = before.schema.position(condition.feature)
        failing = ~Rule([condition], rule.label).covers(before)
        if donors is not None:
            values[failing, j] = donors[failing, j]
            continue
        options, shares = domain(reference, j).inside(condition)
        if len(options):
            values[failing, j] = rng.choice(options, failing.sum(), p=shares)
    return values


def _keys(values: NDArray[Any]) -> list[bytes]:
    return [row.tobytes() for row in values]
