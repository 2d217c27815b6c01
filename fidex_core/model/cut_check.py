"""Checks, on a few rows, that the cuts which an adapter gives explain the model's answers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fidex_core.data.table import Table
from fidex_core.errors import FidexError, warn
from fidex_core.model.cuts import Hyperplanes
from fidex_core.model.labelling import Answers, Index

_MOST_COLUMNS = 2000


def checked(
    planes: Hyperplanes, answers: Answers, predict: Callable[[Table], Index]
) -> Hyperplanes:
    """Move rows as far as real values go without crossing a cut. No answer should change."""
    chosen, rows, rng = answers.clear_sample(), answers.rows, np.random.default_rng(0)
    some = rows.take(chosen)
    donors = rows.values_at(rng.permutation(len(rows))[: 4 * len(chosen)])
    moved, ignored = np.array(some.values), sorted(planes.ignored)
    pools, is_up = np.concatenate([moved, donors]).T, rng.random(moved.T.shape) < 0.5
    for j in rng.permutation(len(rows.schema))[:_MOST_COLUMNS].tolist():
        if j not in planes.ignored and rows.schema.features[j].kind != "category":
            pool, ends = np.sort(pools[j]), np.concatenate([[-np.inf], planes.cuts[j], [np.inf]])
            end = ends[planes.cuts[j].searchsorted(moved[:, j]) + is_up[j]]
            moved[:, j] = pool[pool.searchsorted(end, "right") - is_up[j]]
    moved = np.where(np.isnan(some.values), some.values, moved)
    moved[:, ignored] = np.roll(moved[:, ignored], 1, axis=0)
    changed = 0
    with suppress(FidexError):  # a model may refuse a mixture of values that no real row has
        changed = (predict(some.with_values(moved)) != answers.labels[chosen]).sum()
    if not changed:
        return planes
    doubt = (
        f"The adapter's cuts do not explain the model: {changed} of {len(chosen)} rows changed "
        "their answer without crossing one. Cuts from the data are therefore used too."
    )
    warn(doubt)
    cuts = list(map(np.union1d, planes.cuts, Hyperplanes.from_data(rows).cuts))
    return replace(planes, cuts=cuts, own=False, ignored=(), notes=(*planes.notes, doubt))
