"""Where two models give different answers."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import block_diag

from fidex_core import (
    Column,
    ColumnMap,
    DataError,
    Hyperplanes,
    HyperplaneSource,
    Inputs,
    ModelError,
    Predictor,
    Table,
    adapt,
    in_class_order,
    listing,
)
from fidex_core.capabilities import Outcome, TreeEnsemble, Trees
from fidex_core.options import distinct_names

Capability = TypeVar("Capability")
Index = NDArray[np.intp]
# With more possible changes than this, only those of the reference rows get a class.
_MOST_CHANGES = 100
_OTHER = "another change"


class Disagreement(Predictor, HyperplaneSource, TreeEnsemble):
    """The class "same" where two models agree, and elsewhere one such as "no -> yes".

    They may be models, model files or questions, of different libraries and columns. With true
    labels, each rule says how often either model is right on its rows. For a model that knows
    its classes only as 0, 1, ..., `class_names` says what those stand for.
    """

    SAME = "same"

    def __init__(self, old: Any, new: Any, class_names: Sequence[Any] | None = None) -> None:
        self._models = adapt(old), adapt(new)
        self._names = None if class_names is None else distinct_names("class_names", class_names)
        self.is_live = all(model.is_live for model in self._models)
        self._sides: Sequence[_Side] = ()
        self._changes: dict[tuple[int, int], str] = {}
        self._labels: list[Any] = []

    @property
    def name(self) -> str:
        return " against ".join(model.name for model in self._models)

    @property
    def question(self) -> str:
        asked = dict.fromkeys(filter(None, (side.model.question for side in self._sides)))
        return "; ".join(["where the new model's answer differs from the old one's", *asked])

    @property
    def inputs(self) -> Inputs:
        return _joined_inputs(*(model.inputs for model in self._models))

    @property
    def classes(self) -> Sequence[str]:
        is_whole = len(self._changes) >= len(self._labels) * (len(self._labels) - 1)
        return [self.SAME, *self._changes.values(), *[_OTHER] * (not is_whole)]

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        old, new = bound._sides = [_Side(model, rows) for model in self._models]
        _match_labels(old, new, self._names)
        bound._labels = labels = list(dict.fromkeys([*old.labels, *new.labels]))
        pairs = list(itertools.permutations(range(min(len(labels), _MOST_CHANGES)), 2))
        if len(pairs) > _MOST_CHANGES:
            pairs = sorted({(a, b) for a, b in bound._answers(rows).T.tolist() if a != b})
        bound._changes = {(a, b): f"{labels[a]} -> {labels[b]}" for a, b in pairs}
        return bound

    def _answers(self, rows: Table) -> Index:
        """Each model's answers, as positions among the labels of both."""
        places = {label: k for k, label in enumerate(self._labels)}
        return np.array(
            [np.array([places[x] for x in side.labels])[side.said(rows)] for side in self._sides]
        )

    def _change(self, old: int, new: int) -> str:
        return self.SAME if old == new else self._changes.get((old, new), _OTHER)

    def predict(self, rows: Table) -> ArrayLike:
        count = len(self._labels)
        pairs, places = np.unique(np.dot([count, 1], self._answers(rows)), return_inverse=True)
        return np.array([self._change(*divmod(int(pair), count)) for pair in pairs], object)[places]

    def true_labels(self, y: Any) -> None:
        return None

    def measures(self, rows: Table, y: Any) -> Mapping[str, ArrayLike]:
        y = None if y is None else self._sides[0].model.true_labels(y)
        if y is None:
            return {}
        cells = np.asarray(y, dtype=object).ravel()
        if len(cells) != len(rows):
            raise DataError(f"y has {len(cells):,} labels for {len(rows):,} rows.")
        places: dict[Any, int] = {}
        pairs = [pair for s in self._sides for pair in zip(s.model.classes, s.labels, strict=True)]
        # A label that both models share outranks the number that one of them has for another.
        for spelt, label in (*pairs, *zip(self._labels, self._labels, strict=True)):
            places |= dict.fromkeys([spelt, str(spelt).casefold()], self._labels.index(label))
        truth = np.array([places.get(x, places.get(str(x).strip().casefold(), -1)) for x in cells])
        if (truth < 0).any():
            raise DataError(
                f"y holds {listing(dict.fromkeys(cells[truth < 0]), 4)}, but the models' classes "
                f"are {listing(self._labels)}. Encode y as they do, or leave it out."
            )
        old, new = self._answers(rows) == truth
        return {"old model right": old, "new model right": new}

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cuts: dict[int, NDArray[np.float64]] = {}
        hidden: dict[int, str] = {}
        for side in self._sides:
            found, hiders = side.cuts()
            cuts |= {j: np.union1d(cuts.get(j, ()), own) for j, own in found.items()}
            hidden |= hiders
        return Hyperplanes.from_splits(rows, cuts, hidden)

    def capability(self, kind: type[Capability]) -> Capability | None:
        return None if self.why_not(kind) else super().capability(kind)

    def why_not(self, kind: type) -> str | None:
        for age, side in zip(("old", "new"), self._sides, strict=False):
            if kind is TreeEnsemble and side.model.capability(kind) is None:
                return f"The {age} model is none. {side.model.why_not(kind) or ''}".strip()
        is_large = kind is TreeEnsemble and _OTHER in self.classes
        return "The models have too many pairs of classes." if is_large else None

    def trees(self, rows: Table) -> Trees:
        old, new = (side.trees(rows) for side in self._sides)
        places = [
            {
                own: self._labels.index(label)
                for own, label in zip(side.model.classes, side.labels, strict=True)
            }
            for side in self._sides
        ]
        outcomes = [
            Outcome(
                self._change(places[0][a.label], places[1][b.label]),
                block_diag(a.weights, b.weights),
                np.r_[a.limits, b.limits],
                np.r_[a.strict, b.strict],
            )
            for a, b in itertools.product(old.outcomes, new.outcomes)
        ]
        return replace(Trees.side_by_side([old, new]), outcomes=outcomes)


