"""Choosing, from the pooled rules of one class, a few that cover all its rows."""

from concurrent.futures import Executor

import numpy as np

from fidex_plugins._kernels import int64, kernel
from fidex_plugins.search.kernels.bitsets import (
    BitsetIndex,
    W,
    load_words,
    lowest_bit,
    settle,
    with_scratch,
)
from fidex_plugins.search.kernels.boxes import COLUMN, UNUSED, Array, size_of, zeros
from fidex_plugins.search.strategies.problem import Problem

# A row that more rules cover lists only the widest of them: one of those is nearly always taken.
# That is as many as these entries allow, within these limits.
_ENTRIES, _FEWEST_LISTED, _MOST_LISTED = 1 << 18, 24, 64
# Rows are listed in parts of about this much work, for the threads and so that Ctrl-C is heard.
_WORDS_A_CALL = 1 << 22


def select(
    problem: Problem, label: int, boxes: Array, counts: Array, selection: str, workers: Executor
) -> Array:
    """The boxes chosen to cover a class. One that misses `min_fidelity` is a last resort."""
    bitsets, rows = problem.bitsets, np.flatnonzero(problem.grid.labels == label)
    first, (right, covered) = distinct(boxes), counts.T
    lengths = (boxes[first, :, COLUMN] != UNUSED).sum(axis=1)
    order = first[np.lexsort((lengths, -covered[first]))]
    if selection == "random":
        order = np.random.default_rng([problem.random_state, label]).permutation(order)
    fidelity = right[order] / covered[order]
    missed = fidelity < problem.min_fidelity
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
            taken = listed(bitsets, rows[is_covered], boxes[picked], _FEWEST_LISTED, workers)
            picked = picked[_needed(taken, np.argsort(-taken[:, 0]), len(picked))]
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
    for k, box in enumerate(boxes):
        for w in range(len(inside)):
            inside[w] = is_open[w]
        for t in range(size_of(box)):
            load_words(bitsets, box, t, start, stop)
            inside &= bitsets.maybe[t, start:stop]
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
    sizes, gains = zeros(len(lists)), zeros(n_boxes + 1)  # a covered row's size becomes 0
    for row, own in enumerate(lists):
        while sizes[row] < len(own) and own[sizes[row]] != UNUSED:
            gains[own[sizes[row]]] += 1
            sizes[row] += 1
    # The rows of one box after another, each written from its end back to its start.
    starts, members = gains.cumsum(), np.empty(gains.sum(), np.int32)
    for row in range(len(lists)):
        for place in range(sizes[row]):
            starts[lists[row, place]] -= 1
            members[starts[lists[row, place]]] = row
    picked, count, best = zeros(n_boxes), 0, gains.argmax()
    while gains[best]:
        for row in members[starts[best] : starts[best + 1]]:
            for place in range(sizes[row]):
                gains[lists[row, place]] -= 1
            sizes[row] = 0
        picked[count], count, best = best, count + 1, gains.argmax()
    return picked[:count]


@kernel
def _needed(lists: Array, order: Array, n_boxes: int) -> Array:
    """From the last box back, drop each whose rows all list another that is still kept.

    Only its first box may be left to a row, so the rows come in falling `order` of those.
    """
    is_needed = np.zeros(n_boxes, np.bool_)
    for row in order:
        is_served = False
        for k in lists[row]:
            is_served |= k != UNUSED and is_needed[k]
        is_needed[lists[row, 0]] |= not is_served
    return is_needed
