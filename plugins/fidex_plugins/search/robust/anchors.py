"""The few parts of an image or a text that hold the model's answer when all others vary."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from fidex_core import Representation, Table
from fidex_plugins.search.robust.bins import Floats, Mask
from fidex_plugins.search.robust.queries import OutOfCalls, Steps
from fidex_plugins.search.robust.request import Request

Kept = tuple[int, ...]

_MOST_PARTS = 6
# What one more part costs, beside its share of the input.
_PRICE = 0.04
# Odds past these are all alike: a sure answer needs no more help, and a lost one is lost.
_ODDS = (-16.0, 4.0)
_SURVIVING = 3


class Anchors:
    """Every set of parts is tried with the same donors in turn, so that few trials compare them.

    The parts are kept in the row while the rest varies. `best` is the set found so far.
    """

    def __init__(self, request: Request, size: int, aim: float) -> None:
        reference, self._queries = request.reference, request.queries
        assert reference.made_up.parts is not None
        self._parts, self._most = reference.made_up.parts, request.max_conditions
        self._step = min(reference.made_up.most_rows // 4, 4096)
        self._row, self._real = request.row.model_input, reference.rows.model_input
        self._label, self._size, self._aim = request.label, size, aim
        self._rng = np.random.default_rng(reference.random_state)
        self._donors = np.resize(self._rng.permutation(len(self._real)), size)
        self._answers: dict[Kept, Floats] = {}
        self.best: Kept = ()

    def find(self, allowed: Sequence[int]) -> Steps[None]:
        sizes, budget = self._parts.sizes, self._queries.left
        candidates = [part for part in allowed if sizes[part] < 1]
        # Where the model is slow to ask, the smallest parts are left for the end.
        room = int(budget / 16)
        first = sorted(candidates, key=lambda part: -sizes[part])[:room]
        most = min(self._most, _MOST_PARTS) if sizes.any() else self._most
        while not (yield from self._holds(self.best)):
            if len(self.best) == most or not first:
                yield from self._take_first([(part,) for part in allowed if sizes[part] >= 1])
                break
            ranked = yield from self._race(first, self._queries.left / 4)
            self.best = (*self.best, ranked[0])
            first = ranked[1 : 1 + max(int(self._queries.left / 16), 8)]
        with suppress(OutOfCalls):  # what is found holds already
            for part in self.best:
                yield from self._take_first([_less(self.best, part)])
            for part in self.best:
                yield from self._shrink(part, candidates)

    def freed(self, part: int, count: int) -> Steps[tuple[Table, Mask]]:
        """Inputs that keep all of `best` but this part, and which of them keep the answer."""
        made = self._made([(_less(self.best, part), i) for i in range(count)])
        return made, (yield from self._ask(made))[0] > 0

    def _take_first(self, sets: Iterable[Kept]) -> Steps[None]:
        """Make the first of these that holds the best."""
        for kept in sets:
            if (yield from self._holds(kept)):
                self.best = kept
                return

    def _race(self, parts: Sequence[int], calls: float) -> Steps[list[int]]:
        """These parts, by what they add for their size. Only the better ones get more trials."""
        count = int(np.clip(calls / 3 / len(parts), 1, self._size // 4 + 1))
        running, ranked = list(parts), list[int]()
        while running:
            sets = [self.best, *((*self.best, part) for part in running)]
            odds = [answers[1].mean() for answers in (yield from self._try(sets, count))]
            gains = np.array(odds[1:]) - odds[0]
            costs = np.sqrt(self._parts.sizes[running] + _PRICE)
            order = [running[k] for k in np.argsort(-gains / costs, kind="stable")]
            survivors = len(order) // _SURVIVING if count < self._size else 0
            survivors *= survivors > 1
            running, ranked = order[:survivors], order[survivors:] + ranked
            count = min(2 * count, self._size)
        return ranked

    def _shrink(self, part: int, candidates: Sequence[int]) -> Steps[None]:
        """Put the smallest part that does as well in this one's place."""
        if part not in self.best or (outer := self._parts.window(part)) is None:
            return
        others, sizes = _less(self.best, part), self._parts.sizes
        inner = [
            p for p in candidates if sizes[p] < sizes[part] and _lies_on(self._parts, p, outer)
        ]
        sets = [(*others, p) for p in sorted(inner, key=lambda p: sizes[p])]
        sets = sets[-max(int(self._queries.left / 4), 1) :]
        for count in 1, 3, 8:
            found = yield from self._try(sets, count)
            sets = [kept for kept, answers in zip(sets, found, strict=True) if answers[0].all()]
        yield from self._take_first(sets)

    def _holds(self, kept: Kept) -> Steps[bool]:
        """A set that fails is soon seen to."""
        count = 8
        while True:
            count = min(count, self._size)
            wrong = count - (yield from self._try([kept], count))[0][0].sum()
            if wrong > self._aim * min(self._size, 3 * count + 32):
                return False
            if count == self._size:
                return True
            count *= 2

    def _try(self, sets: Sequence[Kept], count: int) -> Steps[list[Floats]]:
        """For each set and the first `count` donors: whether the answer stays, and its log odds."""
        keys, none = [tuple(sorted(kept)) for kept in sets], np.empty((2, 0))
        known = {key: self._answers.get(key, none).shape[1] for key in keys}
        wanted = [(key, i) for key, done in known.items() for i in range(done, count)]
        if len(wanted) > self._queries.left:
            raise OutOfCalls
        answers = none
        for i in range(0, len(wanted), self._step):
            more = yield from self._ask(self._made(wanted[i : i + self._step]))
            answers = np.hstack([answers, more])
        ends = np.cumsum([max(count - done, 0) for done in known.values()], dtype=np.intp)
        for key, new in zip(known, np.split(answers, ends, axis=1), strict=False):
            self._answers[key] = np.hstack([self._answers.get(key, none), new])
        return [self._answers[key][:, :count] for key in keys]

    def _made(self, trials: Sequence[tuple[Kept, int]]) -> Table:
        rows = self._row.take([0] * len(trials))
        donors = self._real.take([self._donors[i] for _, i in trials])
        return self._parts.kept(rows, donors, [kept for kept, _ in trials], self._rng)

    def _ask(self, made: Table) -> Steps[Floats]:
        labels, scores = yield from self._queries.ask_once(made)
        is_right = (labels == self._label).astype(np.float64)
        # The label counts too: a question may set its threshold elsewhere than at even odds.
        return np.array([is_right, np.clip(log_odds(scores, self._label), *_ODDS) + is_right])


def log_odds(scores: Floats | None, label: int) -> Floats:
    """Of a class against its strongest rival. They are even for a model with no scores."""
    if scores is None:
        return np.zeros(1)
    rival = np.delete(scores, label, axis=1).max(axis=1, initial=0)
    return np.log((scores[:, label] + 1e-30) / (rival + 1e-30))


def _less(kept: Kept, part: int) -> Kept:
    return tuple(other for other in kept if other != part)


def _lies_on(parts: Representation, part: int, outer: tuple[int, int, int, int]) -> bool:
    """Whether the middle of a part's window is inside another window."""
    top, left, height, width = parts.window(part) or outer
    return (
        0 <= top + height / 2 - outer[0] <= outer[2]
        and 0 <= left + width / 2 - outer[1] <= outer[3]
    )
