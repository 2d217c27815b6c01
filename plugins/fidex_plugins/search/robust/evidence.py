"""What a test on made-up rows shows of a rule, and how the rule says it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fidex_core import Condition, Rule, exact_interval
from fidex_plugins.search.robust.bins import Mask

RISK = 0.05
# A rule that holds on less than this share is hardly a reason at all.
_HARDLY = 2 / 3


class Evidence(NamedTuple):
    """For each row of a fresh sample that meets the `conditions`, whether the model disagrees.

    `distinct` of those rows differ, or it is None where they are all that the rule covers.
    """

    conditions: Sequence[Condition]
    wrong: Mask
    distinct: int | None
    risk: float = RISK
    notes: Sequence[str] = ()
    manner: str = "made-up rows moved into the rule"

    @property
    def sampled_bound(self) -> float:
        return float(exact_interval((~self.wrong).sum(), len(self.wrong), self.risk)[0])

    @property
    def bound(self) -> float:
        """Copies of a few rows show no more than those few could."""
        if self.distinct is None:
            return self.sampled_bound
        most = exact_interval(self.distinct, self.distinct, self.risk)[0]
        return min(self.sampled_bound, float(most))


def with_evidence(rule: Rule, evidence: Evidence, min_precision: float, asked: int) -> Rule:
    """A scored rule, with what its test showed and what it missed."""
    count, bound = len(evidence.wrong), evidence.bound
    precision = 1 - float(evidence.wrong.mean()) if count else None
    note = "No made-up row could be moved into the rule, so it is untested."
    if precision is not None:
        is_capped = bound < evidence.sampled_bound
        few = f", from only {evidence.distinct:,} different ones" if is_capped else ""
        note = (
            f"Holds on {rounded_down(precision)} of {count:,} {evidence.manner}"
            f"{few}: at least {rounded_down(bound)}, with {1 - RISK:.0%} confidence."
        )
    notes, support = [note, *evidence.notes], rule.support or 0
    right = round(support * (rule.fidelity or 0))
    is_refuted = 2 * right < support or exact_interval(right, support, 0.01)[1] < min_precision
    if is_refuted or (precision is not None and precision < _HARDLY):
        notes.append(
            "Too many rows that meet these conditions get another answer, so this one also rests "
            "on something that they do not state."
        )
    missed = [f"min_precision={min_precision:g}"] * bool(bound < min_precision or is_refuted)
    details = {"precision": precision, "lower_bound": bound, "n_moved": count, "model_calls": asked}
    return replace(rule, missed=[*rule.missed, *missed], notes=notes, details=details)


def notes_on_misses(rules: Sequence[Rule]) -> list[str]:
    counts = Counter(target for rule in rules for target in rule.missed)
    return [
        f"{target} was missed by {n:,} of {len(rules):,} rules." for target, n in counts.items()
    ]


def rounded_down(share: float) -> str:
    """A percentage that never claims more than was found."""
    return f"{math.floor(round(share * 10_000, 6)) / 100:.2f}".rstrip("0").rstrip(".") + "%"
