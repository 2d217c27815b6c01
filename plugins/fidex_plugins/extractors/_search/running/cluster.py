"""Running jobs on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from fidex_core import FidexError, OptionError
from fidex_plugins.extractors._search.running.jobs import Job, Search, advance

_LEG_SECONDS = 2.0


class _Cargo(WorkerPlugin):
    """Holds the binned rows on each worker.

    Scattered data is lost with its worker, or dropped to save memory. A plugin is sent once to
    every worker, also to one that joins or restarts later.
    """

    def __init__(self, search: Search) -> None:
        self.search = search


def _advance_here(cargo: str, job: Job) -> Job:
    return advance(get_worker().plugins[cargo].search, job, _LEG_SECONDS)


@contextmanager
def cluster_workers(search: Search, scheduler: Any) -> Iterator[Callable[[Job], Future[Job]]]:
    with ExitStack() as stack:
        client = (
            scheduler if isinstance(scheduler, Client) else stack.enter_context(_connect(scheduler))
        )
        cargo = f"fidex-{uuid.uuid4().hex}"
        try:
            client.register_plugin(_Cargo(search), name=cargo)
        except Exception as error:
            raise FidexError(
                f"The cluster did not take the rows: {type(error).__name__}: {error}. "
                "Check that it is running, and that its workers have this version of fidex."
            ) from error
        stack.callback(client.unregister_worker_plugin, cargo)
        executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)
        try:
            yield lambda job: executor.submit(_advance_here, cargo, job)
        except KilledWorker as error:
            raise FidexError(
                "Several workers in a row died on one job. Check that they have enough memory."
            ) from error


def _connect(address: Any) -> Client:
    if not isinstance(address, str):
        raise OptionError(f"scheduler is {address!r}. Expected a Dask client or an address.")
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"No Dask scheduler answers at {address!r}: {error}") from error
