"""Branch and bound: is there a point in the box that meets the goal, and which costs least?

A sum is at most that of each tree's best leaf within the box. Those leaves want things of the axes,
and the box is split where their wants conflict most. The search goes depth first, in fixed memory.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, lean_kernel
from fidex_plugins.proofs._values import Array

DONE, PAUSED, FOUND, TIE, OPEN = range(5)
# Places in `Work.counts`, columns of `Work.frames`, and places in `Work.figures`.
DEPTH, TRAIL, MUST_RETURN, EFFORT, NEAR, WITH_TIES = range(6)
AXIS, TEST, SIDE, IS_SECOND, TRAIL_BEFORE = range(5)
CAP, HIGHEST = range(2)
# In `Work.reach`: the ways that a test can go within the box.
LEFT, RIGHT, BOTH = 1, 2, 3
# A leaf's test, and the test of a split that parts a row's own cell from the others.
LEAF = OWN = -1
_FAINT = 1e-9


class Forest(NamedTuple):
    """Cells and tests are numbered through all axes. On each axis, the tests ascend.

    Its ranges come first, and a test sends those up to its `cut` left. Its gap, or its categories,
    begin at `unordered`, and go left if `sides[offset + cell]`.
    """

    roots: Array
    test: Array
    left: Array
    right: Array
    cell_starts: Array
    test_starts: Array
    unordered: Array
    axis: Array
    cut: Array
    offset: Array
    sides: Array


class Goal(NamedTuple):
    """For each sum: the best leaf under each node, its limit, and how far rounding can move it."""

    tops: Array
    limits: Array
    tolerances: Array


class Work(NamedTuple):
    """With `costs`, the cheapest point is sought. It may not change all axes of a `banned` row."""

    allowed: Array
    costs: Array
    own: Array
    banned: Array
    point: Array
    reach: Array
    stale: Array
    trail: Array
    frames: Array
    frame_bounds: Array
    bests: Array
    slacks: Array
    margins: Array
    wants: Array
    scratch: Array
    stack: Array
    counts: Array
    figures: Array


@lean_kernel
def search(goal: Goal, forest: Forest, work: Work, effort: int) -> int:
    """Go on until `work.counts[EFFORT]` passes `effort`, or `work.point` is worth a look.

    A point within rounding of a limit is a TIE, once all trees are settled around it. Without
    WITH_TIES such points are passed over, which sets `work.counts[NEAR]`.
    """
    while True:
        state = next_box(forest, goal, work, effort)
        if state != OPEN:
            return state
        # The sum to work on is the one with least room, among those that the point misses.
        chosen, is_tie = -1, True
        work.figures[HIGHEST] = max(work.figures[HIGHEST], work.margins[0])
        for c in range(len(goal.limits)):
            margin = work.margins[c]
            is_tie &= margin >= -goal.tolerances[c]
            is_missed = margin <= goal.tolerances[c]
            if is_missed and (chosen < 0 or work.slacks[c] < work.slacks[chosen]):
                chosen = c
        if chosen < 0:
            return FOUND
        if split(forest, goal, work, chosen, is_tie) == TIE:
            return TIE


@lean_kernel
def next_box(forest: Forest, goal: Goal, work: Work, effort: int) -> int:
    """Go to the next box that is OPEN, and set its `slacks`, a `point` and that one's `margins`."""
    counts, frames = work.counts, work.frames
    while True:
        if counts[MUST_RETURN]:
            while counts[DEPTH] and frames[counts[DEPTH] - 1, IS_SECOND]:
                counts[DEPTH] -= 1
            if not counts[DEPTH]:
                return DONE
            frame = frames[counts[DEPTH] - 1]
            while counts[TRAIL] > frame[TRAIL_BEFORE]:
                counts[TRAIL] -= 1
                work.allowed[work.trail[counts[TRAIL], 0]] = True
                work.stale[work.trail[counts[TRAIL], 1]] = True
            frame[IS_SECOND], counts[MUST_RETURN] = 1, 0
            _narrow(forest, work, frame[AXIS], frame[TEST], not frame[SIDE])
        if counts[EFFORT] > effort:
            return PAUSED
        counts[EFFORT] += 50 + len(work.allowed) // 4
        counts[MUST_RETURN] = 1
        if len(work.costs) and not _affordable(forest, work):
            continue
        _refresh(forest, work)
        if not _within_reach(forest, goal, work):
            continue
        if not len(work.costs):
            _gather_wants(forest, goal, work, 0)
            _most_wanted_point(forest, work)
        for c in range(len(goal.limits)):
            work.margins[c] = _sum_at_point(forest, goal.tops[c], work) - goal.limits[c]
        return OPEN


