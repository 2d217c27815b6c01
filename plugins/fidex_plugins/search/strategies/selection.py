"""Choosing, from the pooled rules of one class, a few that cover all its rows."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fidex_plugins._kernels import int64, kernel
from fidex_plugins.search.kernels.bitsets import (
    BitsetIndex,
    W,
    both,
    keep,
    load_words,
    lowest_bit,
    settle,
    with_scratch,
)
from fidex_plugins.search.kernels.boxes import (
    COLUMN,
    N_COVERED,
    N_RIGHT,
    UNUSED,
    Array,
    size_of,
    zeros,
)

# A row that more rules cover lists only the widest of them: one of those is nearly always taken.
# That is as many as these entries allow, within these limits.
_ENTRIES, _FEWEST_LISTED, _MOST_LISTED = 1 << 18, 24, 64
# Rows are listed in parts of about this much work, for the threads and so that Ctrl-C is heard.
_WORDS_A_CALL = 1 << 22


def select(
    bitsets: BitsetIndex,
    rows: Array,
    boxes: Array,
    counts: Array,
    min_fidelity: float,
    selection: str,
    seed: Sequence[int],
    workers: Executor,
) -> Array:
    """The boxes chosen to cover `rows`. One that misses `min_fidelity` is a last resort."""
    first = distinct(boxes)
    lengths = (boxes[first, :, COLUMN] != UNUSED).sum(axis=1)
    order = first[np.lexsort((lengths, -counts[first, N_COVERED]))]
    if selection == "random":
        order = np.random.default_rng(seed).permutation(order)
    fidelity = counts[order, N_RIGHT] / counts[order, N_COVERED]
    missed = fidelity < min_fidelity
    chosen: list[Array] = []
    most = min(max(_ENTRIES // len(rows), _FEWEST_LISTED), _MOST_LISTED, len(order))
    for candidates in order[~missed], order[missed][np.argsort(-fidelity[missed], kind="stable")]:
        is_greedy = selection == "greedy" and not chosen
        lists = listed(bitsets, rows, boxes[candidates], most if is_greedy else 1, workers)
        is_covered = lists[:, 0] != UNUSED
        if is_greedy:
            picked = candidates[greedy_cover(lists, len(candidates))]
        else:
            picked = candidates[np.unique(lists[is_covered, 0])]
        if selection == "greedy":
            taken = listed(bitsets, rows, boxes[picked], _FEWEST_LISTED, workers)
            picked = picked[_needed(taken, len(picked))]
        chosen.append(picked)
        rows = rows[~is_covered]
        if not len(rows):
            break
    return boxes[np.concatenate(chosen)]


def distinct(boxes: Array) -> Array:
    """The position of the first of each set of equal boxes, in order."""
    keys = boxes.reshape(len(boxes), -1).view(f"V{boxes[0].nbytes}").ravel().tolist()
    return np.sort([*dict(zip(reversed(keys), reversed(range(len(keys))), strict=True)).values()])


def listed(bitsets: BitsetIndex, rows: Array, boxes: Array, most: int, workers: Executor) -> Array:
    """For each of these rising `rows`, the first `most` boxes that cover it, padded with UNUSED."""
    lists = np.full((len(rows), most), UNUSED, dtype=np.int32)
    step = 64 * max(_WORDS_A_CALL // max(boxes.shape[0] * boxes.shape[1], 1), 256)

    def fill(start: int) -> None:
        part = slice(*rows.searchsorted([start, start + step]))
        if part.start < part.stop:
            _list(bitsets, boxes, rows[part], lists[part])

    starts = range(0, bitsets.columns.shape[1], step)
    list((workers.map if len(starts) > 1 else map)(fill, starts))
    return lists


@kernel
def _list(shared: BitsetIndex, boxes: Array, rows: Array, lists: Array) -> None:
    bitsets, start, stop = with_scratch(shared, boxes.shape[1]), rows[0] >> 6, (rows[-1] >> 6) + 1
    inside, is_open = bitsets.inside[start:stop], np.zeros(stop - start, W)
    places, sizes = zeros(64 * len(is_open)), zeros(len(rows))
    for place in range(len(rows)):
        row = rows[place] - 64 * start
        places[row] = place
        is_open[row >> 6] |= W(1) << W(row & 63)
    for k in range(len(boxes)):
        box = boxes[k]
        both(is_open, is_open, inside)
        for t in range(size_of(box)):
            load_words(bitsets, box, t, start, stop)
            keep(inside, bitsets.maybe[t, start:stop])
        settle(bitsets, box, int64(UNUSED), start, stop)
        for w in range(len(inside)):
            word = inside[w]
            while word:
                bit = lowest_bit(word)
                word &= word - W(1)
                place = places[w * 64 + bit]
                lists[place, sizes[place]] = k
                sizes[place] += 1
                is_open[w] ^= W(sizes[place] == lists.shape[1]) << W(bit)


@kernel
def greedy_cover(lists: Array, n_boxes: int) -> Array:
    """Keep taking the box that most uncovered rows list; on a tie, the earlier one."""
    starts, members = _rows_of_boxes(lists, n_boxes)
    is_covered, gains, picked, count = zeros(len(lists)), zeros(n_boxes), zeros(n_boxes), 0
    for k in range(n_boxes):
        gains[k] = starts[k + 1] - starts[k]
    while count < n_boxes:
        best = gains.argmax()
        if not gains[best]:
            break
        picked[count], count = best, count + 1
        for row in members[starts[best] : starts[best + 1]]:
            for place in range(0 if is_covered[row] else lists.shape[1]):
                if lists[row, place] == UNUSED:
                    break
                gains[lists[row, place]] -= 1
            is_covered[row] = True
    return picked[:count]


@kernel
def _needed(lists: Array, n_boxes: int) -> Array:
    """From the last box back, drop each whose rows all list another that is still kept."""
    starts, members = _rows_of_boxes(lists, n_boxes)
    times, is_needed = zeros(len(lists)), np.zeros(n_boxes, np.bool_)
    for row in members:
        times[row] += 1
    for k in range(n_boxes - 1, -1, -1):
        for row in members[starts[k] : starts[k + 1]]:
            is_needed[k] |= times[row] == 1
        for row in members[starts[k] : starts[k + 1]]:
            times[row] -= not is_needed[k]
    return is_needed


@kernel
def _rows_of_boxes(lists: Array, n_boxes: int) -> tuple[Array, Array]:
    """Where the rows of each box start, and the rows that list each, one box after another."""
    starts, members = zeros(n_boxes + 2), np.empty(lists.size, np.int32)
    # Rows are counted two places on, so that writing them leaves `starts` as it should be.
    for is_writing in range(2):
        for row in range(len(lists)):
            for place in range(lists.shape[1]):
                k = lists[row, place]
                if k == UNUSED:
                    break
                if is_writing:
                    members[starts[k + 1]] = row
                starts[k + 2 - is_writing] += 1
        for box in range(2, len(starts) * (1 - is_writing)):
            starts[box] += starts[box - 1]
    return starts, members[: starts[-1]]
