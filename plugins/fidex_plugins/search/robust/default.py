"""The default for one row: Fidex's rule, made robust."""

from dataclasses import dataclass, replace
from typing import Annotated

from fidex_core import ModelError, Reference, Rule, RuleSet, Table
from fidex_plugins.search.binning.decoding import with_misses
from fidex_plugins.search.fidex import Fidex
from fidex_plugins.search.robust.evidence import notes_on_misses
from fidex_plugins.search.robust.extractor import Robust, calls_for
from fidex_plugins.search.robust.request import Request, cuts_in

__all__ = ["RobustFidex"]

# The widest rule on words lists all that a text lacks. So Fidex is first allowed only a few, and
# the robust rule no more than a person would read.
_FIRST_WORDS, _MOST_WORDS = 4, 8


@dataclass(frozen=True, kw_only=True)
class RobustFidex(Fidex):
    """Starts from the rule of `Fidex`, and changes it until it holds as one of `Robust` does.

    No change gives up the `min_covering` or the `min_fidelity` that it has on the reference rows.
    Where that leaves no way to reach `min_precision`, the rule says so in `missed`. A model that
    cannot be asked about new rows gets Fidex's rule as it is.
    """

    # A robust rule often bounds a feature on both sides.
    max_iterations: Annotated[int, "The most cuts in one rule."] = 40
    min_precision: Annotated[float, "The share of moved rows on which a rule should hold."] = 0.95
    max_model_calls: Annotated[int | None, "The most rows to ask the model about, a rule."] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checked = self._robust(self.max_model_calls)
        self.__dict__.update(
            min_precision=checked.min_precision, max_model_calls=checked.max_model_calls
        )

    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        if not reference.predictor.is_live:
            return super().explain(reference, rows)
        is_words = reference.made_up.parts is not None and rows.is_sparse
        short = replace(self, max_iterations=min(self.max_iterations, _FIRST_WORDS))
        first = Fidex.explain(short if is_words else self, reference, rows)
        starts = list(first)
        if is_words and any(rule.missed for rule in starts):
            longer = super().explain(reference, rows)
            starts = [new if old.missed else old for old, new in zip(starts, longer, strict=True)]
        wider, rows = reference.widened(rows)
        robust = self._robust(self.max_model_calls or calls_for(wider))
        labels = reference.class_positions([rule.label for rule in starts])
        requests = (
            self._keeping(start, request, _MOST_WORDS if is_words else self.max_iterations)
            for start, request in zip(starts, robust.requests(wider, rows, labels), strict=True)
        )
        try:
            rules = [
                replace(new, missed=sorted({*new.missed, *old.missed}))
                for old in robust.rules(wider, rows, requests)[1]
                for new in with_misses([old], self.min_covering, self.min_fidelity)
            ]
        except ModelError as error:
            note = f"The rule is untested, as the model refused made-up rows. {error}"
            missed = f"min_precision={self.min_precision:g}"
            rules = [replace(rule, missed=[*rule.missed, missed], notes=[note]) for rule in starts]
        # Fidex counted the misses of its own rules, which may since have become fewer.
        notes = [note for note in first.notes if not note.startswith("min_")]
        return wider.ruleset(
            rules,
            hyperplanes=reference.hyperplanes(),
            settings=self._settings("robust-fidex", reference),
            notes=[*notes, *notes_on_misses(rules)],
        )

    def _keeping(self, start: Rule, request: Request, most: int) -> Request:
        """With our targets on the reference rows, as far as Fidex's rule has reached them."""
        fidelity = min(self.min_fidelity, 1 if start.fidelity is None else start.fidelity)
        return replace(
            request,
            start=start.conditions,
            # As in the paper, the covering gives way before the fidelity does.
            covering=min(self.min_covering, start.support or 0) * (fidelity == self.min_fidelity),
            fidelity=fidelity,
            max_cuts=max(min(most, self.max_iterations), cuts_in(start.conditions)),
        )

    def _robust(self, max_model_calls: int | None) -> Robust:
        return Robust(
            min_precision=self.min_precision,
            max_conditions=self.max_iterations,
            max_model_calls=max_model_calls,
            include_features=self.include_features,
            exclude_features=self.exclude_features,
        )
