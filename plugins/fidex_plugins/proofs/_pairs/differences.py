"""Trees for what a model's sums gain when a claim's feature goes from one level to the next."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fidex_core.capabilities import Trees
from fidex_plugins.proofs._cells.kernel import LEAF, Goal
from fidex_plugins.proofs._cells.loose import HUGE, around
from fidex_plugins.proofs._cells.space import Space, Tail
from fidex_plugins.proofs._pairs.pairs import Pairs
from fidex_plugins.proofs._values import Array

_MOST_NODES, _EPSILON = 1_000_000, float(np.finfo(np.float32).eps)


class Difference:
    """Each tree is walked for both inputs at once, and so becomes a tree of its own gains.

    Only the trees that part the two levels have any. A TimeoutError says that it takes too long.
    `ways` holds each outcome at the first level, and rival at the next, to which some term moves.
    """

    def __init__(self, pairs: Pairs, k: int, deadline: float) -> None:
        space, forest, trees = pairs.space, pairs.space.forest, pairs.space.trees
        self._space, self._pairs, self._deadline = space, pairs, deadline
        rows = np.zeros((2, len(pairs.rows.schema)))
        rows[:, pairs.columns] = pairs.levels[k : k + 2]
        self._sides = trees.goes_left(np.arange(len(trees.feature)), rows[:, trees.feature])
        # Whether a test at or below each node parts the two inputs.
        self._parts = (self._sides[0] != self._sides[1]) & (forest.test != LEAF)
        for nodes in reversed(pairs.space.floors):
            self._parts[nodes] |= self._parts[trees.left[nodes]] | self._parts[trees.right[nodes]]
        self._left = cache(lambda a, node: space.go_left(space.axes[a], np.array([node]))[0])
        # For each new node, the old one with its test, and its children. Node 0 gains nothing.
        leaf = int((forest.test == LEAF).argmax())
        self._nodes, self._gains = [(leaf, 0, 0)], {0: np.zeros_like(trees.base)}
        self._roots = [
            self._grown(root, root, {}) for root in forest.roots[self._parts[forest.roots]]
        ]
        self._leaves = np.zeros((len(self._nodes), len(trees.base)))
        self._leaves[list(self._gains)] = list(self._gains.values())
        self._slopes, self._offsets = _curves_at(pairs, rows, pairs.has_values_after(k))
        self.ways = [
            (own, rival, tails)
            for own in trees.outcomes
            if own.label in pairs.labels
            for rival in pairs.space.rivals(own.label)
            for tails in self._harms(own.label, rival[0])
        ]

    def _grown(self, one: int, other: int, narrowed: dict[int, Array]) -> int:
        """The new node for the inputs of a `narrowed` box that are at these two old nodes."""
        forest, values = self._space.forest, self._space.trees.values
        if one == other and not self._parts[one]:
            return 0
        if time.monotonic() >= self._deadline or len(self._nodes) > _MOST_NODES:
            raise TimeoutError
        node = other if forest.test[one] == LEAF else one
        if (test := forest.test[node]) == LEAF:
            self._gains[len(self._nodes)] = values[other] - values[one]
            self._nodes.append((node, 0, 0))
            return len(self._nodes) - 1
        axis, children = int(forest.axis[test]), (forest.right[node], forest.left[node])

        def onward(*sides: bool) -> tuple[int, int]:
            first, second = (children[int(side)] for side in sides)
            return first if one == node else one, second if other == node else other

        if axis == self._pairs.place:
            return self._grown(*onward(*self._sides[:, node]), narrowed)
        allowed = narrowed.get(axis, self._pairs.box[self._space.axes[axis].cells])
        halves = ((side, allowed & (self._left(axis, node) == side)) for side in (True, False))
        grown = [
            self._grown(*onward(s, s), narrowed | {axis: half}) for s, half in halves if half.any()
        ]
        if grown[0] == grown[-1]:
            return grown[0]
        self._nodes.append((node, grown[0], grown[1]))
        return len(self._nodes) - 1

    def _harms(self, label: Any, weights: Array) -> Iterator[list[Tail]]:
        """However a library rounds, the answer moves to a rival only where some term moves so."""
        trees, leaves = self._space.trees, self._leaves
        slack = 3 * trees.tolerances(weights)[0]
        if sum(o.label == label for o in trees.outcomes) > 1 or (trees.mix and not trees.mix_rises):
            pulls = np.full_like(leaves[:1], np.nan)  # any move may do it
        elif trees.mix:
            pulls = weights * np.eye(len(trees.base))  # any one sum may
            # The mix keeps its members' rounding to itself, so this is the most that it can be.
            largest = abs(np.r_[trees.values, [trees.base]]).max()
            slack += _EPSILON * (len(trees.roots) + 2) ** 2 * largest
        else:
            pulls = weights
        for pull in pulls:
            by_tree, by_curve = (
                ((gains != 0) & ~(gains * pull <= 0)).any(axis=1)
                for gains in (leaves, self._slopes)
            )
            if by_curve.any():
                yield []
            elif by_tree.any():
                yield [(leaves @ np.nan_to_num(pull), -slack), (1.0 * by_tree, 0.5)]

    def goals(self, space: Space) -> Iterator[Goal]:
        """One for each of the `ways`, in the `space` that `doubled` gives."""
        for own, (weights, limits), tails in self.ways:
            first = np.c_[own.weights, 0 * own.weights]
            second = np.c_[weights * space.trees.is_plain, weights]
            yield space.goal(np.r_[first, second], np.r_[own.limits, limits], tails)

    def doubled(self) -> Space:
        """Its sums are the first input's, and their gains. A mix gives both inputs' outputs."""
        trees, (old, left, right) = self._space.trees, np.array(self._nodes).T
        others = [c for c in trees.curves if c.feature not in self._pairs.columns]
        count = len(trees.feature)
        names = "feature", "cut", "category_set", "missing_left"
        tests: Any = {name: np.append(part := getattr(trees, name), part[old]) for name in names}
        longer = replace(
            trees,
            roots=np.append(trees.roots, count + np.array(self._roots, dtype=np.intp)),
            left=np.append(trees.left, count + left),
            right=np.append(trees.right, count + right),
            values=np.block([[trees.values, 0 * trees.values], [0 * self._leaves, self._leaves]]),
            base=np.r_[trees.base, 0 * trees.base],
            curves=[c._replace(weights=np.r_[c.weights, 0 * c.weights]) for c in others],
            mix=None if trees.is_plain else partial(_mixed_for_both, trees, self._offsets),
            **tests,
        )
        return around(Space(self._space.values, longer, self._space.groups), self._pairs.region)


def _curves_at(pairs: Pairs, rows: Array, is_range: bool) -> tuple[Array, Array]:
    """What the feature's curves gain, and the least and most that they add (2 × inputs × sums).

    In a range, each input may lie anywhere between the two `rows`.
    """
    heights, blurs = np.zeros((2, len(pairs.curves), 2, len(pairs.space.trees.base)))
    for n, (j, weights, blur, function, _) in enumerate(pairs.curves):
        heights[n] = np.outer(function(rows[:, j]).clip(-HUGE, HUGE), weights)
        blurs[n] = (blur + 1e-12) * abs(heights[n])
    gains, low, high = heights[:, 1] - heights[:, 0], heights - blurs, heights + blurs
    if is_range:
        low, high = np.minimum(low, low[:, ::-1]), np.maximum(high, high[:, ::-1])
    return gains if is_range else gains.sum(axis=0)[None], np.sum([low, high], axis=1)


def _mixed_for_both(trees: Trees, offsets: Array, bounds: Array) -> Array:
    first, gains = np.dsplit(bounds, 2)
    both = first + offsets[:, :1], first + gains + offsets[:, 1:]
    return np.dstack([trees.mixed(sums) for sums in both])
