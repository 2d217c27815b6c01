"""The two extractors of the Fidex paper."""

from fidex_core import ExtractorSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "fidex",
            "fidex_plugins.extractors.fidex:Fidex",
            summary="one rule for one row",
            requires=("numba",),
        ),
        ExtractorSpec(
            "fidexglo",
            "fidex_plugins.extractors.fidexglo:FidexGlo",
            summary="a rule set for the whole model",
            requires=("numba",),
        ),
    ]
