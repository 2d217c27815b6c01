"""The rows that a summary is searched on: real ones, and made-up ones that the model labels."""

from typing import Any, NamedTuple

import numpy as np

from fidex_core import Reference, Table
from fidex_plugins.search.kernels.boxes import Array

_MOST_REAL, _MOST_REAL_CELLS, _FEWEST_OF_A_CLASS = 60_000, 10_000_000, 300
_MADE_UP, _MADE_UP_PER_REAL, _MOST_MADE_UP_CELLS = 30_000, 100, 4_000_000
# This share of the made-up rows takes this share of its features from random rows, which parts a
# feature from those that only go with it.
_SWAPPING_ROWS, _SWAPPED = 0.3, 0.2
# Real rows weigh more, until they have this share of all weight.
_REAL_SHARE, _MOST_REAL_WEIGHT = 0.05, 8


class TrainingRows(NamedTuple):
    """The first `n_real` rows are real. `origins` is the reference row that each one comes from.

    A regressor's `labels` are its predictions.
    """

    rows: Table
    labels: Array
    origins: Array
    n_real: int
    note: str

    @property
    def real_weight(self) -> int:
        wanted = _REAL_SHARE / (1 - _REAL_SHARE) * (len(self.rows) - self.n_real) / self.n_real
        return min(max(round(wanted), 1), _MOST_REAL_WEIGHT)


def gather(
    reference: Reference, count: int | None, rng: np.random.Generator, among: Any = None
) -> TrainingRows:
    """With `count` made-up rows. Of the reference rows, only those at the positions `among`."""
    chosen = _real_rows(reference, rng)
    chosen = chosen if among is None else np.intersect1d(chosen, among)
    n_real, is_all = len(chosen), len(chosen) == len(reference.rows)
    labels = answers(reference, reference.rows)[chosen]
    searched = "the reference rows" if is_all else f"{n_real:,} of the reference rows"
    if count is None:
        count = min(_MADE_UP, _MADE_UP_PER_REAL * n_real, _MOST_MADE_UP_CELLS // _width(reference))
        if (raw := reference.rows.raw) is not None:  # the model gets whole images, not features
            count = min(count, 4 * _MOST_MADE_UP_CELLS // len(raw.schema))
    if obstacle := _why_no_rows(reference) if count else "no made-up rows were asked for":
        note = (
            f"The search used {searched} alone, as {obstacle}. So a rule may cite a feature "
            "that only goes with what the model reads."
        )
        return TrainingRows(reference.rows.take(chosen), labels, chosen, n_real, note)

    source = reference.made_up
    source.check_room(count + n_real * (source.parts is None), f"made_up_rows={count}")
    swap = _SWAPPED * (rng.random(count) < _SWAPPING_ROWS)
    made, origins = source.mixed(count, rng, among=chosen, swap=swap)
    note = (
        f"The search used {searched} and {len(made):,} made-up rows, labelled by the model. "
        "No figure counts made-up rows."
    )
    labels = np.r_[labels, answers(reference, made)]
    rows = (reference.rows if is_all else reference.rows.take(chosen)).joined(made)
    return TrainingRows(rows, labels, np.r_[chosen, origins], n_real, note)


def answers(reference: Reference, rows: Table) -> Array:
    return reference.predict(rows) if reference.classes else np.array(reference.ask(rows)[1])[:, 0]


def _width(reference: Reference) -> int:
    """What a row costs the search, in cells. Levels of regions and stored cells cost little."""
    rows = reference.rows
    if reference.made_up.parts is None:
        return len(rows.schema)
    return max(min(len(rows.schema) // 8, 500), 1)


def _why_no_rows(reference: Reference) -> str | None:
    """What keeps new rows from being made or labelled, as a clause."""
    if not reference.predictor.is_live:
        return "the model's answers are recorded ones"
    if len(reference.rows) < 2:
        return "one row is too few to make others from"
    return None


def _real_rows(reference: Reference, rng: np.random.Generator) -> Array:
    """All rows, or of large data a sample in which no class goes short."""
    labels = reference.labels
    share = min(_MOST_REAL, _MOST_REAL_CELLS // _width(reference)) / len(labels)
    sizes = np.bincount(labels)
    least = min(_FEWEST_OF_A_CLASS, share * len(labels) / len(sizes))
    return np.flatnonzero(rng.random(len(labels)) < np.maximum(share, least / sizes[labels]))
