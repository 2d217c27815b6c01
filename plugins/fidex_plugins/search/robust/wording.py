"""Conditions that say what a row has in the parts that hold its answer."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from fidex_core import Condition, Reference, Rule, Table
from fidex_plugins.search.robust.bins import Floats, Mask
from fidex_plugins.search.robust.request import Request

Sample = tuple[Table, Mask]  # rows, and whether the model gives each the rule's label

_MOST_REAL_ROWS, _CUTS = 20_000, 64
# A further condition must leave out this share of the wrong rows, and more of them than of others.
_USEFUL = 0.15
_PLAINER = 0.005


def described(request: Request, features: Sequence[int], freed: Sample) -> Condition:
    """The condition on one of a part's `features` that best tells when the answer stays.

    `freed` are inputs in which that part came from elsewhere. The reference rows count too.
    """
    samples = [freed, real_sample(request.reference, request.label)]
    found = [_best(request.reference, request.row, j, samples) for j in features]
    # A representation lists its plainest features first.
    return max(enumerate(found), key=lambda x: x[1][0] - _PLAINER * x[0])[1][1]


def tightened(
    request: Request,
    conditions: Sequence[Condition],
    features: Collection[int],
    sample: Sample,
    precision: float,
    most: int,
) -> list[Condition]:
    """`conditions`, and more on `features` while too many sampled rows have another class."""
    reference, row = request.reference, request.row
    conditions, (rows, is_right) = list(conditions), sample
    while len(conditions) < most:
        inside = Rule(conditions, None).covers(rows)
        rows, is_right = rows.take(inside), is_right[inside]
        if (~is_right).sum() <= (1 - precision) * len(is_right):
            break
        free = set(features) - {row.schema.position(c.feature) for c in conditions}
        if rows.is_sparse:  # only a cell that wrong rows store, or else this row, can part them
            stored = np.bincount(rows.sparse[~is_right].indices, minlength=len(rows.schema))
            common = np.flatnonzero(stored >= _USEFUL * (~is_right).sum())
            free &= {*common.tolist(), *row.sparse.indices.tolist()}
        found = [_best(reference, row, j, [(rows, is_right)]) for j in sorted(free)]
        worth, condition = max(found, key=lambda x: x[0], default=(0, None))
        if condition is None or worth < _USEFUL:
            break
        conditions.append(condition)
    return conditions


def real_sample(reference: Reference, label: int) -> Sample:
    step = -(-len(reference.rows) // _MOST_REAL_ROWS)
    rows = reference.cached(real_sample, lambda: reference.rows.take(slice(None, None, step)))
    return rows, reference.labels[::step] == label


def _best(
    reference: Reference, row: Table, j: int, samples: Sequence[Sample]
) -> tuple[float, Condition]:
    """The share of right rows that it keeps, less that of wrong ones. The row counts as right."""
    feature, value = row.schema.features[j], float(row.columns([j])[0, 0])
    columns = [(rows.columns([j])[:, 0].astype(np.float64), right) for rows, right in samples]
    if math.isnan(value) or feature.kind == "category":
        is_gap = math.isnan(value)
        worth = sum(
            _worth(np.isnan(c)[None] if is_gap else c[None] == value, r) for c, r in columns
        )
        listed = [] if is_gap else [feature.categories[int(value)]]
        return float(np.sum(worth)), Condition(feature.name, categories=listed, missing=is_gap)
    cuts = _cuts(reference, j, value)
    if not len(cuts):  # no reference row has another value
        return 0.0, Condition(
            feature.name, low=0.5 if feature.statement else value - abs(value) / 2 - 1e-9
        )
    is_above = value > cuts
    worths: Floats = sum(  # type: ignore[assignment]
        _worth(np.where(is_above[:, None], column > cuts[:, None], column <= cuts[:, None]), right)
        for column, right in columns
    )
    # Of bounds that do equally well, the loosest.
    k = int(np.lexsort((abs(cuts - value), worths.round(3)))[-1])
    bounds = (cuts[k], math.inf) if is_above[k] else (-math.inf, cuts[k])
    # Of features that do equally well, the one on which the row is furthest from the bound.
    margin = reference.made_up.domain(j).distance(value, cuts[k])
    return float(worths[k]) + margin / 50, Condition(feature.name, *bounds)


def _cuts(reference: Reference, j: int, value: float) -> Floats:
    cuts = reference.hyperplanes().cuts[j]
    if len(cuts) <= _CUTS:
        return cuts
    near = (cuts.searchsorted(value) + np.arange(-2, 2)).clip(0, len(cuts) - 1)
    return cuts[np.union1d(near, np.linspace(0, len(cuts) - 1, _CUTS).astype(np.intp))]


def _worth(passes: Mask, is_right: Mask) -> Floats:
    kept, wrong = passes[:, is_right].sum(axis=1), passes[:, ~is_right].sum(axis=1)
    return (kept + 1) / (is_right.sum() + 1) - (wrong + 1) / ((~is_right).sum() + 1)
