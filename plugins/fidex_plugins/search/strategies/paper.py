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
    COLUMN,
    KIND,
    N_COVERED,
    N_RIGHT,
    SKIPPED,
    UNUSED,
    VALUE,
    Array,
    Grid,
    Seeds,
    clear,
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
from fidex_plugins.search.kernels.histograms import (
    Index,
    add_rows,
    fill_commonest,
    insert_by_rank,
)
from fidex_plugins.search.strategies.problem import Problem, Targets

# One number counts rows in its low half, and wrong rows, those of other classes, in its high half.
_ROW, _WRONG_ROW, _LOW_HALF = 1, (1 << 32) + 1, (1 << 32) - 1
_NO_TEST = -1
# A waiting node: its range of members, its depth, and the rows that its parent covers.
_START, _STOP, _DEPTH, _PARENT_SIZE = range(4)


class _Choices(NamedTuple):
    """The best next step so far, for each seed or for each bin of one column."""

    fidelity: Array
    size: Array
    test: Array  # (column * 4 + kind) << 32 | value


class _Work(NamedTuple):
    rows: Array
    histogram: Array
    root: Array  # the histogram of all rows, and its total
    root_total: int
    stack: Array  # the waiting nodes
    path: Array
    of_seed: _Choices
    of_bin: _Choices
    order: Array
    ranks: Array
    boxes: Array  # these two: the best so far, for each seed
    counts: Array


@kernel
def explain_seeds(problem: Problem, label: int, seeds: Seeds, retry: bool) -> tuple[Array, Array]:
    """A box for each seed, and its counts: rows of the class, and all rows.

    With `retry`, a seed that misses the fidelity is tried again on easier terms.
    """
    grid, index, _, _, _, targets, _ = problem
    count, n_slots = len(seeds.lows), len(index.last_bins)
    rows, root = np.empty(len(grid.labels), np.uint32), zeros(n_slots)
    for row in range(len(rows)):
        rows[row] = row
    n_bins = 0
    for top in grid.tops:
        n_bins = max(n_bins, top + 1)
    work = _Work(
        rows,
        zeros(n_slots),
        root,
        _add_rows(grid, index, label, rows, root, int64(0), int64(1)),
        np.empty((count + 1, 4), np.int64),
        np.empty((targets.iterations + 1, 3), np.int64),
        _Choices(np.empty(count), zeros(count), zeros(count)),
        _Choices(np.empty(n_bins), zeros(n_bins), zeros(n_bins)),
        zeros(32),
        np.empty(32),
        empty_boxes(count, min(targets.iterations, 2 * len(grid.columns)) + 1),
        np.full((count, 2), UNUSED, np.int64),
    )
    left, may_fall = zeros(count), count < 0  # a literal False would compile the walk twice
    while True:
        n_left = 0
        for s in range(count):
            if _reached(work.counts[s]) < targets.fidelity:
                left[n_left], n_left = s, n_left + 1
        if n_left:
            _walk(problem, label, seeds, left[:n_left], targets, may_fall, work)
        if may_fall or not retry or not n_left:
            return work.boxes, work.counts
        # Next go without dropout, then with half the covering, and last let the fidelity fall.
        has_dropout = targets.feature_dropout > 0 or targets.hyperplane_dropout > 0
        may_fall = not has_dropout and targets.covering == 1
        covering = targets.covering if has_dropout or may_fall else targets.covering // 2
        targets = Targets(covering, targets.iterations, targets.fidelity, 0.0, 0.0)


@inner
def _reached(counts: Array) -> float:
    return -1.0 if counts[N_COVERED] == UNUSED else counts[N_RIGHT] / counts[N_COVERED]


@inner
def _wrong_first(grid: Grid, label: int, rows: Array) -> int:
    """Move the wrong rows to the front, and count them."""
    wrong = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[wrong] = rows[wrong], row
        wrong += grid.labels[row] != label
    return wrong


@inner
def _add_rows(
    grid: Grid, index: Index, label: int, rows: Array, histogram: Array, total: int, sign: int
) -> int:
    """Add rows to a histogram of this total, or take them out, and return its new total."""
    wrong = _wrong_first(grid, label, rows)
    add_rows(index, histogram, rows[:wrong], sign * _WRONG_ROW)
    add_rows(index, histogram, rows[wrong:], sign * _ROW)
    total += sign * ((wrong << 32) + len(rows))
    fill_commonest(index, histogram, total)
    return total


@inner
def _count_undropped(
    grid: Grid, index: Index, label: int, rows: Array, histogram: Array, key: int, dropout: float
) -> int:
    """Count the rows for the features that do not drop out, and return the total."""
    wrong = _wrong_first(grid, label, rows)
    for c in range(len(grid.columns)):
        if not is_dropped(key, -1 - grid.features[c], dropout):
            bins, counts = grid.columns[c], histogram[index.slot_starts[c] :]
            for bin_ in range(grid.tops[c] + 1):
                counts[bin_] = 0
            for row in rows[:wrong]:
                counts[bins[row]] += _WRONG_ROW
            for row in rows[wrong:]:
                counts[bins[row]] += _ROW
    return (wrong << 32) + len(rows)


