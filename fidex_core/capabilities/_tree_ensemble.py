"""The capability of being a sum of trees, and the same trees behind a pipeline's steps."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.capabilities._outputs import Regressor
from fidex_core.capabilities._trees import NONE, Curve, Floats, Index, Trees, chained
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.column_map import ColumnMap
from fidex_core.sampling.domains import typed_ends

Mask = NDArray[np.bool_]
_MOST_PROBES = 500


class TreeEnsemble(ABC):
    """The capability of being a sum of trees or curves, which proofs and exact contrasts need."""

    description = "sum of trees or of linear terms"

    @abstractmethod
    def trees(self, rows: Table) -> Trees:
        """The trees, for the features and category codes of `rows`, the reference rows."""

    def read(self, rows: Table, declared: Mapping[int, Sequence[Any]]) -> tuple[Table, Trees]:
        """The rows with every category that the model knows, and the trees for their codes.

        `declared` are the categories of its `Inputs`.
        """
        kinds = type(self).__mro__
        *later, reader = kinds[: 1 + next(k for k, c in enumerate(kinds) if "trees" in vars(c))]
        for kind in (kind for kind in later if kind is not Regressor):
            is_foreign = kind.__module__.partition(".")[0] != reader.__module__.partition(".")[0]
            if is_foreign and {"predict", "predict_and_score"} & vars(kind).keys():
                raise ModelError(f"{kind.__name__} has answers of its own, but no trees for them.")
        rows = rows.completed(declared)
        trees = self.trees(rows)
        wider = rows.completed(trees.categories)
        trees = trees if wider.schema == rows.schema else self.trees(wider)
        unlisted = {
            j
            for j in set(trees.feature[trees.category_set != NONE].tolist())
            if j in (*trees.unlisted, *trees.unnamed)
            or not (len(declared.get(j, ())) or j in trees.categories or _is_flag(wider, j))
        }
        return wider, replace(trees, unlisted=unlisted)

    def through(self, columns: ColumnMap) -> Any:
        """The same trees, reading the raw features of a pipeline."""
        return CarriedTrees(self, columns)


class CarriedTrees(TreeEnsemble):
    def __init__(self, last: TreeEnsemble, columns: ColumnMap) -> None:
        self._last, features = last, columns._rows.schema.features
        # The columns that still hold a raw feature's own categories.
        self._kept = {
            k: column.features[0]
            for k, column in enumerate(columns.columns)
            if not column.hidden_by and not column.is_stepped
        }
        known = {k: features[j].categories for k, j in self._kept.items()}
        sample, self._inner = last.read(columns.sample.completed(known), columns.inputs.categories)
        self._columns = columns.with_sample(sample)
        self._features = _features_read(self._inner, columns)

    def trees(self, rows: Table) -> Trees:
        if rows.schema == self._columns._rows.schema:
            return self._raw
        return CarriedTrees(self._last, replace(self._columns, rows=rows))._raw

    @cached_property
    def _raw(self) -> Trees:
        columns, inner = self._columns, self._inner
        categories: dict[int, list[Any]] = {}
        for k, column in enumerate(columns.columns):
            known = list(column.categories)
            if k in self._kept:
                known += inner.categories.get(k, ())
                known += () if column.steps else columns.inputs.categories.get(k, ())
            if known:
                categories.setdefault(column.features[0], []).extend(known)
        return replace(
            carried(inner, columns),
            categories=categories,
            unlisted={self._kept[k] for k in inner.unlisted if k in self._kept},
            unnamed={self._features[k] for k in inner.unnamed},
        )


def carried(trees: Trees, columns: ColumnMap) -> Trees:
    """The `trees` of a model's `columns`, as trees of the raw features."""
    return _TreeRewriter(trees, columns).rewritten()


