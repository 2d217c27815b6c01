"""Shapley values of a sum of trees, leaf by leaf.

At a leaf, a row's *pattern* has a bit for each player on the path whose tests it fails. Rows of one
pattern are worked out once, as in "From Decision Trees to Boolean Logic: A Fast and Unified SHAP
Algorithm". Only patterns that occur are paired, so a deep leaf needs no table of 2^depth.
"""

from math import comb
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fidex_plugins._kernels import kernel

Array = Any
# The most players on a path, and the most paths to a node on average, as nodes may share a child.
_SLOTS, _VISITS = 62, 30
# The share of orders in which a player comes after `a` given others, and before `b` more.
_ORDERS = np.fromfunction(
    np.vectorize(lambda a, b: 1 / ((a + b + 1) * comb(int(a + b), int(a)))), (_SLOTS + 1,) * 2
)


@kernel
def add_trees(nodes: Any, tests: Any, cells: Array, sums: Array, found: Any) -> bool:
    """`cells` is features × rows: one for each of the `sums` to explain, and then the background.

    Adds to the effects (players × rows), to the steps that they take at each cut (cuts × rows), and
    to the background's mean sums. False if the trees are too tangled for that.
    """
    (roots, left, right, values, players, ranks, starts), (effects, steps, base) = nodes, found
    count, visits = len(sums), _VISITS * len(players)
    table = np.full(4 << int(np.log2(cells.shape[1])), -1, np.int32)
    # Each line of a path holds a player, and the ranks of the cuts that it must lie between.
    start = np.zeros(cells.shape[1], np.int64), np.empty((0, 3), np.int64)
    stack = [(root, *start) for root in roots]
    while stack:
        node, patterns, path = stack.pop()
        player, visits = players[node], visits - 1
        if player >= 0:
            if player not in path[:, 0]:
                path = np.vstack(
                    (path, np.array([[player, starts[player], starts[player + 1] - 1]]))
                )
            if len(path) > _SLOTS or visits < 0:
                return False
            slot, goes_left = int(np.argmax(path[:, 0] == player)), _goes_left(tests, node, cells)
            for child, is_left in (left[node], True), (right[node], False):
                below, narrower = patterns | (goes_left != is_left) << slot, path.copy()
                narrower[slot, 1 + is_left] = min(max(ranks[node], path[slot, 1]), path[slot, 2])
                if narrower[slot, 1] < narrower[slot, 2] or not (below >> slot & 1).all():
                    stack.append((child, below, narrower))
        elif values[node].any():
            own, of_row = _distinct(patterns[:count], table)
            others, of_other = _distinct(patterns[count:], table)
            shares = np.bincount(of_other) / len(of_other)
            base += shares[others == 0].sum() * values[node]
            (worth, gains), heights = _paired(own, others, shares, len(path)), values[node][sums]
            for slot, (player, low, high) in enumerate(path):
                at_low, at_high, effect = steps[low], steps[high], effects[player]
                has_low, has_high = starts[player] < low < high, low < high < starts[player + 1] - 1
                own_worth, own_gains = worth[slot], gains[slot]
                for i in range(count):
                    k, height = of_row[i], heights[i]
                    step = own_worth[k] * height
                    effect[i] += own_gains[k] * height
                    if has_low:
                        at_low[i] += step
                    if has_high:
                        at_high[i] -= step
    return True


@kernel
def _goes_left(tests: Any, node: int, cells: Array) -> Array:
    columns, cuts, missing_left, category_set, set_starts, sets = tests
    own, gap, chosen = cells[columns[node]], missing_left[node], category_set[node]
    if chosen < 0:
        return ~(own > cuts[node]) if gap else own <= cuts[node]
    flags = sets[set_starts[chosen] : set_starts[chosen + 1]]
    return np.array([gap if np.isnan(x) else flags[min(int(x), len(flags) - 1)] for x in own])


@kernel
def _paired(own: Array, others: Array, shares: Array, depth: int) -> tuple[Array, Array]:
    """Slots × own patterns: what passing a player's tests is worth, and the player's effect.

    No mixture gets past a player that both fail. Another value of it would, if it is the only one.
    """
    worth, gains = np.zeros((2, depth, len(own)))
    # For 64 others at a time, a bit for each that fails a slot; and last for each that exists.
    failing, counts = np.zeros((len(others) // 64 + 1, depth + 1), np.int64), np.zeros_like(others)
    for other, theirs in enumerate(others):
        for slot in range(depth + 1):
            failing[other >> 6, slot] |= ((theirs | 1 << depth) >> slot & 1) << (other & 63)
            counts[other] += theirs >> slot & 1
    for k, mine in enumerate(own):
        if_mine = if_neither = 0.0
        for word in range(len(failing)):
            once, twice, a, slots = 0, 0, 0, mine
            while slots:
                bits, slots, a = failing[word, trailing_zeros(slots)], slots & (slots - 1), a + 1
                once, twice = once | bits, twice | once & bits
            one, none = once & ~twice, failing[word, depth] & ~once
            while one:
                other, one = 64 * word + trailing_zeros(one), one & (one - 1)
                slot = trailing_zeros(mine & others[other])
                worth[slot, k] += shares[other] * _ORDERS[a - 1, counts[other] - 1]
            while none:
                other, none = 64 * word + trailing_zeros(none), none & (none - 1)
                share, b, slots = shares[other], counts[other], others[other]
                gain, neither = share * _ORDERS[a, b - 1], share * _ORDERS[a, b]
                if_mine, if_neither = if_mine + share * _ORDERS[a - 1, b], if_neither + neither
                while slots:
                    slot, slots = trailing_zeros(slots), slots & (slots - 1)
                    gains[slot, k] += gain
                    worth[slot, k] += gain - neither
        for slot in range(depth):
            worth[slot, k] += if_mine if mine >> slot & 1 else if_neither
            gains[slot, k] -= if_mine * (mine >> slot & 1)
    return worth, gains


@kernel
def _distinct(patterns: Array, table: Array) -> tuple[Array, Array]:
    """The distinct patterns, and which each row has. The hash `table` is all -1."""
    found, places = np.empty((2, len(patterns)), np.int64)
    of_row, count, mask = np.empty(len(patterns), np.uint32), 0, np.uint64(len(table) - 1)
    for i, pattern in enumerate(patterns):
        place = np.uint64(pattern * 0x1E3779B97F4A7C15 >> 32) & mask
        while table[place] >= 0 and found[np.uint32(table[place])] != pattern:
            place = place + np.uint64(1) & mask
        if table[place] < 0:
            table[place], found[count], places[count] = count, pattern, place
            count += 1
        of_row[i] = table[place]
    table[places[:count]] = -1
    return found[:count], of_row


@kernel
def spans_of(cuts: Array, steps: Array, cells: Array, effects: Array, tiny: float) -> Array:
    """For one player, the nearest of its `cuts` on each side of a row at which its effect turns."""
    spans = np.empty((len(cells), 2))
    for i in range(len(cells)):
        for side, way in enumerate((-1, 1)):
            k, push = np.searchsorted(cuts[1:-1], cells[i]) + side, abs(effects[i])
            up = way * np.sign(effects[i])
            while 0 < k < len(cuts) - 1 and push + up * steps[k, i] > tiny:
                k, push = k + way, push + up * steps[k, i]
            spans[i, side] = cuts[k]
    return spans
