"""What asks the model about made-up rows."""

from fidex_core import ExtractorSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "robust",
            "fidex_plugins.extractors.robust:Robust",
            summary="one rule for one row, tested on made-up rows",
        )
    ]
