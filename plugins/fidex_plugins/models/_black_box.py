"""Any classifier or function. It can only be asked, so its cuts are drawn from the data."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fidex_core import (
    Hyperplanes,
    HyperplaneSource,
    Inputs,
    ModelError,
    OptionError,
    Predictor,
    Table,
    in_class_order,
)
from fidex_core.capabilities import RawOutput
from fidex_core.options import one_of
from fidex_plugins.models._estimator import (
    EstimatorPredictor,
    check_classifier,
    declared_inputs,
    is_regressor,
    several_outputs,
    unnamed_columns_allowed,
)

Capability = TypeVar("Capability")


def adapt_anything(
    model: Any, classes: Sequence[Any] | None = None, task: str | None = None
) -> Predictor:
    """`classes` lists a function's labels, in the order of its scores if it returns scores.

    With `task="regression"`, even whole numbers are no labels.
    """
    name = type(model).__name__
    if isinstance(model, type):
        raise ModelError(
            f"{model.__name__} is a class. Expected a fitted model: create and fit one."
        )
    if not callable(getattr(model, "predict", model)):
        raise ModelError(
            f"The model is a {name}, which has no predict method and is not a function. Expected a "
            "fitted classifier, a function from rows to labels, or the path of a model file."
        )
    check_classifier(model)
    if hasattr(model, "predict") and hasattr(model, "classes_") and classes is None:
        return BlackBox(model)
    function = getattr(model, "predict", model)
    # A method such as `model.predict_proba` brings its model's classes and columns with it.
    owner = getattr(function, "__self__", None)
    if classes is not None and (isinstance(classes, str) or len(set(classes)) != len(classes)):
        raise OptionError(f"classes is {classes!r}. Expected a list of distinct labels.")
    if (own := getattr(owner, "classes_", None)) is not None:
        classes = own if classes is None else in_class_order("classes", classes, list(own))
    name = getattr(model, "__name__", name).replace("<lambda>", "function")
    regresses = one_of("task", task, (None, "regression")) is not None or is_regressor(owner)
    return FunctionPredictor(function, name, declared_inputs(owner), classes, regresses)


class BlackBox(EstimatorPredictor):
    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes.from_splits(rows, {}, self.name)


class FunctionPredictor(Predictor, HyperplaneSource, RawOutput):
    """A function from rows to labels, to one score a class, or to one number."""

    _gives_numbers = True

    def __init__(
        self,
        function: Callable[[Any], Any],
        name: str,
        inputs: Inputs,
        classes: Sequence[Any] | None,
        regresses: bool = False,
    ) -> None:
        self._regresses = regresses
        self._function = function
        self._name = name
        self._inputs = inputs
        self._classes = () if classes is None else tuple(classes)

    @property
    def name(self) -> str:
        return self._name

    @property
    def inputs(self) -> Inputs:
        return self._inputs

    @property
    def classes(self) -> Sequence[Any]:
        return self._classes

    def bind(self, rows: Table) -> Predictor:
        answer = self._answer(rows.take(slice(2)) if self._classes else rows)
        classes = () if self._regresses else self._classes or self._classes_in(answer)
        bound = FunctionPredictor(self._function, self._name, self._inputs, classes, not classes)
        bound._gives_numbers = answer.ndim == 1 and answer.dtype.kind in "iuf"
        return bound

    def capability(self, kind: type[Capability]) -> Capability | None:
        return None if kind is RawOutput and not self._gives_numbers else super().capability(kind)

    def raw_output(self, rows: Table) -> ArrayLike:
        return self._answer(rows)

    def predict(self, rows: Table) -> ArrayLike:
        return self.predict_and_score(rows)[0]

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.predict_and_score(rows)[1]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        answer = self._answer(rows)
        if self._regresses:
            return answer, None
        if answer.ndim == 1:
            if strange := set(answer.tolist()) - set(self._classes):
                raise ModelError(
                    f"{self.name} returned {strange.pop()!r}, but its known labels are "
                    f"{list(self._classes)}. List them all in the adapter option `classes`."
                )
            return answer, None
        if answer.shape[1] != len(self._classes):
            raise ModelError(
                f"{self.name} returned {answer.shape[1]} scores a row. "
                f"Expected one for each of its {len(self._classes)} classes."
            )
        are_probabilities = (answer >= 0).all() and np.allclose(answer.sum(axis=1), 1, atol=1e-3)
        if not are_probabilities and np.isin(answer, (0, 1)).all():
            raise several_outputs(self.name)
        labels = np.array(self._classes, dtype=object)[answer.argmax(axis=1)]
        return labels, answer if are_probabilities else None

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        name = "a function" if self.name == "function" else self.name
        return Hyperplanes.from_splits(rows, {}, name)

    def _answer(self, rows: Table) -> NDArray[Any]:
        with unnamed_columns_allowed():
            answer = np.asarray(self._function(rows.native()))
        if answer.ndim not in (1, 2) or len(answer) != len(rows):
            raise ModelError(
                f"{self.name} answered {len(rows)} rows with shape {answer.shape}. "
                "Expected one label a row, or one score a row for each class."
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

    def _classes_in(self, answer: NDArray[Any]) -> Sequence[Any]:
        if answer.ndim == 2:
            return range(answer.shape[1])
        if answer.dtype == bool:
            return False, True
        if answer.dtype.kind == "f" and (np.isinf(answer) | (answer != answer.round())).any():
            return ()
        return sorted(set(answer.tolist()), key=lambda label: (isinstance(label, str), label))
