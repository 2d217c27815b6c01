"""A set of rules that predicts, prints and saves itself with no model at hand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.files import FilePath, file_path, write_atomically
from fidex_core._util.progress import waiting
from fidex_core.data.containers import is_partitioned
from fidex_core.data.representation import Example
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import OptionError, PluginError, RuleError
from fidex_core.options import whole
from fidex_core.rules import examples, framing, storage
from fidex_core.rules.contents import Contents
from fidex_core.rules.decided import Counts
from fidex_core.rules.fit import fit_figures
from fidex_core.rules.rule import Rule
from fidex_core.rules.voting import Voters

if TYPE_CHECKING:
    import pandas as pd

_RULES_PRINTED = 25


@dataclass(frozen=True, repr=False)
class RuleSet(Contents, Sequence[Rule]):
    """Rules, with what they were measured on and how they were found.

    With `vote="support"`, the rules that fire vote by the logarithm of their support, and a tie
    goes to the earlier class. With `vote="first"`, the first rule that fires decides. `default` is
    the answer when none fires. `cuts` says where bounds come from: "model", "data", or None if not
    from cuts. `notes` are sentences for the reader, `settings` and `details` JSON values.

    A regressor's rules have `vote="sum"`: each that fires adds its label to `default`, the base.

    Two things are not saved. `artifacts` holds live objects that an extractor hands over.
    `stand_in` is the `Predictor` that the rules describe, when that is not the user's own.
    """

    _: KW_ONLY
    artifacts: Mapping[str, Any] = field(default_factory=dict, compare=False)
    stand_in: Any = field(default=None, compare=False)
    # The index of the rows that `explain_rows` was given.
    _row_index: Any = field(default=None, compare=False, init=False)

    def _with_decided(self, counts: Counts, class_sizes: NDArray[np.intp]) -> RuleSet:
        details = dict(self.details)
        if not framing.is_one_sided(self):  # or else its heading has the share of its class
            details["baseline"] = float(class_sizes.max() / class_sizes.sum())
        return replace(self, details=details, _decided=(self._digest, tuple(counts.decided())))

    def _with_fit(self, errors: Counts) -> RuleSet:
        figures = fit_figures(errors)
        return replace(self, _fit=(self._digest, figures["r2"], figures["mean_error"]))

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
            part = replace(self, rules=self.rules[index])
            if self._row_index is not None:
                part.__dict__["_row_index"] = self._row_index[index]
            return part
        return self.rules[index]

    @cached_property
    def _voting(self) -> Voters:  # a pickle may hold an older `_voters`, so that name is avoided
        return Voters(self)

    def predict(self, X: Any) -> NDArray[Any]:
        """The label or number that the rules alone give each row. Of a Dask frame, it is lazy."""
        if is_partitioned(X):
            return X.map_partitions(self._predict_series, meta=(None, self._voting.labels.dtype))
        return self._voting.answers(Table.for_schema(self.schema, X))

    def _predict_series(self, frame: pd.DataFrame) -> pd.Series:
        import pandas as pd

        answers = self.predict(frame) if len(frame) else self._voting.labels[:0]
        return pd.Series(answers, frame.index)

    def covers(self, X: Any) -> NDArray[np.bool_]:
        """For each row, whether any rule fires."""
        table = Table.for_schema(self.schema, X)
        fired = np.zeros(len(table), dtype=bool)
        for _, rows in self.matches(table):
            fired[rows] = True
        return fired

    def deciding(self, X: Any) -> NDArray[np.intp]:
        """For each row, the position of the rule that decides it, or -1 for the default.

        In a vote, that is the first of the winning class's rules that fire.
        """
        if self.vote == "sum":
            raise RuleError("No one amount decides a row. `matches` gives all the rules that fire.")
        return self._voting.deciding(Table.for_schema(self.schema, X))

    def matches(self, X: Any) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Batches of (rules, rows): the positions of every pair in which a rule covers a row."""
        return self._voting.matcher.pairs(Table.for_schema(self.schema, X))

    def examples(self, images: Any) -> list[Example | None]:
        """For each rule, the first of `images` that it covers, and the mean of some."""
        rows = Table.for_schema(self.schema, images)
        return examples.backdrops(self, rows, self.deciding(rows) if self.decided else None)

    def attention(self) -> NDArray[np.float64]:
        """For each pixel, the share of the rules that test it or a region on it, by support."""
        return examples.attention(self, self.schema)

    def save(self, path: FilePath) -> None:
        """Write the rules as JSON, exactly and atomically."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: FilePath) -> RuleSet:
        """Read a file that `save` wrote. No code in it is run."""
        return storage.load(path, cls)

    def to_text(self, limit: int | None = None) -> str:
        """The rules as people read them: all, or the first `limit`."""
        shown = self.rules[: None if limit is None else whole("limit", limit, 0)]
        lines, width = [self.heading], len(str(len(shown)))
        for number, rule in enumerate(shown, 1):
            lines.append(f"{number:>{width}}. {rule.text}")
            decided = self.decided if number > 1 and not rule.after else None
            figures = rule.figures(False, decided[number - 1].rows if decided else None)
            lines += (" " * (width + 5) + line for line in [*figures, *rule._highlighted_texts()])
        if len(shown) < len(self):
            lines.append(f"... and {len(self) - len(shown):,} more")
        return "\n".join([*lines, *self.closing_lines])

    heading = property(framing.heading)
    closing_lines = property(framing.closing_lines)

    def __str__(self) -> str:
        return self.to_text(_RULES_PRINTED)

    __repr__ = __str__

    def export(self, name: str, path: FilePath | None = None, **options: Any) -> Any:
        """The rules in the format of the exporter `name`, also written to `path` if one is given.

        `fidex plugins` lists the exporters. `options` are the exporter's own.
        """
        target = None if path is None else file_path(path)
        with waiting(f"Exporting the rules as {name}"):
            content = registry().find("exporter", name).call(self, **options)
        if not isinstance(content, str | bytes):
            raise PluginError(
                f"The {name} exporter returned a {type(content).__name__}. Expected text or bytes."
            )
        if target is not None:
            write_atomically(target, content)
        return content

    def to_frame(self) -> pd.DataFrame:
        """A pandas frame with one row a rule, with the figures that it prints.

        Rules of single rows keep those rows' index.
        """
        import pandas as pd

        stated, frame = [rule.stated for rule in self], pd.DataFrame()

        def add(name: str, values: list[Any], dtype: Any, is_wanted: Any = True) -> None:
            if is_wanted:
                frame[name] = pd.Series(values, dtype=dtype)

        supports = [own.support for own in stated]
        add("rule", [rule.text for rule in self], str)
        add("label", [rule.label for rule in self], None)
        add("n_conditions", [len(rule.conditions) for rule in self], "int64")
        add("support", supports, "Int64" if None in supports else "int64")
        for name in "fidelity", "accuracy", "confidence":
            add(name, [getattr(own, name, None) for own in stated], float, self.classes)
        add("status", [rule.status or "" for rule in self], str, self.classes)
        add("missed", ["; ".join(rule.missed) for rule in self], str, self.classes)
        add("base", [self.default] * len(self), float, self.vote == "sum")
        add("adds", [entry.rows for entry in (self.decided or ())[:-1]], "int64", self.decided)
        for name in dict.fromkeys(name for own in stated for name in own.measures):
            means, spreads = np.array([own.measures.get(name, [None] * 2) for own in stated]).T
            add(name, means, float)
            add(f"{name} spread", spreads, float, set(spreads) - {None})
        for name, texts in {
            "name": [rule.name for rule in self],
            "verdict": [rule.verdict * (rule.verdict != rule.status) for rule in self],
            "notes": [" ".join(rule.notes) for rule in self],
        }.items():
            add(name, texts, str, any(texts))
        return frame if self._row_index is None else frame.set_axis(self._row_index)

    def to_csv(self, path: FilePath | None = None) -> str:
        """The table of rules as CSV, also written to `path` if one is given."""
        return self.export("csv", path)

    def to_markdown(self, path: FilePath | None = None) -> str:
        """The table of rules as Markdown, also written to `path` if one is given."""
        return self.export("markdown", path)

    def to_sql(self, dialect: str | None = None) -> str:
        """One SQL expression that equals `predict` on every row.

        `dialect` is "sqlite", "duckdb" or "postgresql". Without one, the first two both read it.
        """
        return self.export("sql", dialect=dialect).rstrip()

    def to_html(
        self,
        path: FilePath | None = None,
        *,
        report: Any = None,
        images: Any = None,
        audit: Any = None,
        **frames: Any,
    ) -> str:
        """One self-contained page, also written to `path` if one is given.

        `report` is a held-out `Report` to lead with, and `audit` an `Audit` of the use of features.
        With `images`, each rule shows a real one. `reasons` and `importance` take those frames.
        """
        if images is not None and self.schema.raw.image_shape is None:
            raise OptionError("These rules are about a table, not images. Leave out images.")
        shown = {"rows": images, "real_images": images is not None}
        return self.export("html", path, report=report, audit=audit, **shown, **frames)

    def to_dimlpfidex(self, path: FilePath, X: Any = None) -> None:
        """Write the rule JSON of the dimlpfidex program, listing the rows of `X` covered."""
        self.export("dimlpfidex", file_path(path), rows=X)

    def _repr_html_(self) -> str:
        return self.export("notebook")
