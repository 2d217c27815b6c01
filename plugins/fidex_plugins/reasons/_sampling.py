"""Effects for any model, from its answers for mixtures of a row and the background."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from fidex_core import HyperplaneSource, Table
from fidex_plugins.reasons._score import Array, Score

_TRIALS_A_ROW, _FEWEST_DONORS, _MOST_DONORS = 2048, 4, 128
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 1024
# A feature's values are tried so many at a time, each in so many mixtures.
_POINTS, _MIXTURES = 8, 8


class Sampler:
    """Turns a row into a background row, choice by choice, in a random order and its reverse."""

    def __init__(self, score: Score, rows: Table, labels: Array, background: Table) -> None:
        self._score, self._labels, self._source = score, labels, score.reference.made_up
        self._rows, self._background, self._seed = rows, background, score.reference.random_state

    def effects(self) -> Iterator[pd.DataFrame]:
        source = self._source
        for label in np.unique(self._labels):
            own = np.flatnonzero(self._labels == label)
            known = self._score(self._background, np.full(len(self._background), label))
            for some in np.array_split(
                own, len(own) if source.parts else len(own) // _ROWS_AT_ONCE + 1
            ):
                players = np.arange(len(source.choices))
                if source.parts:  # those that the row has; the smallest windows cover an image
                    players = source.present(self._rows.take(some))
                    sizes = source.parts.sizes[players]
                    players = players[sizes == sizes.min(initial=np.inf)]
                yield self._walk(some, players, known)

    def _walk(self, some: Array, players: Array, known: Array) -> pd.DataFrame:
        """For rows of one label, whose scores for the background are `known`."""
        source, size = self._source, len(players)
        room = min(_TRIALS_A_ROW, source.most_rows) // (2 * size + 2)
        donors = _quantiles(known, int(np.clip(room, _FEWEST_DONORS, _MOST_DONORS)))
        turns = np.random.default_rng(self._seed).random((len(donors), size)).argsort(axis=1)
        turns = np.stack([turns, size - 1 - turns], axis=1)

        def mixture(rows: Table, _: Array, donor: Array, way: Array, step: Array) -> Table:
            theirs = self._background.model_input.take(donors[donor])
            taken = turns[donor, way] < step[:, None]
            if source.parts:
                return source.changed(rows, theirs, [players[mask].tolist() for mask in taken])
            return source.swapped(rows, theirs, taken)

        scores = self._ask(mixture, some, len(donors), 2, size + 1)
        drops = np.take_along_axis(-np.diff(scores), turns[None], axis=3).mean(axis=2)
        base, effects = scores[..., -1].mean(axis=(1, 2)), drops.mean(axis=1)
        errors = drops.std(axis=1, ddof=1) / np.sqrt(len(donors))
        if not source.parts:
            # The donors miss the background's mean. Effects share that as they vary with the score.
            off = known[donors] - known[donors].mean()
            shares = -(off @ drops) / (off @ off) if np.ptp(off) else np.full(size, 1 / size)
            missed = (base - known.mean())[:, None] * shares
            base[:], effects, errors = known.mean(), effects + missed, np.hypot(errors, missed)
        return lines(some, players, effects, errors, base)

    def spans(self, chosen: pd.DataFrame) -> Array:
        """Narrows down, among the reference values, where each effect turns on either side."""
        real, twice = self._score.reference.rows, chosen.iloc[np.arange(2 * len(chosen)) // 2]
        places, ways = twice.row.to_numpy(), np.tile([-1, 1], len(chosen))[:, None]
        features, column = np.unique(twice.feature, return_inverse=True)
        cells, values = twice.cell.to_numpy()[:, None], real.columns(features).astype(np.float64)
        holders, ladder = values.argsort(axis=0), np.sort(values, axis=0)
        usual = _quantiles(self._background.columns(features), 2 * _POINTS).T[column]
        level = self._pushes(twice, self._background, usual).mean(axis=1, keepdims=True)
        own = self._pushes(twice, self._rows, places[:, None])
        inner, outer = np.where(ways.T * [[-1], [1]] > 0, len(real), -1)
        while len(at := np.flatnonzero(abs(outer - inner) > 1)):
            offsets = np.ceil(np.outer(abs(outer - inner)[at] - 1, np.linspace(0, 1, _POINTS + 1)))
            tried = np.c_[inner[at, None] + ways[at] * offsets.astype(int), outer[at]]
            points = tried[:, 1:-1], column[at, None]
            found = self._pushes(twice.iloc[at], real, holders[points])
            is_past = ways[at] * (ladder[points] - cells[at]) > 0
            turned = is_past & (found <= level[at] + 1e-12) & (found < own[at])
            last, each = (~turned).cumprod(axis=1).sum(axis=1), np.arange(len(at))
            inner[at], outer[at] = tried[each, last], tried[each, last + 1]
        # Both ends of the ladder, -1 and its length, now stand for no value.
        ladder = np.pad(ladder, ((0, 1), (0, 0)), constant_values=np.nan)
        inside = ways * np.fmax(ways * ladder[inner, column, None], ways * cells)
        bounds = inside / 2 + ladder[outer, column, None] / 2
        reference = self._score.reference
        if reference.predictor.capability(HyperplaneSource) and not self._source.parts:
            # The model's own cut is better than halfway: the first that lies before the turn.
            ends = np.sort(np.c_[inside, ladder[outer, column]], axis=1)
            for i in np.flatnonzero(~np.isnan(bounds)):
                cuts = reference.hyperplanes().cuts[features[column[i]]]
                between = cuts[slice(*cuts.searchsorted(ends[i]))]
                bounds[i] = between[:: ways[i, 0]][0] if len(between) else bounds[i]
        return np.where(np.isnan(bounds), ways * np.inf, bounds).reshape(-1, 2)

    def _pushes(self, chosen: pd.DataFrame, donors: Table, picked: Array) -> Array:
        """The mean score, signed as each effect, with its choice as `picked` donors have it."""
        source, count = self._source, 1 if self._source.parts else _MIXTURES
        rng, choices = np.random.default_rng(self._seed), chosen.choice.to_numpy()
        others = rng.integers(len(self._background), size=count)
        taken = rng.random((count, len(source.choices))) < np.linspace(0, 1, count)[:, None]

        def mixture(rows: Table, k: Array, point: Array, other: Array) -> Table:
            if not source.parts:
                rows = source.swapped(rows, self._background.take(others[other]), taken[other])
            theirs = donors.model_input.take(picked[k, point])
            return source.changed(rows, theirs, choices[k, None].tolist())

        scores = self._ask(mixture, chosen.row.to_numpy(), picked.shape[1], count)
        return scores.mean(axis=2) * np.sign(chosen.effect.to_numpy())[:, None]

    def _ask(self, mixture: Callable[..., Table], places: Array, *shape: int) -> Array:
        """For each of these rows, scores of this shape. `mixture` makes those at some indices."""
        scores, raw, source = np.empty((len(places), *shape)), self._rows.model_input, self._source
        step = source.most_rows if source.parts else _CELLS_AT_ONCE // len(raw.schema) + 1
        for start in range(0, scores.size, step):
            at = np.unravel_index(np.arange(start, min(start + step, scores.size)), scores.shape)
            own = places[at[0]]
            scores[at] = self._score(mixture(raw.take(own), *at), self._labels[own])
        return scores


def lines(rows: Array, choices: Array, effects: Array, errors: Array, base: Array) -> pd.DataFrame:
    """The `lines` of `Effects`, from arrays of rows × choices."""
    columns = np.broadcast_arrays(rows[:, None], choices, effects + 0.0, errors, base[:, None])
    names = "row", "choice", "effect", "error", "base"
    return pd.DataFrame(dict(zip(names, map(np.ravel, columns), strict=True)))


def _quantiles(values: Array, count: int) -> Array:
    """The positions of `count` evenly spaced ones, in each column."""
    return values.argsort(0, "stable")[(2 * np.arange(count) + 1) * len(values) // (2 * count)]
