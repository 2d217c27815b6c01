"""Registers proofs, contrasts, policy files and the gate."""

from fidex_core import CommandSpec, ExporterSpec, ExtractorSpec, SolverSpec, hookimpl


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "proved",
            "fidex_plugins.proofs.proved:Proved",
            summary="one rule for one row, proved for a sum of trees",
        ),
    ]


@hookimpl
def fidex_solvers() -> list[SolverSpec]:
    return [
        SolverSpec(
            "prove", "fidex_plugins.proofs.solver:prove", summary="proofs of rules and claims"
        ),
        SolverSpec(
            "contrast",
            "fidex_plugins.proofs.contrasts.solver:contrast",
            summary="the fewest changes for another answer; exact for sums of trees",
        ),
    ]


@hookimpl
def fidex_exporters() -> list[ExporterSpec]:
    return [
        ExporterSpec(
            "policy",
            "fidex_plugins.proofs.policy:to_policy",
            summary="The rules as a policy to edit by hand.",
            loader="fidex_plugins.proofs.policy:load",
        ),
    ]


@hookimpl
def fidex_commands() -> list[CommandSpec]:
    return [
        CommandSpec(
            "prove",
            "fidex_plugins.proofs.command:prove",
            summary="Prove that a model follows a policy on every input.",
        )
    ]
