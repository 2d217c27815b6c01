"""The paper's diagnosis: how many hidden outputs are neither off nor on, and a picture of that."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict, cast

import msgspec
import numpy as np

from fidex_core import Reference, Rule, RuleError, RuleSet, require
from fidex_plugins.oas.network import DenseNetwork, levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LOW, _HIGH, _BARS = 0.3, 0.7, 20


class HiddenOutputs(TypedDict):
    """The share of undecided hidden outputs, and counts in equal bars from 0 to 1."""

    undecided: float
    histogram: list[int]


def diagnosed(
    reference: Reference, rules: Iterable[Rule] = ()
) -> tuple[list[Rule], HiddenOutputs | None]:
    """These rules, each with the share of undecided outputs on its rows; and those of all rows."""
    network = DenseNetwork.of(reference)
    outputs = np.hstack([network.inputs[:, :0], *map(levels, network.layers, network.hidden)])
    counts, n_units = ((outputs >= _LOW) & (outputs <= _HIGH)).sum(axis=1), outputs.shape[1]

    def share(rows: Any) -> Any:
        return float(counts[rows].sum() / size) if (size := counts[rows].size * n_units) else None

    rules = [
        replace(rule, details={**rule.details, "undecided": share(rule.covers(reference.rows))})
        for rule in rules
    ]
    histogram = np.histogram(outputs, _BARS, (0, 1))[0].tolist()
    return rules, {"undecided": share(slice(None)), "histogram": histogram} if n_units else None


def plot_hidden_outputs(rules: RuleSet, ax: "Axes | None" = None) -> "Figure":
    """The histogram of hidden outputs on the reference rows, before and after any clarification.

    `rules` come from `OAS` or `Clarification`, directly or from a file.
    """
    before, after = map(rules.details.get, ("hidden_outputs_before", "hidden_outputs"))
    given = {"before clarification": before, "after": after} if before else {"network": after}
    try:
        series = msgspec.convert(given, dict[str, HiddenOutputs])
    except msgspec.ValidationError as error:
        raise RuleError(
            "These rules record no hidden outputs, or damaged ones. Expected rules from OAS or "
            "Clarification, for a network with a hidden layer."
        ) from error
    if ax is None:
        require("matplotlib", install="fidex[plot]", purpose="Plotting")
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    for place, (name, outputs) in enumerate(series.items()):
        counts = np.array(outputs["histogram"])
        width = 0.9 / len(counts) / len(series)
        lefts = (np.arange(len(counts)) + 0.05) / len(counts) + place * width
        label = f"{name}: {outputs['undecided']:.1%} from {_LOW} to {_HIGH}"
        ax.bar(lefts, 100 * counts / counts.sum(), width, align="edge", label=label)
    ax.axvspan(_LOW, _HIGH, color="0.92", zorder=0)
    ax.set(xlim=(0, 1), xlabel="hidden output (0 is off, 1 is on)", ylabel="% of hidden outputs")
    ax.legend(loc="upper center")
    return cast("Figure", ax.figure)
