"""Running tasks on a Dask cluster."""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from fidex_core import FidexError, OptionError, warn
from fidex_core.options import refusal
from fidex_plugins.search.running.tasks import Task, advance_for
from fidex_plugins.search.strategies.problem import Problem

_TIME_SLICE = 2.0
# Seconds between two counts of the workers.
_PATIENCE = 3.0
_NO_WORKERS = (
    "The cluster has no workers. The search waits for one: start a worker, "
    "or stop and leave out the scheduler."
)


class _SharedProblem(WorkerPlugin):
    """Holds the binned rows on each worker.

    Scattered data is lost with its worker, or dropped to save memory. A plugin is sent once to
    every worker, also to one that joins or restarts later.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def _advance_here(plugin_name: str, tasks: list[Task]) -> list[Task]:
    return advance_for(_TIME_SLICE, get_worker().plugins[plugin_name].problem, tasks)


@contextmanager
def cluster_workers(problem: Problem, client: Any) -> Iterator[tuple[Any, Any]]:
    """A function that submits tasks, and one that warns or raises if none can end."""
    with ExitStack() as stack:
        if not isinstance(client, Client):
            client = stack.enter_context(_connect(client))
        plugin_name = f"fidex-{uuid.uuid4().hex}"
        try:
            client.register_plugin(_SharedProblem(problem), name=plugin_name)
        except Exception as error:
            raise FidexError(
                f"The cluster did not take the rows: {type(error).__name__}: {error}. "
                "Check that it is running, and that its workers have this version of fidex."
            ) from error
        executor = client.get_executor(pure=False)
        due, was_empty = time.monotonic() + _PATIENCE, False

        def check() -> None:
            nonlocal due, was_empty
            if client.status != "running":
                raise CancelledError
            if time.monotonic() >= due:
                # Dask queues tasks for ever without a worker. One may yet join, so this only warns.
                if (is_empty := not client.nthreads()) and not was_empty:
                    warn(_NO_WORKERS)
                due, was_empty = time.monotonic() + _PATIENCE, is_empty

        try:
            yield partial(executor.submit, _advance_here, plugin_name), check
        except KilledWorker as error:
            raise FidexError(
                "Several workers in a row died on one task. Check that they have enough memory."
            ) from error
        except Exception as error:
            # What a closed client raises depends on Dask's version.
            if client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise FidexError(
                "The cluster's scheduler was lost, or cancelled the search. Start it again: "
                "a run with a checkpoint resumes where it stopped."
            ) from error
        finally:
            # Tidy up, but never at the cost of a finished search or of the error that ended it.
            with suppress(Exception):
                if client.status == "running":
                    executor.shutdown(wait=False)
                    client.unregister_worker_plugin(plugin_name)


def _connect(address: Any) -> Client:
    if not isinstance(address, str):
        raise refusal("scheduler", address, "a Dask client or an address")
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"No Dask scheduler answers at {address!r}: {error}") from error
