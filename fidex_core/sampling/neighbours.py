"""Rows that are alike, found in time that grows as n log n."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.table import Table

Index = NDArray[np.intp]

# Coordinates are whole numbers, so that distances are exact and no BLAS can reorder neighbours.
_LEVELS = 1024
_AXES_PER_CATEGORY = 4
_MOST_AXES = 128
_BLOCK_ROWS = 512


def nearest_rows(
    rows: Table, count: int, rng: np.random.Generator, among: Any = slice(None)
) -> Index:
    """For each row, or only `among` some, the positions of up to `count` different rows near it.

    The search is exact within blocks of similar rows. Copies of a row count as one, and a row is
    its own neighbour only if all rows are the same.
    """
    points = _embed(_axes(rows, among, rng), rng)
    digests = np.einsum("ij,j", points, rng.integers(-(2**63), 2**63, points.shape[1]))
    _, firsts, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    points = points[firsts]
    count = max(1, min(count, len(points) - 1, _BLOCK_ROWS // 2 - 1))
    near = np.empty((len(points), count), dtype=np.intp)
    for block in _blocks(points, np.arange(len(points)), rng):
        members = points[block].astype(np.float64)
        # The squared distance less a row's own norm, which is the same for all its candidates.
        distances = (members**2).sum(axis=1) - 2 * members @ members.T
        # Ties go by position, whichever way this build of numpy partitions.
        keys = distances * len(block) + np.arange(len(block))
        np.fill_diagonal(keys, np.inf)
        near[block] = block[np.sort(keys.argpartition(count - 1, axis=1)[:, :count], axis=1)]
    return firsts[near][copy_of]


def _embed(axes: Iterator[NDArray[np.int16]], rng: np.random.Generator) -> NDArray[np.int32]:
    """Each row as a point. Too many axes are projected on fewer, a group at a time."""
    group = list(islice(axes, _MOST_AXES + 1))
    if len(group) <= _MOST_AXES:
        return np.array(group).T.astype(np.int32, order="C")
    points = np.zeros((len(group[0]), _MOST_AXES), dtype=np.int32)
    while group:
        signs = rng.choice(np.array([-1, 1], np.float32), (len(group), _MOST_AXES))
        points += (np.array(group).T @ signs).astype(np.int32)
        group = list(islice(axes, _MOST_AXES))
    return points


def _axes(rows: Table, among: Any, rng: np.random.Generator) -> Iterator[NDArray[np.int16]]:
    """Every feature weighs about the same, whatever its unit or skew."""
    for feature, column in zip(rows.schema.features, rows.values.T, strict=True):
        if feature.kind == "category":
            # Each category, and last the missing value, is a random corner of a cube.
            shape = _AXES_PER_CATEGORY, len(feature.categories) + 1
            corners = rng.integers(_LEVELS * 2 // 3, size=shape, dtype=np.int16)
            yield from corners[:, np.nan_to_num(column[among], nan=-1).astype(np.intp)]
        else:
            yield from _ranks(column[among])


def _ranks(column: NDArray[Any]) -> Iterator[NDArray[np.int16]]:
    """The middle rank of each value, and one more axis if some are missing."""
    missing = np.isnan(column)
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / max(1, len(column) - missing.sum())
    yield (np.where(missing, 0.5, middles[places]) * _LEVELS).astype(np.int16)
    if missing.any():
        yield missing * np.int16(_LEVELS // 2)


def _blocks(points: NDArray[np.int32], members: Index, rng: np.random.Generator) -> Iterator[Index]:
    """Halve the points, across the line between two that lie far apart, until few are left."""
    if len(members) <= _BLOCK_ROWS:
        yield members
        return
    sample = points[rng.choice(members, 32)].astype(np.int64)
    end = sample[((sample - sample[0]) ** 2).sum(axis=1).argmax()]
    other_end = sample[((sample - end) ** 2).sum(axis=1).argmax()]
    order = np.argsort(points[members] @ (end - other_end), kind="stable")
    for half in np.array_split(members[order], 2):
        yield from _blocks(points, half, rng)
