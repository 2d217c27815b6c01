"""The paper's search: each step takes the cut of highest fidelity, and of those the widest.

Rows whose rules start alike share the work: the search walks a tree whose nodes are unfinished
rules, and one histogram at a node settles the next step of every row that has reached it.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64, kernel
from fidex_plugins.search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    SKIPPED,
    Array,
    Seeds,
    empty_boxes,
    is_dropped,
    middle_bound,
    mixed,
    move_to_front,
    row_key,
    shorter_set,
    tighten,
    zeros,
)
from fidex_plugins.search.kernels.histograms import add_rows, fill_commonest, insert_by_rank
from fidex_plugins.search.strategies.problem import NO_DROPOUT, Problem

# A count holds the right rows in its low half, and the wrong ones in its high half.
_RIGHT, _WRONG, _LOW_HALF = 1, 1 << 32, (1 << 32) - 1
_NO_TEST = -1


class _Steps(NamedTuple):
    """The best next step so far, for each seed or for each bin of one column."""

    fidelity: Array
    kept: Array  # a count
    test: Array  # (column * 4 + kind) << 32 | value


class _Walk(NamedTuple):
    problem: Problem
    seeds: Seeds
    right: Array  # these two: rows, first those of the current node and next those of its parent
    wrong: Array
    root: Array  # the histogram of all rows
    histogram: Array
    of_seed: _Steps
    of_bin: _Steps
    order: Array  # these two: per category
    ranks: Array


def explain_seeds(problem: Problem, label: int, seeds: Seeds) -> tuple[Array, Array]:
    """A box for each seed, and its counts: rows of the class, and all rows.

    A seed that misses the fidelity is tried again on easier terms.
    """
    may_fall = False
    boxes, counts = attempt(problem, label, seeds, may_fall)
    while not may_fall:
        reached = np.divide(*counts.T)
        if not len(left := np.flatnonzero(reached < problem.min_fidelity)):
            break
        if problem.dropout != NO_DROPOUT:
            problem = problem._replace(dropout=NO_DROPOUT)
        elif problem.min_covering > 1:
            problem = problem._replace(min_covering=problem.min_covering // 2)
        else:
            may_fall = True
        found, own = attempt(problem, label, Seeds(seeds.lows[left], seeds.highs[left]), may_fall)
        better = np.divide(*own.T) > reached[left]
        boxes[left[better]], counts[left[better]] = found[better], own[better]
    return boxes, counts


@kernel
def attempt(problem: Problem, label: int, seeds: Seeds, may_fall: bool) -> tuple[Array, Array]:
    """The same on the problem's own terms. If it `may_fall`, a step may lower the fidelity."""
    grid, count, n_slots = problem.grid, len(seeds.lows), len(problem.fine.last_bins)
    rows, root = np.arange(len(grid.labels)).astype(np.uint32), zeros(n_slots)
    n_wrong = move_to_front(rows, grid.labels != label, int64(ABOVE), int64(0))
    right, wrong = rows[n_wrong:], rows[:n_wrong]
    add_rows(problem.fine, root, right, int64(_RIGHT))
    add_rows(problem.fine, root, wrong, int64(_WRONG))
    of_seed, of_bin = _new_steps(count), _new_steps(grid.tops.max() + 1 if len(grid.tops) else 0)
    of_seed.kept[:] = len(right) * _RIGHT + len(wrong) * _WRONG
    ranking = zeros(32), np.empty(32)
    walk = _Walk(problem, seeds, right, wrong, root, zeros(n_slots), of_seed, of_bin, *ranking)
    boxes = empty_boxes(count, min(problem.max_iterations, 2 * len(grid.tops)) + 1)
    path = np.empty((problem.max_iterations + 1, 2), np.int64)
    _descend(walk, np.arange(count), zeros(count), path, may_fall, boxes)
    counts = np.empty((count, 2), np.int64)
    for s, kept in enumerate(of_seed.kept):
        counts[s] = kept & _LOW_HALF, _size(kept)
    return boxes, counts


@kernel
def _new_steps(count: int) -> _Steps:
    return _Steps(np.empty(count), zeros(count), np.full(count, _NO_TEST))


