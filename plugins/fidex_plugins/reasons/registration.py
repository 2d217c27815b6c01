"""Registers the solver behind reasons and importance."""

from fidex_core import SolverSpec, hookimpl


@hookimpl
def fidex_solvers() -> list[SolverSpec]:
    summary = "Shapley values; exact for sums of trees and linear models"
    return [SolverSpec("reasons", "fidex_plugins.reasons.solver:effects", summary=summary)]
