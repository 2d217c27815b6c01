"""Registers the search behind `Explainer.mistakes`, and three commands."""

from fidex_core import CommandSpec, SolverSpec, hookimpl

_COMMANDS = {
    "slices": "Find the rows in which a column of numbers is highest.",
    "mistakes": "Say where a model is wrong most.",
    "drift": "Say what changed between two sets of rows.",
}


@hookimpl
def fidex_solvers() -> list[SolverSpec]:
    summary = "Slices of high error, confirmed on held-out rows"
    return [SolverSpec("mistakes", "fidex_plugins.slices.finding:mistakes", summary=summary)]


@hookimpl
def fidex_commands() -> list[CommandSpec]:
    return [
        CommandSpec(name, f"fidex_plugins.slices._commands:{name}", summary=summary)
        for name, summary in _COMMANDS.items()
    ]
