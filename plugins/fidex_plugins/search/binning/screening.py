"""Of the many features of wide sparse rows, those worth a search."""

import numpy as np

from fidex_core import Reference

# The search holds a bin for each row and feature: about this many, and never fewer features.
_CELLS, _FEWEST = 1 << 25, 1000


def screened(reference: Reference, allowed: list[int]) -> list[int]:
    """All of `allowed`, or else those whose stored cells tell most about the model's answer."""
    rows, most = reference.rows, max(_FEWEST, _CELLS // len(reference.rows))
    if reference.made_up.parts is None or not rows.is_sparse or len(allowed) <= most:
        return allowed
    ignored = reference.hyperplanes().ignored
    read = np.array([j for j in allowed if j not in ignored], dtype=np.intp)
    worth = reference.cached(screened, lambda: _information(reference))
    kept = read[np.argsort(-worth[read], kind="stable")[:most]]
    return sorted({*kept.tolist(), *(j for j in allowed if j in ignored)})


def _information(reference: Reference) -> np.ndarray:
    """The G statistic of storing a cell, against the class or quartile. Full columns lead."""
    from scipy.sparse import coo_array

    cells, labels = reference.rows.sparse.tocoo(), reference.labels
    if not reference.classes and (numbers := reference.scores) is not None:
        labels = np.quantile(numbers, [0.25, 0.5, 0.75]).searchsorted(numbers[:, 0])
    n_rows, width = cells.shape
    counts = coo_array(
        (np.ones(cells.nnz), (cells.col, labels[cells.row])), (width, labels.max() + 1)
    )
    counts.sum_duplicates()
    stored = np.bincount(cells.col, minlength=width)
    expected = stored[counts.row] * np.bincount(labels)[counts.col] / n_rows
    found = np.bincount(counts.row, counts.data * np.log(counts.data / expected), width)
    return np.where(2 * stored > n_rows, np.inf, found)