@inner
def _descend(
    walk: _Walk, waiting: Array, depths: Array, path: Array, may_fall: bool, boxes: Array
) -> None:
    """Depth first: take the first seed `waiting` a step further, with all others at its node.

    For each depth down to the current node, `path` holds the test and the count that it kept.
    """
    problem, (fidelities, kept, tests) = walk.problem, walk.of_seed
    # With dropout each row draws its own luck, so it walks alone, and a step may find no test.
    alone, counted = problem.dropout != NO_DROPOUT, int64(0)
    while len(waiting):
        first, count = waiting[0], 1
        depth, test, total = depths[first], tests[first], kept[first]
        for m in range(1, 1 if alone else len(waiting)):
            if depths[waiting[m]] < depth:  # the rest went another way before the last step
                break
            if tests[waiting[m]] == test:
                waiting[m], waiting[count] = waiting[count], waiting[m]
                count += 1
        members, fidelity = waiting[:count], _fidelity(total)
        path[depth, 0], path[depth, 1] = test, total

        is_stuck = depth > 0 and test == _NO_TEST and not alone
        if is_stuck or depth == problem.max_iterations or not 0 < fidelity < problem.min_fidelity:
            for s in members:
                for step in path[: depth + 1, 0]:
                    if step != _NO_TEST:
                        tighten(boxes[s], *_unpacked(step))
            waiting = waiting[count:]
            continue

        key = mixed(row_key(problem.random_state, walk.seeds.lows[first]), depth) if alone else 0
        _count(walk, path[: depth + 1], counted, key)
        counted = total
        for s in members:
            fidelities[s], tests[s] = 0.0 if may_fall else fidelity, _NO_TEST
            depths[s] += 1
        _choose(walk, members, total, key)


@inner
def _size(count: int) -> int:
    return (count & _LOW_HALF) + (count >> 32)


@inner
def _fidelity(count: int) -> float:
    return (count & _LOW_HALF) / _size(count)


@inner
def _unpacked(test: int) -> tuple[int, int, int]:
    return test >> 34, (test >> 32) & 3, test & _LOW_HALF


@inner
def _count(walk: _Walk, path: Array, counted: int, key: int) -> None:
    """Make the histogram of the node at the end of `path`, from one whose total is `counted`."""
    grid, index, histogram = walk.problem.grid, walk.problem.fine, walk.histogram
    (test, total), parent, everything = path[-1], path[max(len(path) - 2, 0), 1], path[0, 1]
    right, wrong = walk.right[: parent & _LOW_HALF], walk.wrong[: parent >> 32]
    n_right, n_wrong, dropout = total & _LOW_HALF, total >> 32, walk.problem.dropout[0]
    if test != _NO_TEST:
        column, kind, value = _unpacked(test)
        move_to_front(right, grid.columns[column], kind, value)
        move_to_front(wrong, grid.columns[column], kind, value)
    if total != everything and (1 - dropout) * grid.columns.size < len(index.entries) / 2:
        # So few features stay that it is quicker to count only those.
        for c, bins in enumerate(grid.columns):
            if not is_dropped(key, -1 - grid.features[c], dropout):
                counts = histogram[index.slot_starts[c] : index.slot_starts[c + 1]]
                counts[:] = 0
                for row in right[:n_right]:
                    counts[bins[row]] += _RIGHT
                for row in wrong[:n_wrong]:
                    counts[bins[row]] += _WRONG
        return
    if 2 * _size(total) > _size(parent) and parent in (counted, everything):
        # The parent's histogram is at hand, and fewer rows leave it than stay.
        for slot in range(len(histogram) if parent == everything else 0):
            histogram[slot] = walk.root[slot]
        right, wrong, sign = right[n_right:], wrong[n_wrong:], -1
    else:
        histogram[:] = 0
        right, wrong, sign = right[:n_right], wrong[:n_wrong], 1
    add_rows(index, histogram, right, sign * _RIGHT)
    add_rows(index, histogram, wrong, sign * _WRONG)
    fill_commonest(index, histogram, total)


