"""What asks the model about new rows, or proves what it would say."""

from fidex_core import ExtractorSpec, SolverSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "robust",
            "fidex_plugins.extractors.robust:Robust",
            summary="one rule for one row, tested on made-up rows",
        ),
        ExtractorSpec(
            "proved",
            "fidex_plugins.extractors.proved:Proved",
            summary="one rule for one row, proved for a sum of trees",
        ),
    ]


@hookimpl
def fidex_solvers() -> list[SolverSpec]:
    return [
        SolverSpec(
            "prove", "fidex_plugins.solvers.prove:prove", summary="proofs for sums of trees"
        ),
        SolverSpec(
            "contrast",
            "fidex_plugins.solvers.contrast:contrast",
            summary="the fewest changes for another answer; exact for sums of trees",
        ),
    ]
