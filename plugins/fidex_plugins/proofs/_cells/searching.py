"""Running the kernel in short turns, so that Ctrl-C and the clock are heard."""

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from fidex_plugins.proofs._cells import kernel
from fidex_plugins.proofs._cells.kernel import Goal, Work
from fidex_plugins.proofs._cells.loose import LooseGoal
from fidex_plugins.proofs._cells.space import Space
from fidex_plugins.proofs._values import Array

_TURN = 2_000_000
_NO_COSTS = np.empty(0)


class BranchAndBound:
    """Seeks a `point` of the box that meets the goal, or with `costs` the cheapest under `cap`.

    `confirm` asks the model about a point that ties. That costs a call each, so unless `with_ties`,
    ties wait until nothing else is left. With `tied`, the search passed over one that the model may
    settle otherwise in another batch.
    """

    def __init__(
        self,
        space: Space,
        goal: Goal | LooseGoal,
        box: Array,
        own: Array,
        confirm: Callable[[Array], bool],
        costs: Array = _NO_COSTS,
        cap: float = math.inf,
        banned: Array | None = None,
        with_ties: bool = False,
    ) -> None:
        self._search = goal.search if isinstance(goal, LooseGoal) else partial(kernel.search, goal)
        goal = goal.rows if isinstance(goal, LooseGoal) else goal
        self._forest, self._box, self._confirm = space.forest, box, confirm
        n_axes, n_tests, n_cells = len(own), len(space.forest.axis), len(box)
        self._work = Work(
            allowed=box.copy(),
            costs=costs,
            own=own,
            banned=np.zeros((0, n_axes), dtype=bool) if banned is None else banned,
            point=own.copy(),
            reach=np.zeros(n_tests, dtype=np.int8),
            stale=np.ones(n_axes, dtype=bool),
            trail=np.empty((n_cells, 2), dtype=np.int64),
            frames=np.empty((n_cells, 5), dtype=np.int64),
            frame_bounds=np.empty(n_cells),
            bests=np.empty((len(goal.limits), len(space.forest.roots))),
            slacks=np.full(len(goal.limits), math.inf),
            margins=np.empty(len(goal.limits)),
            wants=np.empty((n_tests, 2)),
            scratch=np.empty(n_cells),
            stack=np.empty(len(space.floors) + 1, dtype=np.int32),
            counts=np.array([0, 0, 0, 0, 0, with_ties], dtype=np.int64),
            figures=np.array([cap, -math.inf]),
        )
        self._tolerance = float(goal.tolerances[0])
        self._fixed_order, self.tied = space.trees.fixed_order and not space.trees.curves, False
        self.point: Array | None = None
        self.is_done = space.is_empty(box)

    @property
    def effort(self) -> int:
        """The nodes visited so far. Unlike time, it is the same in every run."""
        return int(self._work.counts[kernel.EFFORT])

    @property
    def is_none(self) -> bool:
        """Whether it is proved that no point meets the goal."""
        return self.is_done and self.point is None and not self.tied

    def run(self, deadline: float, effort: float = math.inf) -> Array | None:
        """The best point so far. It may be called again, to go on."""
        work, counts, last = self._work, self._work.counts, self.effort + effort
        while not self.is_done:
            state = self._search(self._forest, work, int(min(self.effort + _TURN, last)))
            if state == kernel.TIE:
                counts[kernel.EFFORT] += _TURN // 20
            if state == kernel.FOUND or (state == kernel.TIE and self._confirm(work.point)):
                self.point, self.is_done = work.point.copy(), not len(work.costs)
                work.figures[kernel.CAP] = self.is_done or work.costs[work.point].sum() - 1e-12
            elif state == kernel.TIE:
                self.tied = not self._fixed_order
            elif state == kernel.DONE:
                self.is_done = bool(counts[kernel.WITH_TIES] or not counts[kernel.NEAR])
                counts[kernel.WITH_TIES], work.allowed[:], work.stale[:] = True, self._box, True
                counts[[kernel.DEPTH, kernel.TRAIL, kernel.MUST_RETURN]] = 0
                continue
            if self.effort > last or time.monotonic() >= deadline:
                break
        return self.point

    def bounds(self) -> tuple[float, float]:
        """The first sum's highest margin lies between these."""
        work, depth = self._work, self._work.counts[kernel.DEPTH]
        lowest = float(work.figures[kernel.HIGHEST])
        if self.is_done or work.counts[kernel.WITH_TIES]:
            return lowest, max(lowest, self._tolerance)
        is_open = work.frames[:depth, kernel.IS_SECOND] == 0
        is_open[-1:] = True
        return lowest, max(lowest, float(work.frame_bounds[:depth][is_open].max(initial=0)))


def compile_kernel(space: Space) -> None:
    """Before any clock starts: the first use on a machine takes some seconds."""
    goal = Goal(np.zeros((1, len(space.forest.test))), np.ones(1), np.zeros(1))
    own = space.forest.cell_starts[:-1].copy()
    BranchAndBound(space, goal, np.ones(space.n_cells, dtype=bool), own, bool).run(math.inf, -1)
