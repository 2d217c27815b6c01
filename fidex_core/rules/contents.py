"""The part of a rule set that its file holds."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from fidex_core._util.files import digest
from fidex_core._util.wording import listing
from fidex_core.data.schema import Schema, plain
from fidex_core.errors import RuleError
from fidex_core.rules.decided import Decided
from fidex_core.rules.mark import list_digests
from fidex_core.rules.rule import Basis, Rule


@dataclass(frozen=True, repr=False)
class Contents:
    """The fields that `RuleSet` describes, kept consistent with each other."""

    rules: Sequence[Rule]
    basis: Basis
    default: Any
    _: KW_ONLY
    vote: Literal["support", "first"] = "support"
    cuts: Literal["model", "data"] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # The `_digest` of a list when its rows were counted, and those counts.
    _decided: tuple[str, tuple[Decided, ...]] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self.__dict__.update(
            rules=tuple(self.rules), notes=tuple(self.notes), default=plain(self.default)
        )
        strange = {self.default, *(rule.label for rule in self.rules)} - set(self.classes)
        if strange:
            raise RuleError(f"{listing(strange)} is not among the classes {listing(self.classes)}.")
        if self.vote not in ("support", "first"):
            raise RuleError(f"vote is {self.vote!r}. Expected 'support' or 'first'.")
        if any(rule.mark for rule in self.rules):
            self._drop_misplaced_marks()

    def _drop_misplaced_marks(self) -> None:
        """A verdict goes if its rule now has other earlier rules than it was judged with."""
        is_list = self.vote == "first"
        places = list_digests(rule.conditions for rule in self.rules if is_list)
        self.__dict__["rules"] = tuple(
            rule.unmarked() if rule.mark and not rule.mark.fits_after(places[k * is_list]) else rule
            for k, rule in enumerate(self.rules)
        )

    @property
    def schema(self) -> Schema:
        return self.basis.schema

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.basis.classes

    @property
    def ranges(self) -> Mapping[str, Any]:
        """The ranges within which all its marked rules were judged, or else those of its policy."""
        judged = [rule.mark.ranges for rule in self.rules if rule.mark]
        if not judged:
            return self.settings.get("ranges") or {}
        return {
            name: ends
            for name, ends in judged[0].items()
            if all(r.get(name) == ends for r in judged)
        }

    @property
    def decided(self) -> Sequence[Decided] | None:
        """For a first-rule list, the reference rows that each rule decides, then the default.

        It is None once the list is changed, until it is scored again.
        """
        is_current = self._decided is not None and self._decided[0] == self._digest
        return self._decided[1] if self._decided and is_current else None

    @cached_property
    def _digest(self) -> str:
        """Of all that decides the answers."""
        rules = [
            (rule.label, self.vote == "first" or rule.votes, *(c.terms for c in rule.conditions))
            for rule in self.rules
        ]
        return digest(ascii((rules, self.vote, self.default)).encode())
