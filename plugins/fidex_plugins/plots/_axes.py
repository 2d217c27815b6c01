"""The axes that a plot draws on, and the figure that it returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fidex_core import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_axes(width: float, height: float) -> Axes:
    require("matplotlib", install="fidex[plot]", purpose="Plotting")
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def titled(ax: Any, title: str, size: str = "large") -> Figure:
    ax.set_title(title, loc="left", fontsize=size, parse_math=False)
    # An axes may lie in a subfigure, whose own `figure` is the whole one.
    return ax.figure.figure
