"""One robust rule for a photograph: a window whose own pixels hold the answer.

Measures of brightness and edges say too little of a photograph to fix a network's answer, and each
question is dear. So the window is pinned, and all that varies is the rest of the image.
"""

import math
from collections.abc import Sequence

import numpy as np

from fidex_core import Condition, Table
from fidex_plugins.representations.pinned import Pin, pin
from fidex_plugins.search.robust.bins import Floats, Index
from fidex_plugins.search.robust.evidence import RISK, Evidence
from fidex_plugins.search.robust.queries import LEAST_MARGIN, Queries, Steps
from fidex_plugins.search.robust.request import Request

# A window is its top, left, height and width, in 56ths. Each cut takes a strip off one side.
_SIDE, _BATCH, _LONE_TEST = 56, 8, 2.2
_CUTS = 4 * np.array([(1, 0, -1, 0), (0, 1, 0, -1), (0, 0, -1, 0), (0, 0, 0, -1)])
# A window is worth a test when its log odds lie this many deviations above even.
_PROMISING = 4


class PhotographSearch:
    """Cuts the image down until the answer is lost, and tests a window well short of that.

    If it fails, a larger one gets a second test, on a fresh sample. The two share `RISK`.
    """

    def __init__(self, request: Request, queries: Queries) -> None:
        self._request, self._queries, self._left = request, queries, int(request.max_calls) - 1
        self._row, self._real = request.row.model_input, request.reference.rows.model_input

    def run(self, pins: dict[str, Pin]) -> Steps[Evidence]:
        """The statement that the rule makes is added to `pins`."""
        windows, backgrounds = (yield from self._ever_smaller()), self._donors(_BATCH)
        size = math.ceil(math.log(RISK / 2, self._request.min_precision))
        low, high = 0, len(windows)
        while high - low > 1 and self._left >= size + _BATCH:
            middle = (low + high) // 2
            odds = yield from self._odds(self._made([windows[middle]], backgrounds))
            low, high = (middle, high) if odds.mean() > _PROMISING * odds.std() else (low, middle)
        # The largest window has no second try. So it gets all the risk, and room for a few errors.
        risk, size = (RISK / 2, size) if low else (RISK, round(_LONE_TEST * size))
        for window in windows[low], windows[low // 2]:
            is_last = window is windows[low // 2] or self._left < 2 * size
            made, odds = self._made([window], self._donors(min(size, self._left))), np.empty(0)
            while len(odds) < len(made) and (is_last or (odds > 0).all()):
                batch = made.take(slice(len(odds), len(odds) + _BATCH))
                odds = np.append(odds, (yield from self._odds(batch)))
            if is_last or (odds > 0).all():
                break
        name, pins[name] = pin(self._row, self._in_pixels(window))
        distinct, share = len(set(made.hashes())), window[2:].prod() / _SIDE**2
        note = f"The window is {share:.0%} of the photograph. The rest came from others."
        return Evidence([Condition(name, low=0.5)], odds <= 0, distinct, risk, [note])

    def _ever_smaller(self) -> Steps[list[Index]]:
        """Each lacks the strip that the one before can best do without."""
        found, reserve = [np.array([0, 0, _SIDE, _SIDE])], self._left / 2
        # An image that has the label by itself would keep it with any window.
        is_alike = self._request.reference.labels == self._request.label
        while self._left > reserve and (smaller := [w for w in found[-1] + _CUTS if w[2:].all()]):
            donor = np.argmin(is_alike + self._request.rng.random(len(is_alike)), keepdims=True)
            odds = yield from self._odds(self._made(smaller, donor))
            found.append(smaller[odds.argmax()])
            if odds.max() < 0:
                break
        # An answer that is nearly a tie survives only a part of the first cut.
        return [found[0] + (found[1] - found[0]) // part for part in (4, 2)] + found[1:]

    def _donors(self, count: int) -> Index:
        return self._request.rng.permutation(len(self._real))[:count]

    def _in_pixels(self, window: Index) -> tuple[int, int, int, int]:
        start, end = window.reshape(2, 2).cumsum(axis=0) * self._row.images.shape[1:3] // _SIDE
        return *start.tolist(), *(end - start).tolist()

    def _made(self, windows: Sequence[Index], donors: Index) -> Table:
        """Each donor, with each window of the photograph on it."""
        grid, made = self._row.with_values(np.arange(len(self._row.schema))).images[0], []
        for top, left, height, width in map(self._in_pixels, windows):
            is_inside = np.zeros(grid.size, dtype=bool)
            is_inside[grid[top : top + height, left : left + width]] = True
            made.append(np.where(is_inside, self._row.values, self._real.values[donors]))
        return self._row.with_values(np.concatenate(made))

    def _odds(self, made: Table) -> Steps[Floats]:
        """The log odds of the rule's label, which are above 0 just where the model gives it."""
        self._left -= len(made)
        margins = yield from self._queries.ask(made)
        return margins - np.sign(margins) * (LEAST_MARGIN - 1e-6)
