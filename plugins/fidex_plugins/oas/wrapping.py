"""What the post-processors ask of the extractor that they wrap."""

from typing import Any

from fidex_core import OptionError, RuleExtractor


def wrapped(owner: str, extractor: Any) -> RuleExtractor:
    if not isinstance(extractor, RuleExtractor):
        raise OptionError(
            f"{owner} wraps an extractor, as in {owner}(OAS()), but got {extractor!r}."
        )
    return extractor
