"""Saying how well rules that describe a retrained model also describe the original."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from fidex_core import Reference, RuleSet


@dataclass(frozen=True)
class Fidelities:
    """Shares of the reference rows. `agreement` is that between the two models."""

    fidelity_to_retrained: float
    fidelity_to_original: float
    agreement: float

    @classmethod
    def of(cls, rules: RuleSet, original: Reference, retrained: Reference) -> Self:
        said = original.class_positions(rules.predict(original.rows).tolist())
        return cls(
            float(np.mean(said == retrained.labels)),
            float(np.mean(said == original.labels)),
            float(np.mean(retrained.labels == original.labels)),
        )

    def __str__(self) -> str:
        return (
            f"{self.fidelity_to_retrained:.1%} to the copy and "
            f"{self.fidelity_to_original:.1%} to the original"
        )

    def added_to(self, rules: RuleSet, note: str) -> RuleSet:
        details = {**rules.details, "clarification": asdict(self)}
        return replace(rules, notes=[*rules.notes, note], details=details)
