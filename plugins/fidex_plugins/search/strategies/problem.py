"""What a search is given."""

from typing import NamedTuple

from fidex_plugins.search.kernels.bitsets import BitsetIndex
from fidex_plugins.search.kernels.boxes import Grid
from fidex_plugins.search.kernels.histograms import Index


class Targets(NamedTuple):
    """The paper's five parameters, typed as the kernels take them."""

    covering: int
    iterations: int
    fidelity: float
    feature_dropout: float
    hyperplane_dropout: float


class Problem(NamedTuple):
    """It goes to each worker of a cluster once.

    Tests are chosen on `coarse`, which may be no coarser, and where none helps on `fine`.
    """

    grid: Grid
    coarse: Index
    fine: Index
    bitsets: BitsetIndex
    is_paper: bool
    targets: Targets
    random_state: int
