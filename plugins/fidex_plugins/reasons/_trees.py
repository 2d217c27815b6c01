"""Exact effects for a sum of trees and of curves."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fidex_core import ModelError, Reference, Table, bisect_cuts, warn
from fidex_core.capabilities import Trees
from fidex_plugins.reasons._kernel import Array, add_trees, spans_of

_STEPS_AT_ONCE = 1 << 23
# The most leaves × rows of a background that the user did not choose.
_LEAF_ROWS = 1 << 29


def affordable(reference: Reference, trees: Trees) -> Table:
    """The reference rows, or a sample if the trees are huge."""
    leaves, rows = int(np.sum(trees.feature == Trees.NONE)), reference.rows
    if len(rows) <= (most := max(round(_LEAF_ROWS // (leaves + 1), -2), 100)):
        return rows
    message = (
        f"The trees have {leaves:,} leaves, so the background is a sample of {most:,} of the "
        f"{len(rows):,} reference rows. Choose your own with background=."
    )
    warn(message)
    return rows.take(np.random.default_rng(reference.random_state).choice(len(rows), most, False))


def tree_effects(
    reference: Reference, trees: Trees, rows: Table, sums: Array, background: Table
) -> tuple[Array, Array, Array]:
    """For one of the `sums` of each row: its base, and each choice's effect and span."""
    source, tested = reference.made_up, np.setdiff1d(trees.feature, [Trees.NONE])
    players = np.where(trees.feature == Trees.NONE, -1, source.choice_of[trees.feature])
    # Each player's cuts from -inf to inf, or only one if it is no number, are ranked end to end.
    ranks, starts = np.zeros(len(players), np.intp), np.zeros(len(source.choices) + 1, int)
    cuts = {}
    for k, (j, *more) in enumerate(source.choices):
        if j in tested and not more and rows.schema.features[j].kind != "category":
            cuts[j] = np.unique(np.r_[-np.inf, trees.cut[players == k], np.inf])
            ranks[players == k] = starts[k] + cuts[j].searchsorted(trees.cut[players == k])
        starts[k + 1] = starts[k] + len(cuts.get(j, [np.inf]))
    nodes = trees.roots, trees.left, trees.right, trees.values.copy(), players, ranks, starts
    sets = np.cumsum([0, *map(len, trees.category_sets)]), np.r_[*trees.category_sets, False]
    tests = tested.searchsorted(trees.feature), trees.cut, trees.missing_left, trees.category_set
    own, others = rows.columns(tested), background.columns(tested)
    base, effects = np.empty(len(rows)), np.empty((len(rows), len(source.choices)))
    spans, tiny = np.full((*effects.shape, 2), [-np.inf, np.inf]), 1e-10 * np.ptp(trees.values)

    def work(some: Array) -> None:
        cells = np.ascontiguousarray(np.r_[own[some], others].T, dtype=np.float64)
        found, steps = np.zeros((len(source.choices), len(some))), np.zeros((starts[-1], len(some)))
        means = trees.base.astype(np.float64)
        if not add_trees(nodes, tests + sets, cells, sums[some], (found, steps, means)):
            raise ModelError("The trees have too many paths.")
        base[some], effects[some] = means[sums[some]], np.where(abs(found) > tiny, found, 0).T
        for j in cuts:
            k, column = source.choice_of[j], cells[tested.searchsorted(j), : len(some)]
            spans[some, k] = spans_of(cuts[j], steps[starts[k] :], column, effects[some, k], tiny)

    batches = min(max(reference.n_jobs, len(rows) * starts[-1] // _STEPS_AT_ONCE + 1), len(rows))
    with ThreadPoolExecutor(reference.n_jobs) as pool:
        list(pool.map(work, np.array_split(np.arange(len(rows)), batches)))
    for j in {curve.feature for curve in trees.curves}:
        curves = [curve for curve in trees.curves if curve.feature == j]
        cells, usual = (table.columns([j])[:, 0].astype(np.float64) for table in (rows, background))
        for k in np.unique(sums):
            terms = [(curve.function, curve.weights[k]) for curve in curves]
            mean, pushes, turns = _curve_effects(terms, cells, usual, reference.rows.distinct(j))
            at, place = (sums == k, source.choice_of[j]), turns[1:-1].searchsorted(cells[sums == k])
            base[sums == k] += mean
            effects[at] += pushes[sums == k]
            spans[at] = np.c_[turns[place], turns[place + 1]].clip(*spans[at].T[..., None])
    return base, effects, spans


def _curve_effects(terms: Array, cells: Array, usual: Array, seen: Array) -> tuple[Array, ...]:
    """The terms' mean for the `usual` values, the rest for `cells`, and where that changes sign."""

    def height(values: Array) -> Array:
        return sum(function(values) * weight for function, weight in terms)

    mean, grid = height(usual).mean(), np.union1d(seen, np.r_[cells, usual])
    is_above = height(grid := grid[~np.isnan(grid)]) > mean
    at = np.flatnonzero(np.diff(is_above))
    turns = bisect_cuts(lambda x: (height(x) > mean) == is_above[at], grid[at], grid[at + 1])
    return mean, height(cells) - mean, np.r_[-np.inf, turns, np.inf]