@inner
def _walk(
    problem: Problem,
    label: int,
    seeds: Seeds,
    left: Array,
    targets: Targets,
    may_fall: bool,
    work: _Work,
) -> None:
    """Search for the seeds `left`, which are sorted so that those at one node are adjacent."""
    grid, index, _, _, _, _, random_state = problem
    stack, path, root_total = work.stack, work.path, work.root_total
    fidelities, sizes, tests = work.of_seed
    n_rows, n_seeds = len(work.rows), len(left)
    # With dropout each row draws its own luck, so it walks alone.
    alone = targets.feature_dropout > 0 or targets.hyperplane_dropout > 0
    dropout = targets.feature_dropout
    few_stay = (1 - dropout) * grid.columns.size < len(index.entries) / 2
    pending, counted_depth, total = n_seeds if alone else 1, 0, root_total
    for m in range(n_seeds):
        s = left[m]
        tests[s], sizes[s], fidelities[s] = _NO_TEST, n_rows, 1 - (root_total >> 32) / n_rows
        stack[m, _START], stack[m, _STOP] = m, m + 1 if alone else n_seeds
        stack[m, _DEPTH], stack[m, _PARENT_SIZE] = 0, n_rows

    while pending:
        pending -= 1
        start, stop, depth = stack[pending, _START], stack[pending, _STOP], stack[pending, _DEPTH]
        members, rows = left[start:stop], work.rows[: stack[pending, _PARENT_SIZE]]
        test, size = tests[members[0]], sizes[members[0]]
        right = int(fidelities[members[0]] * size + 0.5)
        column, kind, value = _unpacked(test)
        path[depth, COLUMN], path[depth, KIND], path[depth, VALUE] = column, kind, value
        goes_on = 0 < right / size < targets.fidelity and depth < targets.iterations

        for s in members:
            tests[s], sizes[s] = _NO_TEST, n_rows + 1
            fidelities[s] = 0.0 if may_fall else right / size
        if goes_on:
            key = mixed(row_key(random_state, seeds.lows[members[0]]), depth) if alone else 0
            if test != _NO_TEST:
                move_to_front(rows, grid.columns[column], kind, value)
            histogram, kept = work.histogram, rows[:size]
            if size == n_rows:
                histogram, total = work.root, root_total
            elif few_stay:
                total = _count_undropped(grid, index, label, kept, histogram, key, dropout)
            elif 2 * size > len(rows) and (len(rows) == n_rows or counted_depth == depth - 1):
                # The parent's histogram is at hand, and fewer rows leave it than stay.
                if len(rows) == n_rows:
                    total = root_total
                    for slot in range(len(histogram)):
                        histogram[slot] = work.root[slot]
                total = _add_rows(grid, index, label, rows[size:], histogram, total, int64(-1))
            else:
                for slot in range(len(histogram)):
                    histogram[slot] = 0
                total = _add_rows(grid, index, label, kept, histogram, int64(0), int64(1))
            counted_depth = depth
            _choose(grid, index, histogram, total, seeds, members, targets, key, work)
            for s in members:
                tests[s] = _centred(grid, index, histogram, seeds, s, tests[s])
            _sort_by(members, tests)

        first = 0
        for m in range(len(members)):
            s = members[m]
            if tests[s] == _NO_TEST:
                sizes[s], fidelities[s] = size, right / size
            if tests[s] == _NO_TEST and not (alone and goes_on):
                if right / size > _reached(work.counts[s]):
                    work.counts[s, N_RIGHT], work.counts[s, N_COVERED] = right, size
                    _write(path[1 : depth + 1], work.boxes[s])
                first = m + 1
            elif m + 1 == len(members) or tests[members[m + 1]] != tests[s]:
                stack[pending, _START], stack[pending, _STOP] = start + first, start + m + 1
                stack[pending, _DEPTH], stack[pending, _PARENT_SIZE] = depth + 1, size
                pending += 1
                first = m + 1


@inner
def _write(path: Array, box: Array) -> None:
    clear(box)
    for step in range(len(path)):
        if path[step, COLUMN] != UNUSED:
            tighten(box, path[step, COLUMN], path[step, KIND], path[step, VALUE])


@inner
def _unpacked(test: int) -> tuple[int, int, int]:
    return test >> 34, (test >> 32) & 3, test & _LOW_HALF


