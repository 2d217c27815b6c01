"""Checks of a model file's numbers. The libraries trust them, and crash or hang on wrong ones."""

import numpy as np
from numpy.typing import ArrayLike

# No real model has more features, classes or categories, and lists of that many still fit memory.
LARGEST_COUNT = 1 << 24


def expect(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError("The parts of the model do not fit together.")


def are_below(values: ArrayLike, stop: ArrayLike) -> bool:
    """Whether each value is a position in a list of length `stop`."""
    return bool((np.greater_equal(values, 0) & np.less(values, stop)).all())


def is_tree(children: ArrayLike, size: int) -> bool:
    """Whether each path from node 0 stays among `size` nodes and ends: no node has two parents."""
    nodes = np.append(children, 0)
    return are_below(nodes, size) and len(np.unique(nodes)) == len(nodes)