@lean_kernel
def split(forest: Forest, goal: Goal, work: Work, chosen: int, is_tie: bool) -> int:
    """Halve the open box so as to lower one sum's bound. A box that is not split is left."""
    counts, is_costed = work.counts, len(work.costs) > 0
    if is_costed or chosen:
        _gather_wants(forest, goal, work, chosen)
    axis, test, side = _best_split(forest, work)
    free = _most_wanted_change(forest, work) if is_costed else -1
    if free >= 0:
        axis, test, side = free, OWN, False
    elif axis < 0 or (is_tie and counts[WITH_TIES]):
        test = _unsettled_test(forest, work)
        if test < 0:
            counts[NEAR] |= is_tie
            return TIE if is_tie and counts[WITH_TIES] else DONE
        axis = forest.axis[test]
        side = _goes_left(forest, test, work.point[axis])
    frame = work.frames[counts[DEPTH]]
    frame[AXIS], frame[TEST], frame[SIDE] = axis, test, side
    frame[IS_SECOND], frame[TRAIL_BEFORE] = 0, counts[TRAIL]
    work.frame_bounds[counts[DEPTH]] = work.slacks[0]
    counts[DEPTH] += 1
    counts[MUST_RETURN] = 0
    _narrow(forest, work, axis, test, side)
    return OPEN


@inner
def _goes_left(forest: Forest, test: int, cell: int) -> bool:
    if cell < forest.unordered[forest.axis[test]]:
        return cell <= forest.cut[test]
    return forest.sides[forest.offset[test] + cell]


@inner
def _bar(work: Work, axis: int, cell: int) -> None:
    work.allowed[cell], work.stale[axis] = False, True
    work.trail[work.counts[TRAIL], 0], work.trail[work.counts[TRAIL], 1] = cell, axis
    work.counts[TRAIL] += 1


@inner
def _narrow(forest: Forest, work: Work, axis: int, test: int, side: bool) -> None:
    for cell in range(forest.cell_starts[axis], forest.cell_starts[axis + 1]):
        if work.allowed[cell]:
            is_left = cell == work.own[axis] if test == OWN else _goes_left(forest, test, cell)
            if is_left != side:
                _bar(work, axis, cell)


@inner
def _refresh(forest: Forest, work: Work) -> None:
    for axis in range(len(work.stale)):
        if not work.stale[axis]:
            continue
        work.stale[axis] = False
        start, end = forest.cell_starts[axis], forest.cell_starts[axis + 1]
        low, high = end, start - 2
        for cell in range(start, forest.unordered[axis]):
            if work.allowed[cell]:
                low, high = min(low, cell), cell
        for test in range(forest.test_starts[axis], forest.test_starts[axis + 1]):
            ways = LEFT * (low <= forest.cut[test]) + RIGHT * (high > forest.cut[test])
            for cell in range(forest.unordered[axis], end):
                if work.allowed[cell]:
                    ways |= LEFT if forest.sides[forest.offset[test] + cell] else RIGHT
                    if ways == BOTH:
                        break
            work.reach[test] = ways


@inner
def _affordable(forest: Forest, work: Work) -> bool:
    """Set the cheapest point, and bar the cells that would take the cost to its cap."""
    total, point = 0.0, work.point
    for axis in range(len(point)):
        least = np.inf
        for cell in range(forest.cell_starts[axis], forest.cell_starts[axis + 1]):
            if work.allowed[cell] and work.costs[cell] < least:
                least, point[axis] = work.costs[cell], cell
        total += least
    spare = work.figures[CAP] - total
    if not spare > 0:
        return False
    for row in work.banned:
        is_all_changed = True
        for axis in range(len(point)):
            is_all_changed &= not row[axis] or point[axis] != work.own[axis]
        if is_all_changed:
            return False
    for axis in range(len(point)):
        for cell in range(forest.cell_starts[axis], forest.cell_starts[axis + 1]):
            if work.allowed[cell] and work.costs[cell] - work.costs[point[axis]] >= spare:
                _bar(work, axis, cell)
    return True


@inner
def _best_leaf(forest: Forest, tops: Array, work: Work, node: int) -> float:
    best, size, stack, visits = -np.inf, 0, work.stack, 0
    while True:
        while tops[node] > best:
            visits += 1
            if forest.test[node] == LEAF:
                best = tops[node]
                break
            ways, one, other = work.reach[forest.test[node]], forest.left[node], forest.right[node]
            if ways == RIGHT or (ways == BOTH and tops[other] > tops[one]):
                one, other = other, one
            if ways == BOTH:
                stack[size], size = other, size + 1
            node = one
        if not size:
            work.counts[EFFORT] += visits
            return best
        node, size = stack[size - 1], size - 1


@inner
def _within_reach(forest: Forest, goal: Goal, work: Work) -> bool:
    is_near = False
    for c in range(len(goal.limits)):
        total = 0.0
        for tree in range(len(forest.roots)):
            work.bests[c, tree] = _best_leaf(forest, goal.tops[c], work, forest.roots[tree])
            total += work.bests[c, tree]
        work.slacks[c] = total - goal.limits[c]
        if work.slacks[c] < -goal.tolerances[c]:
            return False
        is_near |= work.slacks[c] <= goal.tolerances[c] < np.inf
    work.counts[NEAR] |= is_near
    return work.counts[WITH_TIES] > 0 or not is_near


