"""Samples that can be drawn a partition at a time: each row gets a lot, and the lowest lots win."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# However rare a class is, so many of its rows are kept: at most this share of the sample for all.
_OF_A_CLASS, _SHARE_FOR_CLASSES = 300, 0.25


class Sample(NamedTuple):
    """`places` number the rows through all partitions, in their order. `said` are their labels."""

    rows: pd.DataFrame
    places: NDArray[np.int64]
    lots: NDArray[np.float64]
    said: NDArray[Any] | None = None

    @classmethod
    def merged(cls, samples: Sequence[Sample], size: int | None) -> Sample:
        """The `size` lowest lots, and the lowest of each class if that is known. None keeps all."""
        samples = [sample for sample in samples if len(sample.places)] or samples[:1]
        places, lots = (np.concatenate([sample[k] for sample in samples]) for k in (1, 2))
        has_labels = all(sample.said is not None for sample in samples)
        said = np.concatenate([sample[3] for sample in samples]) if has_labels else None
        kept = np.unique(places, return_index=True)[1]
        if size is not None:
            kept = kept[
                _lowest(lots[kept], size, None if said is None else pd.factorize(said[kept])[0])
            ]
        rows = _joined([sample.rows for sample in samples]).iloc[kept]
        return cls(rows, places[kept], lots[kept], None if said is None else said[kept])


def draw(
    frame: pd.DataFrame,
    among: NDArray[np.intp],
    partition: int,
    seed: Sequence[int],
    size: int,
    classes: NDArray[Any] | None = None,
    codes: NDArray[Any] | None = None,
) -> Sample:
    """Of the rows at the positions `among`, those that could be in the sample of all partitions."""
    lots = np.random.default_rng([*seed, partition]).random(len(among))
    kept = _lowest(lots, size, codes)
    said = None if classes is None else classes[codes[kept]]  # type: ignore[index]
    return Sample(frame.iloc[among[kept]], (partition << 40) + among[kept], lots[kept], said)


def _lowest(lots: NDArray[np.float64], size: int, codes: NDArray[Any] | None) -> NDArray[np.intp]:
    if len(lots) <= size:
        return np.arange(len(lots))
    is_kept = lots < np.partition(lots, size)[size]
    if codes is not None:
        sizes = np.bincount(codes)
        least = min(_OF_A_CLASS, int(_SHARE_FOR_CLASSES * size / np.count_nonzero(sizes)) + 1)
        for code in np.flatnonzero(np.bincount(codes[is_kept], minlength=len(sizes)) < least):
            own = np.flatnonzero(codes == code)
            is_kept[own[np.argsort(lots[own])[:least]]] = True
    return np.flatnonzero(is_kept)


def _joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """pandas would turn categories that differ between the frames into plain objects."""
    types = {}
    for name, dtype in frames[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            own = [frame[name].astype("category").cat.categories for frame in frames]
            if not all(own[0].equals(other) for other in own):
                union = own[0].append(own[1:]).unique()
                types[name] = pd.CategoricalDtype(
                    union if dtype.ordered else union.sort_values(), dtype.ordered
                )
    return pd.concat([frame.astype(types) if types else frame for frame in frames])
