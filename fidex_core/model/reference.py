"""All that an extractor works from: the model, the rows, and the model's answers for them."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fidex_core._text import digest, listing, progress_bar
from fidex_core.data.schema import plain
from fidex_core.data.table import Table
from fidex_core.errors import FidexWarning, ModelError, OptionError, RuleError
from fidex_core.model import guard, scoring
from fidex_core.model.cuts import Hyperplanes
from fidex_core.model.labelling import (
    UNKNOWN,
    ask,
    blaming,
    class_called,
    positions_among,
    read_truth,
)
from fidex_core.model.made_up.source import MadeUpRows
from fidex_core.model.predictor import (
    HyperplaneSource,
    Predictor,
    describe_capability,
    reasons_against,
)
from fidex_core.rules.decided import count_decided
from fidex_core.rules.rule import Basis, Rule
from fidex_core.rules.ruleset import RuleSet

Value = TypeVar("Value")
_ROWS_DIGESTED = 32


class Reference:
    """The reference rows, labelled once by the model. `Explainer` makes it.

    `labels` holds the model's class for each row and `truth` the true one (or None), both as
    positions in `classes`. `scores` is rows × classes, or None. An extractor seeds itself from
    `random_state` and uses at most `n_jobs` threads. `notes` are doubts about the model, which
    every rule set repeats. `made_up` makes new rows like these.
    """

    def __init__(
        self,
        predictor: Predictor,
        rows: Table,
        y: Any,
        class_names: Sequence[str] | None,
        n_jobs: int,
        random_state: int,
        show_progress: bool | None,
    ) -> None:
        self.rows = rows
        self.made_up = MadeUpRows(rows)
        self.n_jobs = n_jobs
        self.random_state = random_state
        self._show_progress = show_progress
        self._adapter_options = dict(predictor.adapter_options)
        with blaming(predictor.name, "take these rows"):
            predictor = predictor.bind(rows)
            self.classes = tuple(plain(label) for label in predictor.classes)
        self._class_names = None if class_names is None else tuple(map(str, class_names))
        if self._class_names is not None and len(self._class_names) != len(self.classes):
            raise OptionError(
                f"class_names has {len(self._class_names)} names, but the model has "
                f"{len(self.classes)} classes: {listing(self.classes)}."
            )
        self.truth = self.read_truth(y, len(rows))
        self._label_with(predictor)

    def _label_with(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.labels, self.scores = ask(predictor, self.rows, True, self._show_progress)
        self.labels.flags.writeable = False
        some = self.rows.take(slice(None, None, -(-len(self.rows) // _ROWS_DIGESTED)))
        self.basis = Basis(
            self.rows.schema,
            self.classes,
            predictor.name,
            len(self.rows),
            self._class_names,
            question=predictor.question,
            adapter_options=self._adapter_options,
            digests=(digest(some.values.astype(float).tobytes()), digest(self.labels.tobytes())),
        )
        self.notes: list[str] = []
        self._cache: dict[Hashable, Any] = {}

    def read_truth(self, y: Any, n_rows: int) -> NDArray[np.intp] | None:
        """True labels of `n_rows` rows as positions in `classes`, with -1 for any other label."""
        return None if y is None else read_truth(y, n_rows, self.classes, self._class_names)

    def with_predictor(self, predictor: Predictor) -> Reference:
        """The same rows labelled by another model of the same classes, such as a retrained one."""
        other = copy.copy(self)
        other._label_with(predictor.bind(self.rows))
        return other

    def predict(self, rows: Table) -> NDArray[np.intp]:
        """The model's class for other rows, as positions in `classes`."""
        if rows is self.rows:
            return self.labels
        return ask(self.predictor, rows, False, self._show_progress)[0]

    def class_positions(self, labels: Sequence[Any]) -> NDArray[np.intp]:
        """The position in `classes` of each of these labels, or names of classes."""
        called = {x: class_called(x, self.classes, self._class_names) for x in set(labels)}
        positions = positions_among(self.classes, [called[label] for label in labels])
        if (positions == UNKNOWN).any():
            raise RuleError(
                f"The label {labels[int(positions.argmin())]!r} is not among the model's "
                f"classes, {listing(self.classes)}."
            )
        return positions

    def capability(self, kind: type[Value]) -> Value:
        """The predictor's capability of this kind. List the kind in the extractor's `needs`."""
        offer = self.predictor.capability(kind)
        if offer is None:
            because = reasons_against([kind], self.predictor)
            raise ModelError(f"{self.predictor.name} has no {describe_capability(kind)}.{because}")
        return offer

    def hyperplanes(self) -> Hyperplanes:
        """The model's cuts for these rows, worked out once."""
        return self.cached(Hyperplanes, self._guarded_hyperplanes)

    def _guarded_hyperplanes(self) -> Hyperplanes:
        found = self._declared_hyperplanes()
        if found.own and (doubt := guard.doubt_of_cuts(self, found)):
            warnings.warn(doubt, FidexWarning, stacklevel=2)
            return replace(found, own=False, ignored=(), notes=(*found.notes, doubt))
        return found

    def _declared_hyperplanes(self) -> Hyperplanes:
        return self.cached(HyperplaneSource, self._find_hyperplanes)

    def _find_hyperplanes(self) -> Hyperplanes:
        with blaming(self.predictor.name, "give its cuts"):
            found = self.capability(HyperplaneSource).hyperplanes(self.rows)  # type: ignore[type-abstract]
        if len(found.cuts) != len(self.rows.schema):
            raise ModelError(
                f"{self.predictor.name} gave cuts for {len(found.cuts)} features, "
                f"but the rows have {len(self.rows.schema)}."
            )
        return found

    def cached(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Keep what `build` returns, such as binned rows, for later calls with this key."""
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def progress(self, total: int, title: str) -> AbstractContextManager[Callable[[int], object]]:
        """`with reference.progress(n, "Searching") as advance:` shows a bar if the user wants."""
        return progress_bar(total, title, self._show_progress)

    def score(self, rules: Iterable[Rule], explained: Table | None = None) -> list[Rule]:
        """These rules with their figures counted on the reference rows, and short printed bounds.

        `explained` holds one row for each rule, which the printed rule must cover too.
        """
        return scoring.score(self, list(rules), explained)

    def ruleset(
        self,
        rules: Iterable[Rule],
        *,
        default: Any = None,
        hyperplanes: Hyperplanes | None = None,
        **fields: Any,
    ) -> RuleSet:
        """A `RuleSet` of these rules, scoring them unless `score` already has.

        Rules of a first-rule list keep its `vote` and `default`, unless those are given. For
        others, `default` is the model's commonest class. Pass the `hyperplanes` that bounds were
        taken from, so that the result says whose they are. `fields` go to `RuleSet`.
        """
        rules = list(rules)
        if any(rule.basis is not self.basis or rule._counted is None for rule in rules):
            rules = self.score(rules)
        listed = {rule._list_default for rule in rules}
        is_list = len(listed) == 1 and None not in listed
        if is_list and fields.setdefault("vote", "first") == "first":
            default = listed.pop() if default is None else default
        if default is None:
            default = self.classes[np.bincount(self.labels).argmax()]
        if hyperplanes is not None:
            origin = ["The cuts are not the model's own, so a bound is not where its answer steps."]
            notes = hyperplanes.notes or ([] if hyperplanes.own else origin)
            fields["cuts"] = "model" if hyperplanes.own else "data"
            fields["notes"] = [*notes, *fields.get("notes", ())]
            fields["details"] = {**hyperplanes.details, **fields.get("details", {})}
        fields["notes"] = list(dict.fromkeys([*self.notes, *fields.get("notes", ())]))
        made = RuleSet(rules, self.basis, default, **fields)._marking_its_rules()
        if made.vote != "first":
            return made
        deciding = made.deciding(self.rows)
        said = self.class_positions([*(rule.label for rule in made), made.default])[deciding]
        return made._with_decided(count_decided(len(made), deciding, said, self.labels, self.truth))
