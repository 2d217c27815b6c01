"""One robust rule for a photograph: a window whose own pixels hold the answer.

Measures of brightness and edges say too little of a photograph to fix a network's answer, and each
question is dear. So the window is pinned, and all that varies is the rest of the image.
"""

import math
from collections.abc import Sequence

import numpy as np

from fidex_core import Condition, Table
from fidex_plugins.representations.pinned import Pin, pin
from fidex_plugins.search.robust.anchors import log_odds
from fidex_plugins.search.robust.bins import Floats, Index
from fidex_plugins.search.robust.evidence import RISK, Evidence
from fidex_plugins.search.robust.queries import Steps, input_keys
from fidex_plugins.search.robust.request import Request

# A window is its top, left, height and width, in fourteenths. Each cut takes a strip off one side.
_STRIPS, _BATCH = 14, 8
_CUTS = np.array([(1, 0, -1, 0), (0, 1, 0, -1), (0, 0, -1, 0), (0, 0, 0, -1)])
# A window is worth a test when its log odds lie this many deviations above even.
_PROMISING = 3


class PhotographSearch:
    """Cuts the image down until the answer is lost, then goes back until a test is passed.

    Each test has a fresh sample and half the risk of the one before, so all together have `RISK`.
    """

    def __init__(self, request: Request) -> None:
        self._request, self._left = request, (request.max_calls or 0) - 1
        self._row, self._real = request.row.model_input, request.reference.rows.model_input
        self._rng = np.random.default_rng(request.reference.random_state)

    def run(self, pins: dict[str, Pin]) -> Steps[Evidence]:
        """The statement that the rule makes is added to `pins`."""
        windows, risk = (yield from self._ever_smaller()), RISK / 2
        while True:
            window, size = windows.pop(), math.ceil(math.log(risk, self._request.min_precision))
            is_last = not windows or self._left < 2 * size + _BATCH
            if not is_last:
                odds = yield from self._odds(self._made([window], self._donors(_BATCH)))
                if odds.mean() < _PROMISING * odds.std():
                    continue
            made, odds = self._made([window], self._donors(min(size, self._left))), np.empty(0)
            while len(odds) < len(made) and (is_last or (odds > 0).all()):
                batch = made.take(slice(len(odds), len(odds) + _BATCH))
                odds = np.append(odds, (yield from self._odds(batch)))
            if is_last or (odds > 0).all():
                name, pins[name] = pin(self._row, self._in_pixels(window))
                distinct, share = len(set(input_keys(made))), window[2:].prod() / _STRIPS**2
                note = f"The window is {share:.0%} of the photograph. The rest came from others."
                return Evidence([Condition(name, low=0.5)], odds <= 0, distinct, risk, [note])
            risk /= 2

    def _ever_smaller(self) -> Steps[list[Index]]:
        """Each lacks the strip that the one before can best do without."""
        found, reserve = [np.array([0, 0, _STRIPS, _STRIPS])], self._left / 2
        # An image that has the label by itself would keep it with any window.
        is_alike = self._request.reference.labels == self._request.label
        while self._left > reserve and (smaller := [w for w in found[-1] + _CUTS if w[2:].all()]):
            # The first cut is the last resort, so it is chosen on more backgrounds.
            count = 1 if found[1:] else min(_BATCH // 2, self._left // _BATCH)
            donors = np.argsort(is_alike + self._rng.random(len(is_alike)))[:count]
            odds = yield from self._odds(self._made(smaller, donors))
            odds = odds.reshape(len(smaller), -1).min(axis=1)
            found.append(smaller[odds.argmax()])
            if odds.max() < 0:
                break
        return found[1:]

    def _donors(self, count: int) -> Index:
        return self._rng.permutation(len(self._real))[:count]

    def _in_pixels(self, window: Index) -> list[int]:
        start, end = window.reshape(2, 2).cumsum(axis=0) * self._row.images.shape[1:3] // _STRIPS
        return [*start.tolist(), *(end - start).tolist()]

    def _made(self, windows: Sequence[Index], donors: Index) -> Table:
        """Each donor, with each window of the photograph on it."""
        grid, made = self._row.schema.pixel_grid, []
        assert grid is not None
        for top, left, height, width in map(self._in_pixels, windows):
            is_inside = np.zeros(grid.size, dtype=bool)
            is_inside[grid[top : top + height, left : left + width]] = True
            made.append(np.where(is_inside, self._row.values, self._real.values[donors]))
        return self._row.with_values(np.concatenate(made))

    def _odds(self, made: Table) -> Steps[Floats]:
        """The log odds of the rule's label, which are above 0 just where the model gives it."""
        self._left -= len(made)
        labels, scores = yield from self._request.queries.ask_once(made)
        signs = np.where(labels == self._request.label, 1, -1)
        return signs * (1e-6 + abs(log_odds(scores, self._request.label)))