@inner
def _choose(walk: _Walk, members: Array, total: int, key: int) -> None:
    """Find the next step of each member, from the histogram of their node."""
    grid, index, histogram = walk.problem.grid, walk.problem.fine, walk.histogram
    (lows, highs), (feature_dropout, cut_dropout) = walk.seeds, walk.problem.dropout
    (best, best_kept, tests), (at_bin, kept_at_bin, value_at_bin) = walk.of_seed, walk.of_bin
    for c in range(len(grid.columns)):
        start, top = index.slot_starts[c], grid.tops[c]
        if histogram[index.commonest[c]] == total and len(members) > 1:
            continue
        if is_dropped(key, -1 - grid.features[c], feature_dropout):
            continue
        if grid.is_set[c]:
            _choose_set(walk, members, c, total, mixed(key, c))
            continue
        for kind in range(2):
            # Walk in from one end. Each bin learns the best bound that still keeps it.
            reach, inward = (highs, -1) if kind == AT_MOST else (lows, 1)
            end = bin_ = removed_last = top if kind == AT_MOST else 0
            for s in members:
                end = min(end, reach[s, c]) if kind == AT_MOST else max(end, reach[s, c])
            kept, wrong_before, step = total, total >> 32, (0.0, 0, 0)
            at_bin[bin_], kept_at_bin[bin_], value_at_bin[bin_] = step
            while bin_ != end:
                if histogram[start + bin_]:
                    kept -= histogram[start + bin_]
                    removed_last = bin_
                bin_ += inward
                sheds = kept >> 32 < wrong_before
                if sheds and not is_dropped(key, start + bin_ - kind, cut_dropout):
                    wrong_before = kept >> 32
                    if _size(kept) >= walk.problem.min_covering and _fidelity(kept) > step[0]:
                        step = _fidelity(kept), kept, removed_last - 1 + kind
                at_bin[bin_], kept_at_bin[bin_], value_at_bin[bin_] = step
            for s in members:
                bin_ = reach[s, c]
                is_tie = at_bin[bin_] == best[s]
                if at_bin[bin_] > best[s] or (is_tie and kept_at_bin[bin_] > best_kept[s]):
                    best[s], best_kept[s] = at_bin[bin_], kept_at_bin[bin_]
                    tests[s] = (c * 4 + kind) << 32 | value_at_bin[bin_]

    # Of the bounds that keep the same rows and the seed, take the middle one.
    for s in members:
        c, kind, value = _unpacked(tests[s])
        if tests[s] != _NO_TEST and kind != AMONG:
            counts, lowest, highest = histogram[index.slot_starts[c] :], value, value
            while kind == AT_MOST and lowest > highs[s, c] and not counts[lowest]:
                lowest -= 1
            while kind == ABOVE and highest + 1 < lows[s, c] and not counts[highest + 1]:
                highest += 1
            tests[s] += middle_bound(grid.missing_bins[c], lowest, highest) - value


@inner
def _choose_set(walk: _Walk, members: Array, c: int, total: int, key: int) -> None:
    """Try the seed's own category with the first few others, in order of their fidelity."""
    problem, order, (best, best_kept, tests) = walk.problem, walk.order, walk.of_seed
    counts = walk.histogram[problem.fine.slot_starts[c] : problem.fine.slot_starts[c + 1]]
    n_present, present = int64(0), 0
    for bin_, count in enumerate(counts):
        if count:
            insert_by_rank(order, walk.ranks, n_present, bin_, _fidelity(count))
            n_present += 1
            present |= 1 << bin_
    for s in members:
        own = int64(walk.seeds.lows[s, c])
        if own == SKIPPED:
            continue
        kept, chosen = counts[own], 1 << own
        for place in range(n_present + 1):
            if place and order[place - 1] != own:
                kept += counts[order[place - 1]]
                chosen |= 1 << order[place - 1]
            if kept >> 32 == total >> 32 or _size(kept) < problem.min_covering:
                continue
            is_better = (_fidelity(kept), kept) > (best[s], best_kept[s])
            if is_better and not is_dropped(key, chosen, problem.dropout[1]):
                best[s], best_kept[s] = _fidelity(kept), kept
                tests[s] = (c * 4 + AMONG) << 32 | shorter_set(chosen, present & ~chosen)
