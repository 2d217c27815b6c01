"""Shapley values of a sum of trees, leaf by leaf.

At a leaf, a row's *pattern* has a bit for each player on the path whose tests it fails. Rows of one
pattern are worked out once, as in "From Decision Trees to Boolean Logic: A Fast and Unified SHAP
Algorithm". Only patterns that occur are paired, so a deep leaf needs no table of 2^depth.
"""

from math import comb
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fidex_plugins._kernels import inlined, kernel

Array = Any
_SLOTS = 62
# The share of orders in which a player comes after `a` given others, and before `b` more.
_ORDERS = np.array(
    [[1 / ((a + b + 1) * comb(a + b, a)) for b in range(_SLOTS + 1)] for a in range(_SLOTS + 1)]
)
# Nodes that share children are walked once for each path to them, up to this many times on average.
_VISITS = 30


class Nodes(NamedTuple):
    """As in `Trees`, with the category sets end to end, and -1 for the `player` of a leaf.

    `cuts[starts[k] : starts[k + 1]]` are those of player `k`, from -inf to inf, or a single one if
    it is no number. `rank` is the place there of each node's cut.
    """

    roots: Array
    player: Array
    column: Array
    rank: Array
    cut: Array
    left: Array
    right: Array
    missing_left: Array
    category_set: Array
    set_starts: Array
    sets: Array
    values: Array
    cuts: Array
    starts: Array


@kernel
def add_trees(
    nodes: Nodes, cells: Array, sums: Array, effects: Array, steps: Array, base: Array
) -> bool:
    """`cells` is columns × rows: one for each of the `sums` to explain, and then the background.

    Adds to `effects` (players × rows), to the `steps` that they take at each cut (cuts × rows),
    and to the background's mean, `base`. False if the trees are too tangled for that.
    """
    visits = _VISITS * len(nodes.player)
    table = np.full(4 << int(np.log2(cells.shape[1])), -1, np.int32)
    for root in nodes.roots:
        # Each line of a path holds a player, and the ranks of the cuts that it must lie between.
        stack = [(root, np.zeros(cells.shape[1], np.int64), np.empty((0, 3), np.int64))]
        while stack:
            node, patterns, path = stack.pop()
            player, visits = nodes.player[node], visits - 1
            if player < 0:
                _add_leaf(nodes, node, patterns, path, sums, table, effects, steps, base)
                continue
            slot = 0
            while slot < len(path) and path[slot, 0] != player:
                slot += 1
            if slot == _SLOTS or visits < 0:
                return False
            if slot == len(path):
                line = np.array([[player, nodes.starts[player], nodes.starts[player + 1] - 1]])
                path = np.concatenate((path, line))
            goes_left = _goes_left(nodes, node, cells[nodes.column[node]])
            for child, is_left in (nodes.left[node], True), (nodes.right[node], False):
                below, narrower = patterns | (goes_left != is_left) << slot, path.copy()
                if is_left:
                    narrower[slot, 2] = min(path[slot, 2], nodes.rank[node])
                else:
                    narrower[slot, 1] = max(path[slot, 1], nodes.rank[node])
                # Where all rows fail one player, only another value of it could reach a leaf.
                barred = _common(below)
                if barred == 0 or (_bits(barred) == 1 and _is_open(narrower, barred)):
                    stack.append((child, below, narrower))
    return True


@inlined
def _is_open(path: Array, bit: int) -> bool:
    return path[trailing_zeros(bit), 1] < path[trailing_zeros(bit), 2]


@kernel
def _goes_left(nodes: Nodes, node: int, cells: Array) -> Array:
    left, cut, chosen = np.empty(len(cells), np.bool_), nodes.cut[node], nodes.category_set[node]
    gap = nodes.missing_left[node]
    if chosen < 0:
        for i in range(len(cells)):
            left[i] = (cells[i] <= cut) | (gap & np.isnan(cells[i]))
    else:
        flags = nodes.sets[nodes.set_starts[chosen] : nodes.set_starts[chosen + 1]]
        for i in range(len(cells)):
            left[i] = gap if np.isnan(cells[i]) else flags[min(int(cells[i]), len(flags) - 1)]
    return left


