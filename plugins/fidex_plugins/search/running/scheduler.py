"""Running tasks on threads or on a cluster, a short time slice at a time."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from fidex_core import Reference, require
from fidex_plugins.search.running.checkpoints import Checkpoint
from fidex_plugins.search.running.tasks import Task, advance_for
from fidex_plugins.search.strategies.problem import Problem

# Between time slices the progress bar moves, a checkpoint is kept and Ctrl-C takes effect.
_TIME_SLICE = 0.1


def run(
    reference: Reference,
    problem: Problem,
    tasks: list[Task],
    scheduler: Any,
    checkpoint: Checkpoint | None,
) -> None:
    """Replace each of the tasks by the same one, finished."""
    finished: SimpleQueue[tuple[int, Future[Task]]] = SimpleQueue()
    # Several passes cover the same rows, but the bar counts each row once.
    n_rows = int(np.bincount(problem.grid.labels)[list({task.label for task in tasks})].sum())
    repeats = sum(task.size for task in tasks) // n_rows
    with ExitStack() as stack:
        if checkpoint is not None:
            checkpoint.resume(problem.grid, tasks)
            stack.callback(checkpoint.save, tasks)
        move_bar = stack.enter_context(reference.progress(n_rows, "Searching"))
        if scheduler is None:
            pool = ThreadPoolExecutor(reference.n_jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            work = partial(advance_for, _TIME_SLICE, problem)
            submit, check = lambda task: pool.submit(work, task), lambda: None
        else:
            require("distributed", install="fidex[dask]", purpose="Running on a cluster")
            from fidex_plugins.search.running.cluster import cluster_workers

            submit, check = stack.enter_context(cluster_workers(problem, scheduler))

        def start(i: int) -> None:
            if len(tasks[i].left):
                submit(tasks[i]).add_done_callback(lambda future: finished.put((i, future)))

        for i in sorted(range(len(tasks)), key=lambda i: -len(tasks[i].left)):
            start(i)
        left, shown = sum(len(task.left) for task in tasks), 0
        while left:
            try:
                i, future = finished.get(timeout=0.5)  # with none, Windows would not hear Ctrl-C
            except Empty:
                check()
                continue
            before, tasks[i] = tasks[i], future.result()
            left -= len(before.left) - len(tasks[i].left)
            start(i)
            move_bar(n_rows - left // repeats - shown)
            shown = n_rows - left // repeats
            if checkpoint is not None:
                checkpoint.save_if_due(tasks)
