"""Plausible new rows, made by crossing real ones."""

import numpy as np

from fidex_core import OptionError, Reference, Table
from fidex_plugins.extractors._challenge.neighbours import nearest_rows

_NEIGHBOURS = 10


def neighbour_rows(reference: Reference, per_row: int) -> Table:
    """`per_row` new rows for each reference row, a round of one for every row at a time.

    Each takes every feature from the row or from one of its nearest neighbours. No value is made
    up, so whole numbers, categories, dates and pixels stay valid.
    """
    rows = reference.rows
    check_room(rows, len(rows) * (per_row + 1), f"augment={per_row}")
    rng = np.random.default_rng(reference.random_state)
    made = np.empty((per_row, *rows.values.shape), dtype=rows.values.dtype)
    near = nearest_rows(rows, _NEIGHBOURS, rng)
    for batch in made:
        partners = near[np.arange(len(rows)), rng.integers(near.shape[1], size=len(rows))]
        own = rng.integers(2, size=batch.shape, dtype=bool)
        batch[:] = np.where(own, rows.values, rows.values[partners])
    return rows.with_values(made.reshape(-1, len(rows.schema)))


def check_room(rows: Table, n_rows: int, option: str) -> None:
    """Refuse an `option` that would need `n_rows` rows like these, if that is past the limit."""
    if n_rows * len(rows.schema) > Table.MAX_CELLS:
        raise OptionError(
            f"{option} needs {n_rows:,} rows × {len(rows.schema):,} features, over the limit of "
            f"{Table.MAX_CELLS:,} cells. Ask for fewer."
        )
