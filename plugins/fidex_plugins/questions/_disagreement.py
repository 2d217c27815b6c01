"""Where two models give different answers."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import block_diag

import fidex_core as core
from fidex_core import Hyperplanes, Inputs, ModelError, Predictor, Table, listing
from fidex_core.capabilities import Outcome, TreeEnsemble, Trees
from fidex_core.options import distinct_names
from fidex_plugins.models.sklearn.composite import reading_of

# With more possible changes than this, only those of the reference rows get a class.
_MOST_CHANGES = 100
_OTHER = "another change"


class Disagreement(Predictor, core.HyperplaneSource, TreeEnsemble):
    """The class "same" where two models agree, and elsewhere one such as "no -> yes".

    They may be models, model files or questions, of different libraries and columns. With true
    labels, each rule says how often either model is right on its rows. For a model that knows
    its classes only as 0, 1, ..., `class_names` says what those stand for.
    """

    SAME = "same"

    def __init__(self, old: Any, new: Any, class_names: Sequence[Any] | None = None) -> None:
        self._models = core.adapt(old), core.adapt(new)
        self._names = None if class_names is None else distinct_names("class_names", class_names)
        self.is_live = all(model.is_live for model in self._models)
        self._sides: Sequence[_Side] = ()
        self._changes: dict[tuple[Any, Any], str] = {}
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
        bound._labels = labels = list(dict.fromkeys([*old.labels.values(), *new.labels.values()]))
        pairs = list(itertools.permutations(labels[:_MOST_CHANGES], 2))
        if len(pairs) > _MOST_CHANGES:
            met = {(a, b) for a, b in zip(old.said(rows), new.said(rows), strict=True) if a != b}
            pairs = sorted(met, key=lambda pair: list(map(labels.index, pair)))
        bound._changes = {(a, b): f"{a} -> {b}" for a, b in pairs}
        return bound

    def _change(self, old: Any, new: Any) -> str:
        return self.SAME if old == new else self._changes.get((old, new), _OTHER)

    def predict(self, rows: Table) -> ArrayLike:
        return np.frompyfunc(self._change, 2, 1)(*(side.said(rows) for side in self._sides))

    def true_labels(self, y: Any) -> None:
        return None

    def measures(self, rows: Table, y: Any) -> Mapping[str, ArrayLike]:
        y = None if y is None else self._sides[0].model.true_labels(y)
        if y is None:
            return {}
        cells = np.asarray(y, dtype=object).ravel()
        if len(cells) != len(rows):
            raise core.DataError(f"y has {len(cells):,} labels for {len(rows):,} rows.")
        meant: dict[Any, Any] = {}
        pairs = [pair for side in self._sides for pair in side.labels.items()]
        # A label that both models share outranks the number that one of them has for another.
        for spelt, label in (*pairs, *zip(self._labels, self._labels, strict=True)):
            meant |= dict.fromkeys([spelt, str(spelt).casefold()], label)
        truth = np.array([meant.get(x, meant.get(str(x).strip().casefold())) for x in cells], "O")
        if strange := dict.fromkeys(cells[pd.isna(truth)]):
            raise core.DataError(
                f"y holds {listing(strange, 4)}, but the models' classes are "
                f"{listing(self._labels)}. Encode y as they do, or leave it out."
            )
        old, new = (side.said(rows) == truth for side in self._sides)
        return {"old model right": old, "new model right": new}

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cuts: dict[int, NDArray[np.float64]] = {}
        hidden: dict[int, str] = {}
        for side in self._sides:
            found, hiders = side.columns.raw_cuts(*side.reading())
            cuts |= {j: np.union1d(cuts.get(j, ()), own) for j, own in found.items()}
            hidden |= hiders
        return Hyperplanes.from_splits(rows, cuts, hidden)

    def capability(self, kind: Any) -> Any:
        return None if self.why_not(kind) else super().capability(kind)

    def why_not(self, kind: type) -> str | None:
        for age, side in zip(("old", "new"), self._sides, strict=False):
            if kind is TreeEnsemble and side.model.capability(kind) is None:
                return f"The {age} model is none. {side.model.why_not(kind) or ''}".strip()
        is_large = kind is TreeEnsemble and _OTHER in self.classes
        return "The models have too many pairs of classes." if is_large else None

    def trees(self, rows: Table) -> Trees:
        old, new = (side.trees(rows) for side in self._sides)
        outcomes = [
            Outcome(
                self._change(self._sides[0].labels[a.label], self._sides[1].labels[b.label]),
                block_diag(a.weights, b.weights),
                np.r_[a.limits, b.limits],
                np.r_[a.strict, b.strict],
            )
            for a, b in itertools.product(old.outcomes, new.outcomes)
        ]
        return replace(Trees.side_by_side([old, new]), outcomes=outcomes)


class _Side:
    """One of the models, and how it gets its own columns from the rows of both.

    `labels` holds what each of its classes is called in the comparison.
    """

    def __init__(self, model: Predictor, rows: Table) -> None:
        self._own = own = Table.from_data(rows.native(), model.inputs)
        self.model = model.bind(own)
        self.model.need_classes("Disagreement")
        self.labels = {x: x.item() if isinstance(x, np.generic) else x for x in self.model.classes}
        # Rows with no names of their own go by position.
        by_name = set(own.schema.names) <= set(rows.schema.names)
        read = map(rows.schema.position, own.schema.names) if by_name else range(len(own.schema))
        columns = [core.Column((j,)) for j in read]
        self.columns = core.ColumnMap(columns, Table.native, rows, model.inputs)

    def said(self, rows: Table) -> NDArray[Any]:
        own = self._own if rows is self.columns.rows else self._own.conform(rows.native())
        codes, found = pd.factorize(np.ravel(self.model.predict(own)))
        return np.array([self.labels[label] for label in found], dtype=object)[codes]

    def reading(self) -> Any:
        return reading_of(self.model, len(self._own.schema), lambda: self._own)

    def trees(self, rows: Table) -> Trees:
        offer: Any = self.model.capability(TreeEnsemble)
        return self.columns.carry(offer, TreeEnsemble).trees(rows)


def _match_labels(old: _Side, new: _Side, names: Sequence[str] | None) -> None:
    """Some libraries know classes only as 0, 1, ..., and which is which is never guessed."""
    numbered = [side for side in (old, new) if list(side.labels) == list(range(len(side.labels)))]
    spelt = {str(x): x for side in (old, new) if side not in numbered for x in side.labels.values()}
    for side in numbered:
        own, other = list(side.labels.values()), new if side is old else old
        given = core.in_class_order("class_names", names, own) if names else own
        side.labels = dict(enumerate(spelt.get(str(name), name) for name in given))
        is_other = len(own) == len(spelt) and set(side.labels.values()) != set(spelt.values())
        if is_other and not names:
            raise ModelError(
                f"{side.model.name} knows its classes as 0, 1, ..., and {other.model.name} as "
                f"{listing(spelt.values())}. Say what 0, 1, ... stand for, in that order, with "
                "Disagreement(old, new, class_names=[...]), or with --class-names."
            )
    if set(olds := old.labels.values()).isdisjoint(news := new.labels.values()):
        raise ModelError(
            f"The models share no class: the old one has {listing(olds)}, and the new one "
            f"{listing(news)}. For Bands, give both the same edges. class_names "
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

    categories = dict(old.categories)
    for k, known in new.categories.items():
        earlier = categories.get(place(k), known)
        categories[place(k)] = list(dict.fromkeys([*earlier, *known])) if earlier and known else ()
    both: dict[str, Any] = {
        fact: {place(k): value for k, value in getattr(new, fact).items()} | {**getattr(old, fact)}
        for fact in ("gaps", "gap_codes", "orders", "guessed")
    }
    numeric = sorted({*old.numeric, *map(place, new.numeric)} - set(categories))
    axis = new.channel_axis if old.channel_axis is None else old.channel_axis
    return replace(joined, categories=categories, numeric=numeric, channel_axis=axis, **both)


def _spelling(names: Sequence[str], old: Inputs, new: Inputs, column: str) -> str:
    spelt = column, old.spelling(column), new.spelling(column)
    return next((name for name in spelt if name in names), column)
