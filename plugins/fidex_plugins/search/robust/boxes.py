"""Choosing the stumps that a rule imposes, by the errors that their regression foretells.

A *box* says which stumps are imposed, with all that those imply.
"""

import numpy as np

from fidex_plugins.search.robust.bins import Floats, Index, Mask
from fidex_plugins.search.robust.request import Request
from fidex_plugins.search.robust.stumps import Stumps

# Prices are in logarithms of coverage: a condition must be worth about this share of it.
_CONDITION, _LISTED_CATEGORY = 0.25, 0.02
# A window costs so much more for each whole input that it takes up.
_SIZE = 2
# Each step has a price too. It is high for words, as lacking one costs next to no coverage.
_STEP, _WORD = 0.05, 0.5
# A rule takes in more rows only if at most about one in this many of them is wrong.
_ERROR = 3.0
# The price of each factor of e by which the error is over the aim.
_MISS = 10
# Coverage is part the real rows in the box, part its size if the features were independent.
_INDEPENDENT = 0.15
# A step must take this share off the loss.
_LEAST_GAIN = 0.02


class Boxes:
    """In the present box, some made-up rows have these log `odds` of being wrong.

    Each stump that a box does not impose adds its `harms` to those, stumps × rows.
    """

    def __init__(self, request: Request, stumps: Stumps, odds: Floats, harms: Floats) -> None:
        self._request, self._stumps, self._implied = request, stumps, stumps.implied()
        self._harms, bins = harms.astype(np.float32), stumps.bins
        self._odds = (odds + stumps.imposed @ harms).astype(np.float32)
        self._real = stumps.outside(bins.real).T.astype(np.float32)
        self._is_wrong = (bins.labels != request.label).astype(np.float32)
        self._tighter = (self._implied & ~np.eye(len(harms), dtype=bool)).astype(np.float32)
        axes, of_stump = np.unique(stumps.axes, return_inverse=True)
        self._on_axis = np.eye(len(axes), dtype=np.float32)[of_stump]
        source = request.reference.made_up
        parts = source.choice_of[bins.positions[axes]]
        self._prices = _CONDITION + _SIZE * (
            source.parts.sizes[parts] if source.parts else 0 * axes
        )
        kept, known = stumps.masks.sum(axis=1), bins.exists[stumps.axes].sum(axis=1)
        listed = bins.is_set[stumps.axes] * (np.minimum(kept, known - kept) - 1)
        shares = 1 - self._real.sum(axis=1) / (len(bins.real) + 1)
        self._costs = _LISTED_CATEGORY * listed - _INDEPENDENT * np.log(shares)

    def best(self, aim: float, witnesses: Index) -> tuple[Mask, float]:
        """A wide box whose error is `aim`, or as near to that as it gets, and its width."""
        starts = [self._widened(self._stumps.imposed, 0)]
        if self._request.start is None:
            starts.append(np.zeros_like(starts[0]))
        found = np.array([self._widened(self._narrowed(box, aim), aim) for box in starts])
        # The last rows that a box covers may be the wrong ones to hold on to.
        if len(witnesses) and self._judged(found)[0].min() > aim:
            tightest = self._stumps.outside(witnesses).sum(axis=0) == 0
            if self._request.admits(self._stumps.conditions(tightest)):
                found = np.vstack([found, self._widened(tightest, aim)])
        errors, _, widths = self._judged(found)
        best = np.argmax(widths - _ERROR * errors - _MISS * np.log(errors.clip(aim)))
        return found[best], widths[best]

    def _judged(self, boxes: Mask) -> tuple[Floats, Floats, Floats]:
        """The error, the loss and the width of each box.

        The loss also falls as wrong rows become less wrong. The width is the logarithm of the
        coverage, less the price of the conditions.
        """
        flags = boxes.astype(np.float32)
        ratios = np.exp((self._odds - flags @ self._harms).clip(-30, 30))
        errors = (ratios / (1 + ratios)).mean(axis=1)
        losses = np.sqrt(errors * np.log1p(ratios).mean(axis=1))
        # Real rows that fail what all the boxes impose need no second look.
        near = np.flatnonzero(flags.min(axis=0) @ self._real == 0)
        inside = (flags @ self._real[:, near] == 0).astype(np.float32)
        covered, wrong = inside.sum(axis=1), inside @ self._is_wrong[near]
        # Real rows, if more than a few, must not refute the rule either.
        allowed = (1 - min(self._request.min_precision, self._request.fidelity or 1)) * 0.6
        refuting = (wrong / (covered + 20) - allowed).clip(0)
        prices = (flags @ self._on_axis > 0) @ self._prices
        prices += (boxes & (flags @ self._tighter == 0)) @ self._costs
        widths = (1 - _INDEPENDENT) * np.log(covered + 1) - prices
        return errors + refuting, losses + refuting, widths

    def _narrowed(self, box: Mask, aim: float) -> Mask:
        """A little past the `aim`, so that `_widened` has a choice of what to give up."""
        step = _WORD if self._request.row.is_sparse else _STEP
        while True:
            boxes = np.vstack([box, box | self._implied[~box]])
            errors, losses, widths = self._judged(boxes)
            gains = np.log((losses[0] + aim / 2) / (losses + aim / 2))
            worth = gains / ((widths[0] - widths).clip(0) + step) * (gains > _LEAST_GAIN)
            if errors[0] <= 0.7 * aim or not (chosen := self._first(boxes, worth)):
                return box
            box = boxes[chosen]

    def _widened(self, box: Mask, aim: float) -> Mask:
        """Within the `aim`, or else at next to no loss."""
        limit = None
        while True:
            boxes = np.vstack([box, box & ~self._implied.T[box]])
            errors, losses, widths = self._judged(boxes)
            limit = limit or losses[0] * (1 + _LEAST_GAIN)
            rises = errors - errors[0]
            worth = (widths - widths[0] - _ERROR * rises) / (rises.clip(0) + 1e-3)
            if not (chosen := self._first(boxes, worth * ((errors <= aim) | (losses <= limit)))):
                return box
            box = boxes[chosen]

    def _first(self, boxes: Mask, worth: Floats) -> int:
        """The place of the worthiest box that the request admits, or 0 if none has any worth."""
        order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > 0)].tolist()
        conditions = self._stumps.conditions
        return next((k for k in order if self._request.admits(conditions(boxes[k]))), 0)
