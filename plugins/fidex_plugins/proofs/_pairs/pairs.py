"""The values that a claim's feature runs through, and the pairs of rows that they make."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from fidex_core import Invariant, Monotone, Proof
from fidex_core.options import refusal
from fidex_plugins.proofs._cells.space import space_of
from fidex_plugins.proofs._domain import ProofDomain, category_called
from fidex_plugins.proofs._values import Array

_QUANTILES, _FAR_SPANS = np.linspace(0, 1, 33), np.array([1, 10, 1e3, 1e6])
_ENDS = -1e30, 1e30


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

    For a plain sum of trees they stand for all values. Otherwise they are only some to try.
    """

    def __init__(self, claim: Monotone | Invariant, j: int, domain: ProofDomain) -> None:
        self.claim, self.domain, self.reference = claim, domain, domain.reference
        self.space = space = space_of(self.reference, domain.groups)
        self.region, self.rows = domain.region(()), space.values.rows
        self.place, self.box = int(space.axis_of[j]), space.box(self.region)
        self.axis = axis = space.axes[self.place]
        self.columns, self.towards, cells = list(axis.columns), None, np.arange(axis.size)
        if isinstance(claim, Monotone):
            self.towards = self.reference.class_positions([claim.towards])[0]
            cells = self._ordered(claim, j)
        self.cells = axis.start + cells[self.box[axis.cells][cells]]
        if axis.levels is not None:
            self.levels = axis.levels[self.cells - axis.start]
        else:
            numbers = self._numbers(j)
            if axis.start + axis.size - 1 in self.cells:
                numbers = np.append(numbers, math.nan)
            self.levels, self.cells = (
                numbers[:, None],
                axis.start + axis.edges.searchsorted(numbers) - 1,
            )
        # Whether each level is a value at all, and no gap or made-up category.
        self.is_value = ~np.isin(
            self.cells - axis.start, [axis.size - 1, space.values.others.get(j, -1)]
        )
        self.is_value |= len(self.columns) > 1 and space.values.shows_none(axis.columns)

    def _ordered(self, claim: Monotone, j: int) -> Array:
        """The cells that have an order. The claim gets that of its categories, to print."""
        name, order, schema = claim.feature, claim.order, self.rows.schema
        if self.axis.levels is None:
            if order is not None:
                raise refusal(f"The order of {name!r}", order, "none, as it holds no categories")
            return np.arange(self.axis.size - 1)
        codes: dict[Any, int] = dict(schema.features[j].codes)
        if len(self.columns) > 1:
            names = [schema.names[k] for k in self.columns]
            codes = {n: k for k, full in enumerate(names) for n in (full, full[len(name) + 1 :])}
        elif order is None:
            order = self.space.values.order(j)
        cells = [codes[category_called(name, value, codes)] for value in order or ()]
        if not order or len(set(cells)) < len(cells):
            expected = "order=[...], with each of its categories once, lowest first"
            raise refusal(f"The order of {name!r}", order, expected)
        self.claim = msgspec.structs.replace(claim, order=tuple(order))
        return np.array(cells)

    def _numbers(self, j: int) -> Array:
        """A valid number in each cell. Where the model slopes, also among and beyond the rows."""
        edges, known = self.axis.edges, self.rows.distinct(j)
        if not self.space.trees.is_plain and len(known):
            far = _FAR_SPANS * (np.ptp(known) or 1)
            edges = np.unique(
                [*edges, *np.quantile(known, _QUANTILES), *known[0] - far, *known[-1] + far]
            )
        numbers = self.region.nearest(j, edges[:-1], edges[1:], math.nan)
        numbers = numbers[~np.isnan(numbers)]
        for curve in (c for c in self.space.trees.curves if c.feature == j and len(numbers)):
            numbers = numbers[abs(curve.function(numbers)) < 1e150]  # the model refuses the others
        return numbers

    def is_empty(self) -> bool:
        """Whether the domain has no two inputs that differ in the feature alone."""
        has_two, edges = len(self.levels) > 1, self.axis.edges
        if self.axis.levels is None and not has_two:
            ends = (self.region.nearest(self.columns[0], edges[:1], edges[-1:], e) for e in _ENDS)
            has_two = bool(next(ends) < next(ends))
        return not has_two or self.space.is_empty(self.box)

    def breaks(self, low: Any, high: Any) -> Any:
        """Whether these answers, for a lower and a higher value, go against the claim."""
        return low != high if self.towards is None else (low == self.towards) & (low != high)

    def refuted_by(self, low: Array, high: Array) -> Proof | None:
        """The refutation, if the model confirms it for these two encoded rows."""
        pair = self.rows.with_values([low, high])
        if not self.breaks(*(said := self.reference.predict(pair))):
            return None
        return Proof(
            self.claim, "refuted", "", pair, tuple(self.reference.classes[k] for k in said)
        )

    def moved(self, row: Array, k: int, is_nearest: bool = True) -> Array:
        """The row with level `k`, or with the number of its cell that is nearest the row's."""
        moved, j = row.copy(), self.columns[0]
        moved[self.columns] = self.levels[k]
        if is_nearest and self.axis.levels is None and not math.isnan(moved[j]):
            low, high = self.axis.edges[self.cells[k] - self.axis.start :][:2, None]
            moved[j] = self.region.nearest(j, low, high, row[j])[0]
        return moved
