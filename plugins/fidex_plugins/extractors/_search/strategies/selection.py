"""Choosing, from the pooled rules of one class, a few that cover all its rows."""

import numpy as np

from fidex_plugins._kernels import inner, int64, lean_kernel
from fidex_plugins.extractors._search.kernels.boxes import (
    COLUMN,
    N_COVERED,
    N_RIGHT,
    UNUSED,
    Array,
    Grid,
    count_marks,
    mask_outside,
)

# About how many rows one call of a kernel tests, so that Ctrl-C is soon heard.
_ROWS_A_CALL = 1 << 28


def select(
    grid: Grid,
    rows: Array,
    boxes: Array,
    counts: Array,
    min_fidelity: float,
    selection: str,
    rng: np.random.Generator,
) -> Array:
    """The positions of the chosen boxes. One that misses `min_fidelity` is a last resort."""
    lengths = (boxes[:, :, COLUMN] != UNUSED).sum(axis=1)
    order = np.lexsort((lengths, -counts[:, N_COVERED]))
    if selection == "random":
        order = rng.permutation(order)
    fidelity = counts[order, N_RIGHT] / counts[order, N_COVERED]
    missed = fidelity < min_fidelity
    columns = grid.columns.take(rows, axis=1)
    chosen: list[Array] = []
    for candidates in order[~missed], order[missed][np.argsort(-fidelity[missed], kind="stable")]:
        if selection == "greedy" and not chosen:
            picked, left = _greedy_cover(columns, boxes, candidates, counts[candidates, N_RIGHT])
        else:
            picked, left = _cover_in_order(columns, boxes, candidates)
        if selection == "greedy":
            picked = picked[_needed(columns, boxes, picked)]
        chosen.append(picked)
        columns = left
        if not columns.shape[1]:
            break
    return np.concatenate(chosen)


def _cover_in_order(columns: Array, boxes: Array, candidates: Array) -> tuple[Array, Array]:
    """Take each candidate that covers a new row. Also returns the rows left uncovered."""
    taken, start = np.zeros(len(candidates), dtype=bool), 0
    is_open = np.ones(columns.shape[1], dtype=np.uint8)
    while start < len(candidates) and len(is_open):
        stop = start + min(start + 64, _ROWS_A_CALL // len(is_open) + 1)
        _take_in_order(
            columns, boxes, candidates[start:stop], is_open, is_open.copy(), taken[start:stop]
        )
        columns, is_open = _without_covered(columns, is_open, len(is_open) // 2)
        start = stop
    return candidates[taken], _without_covered(columns, is_open, len(is_open))[0]


def _greedy_cover(
    columns: Array, boxes: Array, candidates: Array, gains: Array
) -> tuple[Array, Array]:
    """Keep taking the candidate that covers most new rows; on a tie, the earlier one."""
    count = len(candidates)
    heap = np.sort(gains * count + np.arange(count)[::-1])[::-1].copy()
    picked, n_picked = np.empty(count, dtype=np.int64), 0
    is_open = np.ones(columns.shape[1], dtype=np.uint8)
    while count and heap[0] >= count and len(is_open):
        n_picked += _take_best(
            columns, boxes, candidates, heap, is_open, is_open.copy(), picked[n_picked:]
        )
        columns, is_open = _without_covered(columns, is_open, len(is_open) // 2)
    return picked[:n_picked], _without_covered(columns, is_open, len(is_open))[0]


def _without_covered(columns: Array, is_open: Array, if_at_most: int) -> tuple[Array, Array]:
    left = is_open.nonzero()[0]
    if len(left) > if_at_most:
        return columns, is_open
    return columns.take(left, axis=1), is_open[left]


def _needed(columns: Array, boxes: Array, picked: Array) -> Array:
    needed, n_rows = np.ones(len(picked), dtype=bool), columns.shape[1]
    _drop_redundant(
        columns, boxes, picked, np.zeros(n_rows, np.int32), np.empty(n_rows, np.uint8), needed
    )
    return needed


@inner
def _new_rows(columns: Array, box: Array, is_open: Array, marks: Array) -> int:
    for i in range(len(marks)):
        marks[i] = is_open[i]
    mask_outside(columns, box, int64(0), marks)
    return count_marks(marks, int64(1))


@lean_kernel
def _take_in_order(
    columns: Array, boxes: Array, candidates: Array, is_open: Array, marks: Array, taken: Array
) -> None:
    for k in range(len(candidates)):
        if _new_rows(columns, boxes[candidates[k]], is_open, marks):
            taken[k] = True
            for i in range(len(marks)):
                is_open[i] -= marks[i]


@lean_kernel
def _take_best(
    columns: Array,
    boxes: Array,
    candidates: Array,
    heap: Array,
    is_open: Array,
    marks: Array,
    picked: Array,
) -> int:
    """Lazy greedy: a gain only falls, so only the top of the heap needs recounting."""
    count, n_picked, n_open = len(heap), 0, count_marks(is_open, int64(1))
    for _ in range(_ROWS_A_CALL // len(is_open) + 1):
        known, rank = divmod(heap[0], count)
        if known == 0 or n_open == 0 or 2 * n_open <= len(is_open) > 512:
            break
        candidate = candidates[count - 1 - rank]
        gain = _new_rows(columns, boxes[candidate], is_open, marks)
        if gain == known:
            picked[n_picked] = candidate
            n_picked, n_open, gain = n_picked + 1, n_open - gain, 0
            for i in range(len(marks)):
                is_open[i] -= marks[i]
        key, place = gain * count + rank, 0
        while 2 * place + 1 < count:
            child = 2 * place + 1
            child += child + 1 < count and heap[child + 1] > heap[child]
            if heap[child] < key:
                break
            heap[place], place = heap[child], child
        heap[place] = key
    return n_picked


@lean_kernel
def _drop_redundant(
    columns: Array, boxes: Array, picked: Array, times: Array, marks: Array, needed: Array
) -> None:
    for turn in range(2 * len(picked)):
        # First count how often each row is covered, then go back from the last rule taken.
        k = min(turn, 2 * len(picked) - 1 - turn)
        for i in range(len(marks)):
            marks[i] = 1
        mask_outside(columns, boxes[picked[k]], int64(0), marks)
        change = 1
        if turn >= len(picked):
            alone = False
            for i in range(len(marks)):
                alone |= (marks[i] == 1) & (times[i] == 1)
            needed[k], change = alone, 0 if alone else -1
        for i in range(len(marks)):
            times[i] += np.int32(change) * marks[i]