@inner
def _gather_wants(forest: Forest, goal: Goal, work: Work, c: int) -> None:
    """For each open test and each side, what the best leaves would lose on the other side."""
    tops, wants = goal.tops[c], work.wants
    for test in range(len(wants)):
        wants[test, 0] = wants[test, 1] = 0.0
    for tree in range(len(forest.roots)):
        node, best = forest.roots[tree], work.bests[c, tree]
        while forest.test[node] != LEAF:
            test, one, other = forest.test[node], forest.left[node], forest.right[node]
            side = work.reach[test] == RIGHT
            if work.reach[test] == BOTH:
                side = tops[other] > tops[one]
                likely, unlikely = (other, one) if side else (one, other)
                rest = _best_leaf(forest, tops, work, unlikely)
                if rest >= best:
                    side, rest = not side, _best_leaf(forest, tops, work, likely)
                wants[test, int(side)] += best - rest + _FAINT * (tops[node] != 0 or best != rest)
            node = other if side else one


@inner
def _fill_losses(forest: Forest, work: Work, axis: int) -> None:
    """Put in `scratch`, for each cell of the axis, the wants that it goes against."""
    start, end = forest.cell_starts[axis], forest.cell_starts[axis + 1]
    losses, wants, unordered, so_far = work.scratch, work.wants, forest.unordered[axis], 0.0
    for cell in range(start, end):
        losses[cell] = 0.0
    for test in range(forest.test_starts[axis], forest.test_starts[axis + 1]):
        if wants[test, 0] + wants[test, 1] > 0:
            for cell in range(unordered, end):
                losses[cell] += wants[test, int(_goes_left(forest, test, cell))]
            so_far += wants[test, 1]
            if forest.cut[test] + 1 < unordered:
                losses[forest.cut[test] + 1] += wants[test, 0] - wants[test, 1]
    for cell in range(start, unordered):
        so_far += losses[cell]
        losses[cell] = so_far


@inner
def _most_wanted_point(forest: Forest, work: Work) -> None:
    for axis in range(len(work.point)):
        _fill_losses(forest, work, axis)
        least = np.inf
        for cell in range(forest.cell_starts[axis], forest.cell_starts[axis + 1]):
            loss = work.scratch[cell] - _FAINT / 2 * (cell == work.own[axis])
            if work.allowed[cell] and loss < least:
                least, work.point[axis] = loss, cell


@inner
def _most_wanted_change(forest: Forest, work: Work) -> int:
    """Of the axes that may still keep the row's own cell or leave it, the one that loses most."""
    best, most = -1, 0.0
    for axis in range(len(work.point)):
        if work.allowed[work.own[axis]]:
            loss, own = 0.0, work.own[axis]
            for test in range(forest.test_starts[axis], forest.test_starts[axis + 1]):
                loss += work.wants[test, int(_goes_left(forest, test, own))]
            if loss > most:
                best, most = axis, loss
    return best


@inner
def _best_split(forest: Forest, work: Work) -> tuple[int, int, bool]:
    """The test whose two sides both lower the bound most, and the side that lowers it less."""
    wants, best, found = work.wants, 0.0, (-1, -1, False)
    for axis in range(len(work.point)):
        first, last = forest.test_starts[axis], forest.test_starts[axis + 1]
        is_set = forest.unordered[axis] == forest.cell_starts[axis]
        if_left = if_right = 0.0
        for test in range(first, last):
            if_left += wants[test, 1]
        if is_set:
            _fill_losses(forest, work, axis)
        for test in range(first, last):
            if wants[test, 0] + wants[test, 1] == 0:
                continue
            if_right += wants[test, 0]
            if is_set:
                if_left = if_right = np.inf
                for cell in range(forest.cell_starts[axis], forest.cell_starts[axis + 1]):
                    if work.allowed[cell] and _goes_left(forest, test, cell):
                        if_left = min(if_left, work.scratch[cell])
                    elif work.allowed[cell]:
                        if_right = min(if_right, work.scratch[cell])
            score = (max(if_left, 0.0) + _FAINT) * (if_right + _FAINT)
            if score > best:
                best, found = score, (axis, test, if_left <= if_right)
            if_left -= wants[test, 1]
    return found


@inner
def _sum_at_point(forest: Forest, tops: Array, work: Work) -> float:
    total = 0.0
    for node in forest.roots:
        while forest.test[node] != LEAF:
            test = forest.test[node]
            is_left = _goes_left(forest, test, work.point[forest.axis[test]])
            node = forest.left[node] if is_left else forest.right[node]
        total += tops[node]
    work.counts[EFFORT] += 8 * len(forest.roots)
    return total


@inner
def _unsettled_test(forest: Forest, work: Work) -> int:
    for node in forest.roots:
        while forest.test[node] != LEAF:
            test = forest.test[node]
            if work.reach[test] == BOTH:
                return test
            node = forest.left[node] if work.reach[test] == LEFT else forest.right[node]
    return -1
