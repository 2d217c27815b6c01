"""A model as a sum of trees, in the user's raw units."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.cuts import bisect_cuts

Floats = NDArray[np.float64]
Index = NDArray[np.intp]

# The `feature` of a leaf, and the `category_set` of any node that does not test categories.
NONE = -1
_FAR = 1e30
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees:
    """Trees as flat arrays with one entry a node. Two nodes may share a child.

    A row goes `left` if its `feature` is `<= cut`, which may be infinite. Every test of a
    categorical feature has a `category_set` instead: the row goes left if
    `category_sets[that][code]` is true, where the last entry stands for a category that neither the
    rows nor the model know. A leaf's `feature`, and any other node's `category_set`, is `NONE`. A
    missing value goes left if `missing_left`.

    The sums are `base` plus the `values` (nodes × sums) of the leaf reached from each of the
    `roots`, and `outcomes` turn them into a label.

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
    link: Callable[[Floats], Floats] | None = None
    refuses_missing: Collection[int] = ()
    fixed_order: bool = False
    categories: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    unlisted: Collection[int] = ()
    unnamed: Collection[int] = ()

    @cached_property
    def _flat_sets(self) -> tuple[Index, Index, NDArray[np.bool_]]:
        sizes = np.array([*map(len, self.category_sets), 1])
        return sizes, sizes.cumsum() - sizes, np.concatenate([*self.category_sets, [False]])

    def goes_left(self, nodes: Index, cells: Floats) -> NDArray[np.bool_]:
        """Whether each value goes left at its node. The two broadcast."""
        left, chosen = cells <= self.cut[nodes], self.category_set[nodes]
        if (chosen != NONE).any():
            sizes, starts, sets = self._flat_sets
            codes = np.nan_to_num(cells).clip(0, sizes[chosen] - 1).astype(np.intp)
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
        return total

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
        outcomes = Outcome.of_ranges(labels, edges)
        return replace(self, outcomes=outcomes, rounding=self.rounding + slack)
