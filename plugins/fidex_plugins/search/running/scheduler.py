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
# Small tasks go to a thread in groups, as handing one over costs as much as doing it.
_GROUPS_A_THREAD = 6


def run(
    reference: Reference,
    problem: Problem,
    tasks: list[Task],
    scheduler: Any,
    checkpoint: Checkpoint | None,
) -> None:
    """Replace each of the tasks by the same one, finished."""
    finished: SimpleQueue[tuple[list[int], Future[list[Task]]]] = SimpleQueue()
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
            submit, check = lambda group: pool.submit(work, group), lambda: None
        else:
            require("distributed", install="fidex[dask]", purpose="Running on a cluster")
            from fidex_plugins.search.running.cluster import cluster_workers

            submit, check = stack.enter_context(cluster_workers(problem, scheduler))

        def start(group: list[int]) -> None:
            if group := [i for i in group if len(tasks[i].left)]:
                future = submit([tasks[i] for i in group])
                future.add_done_callback(lambda future: finished.put((group, future)))

        order = sorted(range(len(tasks)), key=lambda i: -len(tasks[i].left))
        n_groups = _GROUPS_A_THREAD * reference.n_jobs if scheduler is None else len(tasks)
        for k in range(n_groups):
            start(order[k::n_groups])
        left, shown = sum(len(task.left) for task in tasks), 0
        while left:
            try:
                group, future = finished.get(timeout=0.5)  # or Windows would not hear Ctrl-C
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
