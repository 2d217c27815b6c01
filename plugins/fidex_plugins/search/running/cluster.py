"""Running tasks on a Dask cluster."""

import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.client import ClosedClientError

from fidex_core import FidexError, FidexWarning, OptionError
from fidex_plugins.search.running.tasks import Task, advance_all
from fidex_plugins.search.strategies.problem import Problem

_TIME_SLICE = 2.0
# Seconds between two counts of the workers.
_PATIENCE = 3.0


class _SharedProblem(WorkerPlugin):
    """Holds the binned rows on each worker.

    Scattered data is lost with its worker, or dropped to save memory. A plugin is sent once to
    every worker, also to one that joins or restarts later.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def _advance_here(plugin_name: str, tasks: list[Task]) -> list[Task]:
    return advance_all(get_worker().plugins[plugin_name].problem, _TIME_SLICE, tasks)


@contextmanager
def cluster_workers(problem: Problem, scheduler: Any) -> Iterator[tuple[Any, Any]]:
    """A function that submits tasks, and one that checks on the cluster."""
    with ExitStack() as stack:
        client = (
            scheduler if isinstance(scheduler, Client) else stack.enter_context(_connect(scheduler))
        )
        plugin_name = f"fidex-{uuid.uuid4().hex}"
        try:
            client.register_plugin(_SharedProblem(problem), name=plugin_name)
        except Exception as error:
            raise FidexError(
                f"The cluster did not take the rows: {type(error).__name__}: {error}. "
                "Check that it is running, and that its workers have this version of fidex."
            ) from error
        executor = client.get_executor(pure=False)
        stack.callback(_leave, client, executor, plugin_name)
        try:
            yield partial(executor.submit, _advance_here, plugin_name), _Watch(client).check
        except KilledWorker as error:
            raise FidexError(
                "Several workers in a row died on one task. Check that they have enough memory."
            ) from error
        except (CancelledError, ClosedClientError, OSError) as error:
            raise FidexError(
                "The cluster's scheduler was lost, or cancelled the search. Start it again: "
                "a run with a checkpoint resumes where it stopped."
            ) from error


class _Watch:
    """Dask queues tasks for ever when it has no worker. One may yet join, so this only warns."""

    def __init__(self, client: Client) -> None:
        self.client, self.due, self.has_warned = client, time.monotonic() + _PATIENCE, False

    def check(self) -> None:
        if self.client.status != "running":
            raise CancelledError
        if time.monotonic() < self.due:
            return
        is_empty, self.due = not self.client.nthreads(), time.monotonic() + _PATIENCE
        if is_empty and not self.has_warned:
            warnings.warn(
                "The cluster has no workers. The search waits for one: start a worker, "
                "or stop and leave out the scheduler.",
                FidexWarning,
                stacklevel=2,
            )
        self.has_warned = is_empty


def _leave(client: Client, executor: Any, plugin_name: str) -> None:
    """Tidy up, but never at the cost of a finished search or of the error that ended it."""
    with suppress(Exception):
        if client.status == "running":
            executor.shutdown(wait=False)
            client.unregister_worker_plugin(plugin_name)


def _connect(address: Any) -> Client:
    if not isinstance(address, str):
        raise OptionError(f"scheduler is {address!r}. Expected a Dask client or an address.")
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"No Dask scheduler answers at {address!r}: {error}") from error
