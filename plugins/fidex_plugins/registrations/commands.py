"""The commands that belong to no one extractor."""

from fidex_core import CommandSpec, hookimpl


@hookimpl
def fidex_commands() -> list[CommandSpec]:
    return [
        CommandSpec(
            "demo",
            "fidex_plugins.commands._demo:demo",
            summary="Train a small forest and explain it.",
            requires=("sklearn",),
            install="scikit-learn",
        )
    ]
