"""The checks of a post-processor: those of an extractor, and how it treats the one it wraps."""

import copy
from dataclasses import dataclass

from fidex_core._util.wording import listing
from fidex_core.model.extractors import RuleExtractor, build_extractor
from fidex_core.model.reference import Reference
from fidex_core.rules.ruleset import RuleSet
from fidex_core.testing._cases import CheckFailed
from fidex_core.testing._extractors import ExtractorCase


def check_wrapped_needs_are_passed_on(case: "PostprocessorCase") -> None:
    declared = case._build().needs
    if dropped := [kind.__name__ for kind in case._inner().needs if kind not in declared]:
        raise CheckFailed(
            f"The wrapped extractor needs {listing(dropped)}. Let `needs` return the wrapped "
            "extractor's needs as well as your own."
        )


def check_wrapped_extractor_is_run(case: "PostprocessorCase") -> None:
    inner, calls = case._inner(), []
    extract = inner.extract

    def noting(reference: Reference) -> RuleSet:
        calls.append(reference)
        return extract(reference)

    object.__setattr__(inner, "extract", noting)
    case._explainer().extract(build_extractor(inner, {}, {case.name: case.options}))
    if not calls:
        raise CheckFailed(
            "The extractor that was passed in never ran. Start from its extract(reference)."
        )


@dataclass(eq=False, kw_only=True)
class PostprocessorCase(ExtractorCase):
    """The post-processor of this registered name, around the extractor `wraps` or its name."""

    wraps: str | RuleExtractor = "fidexglo"

    _checks = (
        *ExtractorCase._checks,
        check_wrapped_needs_are_passed_on,
        check_wrapped_extractor_is_run,
    )

    def _inner(self) -> RuleExtractor:
        return copy.copy(build_extractor(self.wraps, {}))

    def _build(self) -> RuleExtractor:
        return build_extractor(self._inner(), {}, {self.name: self.options})
