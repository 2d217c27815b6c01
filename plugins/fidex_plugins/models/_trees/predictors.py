"""Predictors over the reader of a tree library, which gives them their cuts and their trees."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import (
    Hyperplanes,
    HyperplaneSource,
    Inputs,
    ModelError,
    Predictor,
    Table,
)
from fidex_core.capabilities import Regressor, TreeEnsemble, Trees
from fidex_plugins.models._estimator import (
    LIBRARIES,
    EstimatorPredictor,
    flat,
    unnamed_columns_allowed,
)
from fidex_plugins.models._outputs import OfOutputs, as_two_classes
from fidex_plugins.models._trees.nodes import cuts_of
from fidex_plugins.models._trees.sums import Sums, summed

Capability = TypeVar("Capability")
Answer = Callable[[Any], Any]

_ANSWERING = ("predict", "predict_proba", "decision_function", "transform", "__getattr__")
# Methods that train, describe or store a model, or choose its columns, and make no answer.
_HARMLESS = re.compile(
    r"fit|^score$|param|tags|request|search|support|importance|repr|^__(?!getattr)"
)


class TreeReader(ABC):
    """One model, as its library stores it.

    `obstacle` says why it is no plain sum, as a clause. `notes` go with its cuts into the rules.
    Of a model with several `outputs`, it reads the one at `position`.
    """

    inputs: Inputs
    obstacle: str | None = None
    notes: Sequence[str] = ()
    outputs: Sequence[Any] = range(1)
    position = 0

    def of_output(self, position: int) -> Self:
        chosen = copy.copy(self)
        chosen.position = position
        return chosen

    def bind(self, rows: Table) -> Self:
        """A copy that has learnt from the reference rows how to feed the model."""
        return self

    def native(self, rows: Table) -> Any:
        """The rows as the library takes them."""
        return flat(rows)

    @abstractmethod
    def splits(self, rows: Table) -> Trees:
        """The trees without their sums, which cuts do not need and which can be large."""

    @abstractmethod
    def sums(self) -> Sums:
        """The values of the nodes, in the order of `splits`."""

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return Hyperplanes.from_splits(rows, cuts_of(self.splits(rows)))


class TreePredictor(OfOutputs, HyperplaneSource, TreeEnsemble):
    reader: TreeReader
    _takes_dates = False

    @property
    def inputs(self) -> Inputs:
        return self.reader.inputs

    def one_output(self, index: int | str) -> Self:
        chosen = super().one_output(index)
        chosen._index = chosen._position(self.reader.outputs)
        chosen.reader = self.reader.of_output(chosen._index)
        return chosen

    def bind(self, rows: Table) -> Predictor:
        self._position(self.reader.outputs)
        bound = copy.copy(self)
        bound.reader = self.reader.bind(rows)
        bound._takes_dates = any(f.kind not in ("number", "category") for f in rows.schema.features)
        return bound

    def native(self, rows: Table) -> Any:
        return self.reader.native(rows)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        found = self.reader.hyperplanes(rows)
        return replace(found, notes=[*found.notes, *self.reader.notes])

    def trees(self, rows: Table) -> Trees:
        if why := self.why_not(TreeEnsemble):
            raise ModelError(f"{self.name} is no {TreeEnsemble.description}. {why}")
        return summed(self.reader.splits(rows), self.reader.sums(), self.classes)

    def capability(self, kind: type[Capability]) -> Capability | None:
        return None if self.why_not(kind) else super().capability(kind)

    def why_not(self, kind: type) -> str | None:
        obstacle = (
            "takes dates or durations as numbers" if self._takes_dates else self.reader.obstacle
        )
        return f"It {obstacle}." if kind is TreeEnsemble and obstacle else None


class TreeClassifier(TreePredictor, EstimatorPredictor):
    """A classifier with scikit-learn's methods. `read` is called once it is known to be fitted."""

    def __init__(self, model: Any, read: Callable[[Any], TreeReader], scores: bool = True) -> None:
        super().__init__(model)
        self.reader = read(model)
        self._has_scores = scores

    def scores(self, rows: Table) -> ArrayLike | None:
        return super().scores(rows) if self._has_scores else None


class _Answering(TreePredictor):
    def __init__(self, name: str, reader: TreeReader, answer: Answer) -> None:
        self._name = name
        self.reader = reader
        self._answer = answer

    @property
    def name(self) -> str:
        return self._name

    def _ask(self, rows: Table) -> NDArray[np.float64]:
        with unnamed_columns_allowed():
            answer = np.asarray(self._answer(self.native(rows)), dtype=np.float64)
        return self._picked(answer) if len(self.reader.outputs) > 1 else answer


class TreeRegressor(_Answering, Regressor):
    """`answer` takes the library's rows to their predictions."""

    def raw_output(self, rows: Table) -> ArrayLike:
        return self._ask(rows).reshape(len(rows))


class BareClassifier(_Answering):
    """A bare booster. Its classes are 0, 1, ..., and the highest probability gives the label.

    `answer` takes the library's rows to rows × classes, or to the second class's probability.
    """

    def __init__(self, name: str, reader: TreeReader, answer: Answer, n_classes: int) -> None:
        super().__init__(name, reader, answer)
        self._n_classes = max(n_classes, 2)

    @property
    def classes(self) -> Sequence[int]:
        return range(self._n_classes)

    def predict(self, rows: Table) -> ArrayLike:
        return self.predict_and_score(rows)[0]

    def scores(self, rows: Table) -> ArrayLike | None:
        return self.predict_and_score(rows)[1]

    def predict_and_score(self, rows: Table) -> tuple[ArrayLike, ArrayLike | None]:
        scores = as_two_classes(self._ask(rows))
        return scores.argmax(axis=1), scores


def overriding(model: Any) -> str | None:
    """The obstacle of a model, or a member of it, whose user has changed how it answers."""
    members = getattr(model, "__dict__", {}).get("estimators_", ())
    members = members.ravel() if isinstance(members, np.ndarray) else members
    for each in (model, getattr(model, "_Booster", None), *members):
        kinds = type(each).__mro__
        theirs = [kind for kind in kinds if kind.__module__.partition(".")[0] in LIBRARIES]
        for scope in (each, *(kind for kind in kinds if kind not in theirs)):
            for name, value in getattr(scope, "__dict__", {}).items():
                if not (callable(value) or hasattr(value, "__get__")) or _HARMLESS.search(name):
                    continue
                if name in _ANSWERING or any(name in vars(kind) for kind in theirs):
                    owner = "has" if each is model else f"holds a {type(each).__name__} that has"
                    return f"{owner} a {name} method of its own"
    return None
