"""Registers the extractors of the Fidex paper, summaries and robust rules."""

from fidex_core import ExtractorSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "fidex",
            "fidex_plugins.search.fidex:Fidex",
            summary="one rule for one row, true of the reference rows",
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
            "robust-fidex",
            "fidex_plugins.search.robust.default:RobustFidex",
            summary="one rule for one row, true of the reference rows and tested on made-up ones",
            requires=("numba",),
        ),
        ExtractorSpec(
            "summary",
            "fidex_plugins.search.summary.extractor:Summary",
            summary="a short list of short rules for the whole model",
            requires=("numba",),
        ),
    ]
