"""What the two post-processors share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fidex_core import OptionError, Reference, RuleExtractor, RuleSet
from fidex_core.capabilities import DenseLayers


@dataclass(eq=False)
class Postprocessor(RuleExtractor):
    extractor: RuleExtractor

    def __post_init__(self) -> None:
        name, given = type(self).__name__, self.extractor
        if not isinstance(given, RuleExtractor):
            raise OptionError(f"{name} wraps an extractor, as in {name}(OAS()), not {given!r}.")

    @property
    def needs(self) -> Sequence[type]:
        return (DenseLayers, *self.extractor.needs)


def with_fidelities(rules: RuleSet, original: Reference, copy: Reference, lead: str) -> RuleSet:
    """With a note, after its `lead`, on how well they describe a retrained copy and the model."""
    said = original.class_positions(rules.predict(original.rows).tolist())
    to_copy, to_original = (float((said == each.labels).mean()) for each in (copy, original))
    note = f"{lead} is {to_copy:.1%} to the copy and {to_original:.1%} to the original."
    shares = {"fidelity_to_retrained": to_copy, "fidelity_to_original": to_original}
    shares["agreement"] = float((copy.labels == original.labels).mean())
    details = {**rules.details, "clarification": shares}
    return replace(rules, notes=[*rules.notes, note], details=details)
