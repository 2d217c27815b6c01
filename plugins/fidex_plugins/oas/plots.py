"""A picture of how far a network's hidden outputs are from off and on."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from fidex_core import RuleError, RuleSet, require
from fidex_plugins.oas.dense.uncertainty import HIGH, LOW, Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["plot_hidden_outputs"]


def plot_hidden_outputs(rules: RuleSet, ax: Axes | None = None) -> Figure:
    """The histogram of hidden outputs on the reference rows, before and after any clarification.

    `rules` come from `OAS` or `Clarification`, directly or from a file.
    """
    record = Record.saved_with(rules)
    before, after = record.hidden_outputs_before, record.hidden_outputs
    if after is None:
        raise RuleError(
            "These rules record no hidden outputs. Expected rules from OAS or Clarification, "
            "for a network with a hidden layer."
        )
    if ax is None:
        require("matplotlib", install="fidex[plot]", purpose="Plotting")
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    series = {"before clarification": before, "after": after} if before else {"network": after}
    for place, (name, outputs) in enumerate(series.items()):
        counts = np.array(outputs.histogram)
        width = 0.9 / len(counts) / len(series)
        ax.bar(
            (np.arange(len(counts)) + 0.05) / len(counts) + place * width,
            100 * counts / counts.sum(),
            width,
            align="edge",
            label=f"{name}: {outputs.undecided:.1%} from {LOW} to {HIGH}",
        )
    ax.axvspan(LOW, HIGH, color="0.92", zorder=0)
    ax.set(xlim=(0, 1), xlabel="hidden output (0 is off, 1 is on)", ylabel="% of hidden outputs")
    ax.legend(loc="upper center")
    return cast("Figure", ax.figure)
