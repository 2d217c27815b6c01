"""A function as a model, whatever form its answers have."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fidex_core import (
    FidexWarning,
    Hyperplanes,
    HyperplaneSource,
    Inputs,
    ModelError,
    Table,
    in_class_order,
)
from fidex_core.capabilities import RawOutput
from fidex_plugins.models._estimator import unnamed_columns_allowed
from fidex_plugins.models._outputs import OfOutputs, as_two_classes, several_outputs

Capability = TypeVar("Capability")
_IF_CLASSES = " If they are the scores of classes, list those in the adapter option `classes`."


class FunctionPredictor(OfOutputs, HyperplaneSource, RawOutput):
    """A function from rows to labels, to one score a class, or to one number.

    `classes` are the user's word, and `listed` those of the model whose method it is.
    """

    _gives_numbers = True
    _gives_probability = False
    _columns: Sequence[Any] = ()  # the names under which it gives its scores

    def __init__(
        self,
        function: Callable[[Any], Any],
        name: str,
        inputs: Inputs,
        classes: Sequence[Any] | None = None,
        regresses: bool = False,
        listed: Sequence[Any] = (),
    ) -> None:
        self._function = function
        self._name = name
        self._inputs = inputs
        self._classes = () if classes is None else tuple(classes)
        self._regresses = regresses
        self._listed = tuple(listed)

    @property
    def name(self) -> str:
        return self._name

    @property
    def inputs(self) -> Inputs:
        return self._inputs

    @property
    def classes(self) -> Sequence[Any]:
        return self._classes or self._own_classes(self._listed)

    def bind(self, rows: Table) -> Self:
        bound, classes = copy.copy(self), self.classes
        some = rows.take(slice(20)) if classes else rows
        given = self._call(some)
        table = score_table(given) if _are_records(given) else given
        if isinstance(table, pd.DataFrame) and self._index is None:
            is_whole = table.shape[1] > 1 and len(classes) in (0, table.shape[1])
            if is_whole and table.notna().all(axis=None):
                bound._columns = list(table)
                classes = in_class_order("classes", classes or list(table), list(table))
        answer = bound._answer(given, len(some))
        if answer.ndim == 2 and not self._classes:
            self._check_exclusive(answer)
        classes = () if self._regresses else classes or _classes_in(answer)
        bound._gives_numbers = answer.ndim == 1 and answer.dtype.kind in "iuf"
        if self._index is not None and bound._gives_numbers and not self._regresses:
            bound._gives_probability = _are_shares(answer) and bool((answer % 1).any())
            classes = classes or (0, 1)[: 2 * bound._gives_probability]
        bound._classes, bound._regresses = tuple(classes), not classes
        return bound

    def _check_exclusive(self, scores: NDArray[Any]) -> None:
        if _are_shares(scores) and np.allclose(scores.sum(axis=1), 1, atol=0.05):
            return
        if self._regresses or _are_shares(scores):
            raise several_outputs(self.name, _IF_CLASSES * (not self._regresses))
        if not self._listed:
            warnings.warn(
                f"{self.name} gives {scores.shape[1]} numbers a row, and the largest is taken for "
                f"its class. If they are targets, choose one with fidex.Output.{_IF_CLASSES}",
                FidexWarning,
                stacklevel=2,
            )

    def capability(self, kind: type[Capability]) -> Capability | None:
        return None if kind is RawOutput and not self._gives_numbers else super().capability(kind)

    def raw_output(self, rows: Table) -> ArrayLike:
        return self._answer(self._call(rows), len(rows))

    def predict(self, rows: Table) -> ArrayLike:
        return self.predict_and_score(rows)[0]

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.predict_and_score(rows)[1]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        answer = self._answer(given := self._call(rows), len(rows))
        if self._regresses:
            return answer, None
        answer = as_two_classes(answer) if self._gives_probability else answer
        if answer.ndim == 1:
            if strange := set(answer.tolist()) - set(self.classes):
                raise ModelError(
                    f"{self.name} returned {strange.pop()!r}, but its known labels are "
                    f"{list(self.classes)}. List them all in the adapter option `classes`."
                )
            if len(self.classes) != 2 or not _are_records(given):
                return answer, None
            best = score_table(given).max(axis=1).to_numpy()
            second = np.where(answer == self.classes[1], best, 1 - best)
            return answer, as_two_classes(second) if _are_shares(best) else None
        if answer.shape[1] != len(self.classes):
            raise ModelError(
                f"{self.name} returned {answer.shape[1]} scores a row. "
                f"Expected one for each of its {len(self.classes)} classes."
            )
        are_probabilities = (answer >= 0).all() and np.allclose(answer.sum(axis=1), 1, atol=1e-3)
        if not are_probabilities and np.isin(answer, (0, 1)).all():
            raise several_outputs(self.name)
        labels = np.array(self.classes, dtype=object)[answer.argmax(axis=1)]
        return labels, answer if are_probabilities else None

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        name = "a function" if self.name == "function" else self.name
        return Hyperplanes.from_splits(rows, {}, name)

    def _call(self, rows: Table) -> Any:
        with unnamed_columns_allowed():
            return self._function(rows.native())

    def _answer(self, given: Any, count: int) -> NDArray[Any]:
        if _are_records(given):
            given = score_table(given)
            given = given if self._columns or self._index is not None else given.idxmax(axis=1)
        if self._index is not None or isinstance(given, Mapping):
            given = self._picked(given)
        answer = np.asarray(given[self._columns] if self._columns else given)
        if answer.ndim not in (1, 2) or len(answer) != count:
            raise ModelError(
                f"{self.name} answered {count} rows with shape {answer.shape}. Expected one label "
                "a row, or a score for each class. Of several outputs, choose one with Output."
            )
        if answer.dtype.kind in "fO" and pd.isna(answer).any():
            raise ModelError(
                f"{self.name} returned NaN or another missing value for some rows. "
                "Expected labels or scores."
            )
        if answer.shape[1:] == (1,):
            return answer[:, 0]
        if answer.ndim == 2 and answer.dtype.kind != "f":
            raise several_outputs(self.name)
        return answer


class ScoredFunction(FunctionPredictor):
    """The `predict` of a model with no `classes_`. Its `predict_proba` serves if the two agree."""

    _scorer: FunctionPredictor | None = None

    def bind(self, rows: Table) -> Self:
        bound, some = super().bind(rows), rows.take(slice(None, None, -(-len(rows) // 1000)))
        labels, model = np.asarray(bound.predict(some)), cast(Any, self._function).__self__
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # It may have none.
            scorer = FunctionPredictor(model.predict_proba, self.name, self.inputs).bind(some)
            classes = scorer.classes if set(bound.classes) <= set(scorer.classes) else bound.classes
            columns = zip(classes, np.asarray(scorer.scores(some)).T, strict=True)
            if all(p[labels == c].mean() >= p.mean() for c, p in columns if c in labels.tolist()):
                bound._classes, bound._scorer = tuple(classes), scorer
        return bound

    def predict(self, rows: Table) -> ArrayLike:
        return super().predict_and_score(rows)[0]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        labels, scores = super().predict_and_score(rows)
        return labels, self._scorer.scores(rows) if self._scorer else scores


def _are_records(answer: Any) -> bool:
    """A label and its score for each row, or a list of those, as text classifiers answer."""
    first = answer
    while isinstance(first, list) and first:
        first = first[0]
    return first is not answer and isinstance(first, Mapping) and {"label", "score"} <= set(first)


def score_table(records: Sequence[Any]) -> pd.DataFrame:
    """Rows × labels, with a gap where a row does not list one."""
    rows = (row if isinstance(row, list) else [row] for row in records)
    return pd.DataFrame([{r["label"]: r["score"] for r in row} for row in rows]).sort_index(axis=1)


def _are_shares(numbers: NDArray[Any]) -> bool:
    return bool(((numbers >= 0) & (numbers <= 1)).all())


def _classes_in(answer: NDArray[Any]) -> Sequence[Any]:
    if answer.ndim == 2:
        return range(answer.shape[1])
    if answer.dtype == bool:
        return False, True
    if answer.dtype.kind == "f" and (np.isinf(answer) | (answer != answer.round())).any():
        return ()
    return sorted(set(answer.tolist()), key=lambda label: (isinstance(label, str), label))
