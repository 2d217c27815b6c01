"""The reference rows in bins, and the place of a new row among them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from fidex_core import Reference, Table
from fidex_plugins._kernels import lean_kernel
from fidex_plugins.search.binning import axes
from fidex_plugins.search.binning.axes import OrderedAxis, SetAxis
from fidex_plugins.search.binning.features import usable_features
from fidex_plugins.search.binning.ignored import conflicts, ignored_features, row_hashes
from fidex_plugins.search.kernels.bitsets import BitsetIndex, build_bitsets
from fidex_plugins.search.kernels.boxes import MISSING, SKIPPED, Array, Grid, Seeds, bisect
from fidex_plugins.search.kernels.histograms import NARROW, Index, build_index, unlisted_index
from fidex_plugins.search.options import SearchOptions
from fidex_plugins.search.strategies.problem import Problem

_CELLS_WORTH_THREADS = 1 << 20
# The coarse index has about this many slots in all, and between these numbers for a column.
_COARSE_SLOTS, _FEWEST_SLOTS, _MOST_SLOTS = 8192, 8, 128
# `Hyperplanes.from_data` keeps this many cuts of a feature.
_THINNED = 1000


class Binned:
    """These rows in bins, on the features at these positions. `cuts` replace the model's.

    `order[i]` is the row in place i of the grid. `lumped` lists the features whose rare categories
    share one bin. `notes` say how the rows and features were chosen.
    """

    def __init__(
        self,
        reference: Reference,
        features: Sequence[int],
        rows: Table,
        labels: Array,
        cuts: Sequence[Array] | None = None,
    ) -> None:
        self.schema = reference.rows.schema
        self.hyperplanes = reference.hyperplanes()
        self.cuts = self.hyperplanes.cuts if cuts is None else cuts
        self.notes: list[str] = []
        self._seed = reference.random_state
        self.order = np.random.default_rng(self._seed).permutation(len(rows))

        def binned(j: int) -> tuple[list[axes.BinnedColumn], int]:
            column = rows.columns([j])[:, 0] if rows.is_sparse else rows.values[:, j]
            column = np.ascontiguousarray(column).take(self.order)
            if self.schema.features[j].kind == "category":
                return axes.set_columns(j, column)
            return axes.ordered_columns(j, column, self.cuts[j]), 0

        with ThreadPoolExecutor(reference.n_jobs) as pool:
            run = pool.map if len(rows) * len(features) > _CELLS_WORTH_THREADS else map
            results = list(run(binned, features))
        self.lumped = [j for j, (_, rare) in zip(features, results, strict=True) if rare]
        columns = [column for own, _ in results for column in own]
        self.axes = [axis for axis, _ in columns]
        tops = np.array([axis.top for axis in self.axes], dtype=np.int64)
        dtype = np.uint16 if tops.max(initial=0) < NARROW else np.uint32
        matrix = np.array([bins for _, bins in columns], dtype).reshape(len(columns), len(rows))
        self.grid = Grid(
            matrix,
            labels[self.order].astype(np.int32),
            np.array([axis.feature for axis in self.axes], dtype=np.int64),
            tops,
            np.array([axis.missing_bin for axis in self.axes], dtype=np.int64),
            np.array([isinstance(axis, SetAxis) for axis in self.axes], dtype=bool),
        )

    @cached_property
    def fine(self) -> Index:
        return build_index(self.grid)

    @cached_property
    def bitsets(self) -> BitsetIndex:
        return build_bitsets(self.grid)

    @cached_property
    def coarse(self) -> Index:
        """An index that is quick to scan, however many cuts the model has."""
        most = min(max(_COARSE_SLOTS // max(1, len(self.axes)), _FEWEST_SLOTS), _MOST_SLOTS)
        is_fine = np.minimum(self.grid.tops, most).sum() * 1.5 >= self.grid.tops.sum()
        return self.fine if is_fine else build_index(self.grid, most)

    def problem(self, options: SearchOptions, is_coarse: bool) -> Problem:
        """A coarse search takes few steps among all bins, so it does without lists of those."""
        index = self.coarse if is_coarse else self.fine
        rows = self.grid, index, unlisted_index(self.grid) if is_coarse else index, self.bitsets
        targets = options.min_covering, options.max_iterations, options.min_fidelity
        dropout = options.feature_dropout, options.hyperplane_dropout
        return Problem(*rows, *targets, dropout, options.strategy == "paper", self._seed)

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array, Array]:
        none = np.empty(0)
        ordered = [axis if isinstance(axis, OrderedAxis) else None for axis in self.axes]
        firsts = np.concatenate([none, *(axis.cuts[axis.first] for axis in ordered if axis)])
        lasts = np.concatenate([none, *(axis.cuts[axis.last] for axis in ordered if axis)])
        return (
            np.cumsum([0, *(axis.top if axis else 0 for axis in ordered)]),
            firsts,
            firsts if np.array_equal(firsts, lasts) else lasts,  # as for all cuts drawn from data
            np.array([axis.gap_value if axis else np.nan for axis in ordered]),
        )

    def seeds(self, values: Array) -> Seeds:
        """No bound is set where a row is missing a value that no reference row is missing."""
        cells = np.ascontiguousarray(values[:, self.grid.features], dtype=np.float64)
        seeds = Seeds(np.empty(cells.shape, dtype=np.int32), np.empty(cells.shape, dtype=np.int32))
        _place(cells, *self._edges, *seeds)
        for c, axis in enumerate(self.axes):
            if isinstance(axis, SetAxis):
                bins = axis.bins(cells[:, c], MISSING if axis.has_missing else SKIPPED)
                seeds.lows[:, c] = seeds.highs[:, c] = bins
        return seeds


def binned_for(
    reference: Reference,
    options: SearchOptions,
    ignored: frozenset[int] | None = None,
    may_add_cuts: bool = True,
) -> Binned:
    """The reference rows and any made-up ones, on all features but `ignored`, or those found so."""
    left_out = ignored_features(reference) if ignored is None else ignored
    chosen = options.include_features, options.exclude_features

    def build() -> Binned:
        features, on_features = usable_features(reference, *chosen, left_out)
        rows, labels, notes = _augmented(reference, options.augment)
        binned = Binned(reference, features, rows, labels)
        drawn, is_thinned = not binned.hyperplanes.own, max(map(len, binned.cuts)) >= _THINNED
        if may_add_cuts and drawn and (is_thinned or left_out != binned.hyperplanes.ignored):
            cuts = _finer_cuts(binned, rows)
            binned = binned if cuts is None else Binned(reference, features, rows, labels, cuts)
        binned.notes = notes + on_features
        return binned

    return reference.cached((Binned, repr(chosen), options.augment, left_out, may_add_cuts), build)


def _augmented(reference: Reference, augment: int) -> tuple[Table, Array, list[str]]:
    rows, labels = reference.rows, reference.labels
    if not augment:
        return rows, labels, []
    reference.made_up.check_room(len(rows) * (augment + 1), f"augment={augment}")
    rng = np.random.default_rng(reference.random_state)
    made, _ = reference.made_up.mixed(len(rows) * augment, rng)
    note = (
        f"The search also used {len(made):,} made-up rows, labelled by the model. "
        "No figure counts made-up rows."
    )
    return rows.joined(made), np.concatenate([labels, reference.predict(made)]), [note]


def _finer_cuts(binned: Binned, rows: Table) -> list[Array] | None:
    """More cuts, if rows of two classes share all their bins.

    Cuts drawn from data are thinned, so with few features they may not part such rows.
    """
    labels, cells = binned.grid.labels, row_hashes(binned.grid.columns.T)
    inside = np.flatnonzero(np.isin(cells, cells[conflicts(cells, labels, labels)]))
    if not len(inside):
        return None
    cuts, cells, labels = list(binned.cuts), cells[inside], labels[inside]
    for j in {axis.feature for axis in binned.axes if isinstance(axis, OrderedAxis)}:
        column = rows.columns([j])[binned.order[inside], 0].astype(np.float64)
        # Where the class changes, both values are cut off from their neighbours on both sides.
        taken = np.unique(column[~np.isnan(column)])
        ends = taken.searchsorted(column[conflicts(cells, labels, column)])
        ends = np.union1d(ends - 1, ends)
        ends = ends[(ends >= 0) & (ends < len(taken) - 1)]
        middles = taken[ends] / 2 + taken[ends + 1] / 2
        middles = np.where(middles < taken[ends + 1], middles, taken[ends])
        cuts[j] = np.union1d(cuts[j], middles[np.isfinite(middles)])
    return cuts


@lean_kernel
def _place(
    cells: Array, starts: Array, firsts: Array, lasts: Array, gaps: Array, lows: Array, highs: Array
) -> None:
    for i in range(len(cells)):
        for c in range(len(gaps)):
            value = gaps[c] if np.isnan(cells[i, c]) else cells[i, c]
            start, stop = starts[c], starts[c + 1]
            lows[i, c] = bisect(firsts, value, start, stop) - start
            highs[i, c] = (stop if np.isnan(value) else bisect(lasts, value, start, stop)) - start
