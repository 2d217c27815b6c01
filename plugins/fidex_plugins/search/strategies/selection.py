"""Choosing, from the pooled rules of one class, a few that cover all its rows."""

from concurrent.futures import Executor

import numpy as np

from fidex_plugins._kernels import inner, int64, lean_kernel
from fidex_plugins.search.kernels.bitsets import (
    BitsetIndex,
    W,
    bit_set,
    both,
    keep,
    load_words,
    lowest_bit,
    settle,
)
from fidex_plugins.search.kernels.boxes import (
    COLUMN,
    N_COVERED,
    N_RIGHT,
    UNUSED,
    Array,
    size_of,
)

# A row that more rules cover lists only the widest of them: one of those is nearly always taken.
# That is as many as these entries allow, within these limits.
_ENTRIES, _FEWEST_LISTED, _MOST_LISTED = 1 << 18, 24, 64
# Rows are listed in parts of about this much work, for the threads and so that Ctrl-C is heard.
_WORDS_A_CALL = 1 << 22


def select(
    bitsets: BitsetIndex,
    is_own: Array,
    boxes: Array,
    counts: Array,
    min_fidelity: float,
    selection: str,
    rng: np.random.Generator,
    workers: Executor,
) -> Array:
    """The positions of the chosen boxes. One that misses `min_fidelity` is a last resort."""
    lengths = (boxes[:, :, COLUMN] != UNUSED).sum(axis=1)
    order = np.lexsort((lengths, -counts[:, N_COVERED]))
    if selection == "random":
        order = rng.permutation(order)
    fidelity = counts[order, N_RIGHT] / counts[order, N_COVERED]
    missed = fidelity < min_fidelity
    rows, chosen = np.flatnonzero(is_own), list[Array]()
    most = min(max(_ENTRIES // len(rows), _FEWEST_LISTED), _MOST_LISTED, len(boxes))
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
    return np.concatenate(chosen)


def listed(bitsets: BitsetIndex, rows: Array, boxes: Array, most: int, workers: Executor) -> Array:
    """For each of these rising `rows`, the first `most` boxes that cover it, padded with UNUSED."""
    lists = np.full((len(rows), most), UNUSED, dtype=np.int32)
    places = np.full(bitsets.columns.shape[1], UNUSED, dtype=np.int32)
    places[rows] = np.arange(len(rows))
    is_open, sizes = bit_set(places >= 0), np.zeros(len(rows), dtype=np.int32)
    step = max(_WORDS_A_CALL // max(boxes.shape[0] * boxes.shape[1], 1), 256)

    def fill(start: int) -> None:
        _list(
            bitsets.for_boxes(boxes.shape[1]),
            boxes,
            start,
            min(start + step, len(is_open)),
            is_open,
            places,
            lists,
            sizes,
        )

    starts = range(0, len(is_open), step)
    list((workers.map if len(starts) > 1 else map)(fill, starts))
    return lists


def greedy_cover(lists: Array, n_boxes: int) -> Array:
    """Keep taking the box that most uncovered rows list; on a tie, the earlier one."""
    starts, members = _rows_of_boxes(lists, n_boxes)
    is_open, picked = np.ones(len(lists), dtype=bool), np.empty(n_boxes, dtype=np.int64)
    return picked[: _take_greedily(lists, starts, members, is_open, np.diff(starts), picked)]


def _needed(lists: Array, n_boxes: int) -> Array:
    """From the last box back, drop each whose rows all list another that is still kept."""
    starts, members = _rows_of_boxes(lists, n_boxes)
    times, is_needed = np.bincount(members, minlength=len(lists)), np.ones(n_boxes, dtype=bool)
    alone = np.zeros(n_boxes + 1, dtype=bool)
    alone[lists[times == 1, 0]] = True
    for k in np.flatnonzero(~alone[:-1])[::-1].tolist():
        rows = members[starts[k] : starts[k + 1]]
        if (times[rows] > 1).all():
            times[rows], is_needed[k] = times[rows] - 1, False
    return is_needed


def _rows_of_boxes(lists: Array, n_boxes: int) -> tuple[Array, Array]:
    """The rows that list each box, one box after another, and where those of each start."""
    starts, members = np.zeros(n_boxes + 2, dtype=np.int64), np.empty(lists.size, dtype=np.int32)
    _invert(lists, starts, members)
    return starts[:-1], members[: starts[-1]]


@lean_kernel
def _list(
    bitsets: BitsetIndex,
    boxes: Array,
    start: int,
    stop: int,
    is_open: Array,
    places: Array,
    lists: Array,
    sizes: Array,
) -> None:
    inside = bitsets.inside
    for k in range(len(boxes)):
        box = boxes[k]
        both(is_open[start:stop], is_open[start:stop], inside[start:stop])
        for t in range(size_of(box)):
            load_words(bitsets, box, t, start, stop)
            keep(inside[start:stop], bitsets.maybe[t, start:stop])
        settle(bitsets, box, int64(UNUSED), start, stop)
        for w in range(start, stop):
            word = inside[w]
            while word:
                bit = lowest_bit(word)
                word &= word - W(1)
                place = places[w * 64 + bit]
                lists[place, sizes[place]] = k
                sizes[place] += 1
                is_open[w] ^= W(sizes[place] == lists.shape[1]) << W(bit)


@lean_kernel
def _invert(lists: Array, starts: Array, members: Array) -> None:
    """Count each box's rows two places on, so that writing them leaves `starts` as it should be."""
    for is_writing in range(2):
        for row in range(len(lists)):
            for k in lists[row]:
                if k == UNUSED:
                    break
                if is_writing:
                    members[starts[k + 1]] = row
                starts[k + 2 - is_writing] += 1
        for k in range(2, len(starts) * (1 - is_writing)):
            starts[k] += starts[k - 1]


@lean_kernel
def _take_greedily(
    lists: Array, starts: Array, members: Array, is_open: Array, gains: Array, picked: Array
) -> int:
    for count in range(len(gains)):
        best = picked[count] = _first_highest(gains)
        if best == UNUSED:
            return count
        for row in members[starts[best] : starts[best + 1]]:
            for k in lists[row, : lists.shape[1] * is_open[row]]:
                if k == UNUSED:
                    break
                gains[k] -= 1
            is_open[row] = False
    return len(gains)


@inner
def _first_highest(gains: Array) -> int:
    highest, place = 0, 0
    for k in range(len(gains)):
        highest = max(highest, gains[k])
    while highest and gains[place] != highest:
        place += 1
    return place if highest else UNUSED
