"""A search on part of the rows, whose rules are confirmed and counted on the rest."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from fidex_core import Basis, Reference, Rule, RuleSet, Table, counted
from fidex_core.options import threads, whole
from fidex_plugins.questions import Recorded
from fidex_plugins.search.binning.ignored import allowed_features
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.options import feature_names
from fidex_plugins.search.summary.holdout import Holdout
from fidex_plugins.slices._search import Candidate

# This share of the rows is searched, up to so many rows and, of dense ones, cells.
_SEARCHED, _MOST_ROWS, _MOST_CELLS = 2 / 3, 200_000, 20_000_000

Search = Callable[[Reference, Sequence[int], Array, int], Iterator[Candidate]]


class Trial:
    """`values` has a number for each row. `is_held` masks the rows that no search sees."""

    def __init__(
        self,
        rows: Table,
        values: Array,
        notes: Sequence[str],
        random_state: int,
        max_rules: int = 5,
        max_length: int = 3,
        exclude_features: Collection[str] = (),
    ) -> None:
        self.rows, self.notes, self.seed = rows, list(notes), whole("random_state", random_state, 0)
        self.max_rules = whole("max_rules", max_rules)
        self.max_length = whole("max_length", max_length)
        self.excluded = feature_names("exclude_features", exclude_features)
        most = min(_MOST_ROWS, _MOST_CELLS // (1 if rows.is_sparse else len(rows.schema)))
        self.holdout = Holdout(rows, values, min(_SEARCHED, most / len(rows)), self.seed)
        self.is_held = self.holdout.is_held

    def confirmed(self, search: Search) -> Iterator[tuple[Rule, Array]]:
        """The rules that hold, each with the mask of its held-out rows."""
        searched, values = self.holdout.searched, self.holdout.values
        part = self._labelled(self.rows.take(searched), values[searched])
        features = allowed_features(part, None, self.excluded)
        candidates = search(part, features, values[searched], self.max_length)
        tried = list(islice(candidates, self.max_rules))
        self.notes.append(
            f"The search used {counted(len(searched), 'other row')}, and put "
            f"{counted(len(tried), 'rule')} to the test."
        )
        # Scored on all rows, a rule's short bounds put each on the side that the exact ones do.
        everything = self._labelled(self.rows, values)
        for conditions, sign in tried:
            (rule,) = everything.score([Rule(conditions, everything.classes[0])])
            cover = rule.covers(self.rows) & self.is_held
            if self.holdout.confirms(cover, sign * values, len(tried)):
                yield Rule(rule.conditions, 0.0, support=int(cover.sum())), cover

    def ruleset(self, rules: Sequence[Rule], heading: str, default: float) -> RuleSet:
        count = int(self.is_held.sum())
        heading = f"{heading}, on {counted(count, 'held-out row')}{':' if rules else '.'}"
        basis = Basis(self.rows.schema, (), "", count, question=heading)
        settings = {name: getattr(self, name) for name in ("max_rules", "max_length")}
        settings |= {"exclude_features": list(self.excluded), "random_state": self.seed}
        rules = [replace(rule, basis=basis) for rule in rules]
        return RuleSet(rules, basis, default, vote="first", settings=settings, notes=self.notes)

    def _labelled(self, rows: Table, values: Array) -> Reference:
        """High and low stand in for a model's answers, by which words are screened."""
        answers = Recorded(values > np.mean(values))
        return Reference(answers, rows, None, None, threads(-1), self.seed, False)
