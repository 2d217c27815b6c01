"""Effects for any model, from its answers for mixtures of a row and the background."""

from collections.abc import Callable

import numpy as np

from fidex_core import Table
from fidex_plugins.reasons._score import Array, Score

_TRIALS_A_ROW, _FEWEST_DONORS, _MOST_DONORS = 2048, 4, 128
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 1024
# A feature's values are tried so many at a time, each in so many mixtures.
_POINTS, _MIXTURES = 8, 8


class Sampler:
    """Turns a row into a background row, choice by choice, in a random order and its reverse."""

    def __init__(self, score: Score, rows: Table, labels: Array, background: Table) -> None:
        self._score, self._labels, self._source = score, labels, score.reference.made_up
        self._rows, self._background = rows, background
        self._known = {
            label: score(background, np.full(len(background), label)) for label in set(labels)
        }

    def effects(self) -> list[Array]:
        """Each row's base. Then, for each effect, its row, its choice, itself and its error."""
        source, found = self._source, []
        if source.parts is None:
            for label in self._known:
                own = np.flatnonzero(self._labels == label)
                for some in np.array_split(own, len(own) // _ROWS_AT_ONCE + 1):
                    found.append(self._walk(some, np.arange(len(source.choices))))
        else:
            for i in range(len(self._rows)):
                parts = source.present(self._rows.take([i]))
                sizes = source.parts.sizes[parts]  # the smallest windows already cover an image
                found.append(self._walk(np.array([i]), parts[sizes == sizes.min(initial=np.inf)]))
        some, base, *flat = map(np.concatenate, zip(*found, strict=True))
        return [base[some.argsort()], *flat]

    def _walk(self, some: Array, players: Array) -> tuple[Array, ...]:
        """For rows of one label."""
        source, known, size = self._source, self._known[self._labels[some[0]]], len(players)
        room = min(_TRIALS_A_ROW, source.most_rows) // (2 * size + 2)
        donors = _spread(known, int(np.clip(room, _FEWEST_DONORS, _MOST_DONORS)))
        rng = np.random.default_rng(self._score.reference.random_state)
        turns = rng.random((len(donors), size)).argsort(axis=1)
        turns = np.stack([turns, size - 1 - turns], axis=1)

        def mixture(i: Array, donor: Array, way: Array, step: Array) -> tuple[Table, Array]:
            pair = (
                self._rows.model_input.take(some[i]),
                self._background.model_input.take(donors[donor]),
            )
            taken = turns[donor, way] < step[:, None]
            if source.parts is None:
                return source.swapped(*pair, taken), some[i]
            return source.changed(*pair, [players[mask].tolist() for mask in taken]), some[i]

        scores = self._ask(mixture, len(some), len(donors), 2, size + 1)
        drops = np.take_along_axis(-np.diff(scores), turns[None], axis=3).mean(axis=2)
        base, effects = scores[..., -1].mean(axis=(1, 2)), drops.mean(axis=1)
        errors = drops.std(axis=1, ddof=1) / np.sqrt(len(donors))
        if source.parts is None:
            # The donors miss the background's mean. Effects share that as they vary with the score.
            off = known[donors] - known[donors].mean()
            shares = -(off @ drops) / (off @ off) if np.ptp(off) else np.full(size, 1 / size)
            missed = (base - known.mean())[:, None] * shares
            base[:], effects, errors = known.mean(), effects + missed, np.hypot(errors, missed)
        return (
            some,
            base,
            some.repeat(size),
            np.tile(players, len(some)),
            effects.ravel(),
            errors.ravel(),
        )

    def spans(self, places: Array, choices: Array, effects: Array) -> Array:
        """For effects of numbers, the bounds around the row's value at which they turn."""
        real, values = self._score.reference.rows, np.empty(len(places))
        # Each feature's distinct values between -inf and inf, end to end, and a row that has each.
        ladder, holders, usual = (
            np.empty(0),
            np.empty(0, np.intp),
            np.empty((len(places), 2 * _POINTS), np.intp),
        )
        inner, outer = np.empty((2, len(places), 2), np.intp)
        for choice in np.unique(choices):
            members, own = self._source.choices[choice], choices == choice
            distinct, first = np.unique(real.columns(members)[:, 0], return_index=True)
            distinct, first = distinct[~np.isnan(distinct)], first[~np.isnan(distinct)]
            values[own] = self._rows.columns(members)[places[own], 0]
            inner[own, 0] = len(ladder) + distinct.searchsorted(values[own]) + 1
            inner[own, 1] = len(ladder) + distinct.searchsorted(values[own], "right")
            outer[own] = len(ladder), len(ladder) + len(distinct) + 1
            usual[own] = _spread(self._background.columns(members)[:, 0], 2 * _POINTS)
            ladder, holders = np.r_[ladder, -np.inf, distinct, np.inf], np.r_[holders, 0, first, 0]

        def pushes(which: Array, donors: Table, picked: Array) -> Array:
            found = self._with_values(places[which], choices[which], donors, picked)
            return np.sign(effects[which, None]) * found

        every = np.arange(len(places))
        own = pushes(every, self._rows, places[:, None])[:, 0]
        level = pushes(every, self._background, usual).mean(axis=1)
        while len((active := np.nonzero(abs(outer - inner) > 1))[0]):
            which, start, end = active[0], inner[active], outer[active]
            offsets = np.ceil(np.outer(abs(end - start) - 1, np.linspace(0, 1, _POINTS + 1)))
            tried = np.c_[start[:, None] + np.sign(end - start)[:, None] * offsets.astype(int), end]
            found = pushes(which, real, holders[tried[:, 1:-1]])
            holds = (found > level[which, None] + 1e-12) | (found >= own[which, None])
            last, each = holds.cumprod(axis=1).sum(axis=1), np.arange(len(which))
            inner[active], outer[active] = tried[each, last], tried[each, last + 1]
        inside = np.c_[
            np.minimum(ladder[inner[:, 0]], values), np.maximum(ladder[inner[:, 1]], values)
        ]
        return inside / 2 + ladder[outer] / 2

    def _with_values(self, places: Array, choices: Array, donors: Table, picked: Array) -> Array:
        """The mean score of mixtures of each row, with its choice as each `picked` donor has it."""
        source, count = self._source, _MIXTURES if self._source.parts is None else 1
        rng = np.random.default_rng(self._score.reference.random_state)
        others = rng.integers(len(self._background), size=count)
        taken = rng.random((count, len(source.choices))) < np.linspace(0, 1, count)[:, None]

        def mixture(k: Array, point: Array, other: Array) -> tuple[Table, Array]:
            rows = self._rows.model_input.take(places[k])
            if source.parts is None:
                rows = source.swapped(rows, self._background.take(others[other]), taken[other])
            theirs = donors.model_input.take(picked[k, point])
            return source.changed(rows, theirs, choices[k, None].tolist()), places[k]

        return self._ask(mixture, *picked.shape, count).mean(axis=2)

    def _ask(self, mixture: Callable[..., tuple[Table, Array]], *shape: int) -> Array:
        """Scores of this shape. `mixture` gives the trials at some indices, and their rows."""
        scores, raw = np.empty(shape), self._rows.model_input
        step = (
            self._source.most_rows if self._source.parts else _CELLS_AT_ONCE // len(raw.schema) + 1
        )
        for start in range(0, scores.size, step):
            trials = np.arange(start, min(start + step, scores.size))
            made, places = mixture(*np.unravel_index(trials, shape))
            scores.flat[trials] = self._score(made, self._labels[places])
        return scores


def _spread(values: Array, count: int) -> Array:
    """The positions of `count` evenly spaced quantiles."""
    return values.argsort(kind="stable")[(2 * np.arange(count) + 1) * len(values) // (2 * count)]
