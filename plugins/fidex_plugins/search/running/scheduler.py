"""Running tasks on threads or on a cluster, a short time slice at a time."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from fidex_core import Reference, require
from fidex_plugins.search.running.checkpoints import Checkpoint
from fidex_plugins.search.running.tasks import Task, advance_all
from fidex_plugins.search.strategies.problem import Problem

# Between time slices the progress bar moves, a checkpoint is kept and Ctrl-C takes effect.
_TIME_SLICE = 0.1
# Small tasks go to a thread in groups, as handing one over costs as much as doing it.
_GROUPS_A_THREAD = 6


def run(
    problem: Problem,
    tasks: list[Task],
    reference: Reference,
    scheduler: Any,
    checkpoint: Checkpoint | None,
) -> list[Task]:
    """The same tasks, finished."""
    tasks = list(tasks) if checkpoint is None else checkpoint.resume(tasks)
    finished: SimpleQueue[tuple[list[int], Future[list[Task]]]] = SimpleQueue()
    # Several passes cover the same rows, but the bar counts each row once.
    n_rows = int(np.bincount(problem.grid.labels)[list({task.label for task in tasks})].sum())
    repeats = sum(task.size for task in tasks) // n_rows
    order = sorted(range(len(tasks)), key=lambda i: -len(tasks[i].left))
    n_groups = _GROUPS_A_THREAD * reference.n_jobs if scheduler is None else len(tasks)
    try:
        with (
            reference.progress(n_rows, "Searching") as move_bar,
            _workers(problem, reference.n_jobs, scheduler) as (submit, check),
        ):

            def start(group: list[int]) -> None:
                if group := [i for i in group if len(tasks[i].left)]:
                    future = submit([tasks[i] for i in group])
                    future.add_done_callback(lambda future: finished.put((group, future)))

            for k in range(n_groups):
                start(order[k::n_groups])
            left, shown = sum(len(task.left) for task in tasks), 0
            while left:
                try:
                    # With no timeout, Windows would not hear Ctrl-C.
                    group, future = finished.get(timeout=0.5)
                except Empty:
                    check()
                    continue
                for i, task in zip(group, future.result(), strict=True):
                    left -= len(tasks[i].left) - len(task.left)
                    tasks[i] = task
                start(group)
                move_bar(n_rows - left // repeats - shown)
                shown = n_rows - left // repeats
                if checkpoint is not None:
                    checkpoint.save_if_due(tasks)
    finally:
        if checkpoint is not None:
            checkpoint.save(tasks)
    return tasks


@contextmanager
def _workers(problem: Problem, n_jobs: int, scheduler: Any) -> Iterator[tuple[Any, Any]]:
    """A function that submits tasks, and one that warns or raises if none can end."""
    if scheduler is None:
        work: Any = partial(advance_all, problem, _TIME_SLICE)
        with threads(n_jobs) as pool:
            yield partial(pool.submit, work), lambda: None
    else:
        require("distributed", install="fidex[dask]", purpose="Running on a cluster")
        from fidex_plugins.search.running.cluster import cluster_workers

        with cluster_workers(problem, scheduler) as workers:
            yield workers


@contextmanager
def threads(n_jobs: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting work on Ctrl-C or an error."""
    pool = ThreadPoolExecutor(n_jobs)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
