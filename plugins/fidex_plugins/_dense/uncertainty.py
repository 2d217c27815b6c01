"""The paper's diagnosis: how many hidden outputs are neither off nor on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fidex_core import Reference, Rule
from fidex_plugins._dense.network import Floats, Network, run

LOW, HIGH = 0.3, 0.7
_BARS = 20


def summary(reference: Reference) -> dict[str, Any] | None:
    """The share of undecided hidden outputs, and counts in equal bars from 0 to 1."""
    levels = _levels(reference)
    if not levels.size:
        return None
    return {
        "undecided": float(_is_undecided(levels).mean()),
        "histogram": np.histogram(levels, _BARS, (0, 1))[0].tolist(),
    }


def annotated(reference: Reference, rules: Iterable[Rule]) -> list[Rule]:
    """These rules, each with the share of undecided hidden outputs on the rows that it covers."""
    undecided = _is_undecided(_levels(reference))
    counts, n_units = undecided.sum(axis=1), undecided.shape[1]

    def share(rule: Rule) -> float | None:
        covered = counts[rule.covers(reference.rows)]
        return float(covered.mean() / n_units) if covered.size and n_units else None

    return [replace(rule, details={**rule.details, "undecided": share(rule)}) for rule in rules]


def _levels(reference: Reference) -> Floats:
    """Rows × hidden units, from 0 to 1. Tanh is rescaled, and unbounded outputs are clipped."""
    network = Network.of(reference)
    levels = [
        (outputs + 1) / 2 if layer.activation == "tanh" else outputs.clip(0, 1)
        for layer, outputs in zip(
            network.layers, run(network.layers, network.inputs)[0], strict=False
        )
    ]
    return np.hstack([np.empty((len(network.inputs), 0)), *levels])


def _is_undecided(levels: Floats) -> Any:
    return (levels >= LOW) & (levels <= HIGH)
