"""Registers the extractors of the Fidex paper, summaries and robust rules."""

from fidex_core import ExtractorSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "fidex",
            "fidex_plugins.search.fidex:Fidex",
            summary="one rule for one row",
            requires=("numba",),
        ),
        ExtractorSpec(
            "fidexglo",
            "fidex_plugins.search.fidexglo:FidexGlo",
            summary="a rule set for the whole model",
            requires=("numba",),
        ),
        ExtractorSpec(
            "robust",
            "fidex_plugins.search.robust.extractor:Robust",
            summary="one rule for one row, tested on made-up rows",
        ),
        ExtractorSpec(
            "summary",
            "fidex_plugins.search.summary.extractor:Summary",
            summary="a short list of short rules for the whole model",
            requires=("numba",),
        ),
    ]
