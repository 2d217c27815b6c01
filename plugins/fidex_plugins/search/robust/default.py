"""The default for one row: Fidex's rule, made robust."""

from dataclasses import dataclass, replace
from typing import Annotated

from fidex_core import ModelError, Reference, RuleSet, Table
from fidex_plugins.search.binning.decoding import with_misses
from fidex_plugins.search.fidex import Fidex
from fidex_plugins.search.robust.evidence import notes_on_misses
from fidex_plugins.search.robust.extractor import Robust, calls_for
from fidex_plugins.search.robust.guarantee import Guarantee

__all__ = ["RobustFidex"]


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
        starts = super().explain(reference, rows)
        if not reference.predictor.is_live:
            return starts
        wider, rows = reference.widened(rows)
        robust = self._robust(self.max_model_calls or calls_for(wider))
        labels = reference.class_positions([rule.label for rule in starts])
        try:
            _, found, _ = robust.rules(
                wider, rows, labels, lambda i: Guarantee(wider, starts[i], self)
            )
            rules = [
                replace(new, missed=sorted({*new.missed, *old.missed}))
                for old in found
                for new in with_misses([old], self.min_covering, self.min_fidelity)
            ]
        except ModelError as error:
            note = f"The rule is untested, as the model refused made-up rows. {error}"
            missed = f"min_precision={self.min_precision:g}"
            rules = [replace(rule, missed=[*rule.missed, missed], notes=[note]) for rule in starts]
        # Fidex counted the misses of its own rules, which may since have become fewer.
        notes = [note for note in starts.notes if not note.startswith("min_")]
        return wider.ruleset(
            rules,
            hyperplanes=reference.hyperplanes(),
            settings=self._settings("robust-fidex", reference),
            notes=[*notes, *notes_on_misses(rules)],
        )

    def _robust(self, max_model_calls: int | None) -> Robust:
        return Robust(
            min_precision=self.min_precision,
            max_conditions=self.max_iterations,
            max_model_calls=max_model_calls,
            include_features=self.include_features,
            exclude_features=self.exclude_features,
        )
