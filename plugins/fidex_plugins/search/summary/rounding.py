"""Moving each bound of a list to the roundest cut that is as faithful."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fidex_core import Reference, Table
from fidex_plugins.search.binning.axes import OrderedAxis
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.kernels.boxes import AT_MOST, COLUMN, UNUSED, VALUE, Array
from fidex_plugins.search.summary.fitting import Box, BoxFitter, rows_in

# What one digit less is worth, as a share of a condition's price.
_DIGIT = 0.5
# A bound prints with at least three digits, unless the last are zeros.
_PRINTED, _MOST_DIGITS = 3, 6
_CUTS_ROUNDED, _MANY_CUTS = 300, 100


def roundly_binned(reference: Reference, features: Sequence[int], rows: Table) -> Binned:
    """By the model's cuts, and the round numbers near them. A bound may print as `>` or as `>=`."""
    cuts = list(reference.hyperplanes().cuts)
    for j, feature in enumerate(reference.rows.schema.features):
        if feature.kind == "number" and not feature.statement and len(cuts[j]) > 1:
            some = cuts[j][:: len(cuts[j]) // _CUTS_ROUNDED + 1]
            near = np.unique([_rounded(some, digits) for digits in (1, 2)])
            near = near[(cuts[j][0] < near) & (near < cuts[j][-1])]
            if not reference.predictor.is_live and len(cuts[j]) > _MANY_CUTS:
                cuts[j] = _shortened(cuts[j])
            cuts[j] = np.unique(np.r_[cuts[j], near, np.nextafter(near, -np.inf)])
    return Binned(reference, features, rows, np.zeros(len(rows)), cuts)


def rounded_box(
    reference: Reference, fitter: BoxFitter, repeats: float, gains: Array, box: Box, price: float
) -> Box:
    """Also narrows the fitter's axes, so that each bound is decoded as the cut chosen.

    `repeats` of the rows tell as much as one new real row.
    """
    binned, tests = fitter.binned, box.tests.copy()
    for t, (column, kind, value) in enumerate(tests[tests[:, COLUMN] != UNUSED].tolist()):
        axis = binned.axes[column]
        if not isinstance(axis, OrderedAxis) or axis.missing_bin in (value, value + 1):
            continue
        if binned.schema.features[axis.feature].kind != "number" or axis.top == 1:
            continue
        rows = rows_in(fitter.box(np.delete(tests, t, axis=0)).cover)
        bins, own = binned.grid.columns[column, rows], gains[rows].astype(np.float64)
        kept, spread = (np.bincount(bins, own**k, axis.top + 1).cumsum()[:-1] for k in (1, 2))
        losses = (kept[value] - kept) * (1 if kind == AT_MOST else -1)
        # As faithful is within a standard error, so a sharp step of the model stays in place.
        is_near = losses <= 0.7 * np.sqrt(abs(spread - spread[value]) * repeats)
        costs = np.where(is_near, abs(losses) / price, np.inf)
        steps: Any = binned.hyperplanes.cuts[axis.feature] if binned.hyperplanes.own else []
        values = reference.rows.distinct(axis.feature)
        tests[t, VALUE], cut = _roundest(axis, value, costs, values, steps)
        first, last = axis.first.copy(), axis.last.copy()
        first[tests[t, VALUE]] = last[tests[t, VALUE]] = cut
        binned.axes[column] = axis._replace(first=first, last=last)
    return fitter.box(tests)


def _roundest(
    axis: OrderedAxis, bound: int, costs: Array, values: Array, steps: Any
) -> tuple[int, int]:
    """The best bound and its cut, from the run of those around `bound` that cost little.

    If just one of the model's own `steps` is among them, its answer turns there, and that is kept.
    """
    is_far = costs > _DIGIT * _PRINTED
    is_far[[k for k in (axis.missing_bin - 1, axis.missing_bin) if 0 <= k < len(costs)]] = True
    run = np.flatnonzero((is_far.cumsum() == is_far[:bound].sum()) & ~is_far)
    places = np.concatenate([np.arange(axis.first[v], axis.last[v] + 1) for v in run])
    bounds = np.repeat(run, axis.last[run] - axis.first[run] + 1)
    cuts, middle = axis.cuts[places], axis.cuts[(axis.first[bound] + axis.last[bound]) // 2]
    # A bound far from the middle of a wide gap between rows would misjudge new rows in that gap.
    distances = abs(cuts / 2 - middle / 2) / (cuts[-1] / 2 - cuts[0] / 2 or 1)
    scores = costs[bounds] + _DIGIT * (_digits(cuts, values) + distances)
    is_step = np.isin(cuts, steps)
    if len(np.unique(bounds[is_step])) == 1:
        scores[~is_step] = np.inf
    best = scores.argmin()
    return int(bounds[best]), int(places[best])


def _digits(cuts: Array, values: Array) -> Array:
    """How many digits each cut prints with, among these sorted values. A last 5 counts half."""
    if (values == np.floor(values)).all():
        shown = np.floor(cuts + np.minimum(1e-6 * np.maximum(1, abs(cuts)), 0.25))
        is_true: Any = True
    else:
        shown = np.where(abs(cuts) < 10**_PRINTED, _rounded(cuts, _PRINTED), cuts.round())
        # No row may lie between a cut and the number that stands for it.
        side = values.searchsorted(cuts, "right")
        first, last = values.searchsorted(shown), values.searchsorted(shown, "right")
        is_true = (first <= side) & (side <= last)
    digits = np.full(len(cuts), float(_MOST_DIGITS))
    for count in range(_MOST_DIGITS - 1, 0, -1):
        digits[is_true & (_rounded(2 * shown, count) == 2 * shown)] = count + 0.5
        digits[is_true & (_rounded(shown, count) == shown)] = count
    return digits


def _shortened(cuts: Array) -> Array:
    """Cuts drawn from data, each rounded down by less than the gap to its neighbours."""
    scales = 10 ** -np.floor(np.log10(np.gradient(cuts))).clip(-15, 15)
    return np.floor(cuts * scales) / scales


def _rounded(numbers: Array, digits: int) -> Array:
    """To so many significant digits."""
    return np.array([float(f"{number:.{digits}g}") for number in numbers.tolist()])
