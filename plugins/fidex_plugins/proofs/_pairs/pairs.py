"""The values that a claim's feature runs through, and the pairs of rows that they make."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from fidex_core import Invariant, ModelError, Monotone, Proof
from fidex_core.options import refusal
from fidex_plugins.proofs._cells.loose import HUGE
from fidex_plugins.proofs._cells.space import Axis, space_of
from fidex_plugins.proofs._domain import ProofDomain, category_called, dummy_levels
from fidex_plugins.proofs._values import Array

_QUANTILES, _FAR_SPANS = np.linspace(0, 1, 33), np.array([1, 10, 1e3, 1e6])
_FAR = 1e30


def located(domain: ProofDomain, name: str) -> tuple[ProofDomain, int]:
    """A column of this feature. To name a group of dummy columns says that they are one choice."""
    schema = domain.reference.rows.schema
    if name in schema.names or sum(each.startswith(name) for each in schema.names) < 2:
        return domain, schema.position(name)
    group = domain.group(name)
    groups = [[schema.names[j] for j in each] for each in {group, *domain.groups}]
    return domain if group in domain.groups else replace(domain, dummies=groups), group[0]


class Pairs:
    """`levels` are values of the feature's `columns`, lowest first, and `cells` holds their cells.

    From one level to the next, each term of the model only rises or only falls. `labels` are the
    answers that must not be lost.
    """

    def __init__(self, claim: Monotone | Invariant, j: int, domain: ProofDomain) -> None:
        self.claim, self.domain, self.reference = claim, domain, domain.reference
        self.space = space = space_of(self.reference, domain.groups)
        self.region, self.rows = domain.region, space.values.rows
        self.place, self.box = int(space.axis_of[j]), space.box(self.region)
        self.axis = axis = space.axes[self.place]
        self.columns, self.towards, cells = list(axis.columns), None, np.arange(axis.size)
        self.curves = [curve for curve in space.trees.curves if curve.feature in axis.columns]
        self.labels = self.reference.classes
        if isinstance(claim, Monotone):
            self.towards = self.reference.class_positions([claim.towards])[0]
            self.labels, cells = (self.labels[self.towards],), self._ordered(claim, j)
        self.cells = axis.start + cells[self.box[axis.cells][cells]]
        if axis.levels is not None:
            self.levels, self.is_safe = axis.levels[self.cells - axis.start], self.cells >= 0
        else:
            self.levels, self.is_safe = self.numbers(axis, axis.start + axis.size - 1 in self.cells)
            self.cells = axis.start + axis.edges.searchsorted(self.levels[:, 0]) - 1
        # Whether each level is a value at all, and no gap or made-up category.
        is_gap = len(self.columns) == 1 or not space.values.shows_none(axis.columns)
        unusual = [axis.size - 1] * is_gap + [space.values.others.get(j, -1)]
        self.is_value = ~np.isin(self.cells - axis.start, unusual)
        if self.curves and len(known := self.rows.distinct(j)):
            # Along a curve, a number that is large enough turns every answer, and tells nothing.
            low, high = np.where(np.isinf(ends := self.region.bounds[:, j]), known[[0, -1]], ends)
            self.is_value &= (low <= self.levels[:, 0]) & (self.levels[:, 0] <= high)

    def _ordered(self, claim: Monotone, j: int) -> Array:
        """The cells that have an order. The claim gets that of its categories, to print."""
        name, order, schema = claim.feature, claim.order, self.rows.schema
        if self.axis.levels is None:
            if order is not None:
                raise refusal(f"The order of {name!r}", order, "none, as it holds no categories")
            return np.arange(self.axis.size - 1)
        codes: dict[Any, int] = dict(schema.features[j].codes)
        if len(self.columns) > 1:
            codes = dummy_levels(name, [schema.names[k] for k in self.columns])
        elif order is None:
            order = self.space.values.order(j)
        cells = [codes[category_called(name, value, codes)] for value in order or ()]
        if not order or len(set(cells)) < len(cells):
            expected = "order=[...], with each of its categories once, lowest first"
            raise refusal(f"The order of {name!r}", order, expected)
        self.claim = msgspec.structs.replace(claim, order=tuple(order))
        return np.array(cells)

    def numbers(self, axis: Axis, with_gap: bool) -> tuple[Array, Array]:
        """A column of valid numbers, one for each cell, and whether each is safe to ask about.

        Where the model slopes, they are also among and beyond the rows, and at each piece's ends.
        """
        (j,), edges, region = axis.columns, axis.edges, self.region
        curves, ends = [c for c in self.space.trees.curves if c.feature == j], np.empty((2, 0))
        if curves:
            edges = np.unique(np.concatenate([edges, *(curve.breaks for curve in curves)]))
            ends = region.ends(j, edges[:-1], edges[1:])
        if curves and len(known := self.rows.distinct(j)):
            far = _FAR_SPANS * (np.ptp(known) or 1)
            more = np.r_[np.quantile(known, _QUANTILES), known[0] - far, known[-1] + far]
            more = np.append(more, np.nextafter(known[[0, -1]], -math.inf))
            edges = np.union1d(edges, more)
        numbers = region.nearest(math.nan, j, edges[:-1], edges[1:])
        numbers = np.union1d(numbers, ends[:, ends[0] <= ends[1]])
        # The model refuses a number for which a curve has no value, and may refuse a huge one.
        heights = [numbers * bool(curves) * HUGE / _FAR, *(c.function(numbers) for c in curves)]
        is_taken = ~np.isnan(sizes := np.abs(heights).max(axis=0))
        numbers = np.append(numbers[is_taken], [math.nan] * with_gap)
        return numbers[:, None], np.append(sizes[is_taken], [0] * with_gap) < HUGE

    def has_values_after(self, k: int) -> bool:
        """Whether the domain has numbers between level `k` and the next."""
        low, high = self.levels[k : k + 2, :1]
        below = np.nextafter(high, -math.inf)
        return self.axis.levels is None and self.region.any_between(self.columns[0], low, below)[0]

    def is_empty(self) -> bool:
        """Whether the domain has no two inputs that differ in the feature alone."""
        has_two = len(self.levels) > 1
        if self.axis.levels is None and not has_two:
            has_two = np.less(*self.region.ends(self.columns[0], -math.inf, math.inf))[0]
        return not has_two or self.space.is_empty(self.box)

    def breaks(self, low: Any, high: Any) -> Any:
        """Whether these answers, for a lower and a higher value, go against the claim."""
        return low != high if self.towards is None else (low == self.towards) & (low != high)

    def refuted_by(self, *candidates: tuple[Array, Array]) -> Proof | None:
        """The refutation by the first of these pairs of encoded rows that the model confirms."""
        for pair in map(self.rows.with_values, map(np.array, candidates)):
            with suppress(ModelError):  # for a level that is not safe
                if self.breaks(*(said := self.reference.predict(pair))):
                    labels = tuple(self.reference.classes[k] for k in said)
                    return Proof(self.claim, "refuted", "", pair, labels)
        return None

    def refuted_at(self, k: int, row: Array) -> Proof | None:
        """The same, for a row that goes from level `k` to the next."""
        high = self.moved(row, k + 1)
        exact = self.moved(row, k, False), self.moved(row, k + 1, False)
        return self.refuted_by((self.moved(high, k), high), exact)

    def moved(self, row: Array, k: int, is_nearest: bool = True) -> Array:
        """The row with level `k`, or with the number of its cell that is nearest the row's."""
        moved, j = row.copy(), self.columns[0]
        moved[self.columns] = self.levels[k]
        if is_nearest and self.axis.levels is None and not math.isnan(moved[j]):
            moved[j] = self.region.nearest(row[j], j, *self.space.spans[:, self.cells[k]])[0]
        return moved
