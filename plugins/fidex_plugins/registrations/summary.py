"""The summary extractor."""

from fidex_core import ExtractorSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "summary",
            "fidex_plugins.extractors.summary:Summary",
            summary="a short list of short rules for the whole model",
            requires=("numba",),
        )
    ]
