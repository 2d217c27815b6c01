"""The part of a rule set that its file holds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from fidex_core._util.files import digest
from fidex_core._util.wording import listing
from fidex_core.data.schema import Schema, plain
from fidex_core.errors import RuleError
from fidex_core.rules.decided import After, Decided
from fidex_core.rules.mark import list_digests
from fidex_core.rules.rule import Basis, Rule

_CUT_SUM = "This set was cut or changed. Its base and amounts were fitted beside other rules."
_CUT_LIST = (
    "This list was cut or changed. An ELSE IF line holds, and was counted, only after the earlier "
    "rules of the list that it came from."
)


@dataclass(frozen=True, repr=False)
class Contents:
    """The fields that `RuleSet` describes, kept consistent with each other."""

    rules: Sequence[Rule]
    basis: Basis
    default: Any
    _: KW_ONLY
    vote: Literal["support", "first", "sum"] = "support"
    cuts: Literal["model", "data"] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # The `_digest` of a list when its rows were counted, and those counts.
    _decided: tuple[str, tuple[Decided, ...]] | None = field(default=None, compare=False)
    # The same for amounts, with their R² and their mean error against the model.
    _fit: tuple[str, float, float] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self.__dict__.update(
            rules=tuple(self.rules), notes=tuple(self.notes), default=plain(self.default)
        )
        labels, votes = {self.default, *(rule.label for rule in self.rules)}, ["support", "first"]
        if not self.classes:
            if odd := [x for x in labels if type(x) not in (int, float) or not math.isfinite(x)]:
                raise RuleError(f"These rules have no classes, so {odd[0]!r} should be a number.")
            votes = ["first" if self.basis.mean is None else "sum"]
        elif strange := labels - set(self.classes):
            raise RuleError(f"{listing(strange)} is not among the classes {listing(self.classes)}.")
        if self.vote not in votes:
            raise RuleError(f"vote is {self.vote!r}. Expected {' or '.join(map(repr, votes))}.")
        self.__dict__["rules"] = tuple(self._placed_rules())

    def _placed_rules(self) -> Iterator[Rule]:
        """Each rule, told whether it depends on earlier ones.

        In a list that was cut or changed, a rule keeps the place in which it was counted.
        """
        is_list = self.vote == "first" and bool(self.classes)
        premises = tuple(rule.conditions for rule in self.rules if is_list)
        places = list_digests(premises) if any(rule.mark for rule in self.rules) else []
        decided, default, is_mixed = self.decided, self.default if is_list else None, False
        for k, rule in enumerate(self.rules):
            # A verdict goes if its rule now has other earlier rules than it was judged with.
            if rule.mark and not rule.mark.fits_after(places[k * is_list]):
                rule = rule.unmarked()
            is_mixed = is_mixed or rule.label != self.rules[0].label
            if is_list and (decided or (is_mixed and rule.stated is rule)):
                place = After(k, decided[k] if decided else None, premises)
                rule = rule._with(after=place if is_mixed else None)
            # So that it can be quoted alone, a rule knows whose cuts it uses, and its list.
            if self.cuts not in (None, rule.cuts) or rule._list_default is not default:
                rule = rule._with(cuts=self.cuts or rule.cuts, _list_default=default)
            yield rule

    @property
    def schema(self) -> Schema:
        return self.basis.schema

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.basis.classes

    @cached_property
    def rest(self) -> tuple[Any, ...]:
        """The classes that the default stands for, itself first, if rules were asked for others.

        It is empty where the default stands for itself alone.
        """
        asked = self.settings.get("classes")
        if not isinstance(asked, list | tuple):
            return ()
        ruled = [*asked, *{rule.label for rule in self.rules}]
        rest = [c for c in self.classes if c not in ruled and self.basis.class_name(c) not in ruled]
        is_wider = len(rest) > 1 and self.default in rest
        return tuple(dict.fromkeys([self.default, *rest])) if is_wider else ()

    def answer_name(self, label: Any) -> str:
        """What to call one of the set's answers in print."""
        return "another class" if label in self.rest else self.basis.class_name(label)

    @property
    def is_policy(self) -> bool:
        """Rules that a person wrote and `prove` judged. Their default is none of theirs."""
        return "claims" in self.details and self.cuts is None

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
        return self._decided[1] if self._decided and self._decided[0] == self._digest else None

    @property
    def _is_cut(self) -> bool:
        """Whether some rule's figures were counted behind other rules than it has now."""
        return not self.decided and any(rule.stated is not rule for rule in self.rules)

    @property
    def fit(self) -> tuple[float, float] | None:
        """For amounts, R² and the mean error on the reference rows. None once they are changed."""
        return self._fit[1:] if self._fit and self._fit[0] == self._digest else None

    @property
    def all_notes(self) -> list[str]:
        """`notes`, after a warning if the set was cut."""
        is_cut_sum = self._fit is not None and self.fit is None
        return [_CUT_LIST] * self._is_cut + [_CUT_SUM] * is_cut_sum + list(self.notes)

    @cached_property
    def _digest(self) -> str:
        """Of all that decides the answers."""
        rules = [
            (rule.label, self.vote != "support" or rule.votes, *(c.terms for c in rule.conditions))
            for rule in self.rules
        ]
        return digest(ascii((rules, self.vote, self.default, *self.rest)).encode())
