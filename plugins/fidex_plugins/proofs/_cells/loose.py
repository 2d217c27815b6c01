"""Sums with curves or a mix, for which the cells give only bounds.

A curve becomes a tree over steps, each with the most that it can add. The ends of the region and
of the curve's pieces are steps of one value, so that nothing is lost where a straight line peaks.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fidex_core.capabilities import Trees
from fidex_plugins.proofs._cells import kernel
from fidex_plugins.proofs._cells.kernel import Forest, Goal, Work
from fidex_plugins.proofs._cells.space import Space, Tail
from fidex_plugins.proofs._values import Array, Region, thinned

_STEPS, HUGE = 64, 1e150
_FAR = -math.inf, math.inf
# The steps beyond the rows, in multiples of their span.
_BEYOND = 10.0 ** np.array([-1, 0, 1, 2, 3, 6, 12, 24])


def around(space: Space, region: Region, rows: Array | None = None, **options: bool) -> Space:
    """The space in which to search a region. Each value of encoded `rows` gets its own cell."""
    return space if space.trees.is_plain else LooseSpace(space, region, rows, **options)


class LooseSpace(Space):
    """With `is_round`, only the round values of a step count.

    If it `is_hopeful`, a point may be said to meet a goal where only some of its values could.
    """

    def __init__(
        self,
        space: Space,
        region: Region,
        rows: Array | None,
        is_round: bool = False,
        is_hopeful: bool = False,
    ) -> None:
        trees, self._source, self._is_hopeful = space.trees, space, is_hopeful
        cuts = {j: _cuts(space, region, j, rows) for j in sorted({c.feature for c in trees.curves})}
        blank = [(j, at, np.zeros((len(at) + 1, len(trees.base)))) for j, at in cuts.items()]
        super().__init__(space.values, trees.with_lookups(blank), space.groups)
        leaves = np.flatnonzero(self.trees.feature == Trees.NONE)
        starts = dict(zip(cuts, np.cumsum([0, *(len(t[2]) for t in blank)]), strict=False))
        self._steps, self._barred = [], np.zeros(self.n_cells, dtype=bool)
        for curve in trees.curves:
            j, at = curve.feature, cuts[curve.feature]
            steps, axis = (j, np.r_[-math.inf, at[:-1]], at), self.axes[self.axis_of[j]]
            ends = region.ends(*steps)
            if is_round:
                ends = np.array([region.nearest(far, *steps) for far in _FAR])
            # A step with no valid value may still be a row's own.
            inside = np.where(ends[0] <= ends[1], ends, at.clip(-1e30, 1e30))
            gap = inside[:, 0] if j in trees.refuses_missing else np.full(2, math.nan)
            heights = curve.function(np.c_[inside, gap].ravel()).reshape(2, -1)
            if axis.levels is None:
                # The model refuses a row for which a curve has no value.
                self._barred[axis.cells] |= ~(abs(heights) < HUGE).any(axis=0)
                self.is_coarse[axis.cells][:-1] = ends[0] < ends[1]
            heights[:, np.isnan(heights).any(axis=0)] = [[-HUGE], [HUGE]]
            own = leaves[starts[j] :][: len(at) + 1]
            self._steps.append((own, curve, heights.clip(-HUGE, HUGE)[:, :, None]))

    def box(self, region: Region) -> Array:
        return super().box(region) & ~self._barred

    def goal(self, weights: Array, limits: Array, tails: Sequence[Tail] = ()) -> Any:
        trees = self.trees
        rest = super().goal(np.empty((0, len(trees.base))), limits[:0], tails)
        if not len(weights):
            return rest
        # With no mix, the goal's own rows are bounded, which is tighter than each sum alone.
        rows = np.eye(len(trees.base)) if trees.mix else weights
        loose = LooseGoal(rest, trees, weights, limits, np.ones(1))
        pulls = loose.pulls(self._source.usual_sums) if trees.mix else np.ones((len(rows), 1))
        rows, sizes = np.vstack([pulls.mean(axis=1) @ rows, -rows, rows]), abs(pulls).mean(axis=1)
        leaves = trees.values @ rows.T
        for nodes, curve, heights in self._steps:
            off = (curve.blur + 1e-12) * abs(heights) * (abs(rows) @ abs(curve.weights))
            added = heights * (rows @ curve.weights) + off
            leaves[nodes] += np.c_[added[:, :, 0].min(axis=0), added[:, :, 1:].max(axis=0)]
        goal = Goal(
            np.vstack([self._raised(leaves).T, *rest.tops]).copy(),
            np.r_[-rows @ trees.base, rest.limits],
            np.r_[np.full(len(rows), math.inf), rest.tolerances],
        )
        if self._is_hopeful and not trees.mix:  # the kernel alone can then search
            most = slice(1 + len(limits), None)
            return Goal(goal.tops[most], goal.limits[most] + limits, trees.tolerances(weights))
        sizes = np.r_[1, sizes, sizes, np.full(len(rest.limits), HUGE)]
        return loose._replace(rows=goal, sizes=sizes + 1e-9)


class LooseGoal(NamedTuple):
    """The kernel bounds the `rows`: one that guides it, the sums negated, the sums, and any tails.

    They are judged here. `sizes` says about how much each row matters.
    """

    rows: Goal
    trees: Trees
    weights: Array
    limits: Array
    sizes: Array

    def margins(self, bounds: Array) -> Array:
        """The least and the greatest of the narrowest margin, from 2 × boxes × sums."""
        weights = self.weights
        if self.trees.mix is None:
            bounds = bounds + np.multiply.outer([[-1], [1]], self.trees.tolerances(weights))
        else:
            bounds = self.trees.mixed(bounds)
            bounds = bounds @ weights.T.clip(min=0) + bounds[::-1] @ weights.T.clip(max=0)
        return np.asarray((bounds - self.limits).min(axis=2))

    def pulls(self, sums: Array) -> Array:
        """How much each sum raises the margin, at each row of `sums`."""
        steps = np.diag(sums.std(axis=0) + 1e-3)
        moved = ((sums + way * steps[:, None]).reshape(-1, len(steps)) for way in (-1, 1))
        down, up = (self.margins(np.array([m, m]))[0].reshape(len(steps), -1) for m in moved)
        return np.asarray((up - down) / steps.diagonal()[:, None])

    def search(self, forest: Forest, work: Work, effort: int) -> int:
        """As `kernel.search`. A point is a TIE if its cells may or may not meet the goal."""
        count = np.isinf(self.rows.tolerances).sum() // 2
        while (state := kernel.next_box(forest, self.rows, work, effort)) == kernel.OPEN:
            work.counts[kernel.EFFORT] += 1000
            found = np.array([work.slacks, work.margins])
            low, high = -found[:, 1 : 1 + count], found[:, 1 + count : 1 + 2 * count]
            (_, least), (reach, most) = self.margins(np.array([low, high]))
            if reach < 0:
                continue
            is_reached = bool((work.margins[1 + 2 * count :] > 0).all())
            if least > 0 and is_reached:
                return kernel.FOUND
            chosen = int(((work.slacks - work.margins) * self.sizes).argmax())
            work.slacks[0] = reach
            work.figures[kernel.HIGHEST] = max(least, work.figures[kernel.HIGHEST])
            is_tie = is_reached and not most < 0
            if kernel.split(forest, self.rows, work, chosen, is_tie) == kernel.TIE:
                return kernel.TIE
        return state


def _cuts(space: Space, region: Region, j: int, rows: Array | None) -> Array:
    """Where the steps of a feature's curves end, the last at infinity."""
    trees, known = space.trees, space.values.rows.distinct(j)
    known = known if len(known) else np.zeros(1)
    breaks = [curve.breaks for curve in trees.curves if curve.feature == j]
    edges = np.unique(np.r_[trees.cut[trees.feature == j], region.bounds[:, j], *breaks, _FAR])
    alone = np.concatenate([
        *region.ends(j, edges[:-1], edges[1:]),
        known if len(known) <= _STEPS else (),
        region.listed.get(j, ()),
        () if rows is None else rows[:, j],
    ])  # fmt: skip
    alone, beyond = alone[abs(alone) < 1e38], _BEYOND * (np.ptp(known) or 1)
    steps = np.r_[known[0] - beyond, thinned(known, _STEPS), known[-1] + beyond]
    return np.unique(np.r_[edges[1:], steps, np.nextafter(alone, -math.inf), alone])
