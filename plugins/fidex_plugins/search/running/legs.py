"""Running jobs on threads or on a cluster, a short leg at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from fidex_core import Reference, require
from fidex_plugins.search.running.checkpoints import Checkpoint
from fidex_plugins.search.running.jobs import Job, Search, advance


class Workers(NamedTuple):
    """`check` is called while no job ends. It warns or raises if none can."""

    submit: Callable[[Job], Future[Job]]
    check: Callable[[], None] = lambda: None


# Between legs the progress bar moves, a checkpoint is kept and Ctrl-C takes effect.
_LEG_SECONDS = 0.1


def run(
    search: Search,
    jobs: list[Job],
    reference: Reference,
    scheduler: Any,
    checkpoint: Checkpoint | None,
) -> list[Job]:
    """The same jobs, finished."""
    jobs = list(jobs) if checkpoint is None else checkpoint.resume(jobs)
    finished: SimpleQueue[tuple[int, Future[Job]]] = SimpleQueue()
    # Several passes cover the same rows, but the bar counts each row once.
    n_rows = int(np.isin(search.grid.labels, [job.label for job in jobs]).sum())
    repeats = sum(job.size for job in jobs) // n_rows
    try:
        with (
            reference.progress(n_rows, "Searching") as move_bar,
            _workers(search, reference.n_jobs, scheduler) as workers,
        ):

            def start(i: int) -> None:
                workers.submit(jobs[i]).add_done_callback(lambda future: finished.put((i, future)))

            for i in sorted(range(len(jobs)), key=lambda i: -len(jobs[i].left)):
                if len(jobs[i].left):
                    start(i)
            left, shown = sum(len(job.left) for job in jobs), 0
            while left:
                try:
                    # With no timeout, Windows would not hear Ctrl-C.
                    i, future = finished.get(timeout=0.5)
                except Empty:
                    workers.check()
                    continue
                before, jobs[i] = jobs[i], future.result()
                left -= len(before.left) - len(jobs[i].left)
                if len(jobs[i].left):
                    start(i)
                move_bar(n_rows - left // repeats - shown)
                shown = n_rows - left // repeats
                if checkpoint is not None:
                    checkpoint.save_if_due(jobs)
    finally:
        if checkpoint is not None:
            checkpoint.save(jobs)
    return jobs


@contextmanager
def _workers(search: Search, n_jobs: int, scheduler: Any) -> Iterator[Workers]:
    if scheduler is not None:
        require("distributed", install="fidex[dask]", purpose="Running on a cluster")
        from fidex_plugins.search.running.cluster import cluster_workers

        with cluster_workers(search, scheduler) as (submit, check):
            yield Workers(submit, check)
        return
    with threads(n_jobs) as pool:
        yield Workers(lambda job: pool.submit(advance, search, job, _LEG_SECONDS))


@contextmanager
def threads(n_jobs: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting work on Ctrl-C or an error."""
    pool = ThreadPoolExecutor(n_jobs)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
