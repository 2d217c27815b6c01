"""A search on part of the rows, whose rules are confirmed and counted on the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, Self

from fidex_core import (
    Basis,
    DataError,
    Inputs,
    OptionError,
    Reference,
    Rule,
    RuleSet,
    Table,
    listing,
    represented,
)
from fidex_core.options import threads, whole
from fidex_plugins.questions import Recorded
from fidex_plugins.search.binning.features import allowed_features, screened
from fidex_plugins.search.kernels.boxes import Array
from fidex_plugins.search.options import feature_names
from fidex_plugins.search.summary.holdout import Holdout
from fidex_plugins.slices._search import Search

# This share of the rows is searched, up to so many. No more cells than these are drawn or searched.
_SEARCHED, _MOST_ROWS, _MOST_CELLS = 2 / 3, 150_000, 30_000_000
_MOST_ASKED = 100
_VALUES = "fidex: the values"


@dataclass(kw_only=True)
class Trial:
    """One job, from reading its rows to its result. `is_held` masks the rows that no search saw."""

    max_rules: int = 5
    max_length: int = 3
    exclude_features: Collection[str] = ()
    feature_names: Sequence[str] | None = None
    representation: str | None = None
    random_state: int = 0

    def __post_init__(self) -> None:
        self.exclude_features = list(feature_names("exclude_features", self.exclude_features))
        self.max_rules = whole("max_rules", self.max_rules, 1, _MOST_ASKED)
        self.max_length = whole("max_length", self.max_length, 1, _MOST_ASKED)
        self.random_state = whole("random_state", self.random_state, 0, 2**63 - 1)
        self.settings = {k: v for k, v in vars(self).items() if k != "feature_names"}
        self.notes: list[str] = []

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise OptionError(
                f"The search has no option {listing(unknown)}. It takes {listing(known)}."
            )
        return cls(**options)

    def in_memory(
        self, X: Any, values: Any = None, name: str = "the Dask frame"
    ) -> tuple[Any, Any]:
        """The rows, sampled if they are a large Dask frame, and `values`, which may be a column."""
        if hasattr(values, "map_partitions"):
            X, values = X.assign(**{_VALUES: values}), _VALUES
        if hasattr(X, "map_partitions"):
            if not isinstance(values, str | None):
                raise DataError("With a Dask frame, pass the name of a column, or a Dask series.")
            if (count := len(X)) > (most := _MOST_CELLS // len(X.columns)):
                X = X.sample(frac=most / count, random_state=self.random_state % 2**32)
                self.notes.append(f"About {most:,} of the {count:,} rows of {name} were drawn.")
            X = X.compute()
        if not isinstance(values, str):
            return X, values
        if values not in getattr(X, "columns", ()):
            raise DataError(f"The rows have no column {values!r}.")
        return X[[name for name in X.columns if name != values]], X[values]

    def represented(self, rows: Table) -> Table:
        """Images get regions and texts words, unless another representation is named."""
        usual = "regions" if rows.schema.image_shape else None
        return represented(rows, Inputs(), self.representation or usual, {})

    def confirmed(self, rows: Table, values: Array, search: Search) -> list[tuple[Rule, Array]]:
        """The rules that hold, each with the mask of its held-out rows."""
        most = min(_MOST_ROWS, _MOST_CELLS // (1 if rows.is_sparse else len(rows.schema)))
        holdout = Holdout(rows, values, min(_SEARCHED, most / len(rows)), self.random_state)
        self.is_held, searched, values = holdout.is_held, holdout.searched, holdout.values
        self.basis = Basis(rows.schema, (), "", int(self.is_held.sum()))
        part = self._labelled(rows.take(searched), values[searched])
        features = screened(part, allowed_features(part, None, self.exclude_features))
        tried = [*islice(search(part, features, values[searched], self.max_length), self.max_rules)]
        del part  # with its bins, before all rows are labelled
        # Scored on all rows, a rule's short bounds put each on the side that the exact ones do.
        every = self._labelled(rows, values)
        rules = every.score(Rule(conditions, every.classes[0]) for conditions, _ in tried)
        covers = (rule.covers(rows) & self.is_held for rule in rules)
        return [
            (Rule(rule.conditions, 0.0, support=int(cover.sum())), cover)
            for rule, cover, (_, sign) in zip(rules, covers, tried, strict=True)
            if holdout.confirms(cover, sign * values, len(tried))
        ]

    def ruleset(self, rules: Sequence[Rule], heading: str, default: float) -> RuleSet:
        heading += f", on {self.basis.n_rows:,} held-out rows of {len(self.is_held):,}"
        basis = replace(self.basis, question=heading + (":" if rules else "."))
        own = [replace(rule, basis=basis) for rule in rules]
        return RuleSet(own, basis, default, vote="first", settings=self.settings, notes=self.notes)

    def _labelled(self, rows: Table, values: Array) -> Reference:
        """High and low stand in for a model's answers, by which words are screened."""
        answers = Recorded(values > values.mean())
        return Reference(answers, rows, None, None, threads(-1), self.random_state, False)
