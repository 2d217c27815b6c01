"""The search for one short rule that raises the mean of a number, known for each row.

A rule parts the rows in two, and a row gains by being inside if its value is nearer to the mean
there. So the box is fitted to those gains, and the two means are taken anew, in turns.
"""

from typing import NamedTuple

import numpy as np

from fidex_core import Condition, Reference
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.binning.decoding import decoded
from fidex_plugins.search.kernels.bitsets import as_mask
from fidex_plugins.search.kernels.boxes import COLUMN, UNUSED, VALUE, Array
from fidex_plugins.search.summary.fitting import Box, BoxFitter, rows_in
from fidex_plugins.search.summary.rounding import rounded_box

# Beside its price, a condition must bring this share of what its rule does.
_SHARE = 0.05
# A new box is grown on the rows that lie above the mean by this many standard deviations.
_WIDEST, _NARROWEST = 0.05, 1.5
_REFITS = 4
# Rows of each sign that rank the columns. Noisy values need more than a model's answers do.
_SAMPLE = 2048


class MeanBox(NamedTuple):
    """`cover` masks the rows. `worth` is the fall in squared error, less the price of the box."""

    box: Box
    cover: Array
    worth: float


class _Fit(NamedTuple):
    box: Box
    worth: float
    level: float  # these two: of a row's gain, which is its weight × (its value − `level`)
    price: float


class MeanSearch:
    """Finds rules of at most `length` conditions on the binned rows.

    It takes a seed from the reference, and never asks its model. A rounder bound is taken unless
    `telling` rows would show it to be worse.
    """

    def __init__(
        self, reference: Reference, binned: Binned, length: int, telling: int = 10_000
    ) -> None:
        self.reference, self.binned, self.length = reference, binned, length
        self.repeats = max(len(binned.order) / telling, 1)
        self.rng = np.random.default_rng(reference.random_state)
        self.fitter = BoxFitter(binned, 2 * length, self.rng, _SAMPLE)

    def best(
        self,
        values: Array,
        weights: Array | None = None,
        price: float = 0.0,
        start: MeanBox | None = None,
        tries: int = 12,
        length: int | None = None,
        base: float | None = None,
        is_noisy: bool = False,
    ) -> MeanBox | None:
        """The rule with a higher mean inside that lowers the squared error most, if any does.

        Each condition costs `price`, in squared error. It is the best of `tries` new boxes, or the
        refitted `start`. `length` asks for a shorter rule, and `base` for a mean above that. With
        `is_noisy`, bounds go where a step most likely is, and not where the squared error is least.
        """
        order, length = self.binned.order, length or self.length
        weights = (np.ones(len(order)) if weights is None else weights[order]).astype(np.float32)
        base = np.average(values[order], weights=weights) if base is None else base
        values = values[order] - base
        spread = float(np.average(values**2, weights=weights)) ** 0.5
        if not spread or not self.binned.axes:
            return None
        # In standard deviations, so that float32 holds values of any size.
        values, price = (values / spread).astype(np.float32), price / spread**2
        boxes = [start.box] if start else self._grown(values, weights, price, length, tries)
        fits = (self._settled(box, values, weights, price, length) for box in boxes)
        fit = max(filter(None, fits), key=lambda fit: fit.worth, default=None)
        if fit is None or fit.worth <= 0:
            return None
        box, gains = fit.box, weights * (values - fit.level)
        if is_noisy:
            gains = weights * (values - _level_by_noise(values, as_mask(box.cover)[: len(order)]))
            moved = self.fitter.refitted(gains, box, box.length, fit.price)
            box = moved if moved.length else box
        box = self._plainer(box, gains, fit.price)
        box = rounded_box(self.reference, self.fitter, self.repeats, gains, box, fit.price)
        return self.found(box, fit.worth * spread**2)

    def found(self, box: Box, worth: float = 0.0) -> MeanBox:
        cover = np.empty(len(self.binned.order), dtype=bool)
        cover[self.binned.order] = as_mask(box.cover)[: len(cover)]
        return MeanBox(box, cover, worth)

    def conditions(self, found: MeanBox) -> list[Condition]:
        return next(decoded(self.binned, found.box.tests[None]))

    def _grown(
        self, values: Array, weights: Array, price: float, length: int, tries: int
    ) -> list[Box]:
        """Different boxes, wide and narrow, each begun around a row with a high value."""
        ends = (weights * values.clip(0)).cumsum(dtype=np.float64)
        seeds = ends.searchsorted(self.rng.random(tries) * ends[-1]).tolist()
        boxes = {}
        for seed, level in zip(seeds, np.geomspace(_WIDEST, _NARROWEST, tries), strict=True):
            gains = weights * (values - np.float32(min(level, values[seed] / 2)))
            box = self.fitter.grown(gains, seed, length, price / 4)
            boxes[box.cover.tobytes()] = box
        return list(boxes.values())

    def _settled(
        self, box: Box, values: Array, weights: Array, price: float, length: int
    ) -> _Fit | None:
        """The box, refitted for as long as that makes it worth more."""
        best, total = None, float(weights.sum(dtype=np.float64))
        for _ in range(_REFITS):
            own = weights * as_mask(box.cover)[: len(weights)]
            size, excess = float(own.sum(dtype=np.float64)), float(own @ values)
            if excess <= 0 or not 0 < size < total:
                break
            inside, outside = excess / size, -excess / (total - size)
            fall = excess * (inside - outside)
            cost = price + _SHARE * fall
            if best and fall - cost * box.complexity <= best.worth:
                break
            level, scale = (inside + outside) / 2, 2 * (inside - outside)
            best = _Fit(box, fall - cost * box.complexity, level, cost / scale)
            box = self.fitter.refitted(weights * (values - level), box, length, best.price)
        return best

    def _plainer(self, box: Box, gains: Array, price: float) -> Box:
        """With a test for a gap alone where a bound adds next to nothing to it."""
        grid = self.binned.grid
        for t, column in enumerate(box.tests[:, COLUMN].tolist()):
            if column != UNUSED and not grid.is_set[column] and grid.missing_bins[column] >= 0:
                tests = box.tests.copy()
                tests[t, VALUE] = max(grid.missing_bins[column] - 1, 0)
                plain = self.fitter.box(tests)
                loss = gains[rows_in(box.cover)].sum() - gains[rows_in(plain.cover)].sum()
                box = plain if loss < price / 2 else box
        return box


def _level_by_noise(values: Array, cover: Array) -> float:
    """Nearer to the mean outside if that is steadier. Halfway, a box of rare flags is too tight."""
    inside, outside = values[cover], values[~cover]
    share = np.clip(outside.std() / (inside.std() + outside.std() or 1), 1 / 3, 1 / 2)
    return float(outside.mean() + share * (inside.mean() - outside.mean()))
