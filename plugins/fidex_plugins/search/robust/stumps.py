"""What the model's answers so far say about where a rule goes wrong.

A *stump* is a set of bins on one axis, which holds the explained row. The log odds that a row gets
another label are taken to be a sum, to which each stump that the row lies outside adds its weight.
That is a logistic regression, and it gains its stumps as in boosting.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fidex_core import Condition
from fidex_plugins.search.robust.bins import GAP, Bins, Floats, Index, Mask

_PASSES, _STUMPS_A_PASS = 2, 12
# A new stump needs the first chi-square. The second will do for an old one, or one that is needed.
_CLEAR, _FAINT = 8, 2
_RIDGE, _LEAST_NOISE = 0.3, 0.05


class Stumps:
    """Their `axes`, `masks` and `weights`, with the standard errors of those as `doubts`.

    The present rule is those that are `imposed`.
    """

    def __init__(self, bins: Bins, start: Sequence[Condition]) -> None:
        self.bins = bins
        self._condition = cache(lambda a, mask: bins.condition(a, np.frombuffer(mask, bool)))
        self.axes, self.masks = np.empty(0, dtype=np.intp), np.empty((0, bins.width), dtype=bool)
        self.weights, self.doubts, self.imposed = np.empty(0), np.empty(0), np.empty(0, dtype=bool)
        for both in start:
            sides = replace(both, high=math.inf), replace(both, low=-math.inf)
            for side in sides if math.isfinite(both.high - both.low) else [both]:
                self._add(*bins.of_condition(side))
        self.imposed[:] = True

    def outside(self, places: Index) -> Mask:
        """Rows × stumps."""
        starts = np.arange(len(self.axes)) * self.bins.width
        return (~self.masks).take(places.T[self.axes] + starts[:, None]).T

    def implied(self) -> Mask:
        """For each stump, those that hold wherever it does."""
        is_within = self.masks.astype(np.float32) @ ~self.masks.T == 0
        return is_within & (self.axes[:, None] == self.axes)

    def conditions(self, imposed: Mask) -> list[Condition]:
        """One for each axis that these stumps restrict."""
        box: dict[int, Mask] = {}
        for a, mask in zip(self.axes[imposed].tolist(), self.masks[imposed], strict=True):
            box[a] = box.get(a, mask) & mask
        return [self._condition(a, mask.tobytes()) for a, mask in box.items()]

    def fit(self, places: Index, wrong: Floats, offsets: Floats, witnesses: Index) -> Floats:
        """The fitted log odds of these rows, which are `wrong` by a share from 0 to 1.

        `offsets` are more columns to fit. Some new stumps hold all the `witnesses`.
        """
        levels, noise, trust = np.zeros(offsets.shape[1]), 1.0, self.trust(places)
        for is_last in [False] * _PASSES + [True]:
            columns = np.vstack([offsets.T, self.outside(places).T], dtype=np.float32).T
            start = np.r_[levels, self.weights]
            fitted, precision = logistic(columns, wrong, trust, start, _RIDGE * noise)
            levels, self.weights = np.split(fitted, [len(levels)])
            chances = expit(odds := (columns @ fitted.astype(np.float32)).astype(float))
            errors, variances = trust * (wrong - chances), trust * chances * (1 - chances)
            # Scores leave less noise than a coin would.
            noise = max(errors @ (wrong - chances) / (variances.sum() + 1e-9), _LEAST_NOISE)
            self.doubts = np.sqrt(abs(np.linalg.inv(precision).diagonal()[len(levels) :]) * noise)
            if not is_last:
                kept = self.imposed | (self.weights**2 > _FAINT * self.doubts**2)
                self.axes, self.masks = self.axes[kept], self.masks[kept]
                self.weights, self.imposed = self.weights[kept], self.imposed[kept]
                errors, variances = (self.bins.totals(places, x) for x in (errors, variances))
                self._grow(errors / noise, variances / noise, witnesses)
        self.imposed = self.imposed @ self.implied()
        return odds

    def trust(self, places: Index) -> Floats:
        """A row counts for less with each condition of the rule that it fails."""
        is_tightest = self.imposed & (self.implied()[self.imposed].sum(axis=0) == 1)
        return 1 / (1 + self.outside(places)[:, is_tightest].sum(axis=1))

    def _grow(self, errors: Floats, variances: Floats, witnesses: Index) -> None:
        """Add the best stump of each of the best axes. The first two are totals for each bin."""
        bins, steps = self.bins, np.arange(self.bins.width)
        is_own, held = steps == bins.own[:, None], bins.totals(witnesses, np.ones(len(witnesses)))
        # Two orders in which a stump takes bins: from below and from above, or the safest first.
        ranks = np.stack([steps, -steps])[:, None] + np.zeros(errors.shape)
        ranks[..., GAP] = np.where(is_own[:, GAP] | (errors[:, GAP] <= 0), -np.inf, np.inf)
        safest = np.where(is_own, -np.inf, errors / (variances + 1))
        order = np.where(bins.is_set[:, None], safest, ranks).argsort(axis=2, kind="stable")
        slots = order + np.arange(len(errors))[:, None] * bins.width
        errors, variances, has_row, held = (
            x.take(slots).cumsum(axis=2) for x in (errors, variances, is_own, held)
        )
        rest, spread = errors[..., -1:] - errors, variances[..., -1:] - variances
        worth = errors**2 / (variances + _RIDGE) + rest**2 / (spread + _RIDGE)
        # A stump that leaves out the better rows can be in no rule, but it explains some noise.
        worth *= has_row * (spread > 1e-9) * np.where(rest > 0, 1, 0.5)
        searches = [(worth, _CLEAR), (worth * (rest > 0) * (held == len(witnesses)), _FAINT)]
        for worth, least in searches[: 1 + bool(len(witnesses))]:
            best = worth.max(axis=(0, 2))
            for a in np.argsort(-best, kind="stable")[: min(_STUMPS_A_PASS, (best > least).sum())]:
                side, end = divmod(int(worth[:, a].argmax()), bins.width)
                self._add(a, order[side, a].argsort() <= end)

    def _add(self, a: int, mask: Mask) -> None:
        mask = mask & self.bins.exists[a]
        if not (mask == [self.bins.exists[a], *self.masks[self.axes == a]]).all(axis=1).any():
            self.axes, self.masks = np.append(self.axes, a), np.vstack([self.masks, mask])
            self.weights, self.imposed = np.append(self.weights, 0), np.append(self.imposed, False)


def logistic(
    columns: NDArray[Any], wrong: Floats, trust: Floats, start: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """Rough weights, by a few of Newton's steps from `start`, and their precision matrix.

    scikit-learn's regression takes no shares for labels, and longer to check its input than this.
    """
    weights, penalty = start, np.diag([1e-3] + [ridge] * (len(start) - 1))
    for _ in range(8):
        chances = expit(columns @ weights.astype(columns.dtype))
        scaled = columns.T * np.sqrt(trust * chances * (1 - chances), dtype=columns.dtype)
        precision = scaled @ scaled.T + penalty
        slopes = (trust * (wrong - chances)).astype(columns.dtype) @ columns - penalty @ weights
        longest = abs(step := np.linalg.solve(precision, slopes)).max()
        weights = weights + step / max(longest / 2, 1)  # a full step can overshoot
        if longest < 0.6:
            break
    return weights, precision
