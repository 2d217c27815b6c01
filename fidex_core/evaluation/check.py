"""How a rule stands up to rows that it was not made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fidex_core._util.wording import counted, percent
from fidex_core.data.table import Table
from fidex_core.evaluation.intervals import exact_interval
from fidex_core.model.reference import Reference
from fidex_core.options import whole
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.sampling import probing

if TYPE_CHECKING:
    import pandas as pd

_RULES_PRINTED = 25


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """How a rule stood up to rows that it was not made from.

    Of `n_rows` held-out rows the rule covers `support`. `precision` is the share of those to which
    the model gives the rule's label, `interval` its exact 95% confidence interval, and
    `disagreeing` the positions of the others. Of `n_probes` new rows made to fit the rule, the
    model gives `counterexamples` another label, which `counterexample_labels` holds.
    """

    rule: Rule
    n_probes: int
    counterexamples: Any
    counterexample_labels: Sequence[Any]
    n_rows: int | None = None
    support: int | None = None
    disagreeing: Sequence[int] = ()
    notes: Sequence[str] = ()

    @property
    def precision(self) -> float | None:
        return (self.support - len(self.disagreeing)) / self.support if self.support else None

    @property
    def interval(self) -> tuple[float, float] | None:
        rows = self.support
        return exact_interval(rows - len(self.disagreeing), rows) if rows else None

    def __str__(self) -> str:
        notes = (f"Note: {note}" for note in self.notes)
        lines = [f"Held-out rows: {self._held_out()}", f"New rows: {self._probes()}", *notes]
        return "\n".join([str(self.rule), *lines])

    __repr__ = __str__

    def _held_out(self) -> str:
        if self.n_rows is None:
            return "none given. Pass X_test to measure precision."
        if not self.support or self.interval is None:
            return f"the rule covers none of {self.n_rows:,}, so its precision is unknown."
        low, high = map(percent, self.interval)
        return (
            f"the rule covers {self.support:,} of {self.n_rows:,}, and the model agrees on "
            f"{self.support - len(self.disagreeing):,}.\n"
            f"   precision {percent(self.precision)}, "
            f"95% confidence interval {low} to {high}"
        )

    def _probes(self) -> str:
        if not self.n_probes:
            return "none tried."
        tried = f"among {self.n_probes:,} made to fit the rule."
        if not self.counterexample_labels:
            return f"no counterexample {tried} That is not a proof."
        found = counted(len(self.counterexample_labels), "counterexample")
        return f"{found} {tried} See .counterexamples."


class Checks(tuple[Check, ...]):
    """One `Check` a rule. That of an ELSE IF rule counts only the rows that reach it."""

    def to_frame(self) -> pd.DataFrame:
        """One row a rule, by its number."""
        import pandas as pd

        records = [
            (c.rule.text, c.support, c.precision, c.n_probes, len(c.counterexample_labels))
            for c in self
        ]
        columns = ["rule", "support", "precision", "n_probes", "counterexamples"]
        return pd.DataFrame(records, range(1, len(self) + 1), columns)

    def __str__(self) -> str:
        broken = sum(bool(each.counterexample_labels) for each in self)
        lines = [f"Counterexamples were found to {broken:,} of {counted(len(self), 'rule')}."]
        for number, each in enumerate(self[:_RULES_PRINTED], 1):
            lines += [f"{number}. {each.rule.text}", f"   New rows: {each._probes()}"]
            lines += [f"   Held-out rows: {each._held_out()}"] * (each.n_rows is not None)
        if len(self) > _RULES_PRINTED:
            lines.append(f"... and {len(self) - _RULES_PRINTED:,} more, in to_frame()")
        return "\n".join([*lines, *(f"Note: {note}" for each in self[:1] for note in each.notes)])

    __repr__ = __str__


def check(reference: Reference, rules: RuleSet, held_out: Table | None, probes: int) -> Checks:
    if whole("probes", probes, 0):
        reference.need_live_model("A check with probes above 0")
    answers: Any = None if held_out is None else reference.predict(held_out)
    is_seen = held_out is not None and held_out._same_rows(reference.rows)
    notes, found = ("These are the reference rows, so they flatter the rule.",) * is_seen, []

    def within(k: int, rows: Table) -> Any:
        return rules.deciding(rows) == k if rules[k].after else rules[k].covers(rows)

    with reference.progress(len(rules), "Checking") as advance:
        for k, rule in enumerate(rules):
            wanted = reference.class_positions([rule.label])[0]
            tried, rng = reference.rows.take([]), np.random.default_rng(reference.random_state)
            if probes:
                tried = probing.probes(reference.made_up, rule.conditions, probes, rng)
            tried = tried.take(within(k, tried))
            said = reference.predict(tried)
            labels = tuple(reference.classes[other] for other in said[said != wanted])
            figures: Any = ()
            if held_out is not None:
                covered = np.flatnonzero(within(k, held_out))
                wrong = covered[answers[covered] != wanted]
                figures = len(held_out), len(covered), tuple(wrong.tolist()), notes
            broken = tried.take(said != wanted).native()
            found.append(Check(rule, len(tried), broken, labels, *figures))
            advance(1)
    return Checks(found)
