"""The documented path to `fidex_plugins.oas.plots`."""

from fidex_plugins.oas.plots import plot_hidden_outputs

__all__ = ["plot_hidden_outputs"]
