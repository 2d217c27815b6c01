"""Bars for one row's reasons, and for the ranking of features."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fidex_core import OptionError, number_text, printable
from fidex_plugins.plots._axes import new_axes, titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_reasons(reasons: Any, *, top: int = 12, ax: Axes | None = None) -> Figure:
    """The `top` largest effects, with their errors, in the frame of `explainer.reasons(row)`."""
    if (count := sum(reasons["rank"] == 1)) != 1:
        raise OptionError(f"Expected the reasons of one row, but got those of {count}.")
    first = reasons.iloc[0]
    answer = number_text(first.label, 4) if isinstance(first.label, float) else first.label
    base = number_text(first.base, 4)
    words = f"Why the model says {answer}", f"Effect ({first.scale}; base {base})"
    return _bars(reasons.set_index("condition"), top, ax, *words)


def plot_importance(importance: Any, *, top: int = 12, ax: Axes | None = None) -> Figure:
    """The `top` features in the frame of `explainer.importance(X)`."""
    words = "What moves the model most", f"Mean absolute effect ({importance.scale.iloc[0]})"
    return _bars(importance, top, ax, *words)


def _bars(table: Any, top: int, ax: Axes | None, title: str, measure: str) -> Figure:
    shown = table[table.effect.abs().rank(ascending=False, method="first") <= top][::-1]
    ax, places = ax or new_axes(6.6, 1.2 + 0.3 * len(shown)), range(len(shown))
    colours = ["#0b8177" if effect > 0 else "#e66101" for effect in shown.effect]
    ax.barh(places, shown.effect, xerr=shown.get("error"), color=colours)
    ax.set_yticks(places, list(map(printable, shown.index)), parse_math=False)
    ax.locator_params("x", nbins=5)
    ax.xaxis.set_major_formatter(lambda effect, _: number_text(round(effect, 12)))
    ax.set_xlabel(printable(measure), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    rest = f" (the {top} largest of {len(table):,})" * (len(table) > top)
    return titled(ax, printable(title) + rest)
