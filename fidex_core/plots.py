"""Every plot that a plugin registers, by its name: `from fidex_core.plots import plot_fidelity`."""

from typing import Any

from fidex_core.discovery.registry import registry


def __dir__() -> list[str]:
    return [entry.spec.name for entry in registry().of_kind("plot")]


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name not in __dir__():
        raise AttributeError(f"No plugin registers a plot {name!r}.")
    return registry().find("plot", name).load()
