"""Running jobs."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fidex_core import Reference
from fidex_plugins.extractors._search.jobs import Job, Search, advance


def run(
    search: Search, jobs: list[Job], reference: Reference, scheduler: Any, checkpoint: Any
) -> list[Job]:
    with ThreadPoolExecutor(reference.n_jobs) as pool:
        return list(pool.map(lambda job: advance(search, job, 1e9), jobs))
