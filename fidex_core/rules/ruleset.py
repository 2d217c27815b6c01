"""A set of rules that predicts, prints and saves itself with no model at hand."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Schema, listing, plain
from fidex_core.data.table import encoded
from fidex_core.errors import OptionError, RuleError
from fidex_core.rules.matching import matches
from fidex_core.rules.rule import Basis, Rule
from fidex_core.rules.text import counted, printable
from fidex_core.rules.voting import tally
from fidex_core.support import write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from fidex_core.interfaces import Predictor
    from fidex_core.metrics import Report

FilePath = str | os.PathLike[str]
_RULES_PRINTED = 25


@dataclass(frozen=True, repr=False)
class RuleSet(Sequence[Rule]):
    """Rules, with what they were measured on and how they were found.

    With `vote="support"`, the rules that fire vote by the logarithm of their support, and a tie
    goes to the earlier class. With `vote="first"`, the first rule that fires decides. `default` is
    the answer when none fires. `cuts` says where bounds come from: "model", "data", or None if not
    from cuts. `notes` are sentences for the reader, `settings` and `details` JSON values.

    Two things are not saved. `artifacts` holds live objects that an extractor hands over.
    `stand_in` is the model that the rules describe, when that is not the user's own.
    """

    rules: Sequence[Rule]
    basis: Basis
    default: Any
    _: KW_ONLY
    vote: Literal["support", "first"] = "support"
    cuts: Literal["model", "data"] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    artifacts: Mapping[str, Any] = field(default_factory=dict, compare=False)
    stand_in: Predictor | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self.__dict__.update(
            rules=tuple(self.rules), notes=tuple(self.notes), default=plain(self.default)
        )
        strange = {self.default, *(rule.label for rule in self.rules)} - set(self.classes)
        if strange:
            raise RuleError(f"{listing(strange)} is not among the classes {listing(self.classes)}.")
        if self.vote not in ("support", "first"):
            raise RuleError(f"vote is {self.vote!r}. Expected 'support' or 'first'.")

    @property
    def schema(self) -> Schema:
        return self.basis.schema

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.basis.classes

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> RuleSet: ...
    def __getitem__(self, index: int | slice) -> Rule | RuleSet:
        if isinstance(index, slice):
            return replace(self, rules=self.rules[index])
        return self.rules[index]

    def predict(self, X: Any) -> NDArray[Any]:
        """The label that the rules alone give each row."""
        is_mixed = len({type(label) for label in self.classes}) > 1
        labels = np.array(self.classes, dtype=object if is_mixed else None)
        return labels[tally(self, *encoded(self.schema, X)).winner]

    def covers(self, X: Any) -> NDArray[np.bool_]:
        """For each row, whether any rule fires."""
        schema, values = encoded(self.schema, X)
        fired = np.zeros(len(values), dtype=bool)
        for _, rows in matches([rule.conditions for rule in self], schema, values):
            fired[rows] = True
        return fired

    def save(self, path: FilePath) -> None:
        """Write the rules as JSON, exactly and atomically."""
        from fidex_core.rules import storage

        storage.save(self, path)

    @classmethod
    def load(cls, path: FilePath) -> RuleSet:
        """Read a file that `save` wrote. No code in it is run."""
        from fidex_core.rules import storage

        return storage.load(path)

    def to_text(self, limit: int | None = None) -> str:
        """The rules as people read them: all, or the first `limit`."""
        if limit is not None and not (isinstance(limit, Integral) and limit >= 0):
            raise OptionError(f"limit is {limit!r}. Expected a number of rules, or None for all.")
        lines = [self._heading()]
        shown = self.rules[:limit]
        width = len(str(len(shown)))
        for number, rule in enumerate(shown, 1):
            lines.append(f"{number:>{width}}. {rule.text}")
            lines += (" " * (width + 5) + line for line in rule._figures(with_basis=False))
        if len(shown) < len(self):
            lines.append(f"... and {len(self) - len(shown):,} more")
        return "\n".join([*lines, *self._closing_lines()])

    def _heading(self) -> str:
        return (
            f"{counted(len(self), 'rule')} for {printable(self.basis.model)}, "
            f"scored on {counted(self.basis.n_rows, 'reference row')}"
        )

    def _closing_lines(self) -> list[str]:
        order = "The first rule that fires decides. " if self.vote == "first" else ""
        default = f"{order}If no rule fires: {printable(self.basis.class_name(self.default))}"
        return [default, *(f"Note: {printable(note)}" for note in self.notes)]

    def __str__(self) -> str:
        return self.to_text(_RULES_PRINTED)

    __repr__ = __str__

    def to_frame(self) -> pd.DataFrame:
        """A pandas frame with one row a rule."""
        from fidex_core.output.tables import to_frame

        return to_frame(self)

    def to_csv(self, path: FilePath | None = None) -> str:
        """The table of rules as CSV, also written to `path` if one is given."""
        from fidex_core.output.tables import to_csv

        return _written(to_csv(self), path)

    def to_markdown(self, path: FilePath | None = None) -> str:
        """The table of rules as Markdown, also written to `path` if one is given."""
        from fidex_core.output.tables import to_markdown

        return _written(to_markdown(self), path)

    def to_sql(self) -> str:
        """One SQL `CASE` expression that equals `predict` on every row."""
        from fidex_core.output.sql import to_sql

        return to_sql(self)

    def to_html(
        self, path: FilePath | None = None, *, report: Report | None = None, images: Any = None
    ) -> str:
        """One self-contained page, also written to `path` if one is given.

        `report` is a held-out report to lead with. `images` are the rows to picture rules with.
        """
        from fidex_core.output.page import to_html

        return _written(to_html(self, report, images), path)

    def to_dimlpfidex(self, path: FilePath, X: Any = None) -> None:
        """Write the rule JSON of the dimlpfidex program, listing the rows of `X` covered."""
        from fidex_core.output.dimlpfidex import write

        write(self, path, X)

    def _repr_html_(self) -> str:
        from fidex_core.output.notebook import ruleset_html

        return ruleset_html(self)


def _written(text: str, path: FilePath | None) -> str:
    if path is not None:
        write_atomically(path, text)
    return text