class _TreeRewriter:
    def __init__(self, trees: Trees, columns: ColumnMap) -> None:
        self._trees, self._columns, self._rows = trees, columns, columns._rows
        self._features = _features_read(trees, columns)
        order = np.argsort(trees.feature, kind="stable")
        starts = trees.feature[order].searchsorted(range(len(columns.columns)))
        self._nodes = np.split(order, starts)[1:]  # those that test each column
        self._made_from: dict[int, list[int]] = {}
        for k, column in enumerate(columns.columns):
            if not column.hidden_by:
                self._made_from.setdefault(column.features[0], []).append(k)

    def rewritten(self) -> Trees:
        trees = self._trees
        feature, category_set = trees.feature.copy(), np.full(len(trees.feature), NONE)
        first_left, gap_left = np.ones((2, len(feature)), dtype=bool)
        sets: dict[bytes, int] = {}
        owners, cuts = [np.empty(0, np.intp)], [np.empty(0)]
        gaps, refusing = self._gaps()
        tabulated = [(k, made[k], ends) for _, ends, made in self._tables for k in made]
        # A column's values on each interval of raw numbers, up to its end, or else each category.
        for k, values, ends in (*tabulated, *self._bisected()):
            nodes = self._nodes[k]
            sides = trees.goes_left(nodes[:, None], np.append(values, gaps[k]))
            feature[nodes], left, gap_left[nodes] = self._features[k], sides[:, :-1], sides[:, -1]
            if ends is None:
                category_set[nodes] = [sets.setdefault(row.tobytes(), len(sets)) for row in left]
                continue
            first_left[nodes] = left[:, 0]
            node, interval = np.nonzero(left[:, :-1] != left[:, 1:])
            owners.append(nodes[node])
            cuts.append(np.broadcast_to(ends, left.shape)[node, interval])
        # A test that changes sides at several raw cuts becomes a chain of nodes, one a cut.
        owner = np.concatenate(owners)
        changes = np.bincount(owner, minlength=len(feature))
        lengths = np.maximum(changes, 1)
        start, old = lengths.cumsum() - lengths, np.repeat(np.arange(len(feature)), lengths)
        place = np.arange(len(old)) - start[old]
        cut = np.full(len(old), np.inf)
        cut[changes[old] > 0] = np.concatenate(cuts)[np.argsort(owner, kind="stable")]
        side, is_leaf = first_left[old] ^ (place % 2 == 1), feature[old] == NONE
        children = np.array([trees.left, trees.right])[:, old]
        left, right = np.where(is_leaf, children, start[children])
        goes_on = place < lengths[old] - 1
        raw = replace(
            trees,
            roots=start[trees.roots],
            feature=feature[old],
            cut=cut,
            left=np.where(side, left, right),
            right=np.where(goes_on, np.arange(len(old)) + 1, np.where(side, right, left)),
            missing_left=gap_left[old] == side,
            category_set=category_set[old],
            category_sets=[np.frombuffer(flags, dtype=bool).copy() for flags in sets],
            values=trees.values[old],
            refuses_missing=refusing,
            curves=[self._bent(c) for c in trees.curves if not self._is_tabulated(c.feature)],
        )
        return self._with_stepped_curves(raw, gaps)

    def _bent(self, curve: Curve) -> Curve:
        k, columns = curve.feature, self._columns
        ends: Any = columns.intervals({k: curve.breaks})[k][0] if len(curve.breaks) else []
        function = partial(chained, [columns.columns[k].of, curve.function])
        breaks = np.union1d(columns.breaks[k], ends)
        return curve._replace(feature=self._features[k], function=function, breaks=breaks)

    def _with_stepped_curves(self, raw: Trees, gaps: Floats) -> Trees:
        """The curves of one feature's categories or bins add up to one tree."""
        lookups, rounding = [], raw.rounding
        for j, ends, made in self._tables:
            if curves := [curve for curve in self._trees.curves if curve.feature in made]:
                heights = [c.function(np.append(made[c.feature], gaps[c.feature])) for c in curves]
                inputs, weights = np.nan_to_num(heights).T, np.array([c.weights for c in curves])
                lookups.append((j, ends, inputs @ weights))
                # No proof is about the category that nobody knows, which may be a huge number.
                known = np.delete(inputs, -2, axis=0) if ends is None else inputs
                rounding += max(c.blur for c in curves) * (abs(known) @ abs(weights)).max()
        return replace(raw.with_lookups(lookups), rounding=rounding) if lookups else raw

    def _is_tabulated(self, k: int) -> bool:
        kind = self._rows.schema.features[self._features[k]].kind
        return kind == "category" or self._columns.columns[k].is_stepped

    def _bisected(self) -> Iterator[tuple[int, Floats, Floats]]:
        wanted, tests = {}, {}
        for k, j in self._features.items():
            if self._is_tabulated(k):
                continue
            nodes = self._nodes[k]
            if k not in self._columns.breaks or (self._trees.category_set[nodes] != NONE).any():
                name = self._rows.schema.names[j]
                raise ModelError(f"The trees read {name!r} as another type than the data's.")
            if len(nodes):
                wanted[k], tests[k] = np.unique(self._trees.cut[nodes], return_inverse=True)
        for k, (ends, values) in self._columns.intervals(wanted).items():
            if k in self._trees.refuses_missing:
                values = values[_nearest(~np.isnan(values))]
            yield k, values, ends[tests[k]]

    @cached_property
    def _tables(self) -> list[tuple[int, Floats | None, dict[int, Floats]]]:
        """A column that takes few values is read off the real steps, for each category or bin."""
        tables = []
        for j, made in self._made_from.items():
            tested = [k for k in made if k in self._features and self._is_tabulated(k)]
            if not tested:
                continue
            feature, ends = self._rows.schema.features[j], None
            if feature.kind == "category":
                cells = np.arange(len(feature.categories) + 1.0)
            else:
                edges = np.unique(np.concatenate([self._columns.breaks.get(k, []) for k in tested]))
                ends, dtype = np.r_[edges, np.inf], self._rows.dtypes[j]
                # Rows of a narrow float type would round any other value across an edge.
                above, last = typed_ends(dtype if dtype.kind == "f" else edges.dtype, edges, edges)
                cells = np.r_[last, above[-1:] if len(edges) else self._rows.distinct(j), 0.0]
                cells = cells[: len(ends)]
            tables.append((j, ends, self._outputs(j, cells, tested)))
        return tables

    def _outputs(self, j: int, cells: Floats, wanted: list[int]) -> dict[int, Floats]:
        """The `wanted` columns for these values of a feature. Refused ones are found by halving."""
        values, is_taken = np.zeros((len(cells), len(wanted))), np.zeros(len(cells), dtype=bool)
        batches = np.array_split(np.arange(len(cells)), 1 + len(cells) // _MOST_PROBES)
        for some in batches:
            if (found := self._probed({j: cells[some]})) is not None:
                values[some], is_taken[some] = found[:, wanted], True
            elif len(some) > 1:
                batches += np.array_split(some, 2)
        if not is_taken.any():
            name = self._rows.schema.names[j]
            raise ModelError(f"The steps take none of the values of {name!r}.")
        return dict(zip(wanted, values[_nearest(is_taken)].T, strict=True))

    def _gaps(self) -> tuple[Floats, frozenset[int]]:
        """Each column where its feature is missing, and the features that may not be."""
        gaps, refusing = np.full(len(self._columns.columns), np.nan), set()
        groups = [list(range(len(self._rows.schema)))]
        for group in groups:
            found = self._probed(dict.fromkeys(group, np.full(1, np.nan)))
            if found is not None and not np.isnan(found[0, [*self._trees.refuses_missing]]).any():
                made = [k for j in group for k in self._made_from.get(j, ())]
                gaps[made] = found[0, made]
            elif len(group) == 1:
                refusing.update(group)
            else:
                groups += [group[::2], group[1::2]]
        return gaps, frozenset(refusing)

    def _probed(self, values: Mapping[int, Floats]) -> Floats | None:
        """None if a step refuses these values, as an encoder may a gap or an unknown category."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._columns.probe(values).values.astype(np.float64)
        except Exception:  # Each library has its own errors.
            return None


def _features_read(trees: Trees, columns: ColumnMap) -> dict[int, int]:
    """The raw feature of each column that the trees read."""
    read = {*np.unique(trees.feature).tolist(), *(curve.feature for curve in trees.curves)}
    return {k: columns.feature(k) for k in sorted(read - {NONE})}


def _is_flag(rows: Table, j: int) -> bool:
    return all(type(value) is bool for value in rows.schema.features[j].categories)


def _nearest(is_taken: Mask) -> Index:
    """For each value, itself or a taken neighbour: one that is refused must add no new answer."""
    places = np.arange(len(is_taken))
    taken = places[is_taken] if is_taken.any() else places
    return taken[np.searchsorted(taken, places).clip(max=len(taken) - 1)]
