"""Samples that can be drawn a partition at a time: each row gets a lot, and the lowest lots win."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# A sample is a frame with these further columns. Places number the rows through all partitions, in
# their order. The model's label may be left out.
PLACE, LOT, SAID = "fidex: place", "fidex: lot", "fidex: label"
# However rare a class is, so many of its rows are kept: at most this share of the sample for all.
_OF_A_CLASS, _SHARE_FOR_CLASSES = 300, 0.25


def draw(
    frame: pd.DataFrame,
    among: np.ndarray,
    partition: int,
    seed: Sequence[int],
    size: int,
    said: pd.Categorical | None = None,
) -> pd.DataFrame:
    """Of the rows at the positions `among`, those that could be in the sample of all partitions."""
    lots = np.random.default_rng([*seed, partition]).random(len(among))
    kept = _lowest(lots, size, None if said is None else said.codes)
    added = {PLACE: (partition << 40) + among[kept], LOT: lots[kept]}
    added |= {} if said is None else {SAID: np.asarray(said[kept], dtype=object)}
    return frame.iloc[among[kept]].assign(**added)


def rows_of(sample: pd.DataFrame) -> pd.DataFrame:
    return sample.drop(columns=[PLACE, LOT, SAID], errors="ignore")


def merged(samples: Sequence[pd.DataFrame], size: int | None = None) -> pd.DataFrame:
    """The `size` lowest lots, and the lowest of each class if that is known. None keeps all."""
    rows = _joined([sample for sample in samples if len(sample)] or samples[:1])
    rows = rows.iloc[np.unique(rows[PLACE], return_index=True)[1]]
    codes = pd.factorize(rows[SAID])[0] if SAID in rows else None
    return rows if size is None else rows.iloc[_lowest(rows[LOT].to_numpy(), size, codes)]


def _lowest(lots: np.ndarray, size: int, codes: np.ndarray | None) -> np.ndarray:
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
