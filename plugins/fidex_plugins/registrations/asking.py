"""What asks the model about made-up rows."""

from fidex_core import ExtractorSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return []
