"""A model as a sum of trees and of curves, in the user's raw units."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.cuts import bisect_cuts

Floats = NDArray[np.float64]
Index = NDArray[np.intp]
Function = Callable[[Floats], Floats]

# The `feature` of a leaf, and the `category_set` of any node that does not test categories.
NONE = -1
_FAR = 1e30
_OUTWARDS = np.array([-1.0, 1.0])[:, None, None]
_LEAVES_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Outcome:
    """The model says `label` where `weights @ sums > limits` in every row, or `>=` if not `strict`.

    A label may have several outcomes. Together they cover every value of the sums once.
    """

    label: Any
    weights: Floats
    limits: Floats
    strict: NDArray[np.bool_]

    @classmethod
    def of_largest(cls, labels: Sequence[Any]) -> list[Outcome]:
        """One sum a label. The first of the largest wins."""
        unit, places = np.eye(len(labels)), np.arange(len(labels))
        return [
            cls(label, unit[k] - unit[others], np.zeros(len(others)), others < k)
            for k, label in enumerate(labels)
            for others in [np.delete(places, k)]
        ]

    @classmethod
    def of_ranges(cls, labels: Sequence[Any], edges: Sequence[float]) -> list[Outcome]:
        """One sum, and one label for each `edges[k - 1] < sum <= edges[k]`."""
        ends = [-np.inf, *edges, np.inf]
        outcomes = []
        for label, low, high in zip(labels, ends[:-1], ends[1:], strict=True):
            limits = np.array([low, -high])
            has = limits > -np.inf
            weights, strict = np.array([[1.0], [-1.0]]), np.array([True, False])
            outcomes.append(cls(label, weights[has], limits[has], strict[has]))
        return outcomes


class Curve(NamedTuple):
    """A term `function(x) * weights` of the sums, which rounding may move by the share `blur`.

    Between its `breaks`, the function only rises, only falls, or is NaN as the model refuses `x`.
    """

    feature: int
    weights: Floats
    blur: float
    function: Function = np.asarray
    breaks: Floats = np.empty(0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees:
    """Trees as flat arrays with one entry a node. Two nodes may share a child.

    A row goes `left` if its `feature` is `<= cut`, which may be infinite. Every test of a
    categorical feature has a `category_set` instead: the row goes left if
    `category_sets[that][code]` is true, where the last entry stands for a category that neither the
    rows nor the model know. A leaf's `feature`, and any other node's `category_set`, is `NONE`. A
    missing value goes left if `missing_left`.

    The sums are `base` plus the `values` (nodes × sums) of the leaf reached from each of the
    `roots`, plus the `curves` of numeric features, and `outcomes` turn them into a label. With a
    `mix`, such as the mean of several probabilities, they and the `link` read its outputs instead.
    It takes the least and the greatest sums (2 × rows × sums) to such bounds on those outputs.
    With `mix_rises`, it has one output, which never falls as a sum rises.

    The library's own sums, and its decision from them, may be off by `rounding` in each sum. A
    regressor, or a model of two classes, has one sum, and the rising function `link` takes it to
    the prediction or to the probability of the second class, if the model gives one. A regressor
    has no outcomes. `refuses_missing` holds the features in which the model takes no missing value.
    With `fixed_order`, the library adds in one order, so it settles a tie alike in every batch.

    `categories` lists those that the model knows for a feature, if `Inputs` and the rows lack any.
    It may know yet more for the features `unlisted`. For those that are `unnamed`, the trees test
    some of these, which have no code.
    """

    NONE: ClassVar[int] = NONE

    roots: Index
    feature: Index
    cut: Floats
    left: Index
    right: Index
    missing_left: NDArray[np.bool_]
    category_set: Index
    category_sets: Sequence[NDArray[np.bool_]] = ()
    values: Floats
    base: Floats
    outcomes: Sequence[Outcome] = ()
    rounding: float
    link: Function | None = None
    curves: Sequence[Curve] = ()
    mix: Function | None = None
    mix_rises: bool = False
    refuses_missing: Collection[int] = ()
    fixed_order: bool = False
    categories: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    unlisted: Collection[int] = ()
    unnamed: Collection[int] = ()

    @classmethod
    def linear(cls, weights: Floats, bias: Floats, precision: Any) -> Trees:
        """The sums `x @ weights + bias` of numbers, added in the float type `precision`."""
        blur = (len(weights) + 4) * float(np.finfo(precision).eps)
        return replace(
            _lookup(NONE, np.empty(0), np.zeros((1, len(bias)))),
            base=bias,
            curves=[Curve(j, row, blur) for j, row in enumerate(weights) if row.any()],
            rounding=blur * (1 + float(abs(bias).max())),
            refuses_missing=range(len(weights)),
        )

    @classmethod
    def side_by_side(cls, parts: Sequence[Trees]) -> Trees:
        """Several models as one, in which each has sums of its own. It has no outcomes yet."""
        base = np.concatenate([part.base for part in parts])
        starts = np.cumsum([len(part.base) for part in parts])[:-1]
        placed = list(zip(parts, np.split(np.eye(len(base)), starts), strict=True))
        categories: dict[int, list[Any]] = {}
        for j, known in (item for part in parts for item in part.categories.items()):
            categories.setdefault(j, []).extend(known)
        return cls(
            **_nodes_of(parts),
            values=np.vstack([part.values @ own for part, own in placed]),
            curves=[c._replace(weights=c.weights @ own) for p, own in placed for c in p.curves],
            base=base,
            rounding=max(part.rounding for part in parts),
            mix=partial(_mixed_apart, parts, starts) if any(p.mix for p in parts) else None,
            fixed_order=all(part.fixed_order for part in parts),
            categories=categories,
            refuses_missing={j for part in parts for j in part.refuses_missing},
            unlisted={j for part in parts for j in part.unlisted},
            unnamed={j for part in parts for j in part.unnamed},
        )

    def with_lookups(self, tables: Iterable[tuple[int, Floats | None, Floats]]) -> Trees:
        """These trees after one more for each feature, its cuts and its values (cells × sums).

        The cells are the ranges between the cuts, or with no cuts the categories; and last a gap.
        """
        parts = [*(_lookup(*table) for table in tables), self]
        return replace(self, **_nodes_of(parts), values=np.vstack([p.values for p in parts]))

    def then(self, *mixes: Function) -> Trees:
        """These trees, with further steps in their `mix`."""
        mix = partial(chained, [self.mixed, *mixes])
        return replace(self, mix=mix, mix_rises=False, rounding=0.0, link=None)

    @property
    def is_plain(self) -> bool:
        """Whether the leaves alone add up to what the outcomes read."""
        return not self.curves and self.mix is None

    @cached_property
    def _flat_sets(self) -> tuple[Index, Index, NDArray[np.bool_]]:
        sizes = np.array([*map(len, self.category_sets), 1])
        return sizes, sizes.cumsum() - sizes, np.concatenate([*self.category_sets, [False]])

    def goes_left(self, nodes: Index, cells: Floats) -> NDArray[np.bool_]:
        """Whether each value goes left at its node. The two broadcast."""
        left, chosen = cells <= self.cut[nodes], self.category_set[nodes]
        if (chosen != NONE).any():
            sizes, starts, sets = self._flat_sets  # A negative code is an unknown one.
            codes = np.nan_to_num(cells).clip(-1, sizes[chosen] - 1).astype(np.intp) % sizes[chosen]
            left = np.where(chosen == NONE, left, sets[starts[chosen] + codes])
        return np.where(np.isnan(cells), self.missing_left[nodes], left)

    def sums(self, rows: Table) -> Floats:
        """Rows × sums."""
        total = np.tile(self.base, (len(rows), 1)).astype(np.float64)
        step = max(1, _LEAVES_AT_ONCE // max(len(rows), 1))
        for start in range(0, len(self.roots), step):
            roots = self.roots[start : start + step]
            at, moving = roots.repeat(len(rows)), np.arange(len(roots) * len(rows))
            while len(moving := moving[self.feature[at[moving]] != NONE]):
                nodes = at[moving]
                cells = rows.values[moving % len(rows), self.feature[nodes]].astype(np.float64)
                is_left = self.goes_left(nodes, cells)
                at[moving] = np.where(is_left, self.left[nodes], self.right[nodes])
            for leaves in at.reshape(len(roots), len(rows)):
                total += self.values[leaves]
        return sum((term for term, _ in self._terms(rows)), total)

    def _terms(self, rows: Table) -> Iterable[tuple[Floats, float]]:
        for j, weights, blur, function, _ in self.curves:
            yield np.outer(function(rows.values[:, j].astype(np.float64)), weights), blur

    def bounds(self, rows: Table) -> Floats:
        """The least and the greatest that the outcomes may read, whichever way the model rounds."""
        with np.errstate(all="ignore"):
            sums, off = self.sums(rows), sum(blur * abs(term) for term, blur in self._terms(rows))
            return self.mixed(np.array([sums - off, sums + off]))

    def mixed(self, bounds: Floats) -> Floats:
        """The same, from bounds on the sums."""
        bounds = bounds + (self.rounding + 1e-12) * _OUTWARDS
        return self.mix(bounds) if self.mix else bounds

    def gives(self, rows: Table, numbers: Floats) -> bool:
        """Whether the `link` gives about these numbers, one or several a row."""
        if self.link is None:
            return False
        low, high = self.link(self.bounds(rows))
        numbers = np.reshape(numbers, (len(rows), -1))
        return low.shape == numbers.shape and np.allclose(
            numbers.clip(low, high), numbers, 1e-4, 1e-4
        )

    def tolerances(self, weights: Floats) -> Floats:
        """How far rounding can move each of the weighted sums `weights @ sums`."""
        return (self.rounding + 1e-12) * abs(weights).sum(axis=1)

    def divided(self, labels: Sequence[Any], levels: Sequence[float], blur: float) -> Trees:
        """These trees with one label for each `levels[k - 1] < link(sum) <= levels[k]`.

        The library rounds its number before that meets a level, by up to `blur`.
        """
        link = self.link
        if link is None:
            raise ModelError("The model's trees do not add up to one number, or one probability.")
        near = np.add.outer([0, -blur, blur], levels)
        far = np.full(near.size, _FAR)
        with np.errstate(all="ignore"):
            found = bisect_cuts(lambda sums: link(sums) <= near.ravel(), -far, far)
        edges, slack = [], 0.0
        for edge, *beside in found.reshape(near.shape).T.tolist():
            off = max((abs(b - edge) for b in beside if abs(b) < _FAR / 2), default=0.0)
            if abs(edge) > _FAR / 2 and off:
                # At a probability of 0 or 1, only rounding can change the answer.
                edge = min(beside, key=abs)
                off = abs(edge) / 2
            edges.append(edge)
            slack = max(slack, off)
        trees = replace(self, outcomes=Outcome.of_ranges(labels, edges))
        if self.mix is None:
            return replace(trees, rounding=self.rounding + slack)
        return replace(trees, mix=partial(chained, [self.mix, partial(np.add, slack * _OUTWARDS)]))


def chained(functions: Iterable[Function], values: Floats) -> Floats:
    """The values after each function in turn. Unlike a lambda, a partial of it can be pickled."""
    for function in functions:
        values = function(values)
    return values


def _mixed_apart(parts: Sequence[Trees], starts: Index, bounds: Floats) -> Floats:
    return np.dstack(list(map(Trees.mixed, parts, np.dsplit(bounds, starts))))


def _nodes_of(parts: Sequence[Trees]) -> dict[str, Any]:
    """The fields that make all these trees one set of nodes, but for their values."""

    def joined(name: str, counted: str | None = None) -> NDArray[Any]:
        arrays = [getattr(part, name) for part in parts]
        if counted:
            starts = np.cumsum([0, *(len(getattr(part, counted)) for part in parts)])
            arrays = [a + (a != NONE) * start for a, start in zip(arrays, starts, strict=False)]
        return np.concatenate(arrays)

    return {
        **{name: joined(name) for name in ("feature", "cut", "missing_left")},
        **{name: joined(name, "feature") for name in ("roots", "left", "right")},
        "category_set": joined("category_set", "category_sets"),
        "category_sets": [each for part in parts for each in part.category_sets],
    }


def _lookup(j: int, cuts: Floats | None, values: Floats) -> Trees:
    """A balanced tree whose node `k` sends the first `k + 1` leaves left. The leaves come last."""
    leaf_of = np.arange(len(values))
    if cuts is None:
        values, leaf_of = np.unique(values, axis=0, return_inverse=True)
    nodes = np.arange(2 * len(values) - 1)
    is_test, left, right = nodes < len(values) - 1, *_children(len(values))
    return Trees(
        roots=np.array([(len(values) - 1) // 2]),
        feature=np.where(is_test, j, NONE),
        cut=np.r_[() if cuts is None else cuts, np.full(len(nodes), np.inf)][nodes],
        left=left,
        right=right,
        missing_left=leaf_of[-1] <= nodes,
        category_set=np.where(is_test & (cuts is None), nodes, NONE),
        category_sets=[leaf_of[:-1] <= k for k in nodes[is_test & (cuts is None)]],
        values=np.vstack([np.zeros_like(values[1:]), values]),
        base=np.zeros(values.shape[1]),
        rounding=0.0,
    )


@cache
def _children(n_leaves: int) -> Index:
    children = np.full((2, 2 * n_leaves - 1), NONE)

    def over(first: int, last: int) -> int:
        if first == last:
            return n_leaves - 1 + first
        node = (first + last) // 2
        children[:, node] = over(first, node), over(node + 1, last)
        return node

    over(0, n_leaves - 1)
    return children
