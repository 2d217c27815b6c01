"""The fewest, then the smallest, changes that get a row another answer."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from fidex_core import Reference, Rule, Table
from fidex_core.capabilities import TreeEnsemble
from fidex_plugins.proofs import _towards_rules
from fidex_plugins.proofs._asking import Asking
from fidex_plugins.proofs._cells.kernel import Array
from fidex_plugins.proofs._cells.searching import Search, compile_kernel
from fidex_plugins.proofs._cells.space import Space, space_of
from fidex_plugins.proofs._limits import Limits
from fidex_plugins.proofs._parts import change_parts
from fidex_plugins.proofs.prove import rivals

# About a second of search for each second of `timeout`, so that one seed gives one result.
_EFFORT_A_SECOND = 50_000_000
# Whether it is proved, then each way: its rule or None, the changed row, and any parts replaced.
Answer = tuple[bool, list[Any]]


def contrast(
    reference: Reference,
    rows: Table,
    *,
    fixed: Collection[str],
    target: Any = None,
    limits: Any = None,
    n: int = 1,
    timeout: float = math.inf,
    rules: Sequence[Rule] | None = None,
) -> Iterator[Answer]:
    if rules is not None and rows.raw is None:
        found = _towards_rules.contrast(reference, rows, rules, fixed)
        yield False, [found] if found else []
        return
    bounds = Limits(reference, fixed, limits) if reference.made_up.parts is None else None
    has_trees = bounds is not None and reference.predictor.capability(TreeEnsemble) is not None
    if has_trees:
        compile_kernel(space_of(reference))
    classes = np.arange(len(reference.classes))
    wanted = classes >= 0 if target is None else classes == reference.class_positions([target])[0]
    with reference.progress(len(rows), "Contrasting") as advance:
        for i, label in enumerate(reference.predict(rows).tolist()):
            row, others = rows.take([i]), wanted & (classes != label)
            if not others.any():
                yield False, []
            elif bounds is None:
                made = change_parts(reference, row, others, fixed, limits, n, rules)
                yield False, list(made)
            else:
                asking = Asking(reference, row, others, bounds)
                proved, complete, ways = (
                    _by_trees(asking, label, n, timeout) if has_trees else (False, False, [])
                )
                ways += [] if complete else asking.ways(n - len(ways), ways)
                yield proved, [(None, asking.table(way)) for way in asking.in_order(ways)]
            advance(1)


def _by_trees(asking: Asking, label: int, n: int, timeout: float) -> tuple[bool, bool, list[Array]]:
    """Whether the first way is proved best, whether the search ended, and the ways."""
    reference, space = asking.reference, space_of(asking.reference)
    own = space.point_of(asking.start)
    box, costs = space.box(asking.region), space.costs(asking.region, asking.start, own)
    picks = _listed_cells(asking, space, box, costs)
    box[own], costs[own] = True, 0

    def row_at(point: Array) -> Array:
        row = space.row_of(point, asking.region, asking.start)
        for axis, cell, home in zip(space.axes, point.tolist(), own.tolist(), strict=True):
            if cell == home or cell in picks:
                row[list(axis.columns)] = (
                    asking.start[list(axis.columns)] if cell == home else picks[cell]
                )
        return row

    def confirm(point: Array) -> bool:
        return bool(asking.confirmed(row_at(point)[None])[0])

    targets = [reference.classes[k] for k in np.flatnonzero(asking.wanted)]
    ways = [(o.weights, o.limits) for o in space.trees.outcomes if o.label in targets]
    if len(targets) == len(reference.classes) - 1:
        ways = rivals(space, reference.classes[label])
    goals = [space.goal(*way) for way in ways]
    # The row's own cell must stand for it, which that of an unknown category may not.
    is_exact = np.array_equal(
        space.row_of(own, asking.region, asking.start)[asking.sets],
        asking.start[asking.sets],
        equal_nan=True,
    )
    deadline, left = time.monotonic() + timeout, timeout * _EFFORT_A_SECOND
    found: list[Array] = []
    banned, changes = np.zeros((0, len(own)), dtype=bool), 1
    while is_exact and len(found) < n and changes <= len(own):
        best, cap, complete = None, changes + 0.75, True
        for goal in goals:
            search = Search(space, goal, box, own, confirm, costs, cap, banned)
            result = search.run(deadline, left)
            left, complete = left - search.effort, complete and result.complete
            if result.point is not None:
                best, cap = result.point, result.cost
        if best is not None and (complete := confirm(best) and complete):
            found.append(row_at(best))
            banned = np.vstack([banned, best != own])
        elif not complete:
            found += asking.tidied(row_at(best)) if best is not None and confirm(best) else []
            return len(banned) > 0, False, found
        elif changes == 1 and not any(
            _may_exist(space, g, box, own, confirm, deadline) for g in goals
        ):
            break
        else:
            changes += 1
    return is_exact, is_exact, found


def _may_exist(
    space: Space, goal: Any, box: Array, own: Array, confirm: Any, deadline: float
) -> bool:
    result = Search(space, goal, box, own, confirm).run(deadline, _EFFORT_A_SECOND / 10)
    return result.point is not None or not result.complete


def _listed_cells(asking: Asking, space: Space, box: Array, costs: Array) -> dict[int, Array]:
    """Narrow the box for features that may take a few values only, and say each cell's value."""
    picks = {}
    for j in asking.limits.listed:
        a = int(space.axis_of[j])
        axis = space.axes[a]
        levels = np.asarray(asking.limits.levels(axis.columns, asking.region))
        rows = np.tile(asking.start, (len(levels), 1))
        rows[:, axis.columns] = levels
        sizes, cells = asking.sizes(rows), space.point_of(rows)[:, a]
        box[axis.cells] = False
        for k in np.argsort(-sizes, kind="stable").tolist():
            box[cells[k]], picks[int(cells[k])] = True, levels[k]
            costs[cells[k]] = 1 + (sizes[k] % 1)
    return picks
