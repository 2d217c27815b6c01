"""Proved: one rule for one row, which a tree model follows on every input."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fidex_core import Condition, DataError, LocalExtractor, Reference, Rule, RuleSet, Table, marked
from fidex_core.capabilities import TreeEnsemble
from fidex_core.options import number
from fidex_plugins.proofs._cells.loose import around
from fidex_plugins.proofs._cells.refuting import TIED
from fidex_plugins.proofs._cells.searching import BranchAndBound, compile_kernel
from fidex_plugins.proofs._cells.space import Axis, Space, space_of
from fidex_plugins.proofs._domain import OPTIONS, Names, ProofDomain
from fidex_plugins.proofs._values import Array, thinned

__all__ = ["Proved"]

# One widening gets this share of a second's search for each second of `timeout`.
_EFFORT_A_SECOND, _MOST_EFFORT = 200_000, 20_000_000
_MOST_ROWS = 4096
# Each axis in turn may take in this share of the rows that it keeps out.
_SCHEDULES = ((1.0,), (0.05, 0.1, 0.2, 0.4, 1.0))
_CONDITION = 0.05
_LATE = "The time ran out, so a wider rule may be provable."


@dataclass(frozen=True, kw_only=True)
class Proved(LocalExtractor):
    """Widens a rule around a row for as long as it can be proved. The rule is always sound.

    `ranges`, `gaps`, `whole` and `dummies` set the domain, as in `Explainer.prove`.
    """

    timeout: Annotated[float, "The seconds to spend on one rule."] = 10
    ranges: Mapping[str, Any] | None = None
    gaps: Names = None
    whole: Names = None
    dummies: Names = None

    needs = (TreeEnsemble,)

    def __post_init__(self) -> None:
        number("timeout", self.timeout)

    def explain(self, reference: Reference, rows: Table) -> RuleSet:
        domain = ProofDomain(reference, self.ranges, self.gaps, self.whole, self.dummies)
        space, region = space_of(reference, domain.groups), domain.region
        compile_kernel(space)
        real = reference.rows.values_at(thinned(range(len(reference.rows)), _MOST_ROWS))
        rules, terms = [], {"domain": domain.text, **domain.terms}
        with reference.progress(len(rows), "Proving") as advance:
            for i, k in enumerate(reference.predict(rows).tolist()):
                row = space.values.rows.conform(rows.take([i]).native())
                if not all(domain.are_choices(g, row.columns(g)) for g in domain.groups):
                    raise DataError(f"Row {i} is no valid choice among the columns of `dummies`.")
                cells, label = around(space, region, row.values), reference.classes[k]
                rule = _Widening(domain, cells, row, label, real, self.timeout).rule()
                rules.append(marked(reference, rule, rule.status or "", **terms))
                advance(1)
        given = {name: value for name in OPTIONS if (value := getattr(self, name)) is not None}
        return reference.ruleset(
            reference.score(rules, rows),
            cuts="model",
            settings={"extractor": "proved", "timeout": self.timeout} | given,
        )


class _Widening:
    """The row's own cells are a proved box, since every tree is settled within them."""

    def __init__(
        self, domain: ProofDomain, space: Space, row: Table, label: Any, real: Array, timeout: float
    ) -> None:
        self.reference, self.region, self.space = domain.reference, domain.region, space
        self.row, self.label, self.start = row, label, row.values[0].astype(np.float64)
        self.own, self.real = space.point_of(self.start), space.point_of(real)
        self.domain = space.box(self.region)
        self.goals = [space.goal(*way) for way in space.rivals(label)]
        # An axis on which the row lies outside the domain stays as it is.
        self.outside = ~self.domain[self.own] | space.strays(self.start)
        # Where the trees test categories that have no name, no cell stands for all the others.
        self.provable, others = self.domain.copy(), self.space.values.others
        for j in others.keys() & self.space.trees.unnamed:
            self.provable[self.space.axes[self.space.axis_of[j]].start + others[j]] = False
        self.counts = np.bincount(self.real.ravel(), minlength=self.space.n_cells)
        self.shares = (self.counts + 1e-3) / len(real)
        self.deadline = time.monotonic() + timeout
        self.effort = min(timeout * _EFFORT_A_SECOND, _MOST_EFFORT)

    def rule(self) -> Rule:
        box = max(map(self._widened, _SCHEDULES), key=self._value)
        tests = [c for a in range(len(self.own)) for c in self._conditions(a, box)]
        if not self._is_settled():
            return Rule(tests, self.label, status="unknown", notes=[f"Undecided: {TIED}"])
        is_late = time.monotonic() > self.deadline
        return Rule(tests, self.label, status="proved", notes=[_LATE] * is_late)

    def _is_settled(self) -> bool:
        """Whether the row's own answer is no tie that another batch may settle otherwise."""
        trees = self.space.trees
        if trees.fixed_order:
            return True
        low, high = trees.bounds(self.row)[:, 0]
        ways = self.space.rivals(self.label)
        return all((np.maximum(w * low, w * high).sum(axis=1) < limits).any() for w, limits in ways)

    def _value(self, box: Array) -> float:
        starts = self.space.forest.cell_starts[:-1]
        size = np.log(np.add.reduceat(self.shares * box, starts)).sum()
        length = np.logical_or.reduceat(self.domain & ~box, starts).sum()
        return math.log(box[self.real].all(axis=1).sum() + 1) + 0.1 * size - _CONDITION * length

    def _holds(self, box: Array) -> bool:
        def is_refuted(point: Array) -> bool:
            row = self.space.row_of(point, self.region, self.start)
            row = np.where((point == self.own)[self.space.axis_of], self.start, row)
            said = self.reference.predict(self.row.with_values(row))[0]
            return bool(self.reference.classes[said] != self.label)

        searches = (BranchAndBound(self.space, g, box, self.own, is_refuted) for g in self.goals)
        return time.monotonic() <= self.deadline and all(
            search.run(self.deadline, self.effort) is None and search.is_none for search in searches
        )

    def _widened(self, schedule: tuple[float, ...]) -> Array:
        box, forest = np.zeros_like(self.domain), self.space.forest
        box[self.own] = True
        tests = np.diff(forest.test_starts)
        axes = [self.space.axes[a] for a in np.argsort(tests, kind="stable") if not self.outside[a]]
        box |= self.domain & (tests + self.outside == 0).repeat(self.space.sizes)
        if (self.outside & self.space.is_set & (tests > 0)).any():
            return box  # no cell stands for an unknown category, so nothing can be proved around it
        for share in schedule:
            for axis in axes:
                for order in self._ways(axis, box):
                    weights = self.shares[order].cumsum()
                    count = weights.searchsorted(share * weights[-1], "right")
                    self._take(box, order[:count], bisect=False)
        for axis in axes:
            for order in self._ways(axis, box, singly=True):
                self._take(box, order, bisect=True)
        return box

    def _ways(self, axis: Axis, box: Array, singly: bool = False) -> Iterator[Array]:
        """Runs of cells that could join the box, each in the order in which they would."""
        cells = np.arange(axis.start, axis.start + axis.size)
        out = cells[self.provable[cells] & ~box[cells]]
        # Where no row has a gap, "or missing" is worth trying only if it ends the condition.
        is_rare = len(axis.columns) == 1 and not self.counts[cells[-1]]
        gap = out[out == cells[-1]] if is_rare or axis.levels is None else out[:0]
        out = out[: len(out) - len(gap)]
        if axis.levels is not None:
            out = out[np.argsort(-self.shares[out], kind="stable")]
            runs = list(out[:, None]) if singly else [out]
        else:
            inside = cells[:-1][box[cells[:-1]]]
            # Numbers join a lone gap only all together: a rule cannot leave holes among them.
            runs = [out[out < inside[0]][::-1], out[out > inside[-1]]] if len(inside) else [out]
        yield from (run for run in runs if len(run))
        if len(gap) and (not is_rare or box[out].all()):
            yield gap

    def _take(self, box: Array, order: Array, bisect: bool) -> None:
        low, high, count = 0, len(order), len(order)
        while count > low:
            trial = box.copy()
            trial[order[:count]] = True
            low, high = (count, high) if self._holds(trial) else (low, count - 1)
            count = (low + high + 1) // 2 if bisect else low
        box[order[:low]] = True

    def _conditions(self, a: int, box: Array) -> list[Condition]:
        axis = self.space.axes[a]
        inside, domain = box[axis.cells], self.domain[axis.cells]
        feature = self.row.schema.features[axis.columns[0]]
        if not (domain & ~inside).any() and not self.outside[a]:
            return []
        if len(axis.columns) > 1:
            return self._on_dummies(axis, inside, domain)
        missing = bool(inside[-1])
        if axis.levels is not None:
            own = self.row.cell(0, axis.columns[0])
            other = self.space.values.others.get(axis.columns[0])
            negated = other is not None and bool(inside[other]) and not self.outside[a]
            listed = [feature.categories[k] for k in np.flatnonzero(inside[:-1] != negated)]
            if self.outside[a]:
                listed, missing = [] if own is None else [own], own is None
            return [Condition(feature.name, categories=listed, negated=negated, missing=missing)]
        kept, valid = np.flatnonzero(inside[:-1]), np.flatnonzero(domain[:-1])
        if not len(kept):
            return [Condition.is_missing(feature.name)]
        is_open = not self.outside[a]
        low = -math.inf if is_open and kept[0] == valid[0] else axis.edges[kept[0]]
        high = math.inf if is_open and kept[-1] == valid[-1] else axis.edges[kept[-1] + 1]
        return [Condition(feature.name, low, high, missing=missing)]

    def _on_dummies(self, axis: Axis, inside: Array, domain: Array) -> list[Condition]:
        off, on = self.space.values.switches(axis.columns)
        own, allowed = self.start[list(axis.columns)] == on, inside[: len(on)]
        # "One of these, but not none" is no conjunction, so the row's own level must do.
        is_own = inside.sum() == 1 or (domain[-1] and not inside[-1])
        cited = own | ~own.any() if is_own else ~allowed
        conditions = []
        for k in np.flatnonzero(cited):
            feature, middle = self.row.schema.features[axis.columns[k]], (off[k] + on[k]) / 2
            ends = (middle, math.inf) if own[k] else (-math.inf, middle)
            flag = Condition(feature.name, categories=[bool(own[k])])
            conditions.append(flag if feature.categories else Condition(feature.name, *ends))
        return conditions
