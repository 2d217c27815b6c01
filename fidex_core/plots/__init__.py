"""Plots. Each takes an optional matplotlib `ax` and returns the figure. They need fidex[plot]."""

from fidex_core.plots._curve import plot_fidelity
from fidex_core.plots._pictures import plot_pixel_heatmaps, plot_rule_images

__all__ = ["plot_fidelity", "plot_pixel_heatmaps", "plot_rule_images"]
