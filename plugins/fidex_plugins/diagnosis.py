"""The documented path to `fidex_plugins.oas.diagnosis`."""

from fidex_plugins.oas.diagnosis import plot_hidden_outputs as plot_hidden_outputs
