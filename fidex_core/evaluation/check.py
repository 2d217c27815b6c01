"""How a rule stands up to rows that it was not made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fidex_core._text import counted, percent
from fidex_core.data.table import Table
from fidex_core.errors import OptionError
from fidex_core.model.extractors import LocalExtractor
from fidex_core.model.reference import Reference
from fidex_core.rules.rule import Rule

_CONFIDENCE = 0.95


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
    precision: float | None = None
    interval: tuple[float, float] | None = None
    disagreeing: Sequence[int] = ()
    notes: Sequence[str] = ()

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
            f"{_CONFIDENCE:.0%} confidence interval {low} to {high}"
        )

    def _probes(self) -> str:
        if not self.n_probes:
            return "none tried."
        tried = f"among {self.n_probes:,} made to fit the rule."
        if not self.counterexample_labels:
            return f"no counterexample {tried} That is not a proof."
        found = counted(len(self.counterexample_labels), "counterexample")
        return f"{found} {tried} See .counterexamples."


def check(
    reference: Reference, extractor: LocalExtractor, rule: Rule, held_out: Table | None, probes: int
) -> Check:
    if not isinstance(probes, Integral) or probes < 0:
        raise OptionError(f"probes is {probes!r}. Expected a number of rows, or 0 for none.")
    wanted = reference.class_positions([rule.label])[0]
    tried = extractor.probe(reference, rule, probes) if probes else reference.rows.take(slice(0))
    tried = tried.take(rule.covers(tried))
    said = reference.predict(tried)
    return Check(
        rule,
        len(tried),
        tried.take(said != wanted).native(),
        tuple(reference.classes[k] for k in said[said != wanted]),
        **({} if held_out is None else _held_out_figures(reference, rule, wanted, held_out)),
    )


def _held_out_figures(reference: Reference, rule: Rule, wanted: int, rows: Table) -> dict[str, Any]:
    covered = np.flatnonzero(rule.covers(rows))
    wrong = covered[reference.predict(rows.take(covered)) != wanted]
    figures = {"n_rows": len(rows), "support": len(covered), "disagreeing": tuple(wrong.tolist())}
    if len(covered):
        from scipy.stats import binomtest

        test = binomtest(len(covered) - len(wrong), len(covered))
        figures["precision"] = float(test.statistic)
        figures["interval"] = tuple(map(float, test.proportion_ci(_CONFIDENCE, "exact")))
    if rows._same_rows(reference.rows):
        figures["notes"] = ("These are the reference rows, so they flatter the rule.",)
    return figures
