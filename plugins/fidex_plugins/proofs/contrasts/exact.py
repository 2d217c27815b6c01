"""Contrasts for sums of trees, found by a search of their cells."""

import time
from typing import Any

import numpy as np

from fidex_plugins.proofs._cells.kernel import Array
from fidex_plugins.proofs._cells.searching import Search
from fidex_plugins.proofs._cells.space import Space, space_of
from fidex_plugins.proofs.contrasts.black_box import BlackBoxSearch
from fidex_plugins.proofs.prove import rivals

# About a second of search for each second of `timeout`, so that one seed gives one result.
_EFFORT_A_SECOND = 50_000_000


def exact_ways(
    black_box: BlackBoxSearch, label: int, n: int, timeout: float
) -> tuple[bool, bool, list[Array]]:
    """Whether the first way is proved best, whether the search ended, and the ways."""
    reference, space = black_box.reference, space_of(black_box.reference)
    own = space.point_of(black_box.start)
    box, costs = space.box(black_box.region), space.costs(black_box.region, black_box.start, own)
    picks = _listed_cells(black_box, space, box, costs)
    box[own], costs[own] = True, 0

    def row_at(point: Array) -> Array:
        row = space.row_of(point, black_box.region, black_box.start)
        for axis, cell, home in zip(space.axes, point.tolist(), own.tolist(), strict=True):
            if cell == home or cell in picks:
                row[list(axis.columns)] = (
                    black_box.start[list(axis.columns)] if cell == home else picks[cell]
                )
        return row

    def confirm(point: Array) -> bool:
        return bool(black_box.confirmed(row_at(point)[None])[0])

    targets = [reference.classes[k] for k in np.flatnonzero(black_box.wanted)]
    ways = [(o.weights, o.limits) for o in space.trees.outcomes if o.label in targets]
    if len(targets) == len(reference.classes) - 1:
        ways = rivals(space, reference.classes[label])
    goals = [space.goal(*way) for way in ways]
    # The row's own cell must stand for it, which that of an unknown category may not.
    is_exact = np.array_equal(
        space.row_of(own, black_box.region, black_box.start)[black_box.sets],
        black_box.start[black_box.sets],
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
            found += black_box.tidied(row_at(best)) if best is not None and confirm(best) else []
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


def _listed_cells(
    black_box: BlackBoxSearch, space: Space, box: Array, costs: Array
) -> dict[int, Array]:
    """Narrow the box for features that may take a few values only, and say each cell's value."""
    picks = {}
    for j in black_box.limits.listed:
        a = int(space.axis_of[j])
        axis = space.axes[a]
        levels = np.asarray(black_box.limits.levels(axis.columns, black_box.region))
        rows = np.tile(black_box.start, (len(levels), 1))
        rows[:, axis.columns] = levels
        sizes, cells = black_box.sizes(rows), space.point_of(rows)[:, a]
        box[axis.cells] = False
        for k in np.argsort(-sizes, kind="stable").tolist():
            box[cells[k]], picks[int(cells[k])] = True, levels[k]
            costs[cells[k]] = 1 + (sizes[k] % 1)
    return picks
