"""Registers the plots that any rules can have."""

from fidex_core import PlotSpec, hookimpl

_PLOTS = {
    "plot_fidelity": ("fidelity", "Held-out fidelity against the number of rules"),
    "plot_reasons": ("reasons", "What pushed the model to its answer for one row"),
    "plot_importance": ("reasons", "The features by their mean absolute effect"),
    "plot_rule_images": ("images", "One rule, drawn on the images that it covers"),
    "plot_pixel_heatmaps": ("images", "Where on an image the rules of each class look"),
}


@hookimpl
def fidex_plots() -> list[PlotSpec]:
    return [
        PlotSpec(name, f"fidex_plugins.plots.{module}:{name}", summary=summary)
        for name, (module, summary) in _PLOTS.items()
    ]
