"""Running tasks on threads or on a cluster, a short time slice at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from fidex_core import Reference, require
from fidex_plugins.search.running.checkpoints import Checkpoint
from fidex_plugins.search.running.tasks import Problem, Task, advance


class Workers(NamedTuple):
    """`check` is called while no task ends. It warns or raises if none can."""

    submit: Callable[[Task], Future[Task]]
    check: Callable[[], None] = lambda: None


# Between time slices the progress bar moves, a checkpoint is kept and Ctrl-C takes effect.
_TIME_SLICE = 0.1


def run(
    problem: Problem,
    tasks: list[Task],
    reference: Reference,
    scheduler: Any,
    checkpoint: Checkpoint | None,
) -> list[Task]:
    """The same tasks, finished."""
    tasks = list(tasks) if checkpoint is None else checkpoint.resume(tasks)
    finished: SimpleQueue[tuple[int, Future[Task]]] = SimpleQueue()
    # Several passes cover the same rows, but the bar counts each row once.
    n_rows = int(np.isin(problem.grid.labels, [task.label for task in tasks]).sum())
    repeats = sum(task.size for task in tasks) // n_rows
    try:
        with (
            reference.progress(n_rows, "Searching") as move_bar,
            _workers(problem, reference.n_jobs, scheduler) as workers,
        ):

            def start(i: int) -> None:
                workers.submit(tasks[i]).add_done_callback(lambda future: finished.put((i, future)))

            for i in sorted(range(len(tasks)), key=lambda i: -len(tasks[i].left)):
                if len(tasks[i].left):
                    start(i)
            left, shown = sum(len(task.left) for task in tasks), 0
            while left:
                try:
                    # With no timeout, Windows would not hear Ctrl-C.
                    i, future = finished.get(timeout=0.5)
                except Empty:
                    workers.check()
                    continue
                before, tasks[i] = tasks[i], future.result()
                left -= len(before.left) - len(tasks[i].left)
                if len(tasks[i].left):
                    start(i)
                move_bar(n_rows - left // repeats - shown)
                shown = n_rows - left // repeats
                if checkpoint is not None:
                    checkpoint.save_if_due(tasks)
    finally:
        if checkpoint is not None:
            checkpoint.save(tasks)
    return tasks


@contextmanager
def _workers(problem: Problem, n_jobs: int, scheduler: Any) -> Iterator[Workers]:
    if scheduler is not None:
        require("distributed", install="fidex[dask]", purpose="Running on a cluster")
        from fidex_plugins.search.running.cluster import cluster_workers

        with cluster_workers(problem, scheduler) as (submit, check):
            yield Workers(submit, check)
        return
    with threads(n_jobs) as pool:
        yield Workers(lambda task: pool.submit(advance, problem, task, _TIME_SLICE))


@contextmanager
def threads(n_jobs: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting work on Ctrl-C or an error."""
    pool = ThreadPoolExecutor(n_jobs)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