@inner
def _sort_by(members: Array, keys: Array) -> None:
    """Shell sort: numba's own sorts take seconds to compile."""
    gap = len(members)
    while gap > 1:
        gap = gap // 3 + 1
        for m in range(gap, len(members)):
            member = members[m]
            while m >= gap and keys[members[m - gap]] > keys[member]:
                members[m] = members[m - gap]
                m -= gap
            members[m] = member


@inner
def _centred(grid: Grid, index: Index, histogram: Array, seeds: Seeds, s: int, test: int) -> int:
    """Of the bounds that keep the same rows and the seed, the middle one."""
    column, kind, value = _unpacked(test)
    if test == _NO_TEST or kind == AMONG:
        return test
    counts, lowest, highest = histogram[index.slot_starts[column] :], value, value
    while kind == AT_MOST and lowest > seeds.highs[s, column] and not counts[lowest]:
        lowest -= 1
    while kind == ABOVE and highest + 1 < seeds.lows[s, column] and not counts[highest + 1]:
        highest += 1
    return test - value + middle_bound(grid.missing_bins[column], lowest, highest)


@inner
def _choose(
    grid: Grid,
    index: Index,
    histogram: Array,
    total: int,
    seeds: Seeds,
    members: Array,
    targets: Targets,
    key: int,
    work: _Work,
) -> None:
    best, best_size, best_test = work.of_seed
    at_bin, size_at_bin, value_at_bin = work.of_bin
    chance = targets.hyperplane_dropout
    for c in range(len(grid.columns)):
        start, top = index.slot_starts[c], grid.tops[c]
        if histogram[index.commonest[c]] == total and len(members) > 1:
            continue
        if is_dropped(key, -1 - grid.features[c], targets.feature_dropout):
            continue
        if grid.is_set[c]:
            counts = histogram[start : start + top + 1]
            _choose_set(c, counts, total, seeds.lows, members, targets, mixed(key, c), work)
            continue
        for kind in range(2):
            # Walk in from one end. Each bin learns the best bound that still keeps it.
            reach, inward = (seeds.highs, -1) if kind == AT_MOST else (seeds.lows, 1)
            end = bin_ = top if kind == AT_MOST else 0
            for s in members:
                end = min(end, reach[s, c]) if kind == AT_MOST else max(end, reach[s, c])
            kept, wrong_before, fidelity, size, value = total, total >> 32, 0.0, 0, 0
            at_bin[bin_], removed_last = 0.0, bin_
            while bin_ != end:
                if histogram[start + bin_]:
                    kept -= histogram[start + bin_]
                    removed_last = bin_
                bin_ += inward
                rows = kept & _LOW_HALF
                if (
                    kept >> 32 < wrong_before
                    and rows >= targets.covering
                    and not is_dropped(key, start + bin_ - kind, chance)
                ):
                    wrong_before = kept >> 32
                    if (rows - wrong_before) / rows > fidelity:
                        fidelity, size = (rows - wrong_before) / rows, rows
                        value = removed_last - 1 + kind
                at_bin[bin_], size_at_bin[bin_], value_at_bin[bin_] = fidelity, size, value
            for s in members:
                bin_ = reach[s, c]
                if at_bin[bin_] > best[s] or (
                    at_bin[bin_] == best[s] > 0 and size_at_bin[bin_] > best_size[s]
                ):
                    best[s], best_size[s] = at_bin[bin_], size_at_bin[bin_]
                    best_test[s] = (c * 4 + (ABOVE if kind else AT_MOST)) << 32 | value_at_bin[bin_]


@inner
def _choose_set(
    c: int,
    counts: Array,
    total: int,
    bins: Array,
    members: Array,
    targets: Targets,
    key: int,
    work: _Work,
) -> None:
    """Try the seed's own category with the first few others, in order of their fidelity."""
    best, best_size, best_test = work.of_seed
    n_present, present = int64(0), 0
    for bin_ in range(len(counts)):
        if counts[bin_]:
            rank = -(counts[bin_] >> 32) / (counts[bin_] & _LOW_HALF)
            insert_by_rank(work.order, work.ranks, n_present, bin_, rank)
            n_present += 1
            present |= 1 << bin_
    for s in members:
        own = int64(bins[s, c])
        if own == SKIPPED:
            continue
        kept, chosen = counts[own], 1 << own
        for place in range(n_present + 1):
            if place and work.order[place - 1] != own:
                kept += counts[work.order[place - 1]]
                chosen |= 1 << work.order[place - 1]
            rows, wrong = kept & _LOW_HALF, kept >> 32
            if wrong == total >> 32 or rows < targets.covering:
                continue
            fidelity = (rows - wrong) / rows
            if (
                fidelity > best[s] or (fidelity == best[s] > 0 and rows > best_size[s])
            ) and not is_dropped(key, chosen, targets.hyperplane_dropout):
                best[s], best_size[s] = fidelity, rows
                best_test[s] = (c * 4 + AMONG) << 32 | shorter_set(chosen, present & ~chosen)
