"""Rows that are alike, found in time that grows as n log n."""

from collections.abc import Iterator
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
_CHUNK_ROWS = 4096


def nearest_rows(rows: Table, count: int, rng: np.random.Generator) -> Index:
    """For each row, the positions of up to `count` different rows near it.

    The search is exact within blocks of similar rows. Copies of a row count as one, and a row is
    its own neighbour only if all rows are the same.
    """
    points = _embed(rows, rng)
    digests = points.astype(np.int64) @ rng.integers(-(2**63), 2**63, points.shape[1])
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


def _embed(rows: Table, rng: np.random.Generator) -> NDArray[np.int32]:
    """Each row as a point. Every feature weighs about the same, whatever its unit or skew."""
    axes: list[NDArray[np.int16]] = []
    for feature, column in zip(rows.schema.features, rows.values.T, strict=True):
        if feature.kind == "category":
            # Each category, and last the missing value, is a random corner of a cube.
            shape = _AXES_PER_CATEGORY, len(feature.categories) + 1
            corners = rng.integers(_LEVELS * 2 // 3, size=shape, dtype=np.int16)
            axes.extend(corners[:, np.nan_to_num(column, nan=-1).astype(np.intp)])
        else:
            axes.extend(_ranks(column))
    points = np.array(axes).T
    if len(axes) <= _MOST_AXES:
        return points.astype(np.int32, order="C")
    signs = rng.choice([-1.0, 1.0], (len(axes), _MOST_AXES))
    chunks = (points[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
    return np.concatenate([(chunk @ signs).astype(np.int32) for chunk in chunks])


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
