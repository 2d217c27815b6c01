"""Any classifier or function. It can only be asked, so its cuts are drawn from the data."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fidex_core import Hyperplanes, Inputs, ModelError, Table, in_class_order, warn
from fidex_core.capabilities import RawOutput
from fidex_core.options import one_of, refusal
from fidex_plugins.models._base import BasePredictor, as_two_classes, several_outputs
from fidex_plugins.models._estimator import (
    EstimatorPredictor,
    check_fitted,
    declared_inputs,
    is_regressor,
    unnamed_columns_allowed,
)

_IF_CLASSES = " If they are the scores of classes, list those in the adapter option `classes`."


def adapt_anything(
    model: Any, classes: Sequence[Any] | None = None, task: str | None = None
) -> BasePredictor:
    """`classes` lists a function's labels, in the order of its scores if it returns scores.

    With `task="regression"`, even whole numbers are no labels.
    """
    name, function = type(model).__name__, getattr(model, "predict", model)
    if isinstance(model, type):
        raise ModelError(
            f"{model.__name__} is a class. Expected a fitted model: create and fit one."
        )
    if not callable(function):
        raise ModelError(
            f"The model is a {name}, which has no predict method and is not a function. Expected a "
            "fitted classifier, a function from rows to labels, or the path of a model file."
        )
    check_fitted(model)
    if function is not model and hasattr(model, "classes_") and classes is None:
        return EstimatorPredictor(model)
    if classes is not None and (isinstance(classes, str) or len(set(classes)) != len(classes)):
        raise refusal("classes", classes, "a list of distinct labels")
    name = getattr(model, "__name__", name).replace("<lambda>", "function")
    found = FunctionPredictor(function, name, classes, one_of("task", task, (None, "regression")))
    if (scores := getattr(model, "predict_proba", None)) and function is not model:
        found.scorer = FunctionPredictor(scores, name)
    return found


def adapt_text_classifier(pipeline: Any) -> BasePredictor:
    """It is asked for every label's score. Texts that are too long for it are cut short."""
    labels = [label for _, label in sorted(pipeline.model.config.id2label.items())]

    def scores(texts: Any) -> pd.DataFrame:
        return _score_table(pipeline(list(texts), top_k=None, truncation=True))[labels]

    found = FunctionPredictor(scores, type(pipeline.model).__name__)
    found.inputs = Inputs(container="texts")
    return found


class FunctionPredictor(BasePredictor):
    """A function from rows to labels, to one score a class, or to one number.

    For the `predict` of a model with no `classes_`, `scorer` is its `predict_proba`.
    """

    scorer: "FunctionPredictor | None" = None
    _gives_numbers = True
    _gives_probability = False
    _columns: Sequence[Any] = ()  # the names under which it gives its scores

    def __init__(
        self, function: Callable[[Any], Any], name: str, classes: Any = None, task: Any = None
    ) -> None:
        # A method such as `model.predict_proba` brings its model's classes and columns with it.
        owner = getattr(function, "__self__", None)
        self._function, self.name, self.inputs = function, name, declared_inputs(owner)
        self._regresses = task is not None or is_regressor(owner)
        self._listed = [] if self._regresses else list(getattr(owner, "classes_", ()))
        if self._listed and classes is not None and not np.ndim(self._listed[0]):
            classes = in_class_order("classes", classes, self._listed)
        self._classes = () if classes is None else tuple(classes)

    def bind(self, rows: Table) -> Self:
        bound, classes = self._with(scorer=None), self.classes
        some = rows.take(slice(20)) if classes else rows
        given = self._call(some)
        table = _score_table(given) if _are_records(given) else given
        if isinstance(table, pd.DataFrame) and self._index is None:
            is_whole = table.shape[1] > 1 and len(classes) in (0, table.shape[1])
            if is_whole and table.notna().all(axis=None):
                bound._columns = list(table)
                classes = in_class_order("classes", classes or list(table), list(table))
        answer = bound._answer(given, len(some))
        if answer.ndim == 2 and not self._classes:
            self._check_exclusive(answer, are_labelled=bool(self._listed) or _are_records(given))
        classes = () if self._regresses else classes or _classes_in(answer)
        bound._gives_numbers = answer.ndim == 1 and answer.dtype.kind in "iuf"
        if self._index is not None and bound._gives_numbers and not self._regresses:
            bound._gives_probability = _are_shares(answer) and bool((answer % 1).any())
            classes = classes or (0, 1)[: 2 * bound._gives_probability]
        bound._classes, bound._regresses = tuple(classes), not classes
        if self.scorer and classes:
            bound._try_scorer(self.scorer, rows.take(slice(None, None, -(-len(rows) // 1000))))
        return bound

    def _check_exclusive(self, scores: NDArray[Any], are_labelled: bool) -> None:
        """Several numbers may as well be targets. Probabilities, or their logarithms, are not."""
        for shares in scores, np.exp(scores.clip(max=1)):
            if _are_shares(shares) and np.allclose(shares.sum(axis=1), 1, atol=0.05):
                return
        if self._regresses or _are_shares(scores):
            raise several_outputs(self.name, _IF_CLASSES * (not self._regresses))
        if not are_labelled:
            # No error: a function is to return a score for each class, and logits are such scores.
            warn(
                f"{self.name} gives {scores.shape[1]} numbers a row, and the largest is taken for "
                f"its class. If they are targets, choose one with fidex.Output.{_IF_CLASSES}"
            )

    def _try_scorer(self, scorer: "FunctionPredictor", rows: Table) -> None:
        """It serves if it agrees with the labels."""
        labels = np.asarray(self.predict(rows))
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # It may not work.
            scorer = scorer.bind(rows)
            classes = scorer.classes if set(self.classes) <= set(scorer.classes) else self.classes
            columns = zip(classes, np.asarray(scorer.scores(rows)).T, strict=True)
            if all(p[labels == c].mean() >= p.mean() for c, p in columns if c in labels.tolist()):
                self._classes, self.scorer = tuple(classes), scorer

    def _offer(self, kind: type) -> Any:
        return None if kind is RawOutput and not self._gives_numbers else super()._offer(kind)

    def raw_output(self, rows: Table) -> ArrayLike:
        return self._answer(self._call(rows), len(rows))

    def predict(self, rows: Table) -> ArrayLike:
        return self._read(rows)[0]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        labels, scores = self._read(rows)
        return labels, self.scorer.scores(rows) if self.scorer else scores

    def _read(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        answer = self._answer(given := self._call(rows), len(rows))
        if self._regresses:
            return answer.astype(np.float64), None
        answer = as_two_classes(answer) if self._gives_probability else answer
        if answer.ndim == 1:
            if strange := set(answer.tolist()) - set(self.classes):
                raise ModelError(
                    f"{self.name} returned {strange.pop()!r}, but its known labels are "
                    f"{list(self.classes)}. List them all in the adapter option `classes`."
                )
            if len(self.classes) != 2 or not _are_records(given):
                return answer, None
            best = _score_table(given).max(axis=1).to_numpy()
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
            given = _score_table(given)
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


def _are_records(answer: Any) -> bool:
    """A label and its score for each row, or a list of those, as text classifiers answer."""
    first = answer
    while isinstance(first, list) and first:
        first = first[0]
    return first is not answer and isinstance(first, Mapping) and {"label", "score"} <= set(first)


def _score_table(records: Sequence[Any]) -> pd.DataFrame:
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
