"""Exact effects for a sum of trees."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fidex_core import FidexWarning, MadeUpRows, ModelError, Reference, Table
from fidex_core.capabilities import Trees
from fidex_plugins.reasons._kernel import Array, Nodes, add_trees, spans_of

_STEPS_AT_ONCE = 1 << 23
# The most leaves × rows of a background that the user did not choose, and the fewest such rows.
_LEAF_ROWS, _FEWEST = 1 << 29, 100


def affordable(reference: Reference, trees: Trees) -> Table:
    """The reference rows, or a sample if the trees are huge."""
    leaves, count = int(np.sum(trees.feature == Trees.NONE)), len(reference.rows)
    most = max(_LEAF_ROWS // max(leaves, 1) // _FEWEST, 1) * _FEWEST
    if count <= most:
        return reference.rows
    message = (
        f"The trees have {leaves:,} leaves, so the background is a sample of {most:,} of the "
        f"{count:,} reference rows. Choose your own with background=."
    )
    warnings.warn(message, FidexWarning, stacklevel=2)
    return reference.rows.take(
        np.random.default_rng(reference.random_state).permutation(count)[:most]
    )


def tree_effects(
    reference: Reference, trees: Trees, rows: Table, sums: Array, background: Table
) -> tuple[Array, Array, Array]:
    """For one of the `sums` of each row: its base, and each choice's effect and span."""
    source, tested = reference.made_up, np.setdiff1d(trees.feature, [Trees.NONE])
    nodes = reference.cached(Nodes, lambda: _nodes(trees, source, tested))
    own, others, tiny = (
        rows.columns(tested),
        background.columns(tested),
        1e-10 * np.ptp(trees.values),
    )
    effects = np.zeros((len(rows), len(source.choices)))
    spans = np.full((*effects.shape, 2), [-np.inf, np.inf])

    def work(some: Array) -> Array:
        cells = np.ascontiguousarray(np.r_[own[some], others].T, dtype=np.float64)
        found, steps = (np.zeros((len(each), len(some))) for each in (source.choices, nodes.cuts))
        base = trees.base.astype(np.float64)
        if not add_trees(nodes, cells, sums[some], found, steps, base):
            raise ModelError("The trees have too many paths.")
        effects[some] = np.where(abs(found) > tiny, found, 0).T
        for k, column in zip(source.choice_of[tested], cells[:, : len(some)], strict=True):
            if len(cuts := nodes.cuts[part := slice(*nodes.starts[k : k + 2])]) > 1:
                spans[some, k] = spans_of(cuts, steps[part], column, effects[some, k], tiny)
        return base[sums[some]]

    batches = max(reference.n_jobs, len(rows) * len(nodes.cuts) // _STEPS_AT_ONCE + 1)
    with ThreadPoolExecutor(reference.n_jobs) as pool:
        bases = pool.map(work, np.array_split(np.arange(len(rows)), min(batches, len(rows))))
        return np.concatenate(list(bases)), effects, spans


def _nodes(trees: Trees, source: MadeUpRows, tested: Array) -> Nodes:
    player = np.where(trees.feature == Trees.NONE, -1, source.choice_of[trees.feature])
    rank, cuts, starts = np.zeros(len(player), np.intp), [], [0]
    for k, (first, *more) in enumerate(source.choices):
        own, found = np.flatnonzero(player == k), np.array([np.inf])
        if not more and source.rows.schema.features[first].kind != "category":
            found = np.unique(np.r_[-np.inf, trees.cut[own], np.inf])
            rank[own] = found.searchsorted(trees.cut[own])
        rank[own] += starts[-1]
        cuts.append(found)
        starts.append(starts[-1] + len(found))
    return Nodes(
        trees.roots,
        player,
        tested.searchsorted(trees.feature),
        rank,
        trees.cut,
        trees.left,
        trees.right,
        trees.missing_left,
        trees.category_set,
        np.cumsum([0, *map(len, trees.category_sets)]),
        np.concatenate([*trees.category_sets, [False]]),
        np.ascontiguousarray(trees.values),
        np.concatenate(cuts),
        np.array(starts),
    )