@kernel
def _add_leaf(
    nodes: Nodes,
    leaf: int,
    patterns: Array,
    path: Array,
    sums: Array,
    table: Array,
    effects: Array,
    steps: Array,
    base: Array,
) -> None:
    count, values = len(sums), nodes.values[leaf]
    own, of_row, _ = _distinct(patterns[:count], table)
    others, _, sizes = _distinct(patterns[count:], table)
    shares = sizes / (len(patterns) - count)
    base += shares[others == 0].sum() * values
    # A player's `worth` is what passing its tests adds. It `gains` that where only one row passes.
    worth, gains = np.zeros((2, len(path), len(own)))
    for k, mine in enumerate(own):
        for other, theirs in enumerate(others):
            both = mine & theirs
            if both & (both - 1):
                continue
            slots = both if both else (1 << len(path)) - 1
            while slots:
                slot, slots = trailing_zeros(slots), slots & (slots - 1)
                i_fail, they_fail = mine >> slot & 1, theirs >> slot & 1
                share = shares[other] * _ORDERS[_bits(mine) - i_fail, _bits(theirs) - they_fail]
                worth[slot, k] += share
                gains[slot, k] += share * (they_fail - i_fail)
    heights = values[sums]
    for slot in range(len(path)):
        player, low, high = path[slot]
        _add(effects[player], gains[slot], of_row, heights)
        if nodes.starts[player] < low < high:
            _add(steps[low], worth[slot], of_row, heights)
        if low < high < nodes.starts[player + 1] - 1:
            _add(steps[high], -worth[slot], of_row, heights)


@inlined
def _add(totals: Array, amounts: Array, of_row: Array, heights: Array) -> None:
    for i in range(len(totals)):
        totals[i] += amounts[of_row[i]] * heights[i]


@kernel
def _distinct(patterns: Array, table: Array) -> tuple[Array, Array, Array]:
    """The distinct patterns, which each row has, and their counts. The hash `table` is all -1."""
    found, sizes, places = np.empty((3, len(patterns)), np.int64)
    of_row, count = np.empty(len(patterns), np.uint32), 0
    for i, pattern in enumerate(patterns):
        place = np.uint64(pattern * 0x1E3779B97F4A7C15 >> 32 & len(table) - 1)
        while table[place] >= 0 and found[np.uint32(table[place])] != pattern:
            place = np.uint64(np.int64(place) + 1 & len(table) - 1)
        if table[place] < 0:
            table[place], found[count], sizes[count], places[count] = count, pattern, 0, place
            count += 1
        of_row[i] = table[place]
        sizes[of_row[i]] += 1
    table[places[:count]] = -1
    return found[:count], of_row, sizes[:count]


@inlined
def _common(patterns: Array) -> int:
    common = -1
    for i in range(len(patterns)):
        common &= patterns[i]
    return common


@inlined
def _bits(pattern: int) -> int:
    count = 0
    while pattern:
        pattern, count = pattern & (pattern - 1), count + 1
    return count


@kernel
def spans_of(cuts: Array, steps: Array, cells: Array, effects: Array, tiny: float) -> Array:
    """For one player, the nearest of its `cuts` on each side of a row at which its effect turns."""
    spans = np.empty((len(cells), 2))
    for i in range(len(cells)):
        below = np.searchsorted(cuts[1:-1], cells[i])
        for side, way in enumerate((-1, 1)):
            k, sign, push = below + side, np.sign(effects[i]), abs(effects[i])
            while 0 < k < len(cuts) - 1:
                push += way * sign * steps[k, i]
                if push <= tiny:
                    break
                k += way
            spans[i, side] = cuts[k]
    return spans
