"""The work of FidexGlo, in pieces that can run anywhere, in any order, and stop at any point."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.binning.binned import Seeds
from fidex_plugins.search.kernels.bitsets import BitsetIndex, as_mask
from fidex_plugins.search.kernels.boxes import Array, Grid, empty_boxes, joined, mixed
from fidex_plugins.search.kernels.gain import EVEN, MOST_PATIENT, PATIENT
from fidex_plugins.search.kernels.histograms import Index
from fidex_plugins.search.kernels.sampling import OF_FRESH, roles_of
from fidex_plugins.search.options import Targets
from fidex_plugins.search.strategies import compact, paper

# All the rows of a class that are already covered count for this many uncovered ones.
_DONE_WEIGHT = 0.5
# Patient steps give fewer but longer rules. Passes take turns, which also varies the pool.
_PATIENCE = PATIENT, MOST_PATIENT, EVEN
# The default number of passes, for data of up to this many rows.
_PASSES = {1_000: 12, 10_000: 6, math.inf: 3}
_SAMPLE = 128
# About how many histogram updates one call of a kernel makes, so that Ctrl-C is soon heard.
_WORK_A_CALL = 1 << 27


class Problem(NamedTuple):
    """All that a task needs. It goes to each worker of a cluster once."""

    grid: Grid
    coarse: Index
    fine: Index
    strategy: str
    targets: Targets
    random_state: int
    bitsets: BitsetIndex


@dataclass(frozen=True)
class Task:
    """Rules for `size` rows of one class: those `left` to cover, and the boxes found so far."""

    label: int
    number: int
    size: int
    left: Array
    boxes: Array
    counts: Array  # per box: rows of the class, and all rows


def new_task(label: int, number: int, rows: Array) -> Task:
    counts = np.empty((0, 2), dtype=np.int64)
    return Task(label, number, len(rows), rows.astype(np.int64), empty_boxes(0, 1), counts)


def plan(
    problem: Problem, passes: int | None, classes: Collection[int] | None = None
) -> list[Task]:
    """The paper's search splits each class into batches; the compact one makes several passes."""
    labels = problem.grid.labels
    tasks: list[Task] = []
    passes = passes or next(count for most, count in _PASSES.items() if len(labels) <= most)
    for label in np.unique(labels).tolist():
        if classes is not None and label not in classes:
            continue
        rows = np.flatnonzero(labels == label)
        if problem.strategy == "paper":
            parts = _batches(problem, label, rows)
        else:
            rng = np.random.default_rng([problem.random_state, label])
            parts = [rng.permutation(rows) for _ in range(passes)]
        tasks += (new_task(label, number, part) for number, part in enumerate(parts))
    return tasks


def _batches(problem: Problem, label: int, rows: Array) -> list[Array]:
    # With dropout, rows share no work, so each costs far more.
    alone = problem.targets.feature_dropout or problem.targets.hyperplane_dropout
    work = len(problem.fine.last_bins) + len(problem.fine.entries) // (4 if alone else 256) + 1
    size = min(max(_WORK_A_CALL // work, 16), 8192, len(problem.grid.labels) // 4 + 1)
    if len(rows) > 4 * size and not alone:
        # Rows share work only within a batch, so put together those with the same first step.
        one_step = problem._replace(targets=problem.targets._replace(iterations=1))
        parts = np.array_split(rows, len(rows) // 8192 + 1)
        steps = [_paper_rules(one_step, label, part, retry=False)[0][:, 0] for part in parts]
        rows = rows[np.lexsort(np.concatenate(steps).T)]
    return np.array_split(rows, -(-len(rows) // size))


def _paper_rules(problem: Problem, label: int, rows: Array, retry: bool) -> tuple[Array, Array]:
    grid, _, fine, _, targets, random_state, _ = problem
    bins = np.ascontiguousarray(grid.columns.take(rows, axis=1).T, dtype=np.int32)
    return paper.explain_seeds(grid, fine, label, Seeds(bins, bins), targets, random_state, retry)


def advance(problem: Problem, task: Task, seconds: float, most: int = 256) -> Task:
    """The task after about `seconds` more work, found `most` rules at a time.

    Where it pauses changes nothing in its result.
    """
    grid = problem.grid
    if problem.strategy == "paper":
        boxes, counts = _paper_rules(problem, task.label, task.left, retry=True)
        boxes = joined([boxes])
        first = distinct(boxes)
        return replace(task, left=task.left[:0], boxes=boxes[first], counts=counts[first])

    deadline = time.monotonic() + seconds
    roles = roles_of(grid.labels == task.label, task.left)
    sizes = _SAMPLE, _SAMPLE, _SAMPLE
    weight, patience = _DONE_WEIGHT / task.size, _PATIENCE[task.number % len(_PATIENCE)]
    grower = compact.new_grower(
        problem.bitsets, problem.fine, problem.targets, sizes, weight, patience
    )
    key = mixed(mixed(problem.random_state, task.label), task.number)
    batch = _WORK_A_CALL // (len(grid.labels) + 4096 * len(grid.columns)) + 1
    left, found, tallies = task.left, [task.boxes], [task.counts]
    while len(left):
        boxes = empty_boxes(min(batch, len(left), most), len(grower.trial))
        counts = np.empty((len(boxes), 2), dtype=np.int64)
        count = compact.cover_rows(
            grid, problem.coarse, problem.fine, roles, left, key, grower, boxes, counts
        )
        found.append(boxes[:count])
        tallies.append(counts[:count])
        left = left[as_mask(roles[OF_FRESH])[left]]
        if time.monotonic() > deadline:
            break
    return replace(task, left=left, boxes=joined(found), counts=np.concatenate(tallies))


def distinct(boxes: Array) -> Array:
    """The position of the first of each set of equal boxes, in order."""
    flat = boxes.reshape(len(boxes), -1)
    whole = flat.view(np.dtype((np.void, flat.shape[1] * flat.itemsize)))
    return np.sort(np.unique(whole.ravel(), return_index=True)[1])
