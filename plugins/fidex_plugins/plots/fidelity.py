"""The plot of fidelity against the number of rules."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Any

from fidex_core import Explainer, OptionError, Report, counted, printable, require
from fidex_plugins.plots._axes import new_axes, titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_fidelity(
    explainer: Explainer,
    X_test: Any,
    *,
    sizes: Iterable[int] = (1, 2, 5, 10, 20, 50, 100),
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Fidelity on held-out rows against the number of rules, to show where to stop.

    Runs `explainer.extract(max_rules=size, **options)` for each of `sizes`. A point stands at the
    number of rules found, which can be smaller.
    """
    require("matplotlib", install="fidex[plot]", purpose="Plotting")
    budgets = list(sizes) if isinstance(sizes, Iterable) else []
    if not budgets or not all(isinstance(size, Integral) and size > 0 for size in budgets):
        raise OptionError(f"sizes is {sizes!r}. Expected numbers of rules, such as (5, 10, 20).")
    if "max_rules" in options:
        raise OptionError("The plot sets max_rules itself. Pass the values to try as sizes.")
    rows = explainer.reference.rows.conform(X_test)
    reports = {}
    for budget in sorted(set(budgets)):
        rules = explainer.extract(max_rules=budget, **options)
        reports[len(rules)] = explainer.evaluate(rules, rows), explainer.evaluate(rules)
    tested, fitted = zip(*(reports[count] for count in sorted(reports)), strict=True)
    return _draw(ax or new_axes(6.6, 4), tested, fitted)


def _draw(ax: Axes, tested: tuple[Report, ...], fitted: tuple[Report, ...]) -> Figure:
    from matplotlib.ticker import PercentFormatter

    first = tested[0]
    counts = [report.n_rules for report in tested]
    noun = "reference row" if first.on_reference_rows else "held-out row"
    shares = [report.fidelity for report in tested]
    ax.plot(counts, shares, "o-", color="#0b8177", zorder=3, label=counted(first.n_rows, noun))
    above: dict[str, Any] = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
    for report in tested:
        ax.annotate(report.figures[0][1], (report.n_rules, report.fidelity), size="small", **above)
    if not first.on_reference_rows:
        label = counted(fitted[0].n_rows, "reference row")
        ax.plot(counts, [report.fidelity for report in fitted], ".--", color="0.55", label=label)
    usual, name = ("commonest class", "Fidelity") if first.r2 is None else ("mean", "R²")
    ax.axhline(first.baseline, color="0.55", linestyle=":", label=f"always the {usual}")

    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set_xticks(counts, [f"{count:,}" for count in counts])
    ax.minorticks_off()
    ax.margins(x=0.07, y=0.1)
    ax.yaxis.set_major_formatter(PercentFormatter(xmax=1) if first.r2 is None else "{x:.2f}")
    ax.set(xlabel="Number of rules", ylabel=name)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": 3}
    ax.legend(frameon=False, fontsize="small", **below)
    return titled(ax, f"How many rules for {printable(first.model)}?")