class _Side:
    """One of the models, and how it gets its own columns from the rows of both."""

    def __init__(self, model: Predictor, rows: Table) -> None:
        own = Table.from_data(rows.native(), model.inputs)
        self._own, self._rows = own, rows
        self.model = model.bind(own)
        self.labels = [_plain(label) for label in self.model.classes]
        self.model.need_classes("Disagreement")
        self._places = {label: k for k, label in enumerate(self.labels)}
        # Rows with no names of their own go by position.
        by_name = set(own.schema.names) <= set(rows.schema.names)
        read = map(rows.schema.position, own.schema.names) if by_name else range(len(own.schema))
        self._columns = ColumnMap([Column((j,)) for j in read], Table.native, rows, model.inputs)

    def said(self, rows: Table) -> Index:
        own = self._own if rows is self._rows else self._own.conform(rows.native())
        codes, labels = pd.factorize(np.ravel(self.model.predict(own)))
        return np.array([self._places[_plain(label)] for label in labels])[codes]

    def cuts(self) -> tuple[dict[int, NDArray[np.float64]], dict[int, str]]:
        features = [column.features[0] for column in self._columns.columns]
        source = self.model.capability(HyperplaneSource)
        if source is None:
            return {}, dict.fromkeys(features, self.model.name)
        found = source.hyperplanes(self._own)
        cuts = {j: found.cuts[k] for k, j in enumerate(features) if k not in found.ignored}
        return (cuts, {}) if found.own else ({}, dict.fromkeys(cuts, self.model.name))

    def trees(self, rows: Table) -> Trees:
        offer: Any = self.model.capability(TreeEnsemble)
        return self._columns.carry(offer, TreeEnsemble).trees(rows)


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _match_labels(old: _Side, new: _Side, names: Sequence[str] | None) -> None:
    """Some libraries know classes only as 0, 1, ..., and which is which is never guessed."""
    numbered = [side for side in (old, new) if side.labels == list(range(len(side.labels)))]
    spelt = {str(x): x for side in (old, new) if side not in numbered for x in side.labels}
    for side in numbered:
        given = in_class_order("class_names", names, side.labels) if names else side.labels
        side.labels = [spelt.get(str(name), name) for name in given]
        other = new if side is old else old
        is_other = len(side.labels) == len(other.labels) and set(side.labels) != set(other.labels)
        if is_other and not names and other not in numbered:
            raise ModelError(
                f"{side.model.name} knows its classes as 0, 1, ..., and {other.model.name} as "
                f"{listing(other.labels)}. Say what 0, 1, ... stand for, in that order, with "
                "Disagreement(old, new, class_names=[...]), or with --class-names."
            )
    if set(old.labels).isdisjoint(new.labels):
        raise ModelError(
            f"The models share no class: the old one has {listing(old.labels)}, and the new one "
            f"{listing(new.labels)}. For Bands, give both the same edges. class_names "
            "(--class-names) names classes that a model knows as 0, 1, ..."
        )


def _joined_inputs(old: Inputs, new: Inputs) -> Inputs:
    if (old.names is None) != (new.names is None):
        return Inputs()  # The one with no names takes all columns, as they come.
    if old.names is None or new.names is None:
        if None not in (old.count, new.count) and old.count != new.count:
            raise ModelError(
                f"The models take {old.count} and {new.count} columns, and know them by no names. "
                "Put the narrower in a pipeline or a function that picks its columns."
            )
        joined, place = replace(old, count=old.count or new.count), int
    else:
        names, places = list(old.names), []
        for name in new.names:
            same = (
                j for j, o in enumerate(names) if name == new.spelling(o) or o == old.spelling(name)
            )
            places.append(next(same, len(names)))
            names += [name] * (places[-1] == len(names))
        spelling = partial(_spelling, names, old, new)
        joined = replace(old, names=names, count=len(names), spelling=spelling)
        place = places.__getitem__  # type: ignore[assignment]

    def of_both(olds: Mapping[int, Any], news: Mapping[int, Any]) -> dict[int, Any]:
        return {**{place(k): value for k, value in news.items()}, **olds}

    categories = dict(old.categories)
    for k, known in new.categories.items():
        earlier = categories.get(place(k), known)
        categories[place(k)] = list(dict.fromkeys([*earlier, *known])) if earlier and known else ()
    return replace(
        joined,
        categories=categories,
        numeric=sorted({*old.numeric, *map(place, new.numeric)} - set(categories)),
        gaps=of_both(old.gaps, new.gaps),
        gap_codes=of_both(old.gap_codes, new.gap_codes),
        orders=of_both(old.orders, new.orders),
        guessed=of_both(old.guessed, new.guessed),
        channel_axis=new.channel_axis if old.channel_axis is None else old.channel_axis,
    )


def _spelling(names: Sequence[str], old: Inputs, new: Inputs, column: str) -> str:
    spelt = column, old.spelling(column), new.spelling(column)
    return next((name for name in spelt if name in names), column)
