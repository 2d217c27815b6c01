"""How the steps in front of a model make its columns from the user's raw features."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from operator import call
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core.data.schema import Inputs
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.cuts import Floats, bisect_cuts
from fidex_core.model.predictor import Predictor, describe_capability

Capability = TypeVar("Capability")
Function = Callable[[Floats, NDArray[np.intp]], ArrayLike]

_LARGEST = float(np.finfo(np.float64).max)
_MOST_SAMPLED_CELLS = 1_000_000


class _Transform(NamedTuple):
    function: Function | None
    key: int
    breaks: Floats


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a model. Start from `Column((j,))`, the raw feature `j`, and add each step.

    It comes from one of the `features` alone, unless `hidden_by` names a step that is opaque.
    `categories` are values of that feature which a step knows, and `Inputs` could not state.
    """

    features: tuple[int, ...]
    hidden_by: str | None = None
    steps: tuple[_Transform, ...] = ()
    categories: Sequence[Any] = ()

    @classmethod
    def opaque(cls, step: str, inputs: Iterable[Column]) -> Column:
        """Any output of a step, such as a PCA, that makes it from `inputs` in an unknown way."""
        distinct = dict.fromkeys(inputs)
        earlier = next((column.hidden_by for column in distinct if column.hidden_by), None)
        return cls(tuple(sorted({j for c in distinct for j in c.features})), earlier or step)

    @property
    def is_stepped(self) -> bool:
        return bool(self.steps) and self.steps[-1].function is None

    def mapped(self, function: Function, key: int = 0, breaks: ArrayLike = ()) -> Column:
        """This column after a step such as a scaler or an imputer, in that step's own arithmetic.

        `function(values, keys)` gets a matrix, which may hold NaN and infinities, and the `key` of
        each of its columns: columns that share a function are computed together. Between the
        `breaks`, which are cuts on its input, it only rises, only falls, or gives NaN.
        """
        return self._then(_Transform(function, key, np.asarray(breaks, dtype=np.float64)))

    def stepped(self, breaks: ArrayLike = ()) -> Column:
        """This column after a step whose output is constant between `breaks`, such as a bin.

        The indicator of a gap has no breaks, and nor has any encoding of a categorical feature.
        """
        return self._then(_Transform(None, 0, np.asarray(breaks, dtype=np.float64)))

    def of(self, values: Floats) -> Floats:
        """What a column that is not stepped holds for these values of its feature."""
        keys = np.array([[step.key] for step in self.steps])
        return _compute([step.function for step in self.steps], keys, values[:, None])[:, 0]

    def _then(self, step: _Transform) -> Column:
        is_settled = self.hidden_by or self.is_stepped
        return self if is_settled else replace(self, steps=(*self.steps, step))


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """The `columns` of a model's last step, traced back to the raw reference `rows`.

    `run_steps` turns raw rows into the array or frame that the last step gets, and `inputs` are
    that step's. `rows` is None for a predictor that is not bound yet. `with_last`, if given, makes
    a copy of the whole model around another last step, and returns it with its predictor.
    """

    columns: Sequence[Column]
    run_steps: Callable[[Table], Any]
    rows: Table | None
    inputs: Inputs = field(default_factory=Inputs)
    with_last: Callable[[Any], tuple[Any, Predictor]] | None = None

    def carry(self, offer: Capability, kind: type[Capability]) -> Capability:
        """The last step's `offer` for raw rows, by `kind.through(offer, self)`, or a ModelError."""
        carried = kind.through(offer, self) if hasattr(kind, "through") else None  # type: ignore[attr-defined]
        if not isinstance(carried, kind):
            raise ModelError(
                f"Its last step has {describe_capability(kind)}, but {kind.__name__} has no method "
                "through(columns) that carries this past the steps before. Explain the last step "
                "alone, on transformed rows."
            )
        return carried

    def feature(self, k: int) -> int:
        """The raw feature that column `k` comes from. A ModelError names a step that hides it."""
        column = self.columns[k]
        if column.hidden_by:
            raise ModelError(
                f"It reads columns that {column.hidden_by} makes, which cannot be traced back to "
                "one feature each."
            )
        return column.features[0]

    def transform(self, rows: Table) -> Table:
        """Raw rows as rows of the last step."""
        if self.rows is None:
            return Table.from_data(self.run_steps(rows), self.inputs)
        return self.sample.conform(self.run_steps(rows))

    @cached_property
    def sample(self) -> Table:
        """The last step's reference rows: of a large table only a part, with each category."""
        rows = self._rows
        some = np.arange(0, len(rows), 1 + len(rows) * len(self.columns) // _MOST_SAMPLED_CELLS)
        for j in {j for k in self.inputs.categories for j in self.columns[k].features}:
            if rows.schema.features[j].kind == "category":
                some = np.union1d(some, np.unique(rows.values[:, j], return_index=True)[1])
        return Table.from_data(self.run_steps(rows.take(some)), self.inputs)

    def with_sample(self, sample: Table) -> ColumnMap:
        """This map with its `sample` in another schema, which knows further categories."""
        twin = copy.copy(self)
        twin.__dict__["sample"] = sample
        return twin

    @cached_property
    def breaks(self) -> Mapping[int, Floats]:
        """For each traced column of a number, the raw cuts at which it jumps or turns."""
        features = self._rows.schema.features
        found = {
            k: np.empty(0)
            for k, column in enumerate(self.columns)
            if not column.hidden_by and features[column.features[0]].kind == "number"
        }
        for depth in range(max((len(self.columns[k].steps) for k in found), default=0)):
            here = {k: step for k in found for step in self.columns[k].steps[depth : depth + 1]}
            wanted = {k: step.breaks for k, step in here.items() if len(step.breaks)}
            for k, (ends, _) in self._intervals(wanted, found, depth).items():
                found[k] = np.unique(ends[ends < _LARGEST])
        return found

    def intervals(self, cuts: Mapping[int, Floats]) -> dict[int, tuple[Floats, Floats]]:
        """The tests `column k <= cuts[k][i]` in raw units, for columns of numbers not stepped.

        Each gets `(ends, values)`. Test `i` says the same of every raw number in
        `ends[i, n - 1] < x <= ends[i, n]` as of `values[n]`, which may be NaN.
        """
        return self._intervals(cuts, self.breaks, None)

    def raw_cuts(
        self, cuts: Mapping[int, Floats], hidden: Mapping[int, str]
    ) -> tuple[dict[int, Floats], dict[int, str]]:
        """The `cuts` of each column that is read, and what hides those of others, by feature."""
        read = {k: self.columns[k] for k in sorted({*cuts, *hidden})}
        opaque = {column: column.hidden_by for column in read.values() if column.hidden_by}
        hiders = {j: name for column, name in opaque.items() for j in column.features}
        smooth = {k: cuts[k] for k in cuts if k in self.breaks and not read[k].is_stepped}
        intervals = self.intervals(smooth)
        parts: dict[int, list[Floats]] = {}
        for k, column in read.items():
            if column.hidden_by:
                continue
            j, found = self.feature(k), self.breaks.get(k, np.empty(0))
            if k in hidden and not column.is_stepped:
                hiders.setdefault(j, hidden[k])
            if k in intervals:
                ends, values = intervals[k]
                found = np.union1d(found, ends[ends < _LARGEST])
                # The edge of a logarithm's domain is left out unless rows lie beyond it.
                if np.isnan(values[0]) and not (self._rows.distinct(j)[:, None] <= found[:1]).any():
                    found = found[1:]
            parts.setdefault(j, []).append(found)
        return {j: np.unique(np.concatenate(found)) for j, found in parts.items()}, hiders

    def probe(self, values: Mapping[int, ArrayLike]) -> Table:
        """What the last step gets for a reference row with these values in these features.

        Shorter lists repeat. The code after a feature's last stands for a category unknown to all.
        """
        rows, features, unknown = self._rows, self._rows.schema.features, {}
        height = max(np.size(cells) for cells in values.values())
        matrix = np.repeat(rows.take(slice(1)).values.astype(np.float64), height, axis=0)
        for j, cells in values.items():
            matrix[:, j], known = np.resize(cells, height), features[j].categories
            if features[j].kind == "category" and len(known) in matrix[:, j]:
                unknown[j] = [unknown_category(known)]
        return self.transform(rows.with_values(matrix).knowing(unknown))

    @property
    def _rows(self) -> Table:
        if self.rows is None:
            raise ModelError("This needs the reference rows. Call the predictor's bind first.")
        return self.rows

    def _intervals(
        self, cuts: Mapping[int, Floats], breaks: Mapping[int, Floats], depth: int | None
    ) -> dict[int, tuple[Floats, Floats]]:
        """Between two breaks, a column crosses each cut at most once: bisection finds where."""
        pieces = {k: _pieces(breaks[k]) for k in cuts}
        values = self._together(call, {k: pieces[k].reshape(1, -1) for k in cuts}, depth)
        ends, crossed, searches = {}, {}, {}
        for k, wanted in cuts.items():
            left = values[k] <= wanted[:, None]
            test, piece = np.nonzero(left[:, ::2] != left[:, 1::2])
            ends[k] = np.tile(pieces[k][:, 1].repeat(2), (len(wanted), 1))
            crossed[k] = test, 2 * piece
            searches[k] = np.vstack([pieces[k][piece].T, wanted[test], left[crossed[k]]])
        for k, crossings in self._together(_cross, searches, depth).items():
            ends[k][crossed[k]] = crossings
        return {k: (ends[k], values[k]) for k in cuts}

    def _together(
        self, job: Callable[..., Floats], tasks: Mapping[int, Floats], depth: int | None
    ) -> dict[int, Floats]:
        """`job(compute, *task)` for each column, where `compute` runs its first `depth` steps.

        Columns with the same functions and about as many values go side by side in one call.
        """
        batches: dict[tuple[Any, ...], list[int]] = {}
        sizes, found = {k: task.shape[1] for k, task in tasks.items()}, dict[int, Floats]()
        for k in filter(sizes.get, sizes):
            functions = (step.function for step in self.columns[k].steps[:depth])
            batches.setdefault((max(sizes[k], 64).bit_length(), *functions), []).append(k)
        for (_, *chain), batch in batches.items():
            keys = np.array([[step.key for step in self.columns[k].steps[:depth]] for k in batch])
            places = np.arange(max(sizes[k] for k in batch))
            padded = np.dstack([tasks[k].take(places, axis=1, mode="wrap") for k in batch])
            results = job(partial(_compute, chain, keys.T), *padded)
            found |= {k: own[: sizes[k]] for k, own in zip(batch, results.T, strict=True)}
        return found


def _pieces(breaks: Floats) -> Floats:
    """The first and the last number of each stretch between breaks."""
    return np.c_[np.r_[-_LARGEST, np.nextafter(breaks, np.inf)], np.r_[breaks, _LARGEST]]


def _compute(functions: Sequence[Any], keys: NDArray[np.intp], values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        for function, key in zip(functions, keys, strict=True):
            values = np.asarray(function(values, key), dtype=np.float64)
    return values


def _cross(
    compute: Callable[[Floats], Floats], low: Floats, high: Floats, cut: Floats, rises: Floats
) -> Floats:
    return bisect_cuts(lambda x: (compute(x) <= cut) == rises, low, high)


def unknown_category(categories: Sequence[Any]) -> Any:
    """A value of the type of these categories, which no model will know."""
    if any(isinstance(category, str) for category in categories):
        return next(text for n in count(1) if (text := "(other)" * n) not in categories)
    return max(categories, default=0) + 1_000_003
