"""What a search is given."""

from typing import NamedTuple

from fidex_plugins.search.kernels.bitsets import BitsetIndex
from fidex_plugins.search.kernels.boxes import Grid
from fidex_plugins.search.kernels.histograms import Index

NO_DROPOUT = 0.0, 0.0


class Problem(NamedTuple):
    """The rows and the options, typed as the kernels take them. It goes to each worker once.

    Tests are chosen on `coarse`, which may be no coarser, and where none helps on `fine`.
    """

    grid: Grid
    coarse: Index
    fine: Index
    bitsets: BitsetIndex
    min_covering: int
    max_iterations: int
    min_fidelity: float
    dropout: tuple[float, float]  # of features, and of cuts
    is_paper: bool
    random_state: int
