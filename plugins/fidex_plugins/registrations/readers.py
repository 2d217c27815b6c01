"""The data files that the command line reads."""

from fidex_core import ReaderSpec, hookimpl


@hookimpl
def fidex_readers() -> list[ReaderSpec]:
    return []
