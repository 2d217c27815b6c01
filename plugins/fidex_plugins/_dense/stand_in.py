"""Saying how well rules that describe a retrained model also describe the original."""

from dataclasses import replace

import numpy as np

from fidex_core import Reference, RuleSet

_OPENING = "The rules describe a retrained copy of"


def with_fidelities(rules: RuleSet, original: Reference, retrained: Reference) -> RuleSet:
    """These rules with their fidelity to both models, in place of any figures from before."""
    said = original.class_positions(rules.predict(original.rows).tolist())
    shares = {
        "fidelity_to_retrained": float(np.mean(said == retrained.labels)),
        "fidelity_to_original": float(np.mean(said == original.labels)),
        "agreement": float(np.mean(retrained.labels == original.labels)),
    }
    note = (
        f"{_OPENING} {original.predictor.name}, which agrees with it on "
        f"{shares['agreement']:.1%} of the reference rows. There, their fidelity is "
        f"{shares['fidelity_to_retrained']:.1%} to the copy and "
        f"{shares['fidelity_to_original']:.1%} to the original."
    )
    notes = [other for other in rules.notes if not other.startswith(_OPENING)]
    return replace(rules, notes=[*notes, note], details={**rules.details, "clarification": shares})
