"""Sets of rows as the bits of one integer, and a greedy cover of them."""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def as_bits(chosen: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def greedy_cover(sets: Sequence[int], covered: int = 0, least: int = 1) -> list[int]:
    """Take the first set that adds most rows to `covered`, until none adds `least`."""
    queue = [(-rows.bit_count(), i) for i, rows in enumerate(sets)]
    heapq.heapify(queue)
    taken = []
    while queue:
        promised, i = heapq.heappop(queue)
        gain = (sets[i] & ~covered).bit_count()
        if least <= gain == -promised:
            taken.append(i)
            covered |= sets[i]
        elif gain >= least:
            heapq.heappush(queue, (-gain, i))
    return taken


def minimal_cover(sets: Sequence[int]) -> list[int]:
    """A greedy cover, less the sets that later ones made needless."""
    taken = greedy_cover(sets)
    before = [0]
    for i in taken:
        before.append(before[-1] | sets[i])
    kept, after = [], 0
    for place, i in reversed(list(enumerate(taken))):
        if sets[i] & ~(before[place] | after):
            kept.append(i)
            after |= sets[i]
    return kept[::-1]
