"""Trees for what a model's sums gain when a claim's feature goes from one level to the next."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fidex_core.capabilities import Trees
from fidex_plugins.proofs._cells.kernel import LEAF, Array, Goal
from fidex_plugins.proofs._cells.space import Space
from fidex_plugins.proofs._pairs.pairs import Pairs
from fidex_plugins.proofs.prove import rivals

_MOST_NODES = 1_000_000


class Difference:
    """Each tree is walked for both inputs at once, and so becomes a tree of its own gains.

    Only the trees that part the two levels have any. A TimeoutError says that it takes too long.
    """

    def __init__(self, pairs: Pairs, k: int, deadline: float) -> None:
        self._space, self._box, self._axis = pairs.space, pairs.box, pairs.place
        forest, trees, self._deadline = pairs.space.forest, pairs.space.trees, deadline
        rows = np.zeros((2, len(pairs.rows.schema)))
        rows[:, pairs.columns] = pairs.levels[k : k + 2]
        self._sides = trees.goes_left(np.arange(len(trees.feature)), rows[:, trees.feature])
        # Whether a test at or below each node parts the two inputs.
        self._parts = (self._sides[0] != self._sides[1]) & (forest.test != LEAF)
        for nodes in reversed(pairs.space.floors):
            self._parts[nodes] |= self._parts[trees.left[nodes]] | self._parts[trees.right[nodes]]
        self._left = cache(self._left_cells)
        # For each new node, the old one with its test, and its children. Node 0 gains nothing.
        leaf = int((forest.test == LEAF).argmax())
        self._nodes, self._gains = [(leaf, 0, 0)], {0: np.zeros_like(trees.base)}
        self._roots = [
            self._grown(root, root, {}) for root in forest.roots[self._parts[forest.roots]]
        ]

    def _left_cells(self, test: int) -> Array:
        forest = self._space.forest
        axis = forest.axis[test]
        cells = np.arange(*forest.cell_starts[axis : axis + 2])
        if forest.is_set[axis]:
            return np.asarray(forest.sides[forest.cut[test] + cells])
        return np.append(cells[:-1] <= forest.cut[test], forest.gap_left[test])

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

        if axis == self._axis:
            return self._grown(*onward(*self._sides[:, node]), narrowed)
        allowed = narrowed.get(axis, self._box[self._space.axes[axis].cells])
        grown = [
            self._grown(*onward(side, side), narrowed | {axis: cells})
            for side, cells in (
                (True, allowed & self._left(test)),
                (False, allowed & ~self._left(test)),
            )
            if cells.any()
        ]
        if grown[0] == grown[-1]:
            return grown[0]
        self._nodes.append((node, grown[0], grown[1]))
        return len(self._nodes) - 1

    @property
    def gains(self) -> Array:
        """Leaves × sums."""
        return np.array(list(self._gains.values()))

    def goals(self, labels: Any) -> Iterator[tuple[Space, Goal]]:
        """Each way for the answer to be one of these `labels` at first, and then another."""
        trees, space = self._space.trees, None
        gains = np.zeros((len(self._nodes), len(trees.base)))
        gains[list(self._gains)] = self.gains
        signs = np.hstack([gains > 0, gains < 0])
        for own in (outcome for outcome in trees.outcomes if outcome.label in labels):
            is_whole = sum(outcome.label == own.label for outcome in trees.outcomes) == 1
            for weights, limits in rivals(self._space, own.label):
                # However a library rounds, the answer moves only where some tree moves that way.
                harmful = np.r_[weights[0] > 0, weights[0] < 0] | (not is_whole)
                if not signs[:, harmful].any():
                    continue
                space = space or self._with_gains(np.hstack([gains, signs]))
                # The sums are those of the first input, their gains, and the gains' signs.
                none, tolerance = np.zeros(len(trees.base)), trees.tolerances(weights)
                rows = [np.r_[w, none, none, none] for w in own.weights]
                rows += [np.r_[w, w, none, none] for w in weights]
                rows += [np.r_[none, weights[0] * is_whole, none, none], np.r_[none, none, harmful]]
                goal = space.goal(np.array(rows), np.r_[own.limits, limits, -3 * tolerance[0], 0.5])
                yield (
                    space,
                    goal._replace(tolerances=np.r_[trees.tolerances(own.weights), tolerance, 0, 0]),
                )

    def _with_gains(self, gains: Array) -> Space:
        trees, (old, left, right) = self._space.trees, np.array(self._nodes).T
        first, width = trees.values.shape
        names = "feature", "cut", "category_set", "missing_left"
        tests: Any = {name: np.append(part := getattr(trees, name), part[old]) for name in names}
        longer: Trees = replace(
            trees,
            roots=np.append(trees.roots, first + np.array(self._roots)),
            left=np.append(trees.left, first + left),
            right=np.append(trees.right, first + right),
            values=np.block(
                [[trees.values, np.zeros((first, 3 * width))], [np.zeros((len(old), width)), gains]]
            ),
            base=np.append(trees.base, np.zeros(3 * width)),
            **tests,
        )
        return Space(self._space.values, longer, self._space.groups, 0)
