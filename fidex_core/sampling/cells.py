"""Wide sparse rows, seen as the few cells that each stores."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Feature
from fidex_core.data.table import Representation, Table


class StoredCells(Representation):
    """Each column is a part, and its own feature."""

    manner = "rows that it covers, with half of their other cells as in another row"

    @property
    def features(self) -> Sequence[Feature]:
        return self.raw.features

    def encode(self, rows: Table) -> Any:
        return rows.sparse

    @property
    def parts(self) -> Sequence[str]:
        return self.raw.names

    def present(self, row: Table) -> NDArray[np.intp]:
        return np.unique(_cells(row).col).astype(np.intp)

    def swapped(self, rows: Table, donors: Table, taken: Sequence[Collection[int]]) -> Table:
        from scipy.sparse import coo_array

        own, theirs = _cells(rows), _cells(donors)
        chosen = np.r_[~_among(own, taken), _among(theirs, taken)]
        data, coords = np.r_[own.data, theirs.data], np.hstack([own.coords, theirs.coords])
        return rows.with_values(coo_array((data[chosen], coords[:, chosen]), own.shape))

    def kept(
        self, rows: Table, donors: Table, kept: Sequence[Collection[int]], rng: np.random.Generator
    ) -> Table:
        others = (abs(_cells(rows)) + abs(_cells(donors))).tolil().rows
        taken = [
            {j for j in own if rng.random() < 0.5}.difference(stay)
            for own, stay in zip(others, kept, strict=True)
        ]
        return self.swapped(rows, donors, taken)


def _cells(rows: Table) -> Any:
    from scipy.sparse import coo_array

    if rows.is_sparse:
        return rows.sparse.tocoo()
    stored = np.nonzero(~np.isnan(rows.values) if rows.schema.absent_is_missing else rows.values)
    return coo_array((rows.values[stored], stored), shape=rows.values.shape)


def _among(cells: Any, columns: Sequence[Collection[int]]) -> NDArray[np.bool_]:
    """Whether each cell is in one of the columns that are listed for its row."""
    width = cells.shape[1]
    starts = np.repeat(np.arange(len(columns)) * width, list(map(len, columns)))
    listed = starts + np.fromiter(chain.from_iterable(columns), np.int64)
    return np.isin(cells.row.astype(np.int64) * width + cells.col, listed)
