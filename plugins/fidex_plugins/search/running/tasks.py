"""The work of FidexGlo, in pieces that can run anywhere, in any order, and stop at any point."""

import math
import time
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fidex_plugins.search.kernels.boxes import Array, Seeds, joined
from fidex_plugins.search.strategies import compact, paper
from fidex_plugins.search.strategies.problem import NO_DROPOUT, Problem
from fidex_plugins.search.strategies.selection import distinct

# The default number of passes, for data of up to this many rows.
_PASSES = {1_000: 12, 10_000: 6, math.inf: 3}
# About how many histogram updates one call of a kernel makes, so that Ctrl-C is soon heard.
_WORK_A_CALL = 1 << 27


class Task(NamedTuple):
    """Rules for `size` rows of one class: those `left` to cover, and the boxes found so far."""

    label: int
    number: int
    size: int
    left: Array
    boxes: Array = np.empty((0, 1, 3), dtype=np.int64)
    counts: Array = np.empty((0, 2), dtype=np.int64)  # per box: rows of the class, and all rows


def plan(problem: Problem, passes: int | None, classes: Collection[int] | None) -> list[Task]:
    """The paper's search splits each class into batches; the compact one makes several passes."""
    labels = problem.grid.labels
    tasks: list[Task] = []
    passes = passes or next(count for most, count in _PASSES.items() if len(labels) <= most)
    for label in np.unique(labels).tolist():
        if classes is not None and label not in classes:
            continue
        rows = np.flatnonzero(labels == label)
        if problem.is_paper:
            parts = _batches(problem, label, rows)
        else:
            rng = np.random.default_rng([problem.random_state, label])
            parts = [rng.permutation(rows) for _ in range(passes)]
        tasks += (Task(label, number, len(part), part) for number, part in enumerate(parts))
    return tasks


def _batches(problem: Problem, label: int, rows: Array) -> list[Array]:
    # With dropout, rows share no work, so each costs far more.
    alone = problem.dropout != NO_DROPOUT
    work = len(problem.fine.last_bins) + len(problem.fine.entries) // (4 if alone else 256) + 1
    size = min(max(_WORK_A_CALL // work, 16), 8192, len(problem.grid.labels) // 4 + 1)
    if len(rows) > 4 * size and not alone:
        # Rows share work only within a batch, so put together those with the same first step.
        one_step = problem._replace(max_iterations=1)
        parts = (_seeds(problem, part) for part in np.array_split(rows, len(rows) // 8192 + 1))
        steps = [paper.attempt(one_step, label, seeds, False)[0][:, 0] for seeds in parts]
        rows = rows[np.lexsort(np.concatenate(steps).T)]
    return np.array_split(rows, -(-len(rows) // size))


def _seeds(problem: Problem, rows: Array) -> Seeds:
    bins = np.ascontiguousarray(problem.grid.columns.take(rows, axis=1).T, dtype=np.int32)
    return Seeds(bins, bins)


def advance(problem: Problem, task: Task, most: int = 256) -> Task:
    """The task after one call of a kernel, which in a pass finds at most `most` rules.

    Where it pauses changes nothing in its result.
    """
    label, number, size, left, boxes, counts = task
    if problem.is_paper:
        boxes, counts = paper.explain_seeds(problem, label, _seeds(problem, left))
        first = distinct(boxes := joined([boxes]))
        return Task(label, number, size, left[:0], boxes[first], counts[first])
    n_columns, n_rows = problem.grid.columns.shape
    most = min(_WORK_A_CALL // (n_rows + 4096 * n_columns) + 1, len(left), most)
    found, own, left = compact.cover_rows(problem, label, number, size, left, most)
    return Task(label, number, size, left, joined([boxes, found]), np.concatenate([counts, own]))


def advance_for(seconds: float, problem: Problem, tasks: list[Task]) -> list[Task]:
    """The tasks after about `seconds` more work, which goes to the first that are not finished."""
    deadline, tasks = time.monotonic() + seconds, list(tasks)
    for i in range(len(tasks)):
        while len(tasks[i].left):
            tasks[i] = advance(problem, tasks[i])
            if time.monotonic() >= deadline:
                return tasks
    return tasks
