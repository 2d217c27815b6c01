"""What a verdict such as "proved" is true of: one rule, one model and one domain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from fidex_core._util.files import digest
from fidex_core.rules.condition import Condition

# The verdicts that speak of every input.
GUARANTEES = ("proved", "certified")


@dataclass(frozen=True, kw_only=True)
class Mark:
    """The terms of a rule's `status`. `marked` makes it.

    `domain` says in words which inputs count. Among its terms are the `ranges`, each `[low, high]`,
    the features that are `whole`, the groups of `dummies`, and the only features with `gaps`, or
    None for all. `earlier` words the rules that come first in its list: it is empty for a list's
    first rule, and None outside a list. `model` is the model's fingerprint.
    """

    status: str
    model: str
    domain: str = ""
    ranges: Mapping[str, Sequence[Any]] = field(default_factory=dict, hash=False)
    whole: Sequence[str] = field(default_factory=list, hash=False)
    dummies: Sequence[Sequence[str]] = field(default_factory=list, hash=False)
    gaps: Sequence[str] | None = field(default=None, hash=False)
    earlier: str | None = None
    # The conditions and the label that were judged, and the last of `list_digests` before them.
    _claim: tuple[Sequence[Condition], Any] = field(repr=False)
    _place: str = field(default="", repr=False, compare=False)

    @property
    def is_guarantee(self) -> bool:
        return self.status in GUARANTEES

    def fits_after(self, place: str) -> bool:
        """Whether it stands behind the earlier rules of this digest. They only narrow a rule."""
        return place == self._place or (self.is_guarantee and not self._place)

    def __str__(self) -> str:
        terms = f" with {self.domain}" if self.domain else ""
        if self.earlier:
            terms += f"{',' * bool(terms)} where no earlier rule fires ({self.earlier})"
        scope = "for every input" if self.is_guarantee else "among inputs"
        return f"{self.status} {scope}{terms}" if terms else self.status


def list_digests(premises: Iterable[Sequence[Condition]]) -> list[str]:
    """For each place in a first-rule list, and its end, a digest of the rules before it."""

    def extended(before: str, conditions: Sequence[Condition]) -> str:
        return digest(ascii((before, [(c.terms, str(c)) for c in conditions])).encode())

    return list(accumulate(premises, extended, initial=""))
