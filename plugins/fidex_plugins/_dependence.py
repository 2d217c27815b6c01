"""Which raw columns the outputs of a user's own code depend on, found by running it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fidex_core import Table

Floats = NDArray[np.float64]


def dependence(run: Callable[[Table], Floats], rows: Table) -> NDArray[np.bool_]:
    """Outputs × features. Moving a column by one row keeps its mean and its categories."""
    before, moved = run(rows), np.roll(rows.values, 1, axis=0)
    changed = (np.where(one, moved, rows.values) for one in np.eye(len(rows.schema), dtype=bool))
    return np.transpose([~alike(run(rows.with_values(values)), before) for values in changed])


def alike(found: Floats, known: Floats) -> NDArray[np.bool_]:
    """For each column, whether the two differ by no more than float32's rounding."""
    usual = np.nan_to_num(abs(known), posinf=0).mean(axis=0)
    return np.asarray(np.isclose(found, known, 1e-6, 1e-6 * usual, equal_nan=True).all(axis=0))
