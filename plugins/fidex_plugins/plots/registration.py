"""Registers the plots that any rules can have."""

from fidex_core import PlotSpec, hookimpl


@hookimpl
def fidex_plots() -> list[PlotSpec]:
    return [
        PlotSpec(
            "plot_fidelity",
            "fidex_plugins.plots.fidelity:plot_fidelity",
            summary="Held-out fidelity against the number of rules",
        ),
        PlotSpec(
            "plot_rule_images",
            "fidex_plugins.plots.images:plot_rule_images",
            summary="One rule, drawn on the images that it covers",
        ),
        PlotSpec(
            "plot_pixel_heatmaps",
            "fidex_plugins.plots.images:plot_pixel_heatmaps",
            summary="Where on an image the rules of each class look",
        ),
    ]
