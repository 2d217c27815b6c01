"""The paper's diagnosis: how many hidden outputs are neither off nor on."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from fidex_core import Reference, Rule, RuleError, RuleSet
from fidex_plugins.oas.dense.network import Floats, Network, run

LOW, HIGH = 0.3, 0.7
_BARS = 20


@dataclass(frozen=True)
class HiddenOutputs:
    """The share of undecided hidden outputs, and counts in equal bars from 0 to 1."""

    undecided: float
    histogram: list[int]


@dataclass(frozen=True)
class Record:
    """The diagnosis as a rule file keeps it, so that it can be drawn without the model."""

    hidden_outputs: HiddenOutputs | None = None
    hidden_outputs_before: HiddenOutputs | None = None

    @classmethod
    def of(cls, described: Reference, original: Reference | None = None) -> Self:
        return cls(_summary(described), None if original is None else _summary(original))

    @classmethod
    def saved_with(cls, rules: RuleSet) -> Self:
        try:
            return msgspec.convert(dict(rules.details), cls)
        except msgspec.ValidationError as error:
            raise RuleError(f"The hidden outputs in these rules are damaged: {error}.") from error

    def as_details(self) -> dict[str, Any]:
        details = asdict(self)
        if self.hidden_outputs_before is None:
            del details["hidden_outputs_before"]
        return details


def _summary(reference: Reference) -> HiddenOutputs | None:
    levels = _levels(reference)
    if not levels.size:
        return None
    counts = np.histogram(levels, _BARS, (0, 1))[0]
    return HiddenOutputs(float(_is_undecided(levels).mean()), counts.tolist())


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
