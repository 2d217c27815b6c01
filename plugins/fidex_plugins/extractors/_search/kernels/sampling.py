"""A running sample of the rows inside a growing box, with its histogram.

Rows have three roles. For each, the sample is all rows in the box among those read so far, and more
are read whenever it gets small. So a step costs little however many rows there are, and the last
steps, which make a rule pure, see every row that matters.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner
from fidex_plugins.extractors._search.kernels.boxes import Array, Grid, mask_outside, move_to_front
from fidex_plugins.extractors._search.kernels.histograms import Index, add_rows

# The roles: of another class, of the rule's class and still to cover, or already covered.
WRONG, FRESH, DONE = 1, 2, 4
RIGHT = FRESH | DONE
# Their places in an array with one item a role. The role in place r is 1 << r.
OF_WRONG, OF_FRESH, OF_DONE = range(3)
# One number holds the three counts, in fields of this many bits.
FIELD_BITS = 21
FIELD = (1 << FIELD_BITS) - 1
BLOCK = 256
LARGEST_SAMPLE = FIELD - BLOCK


class Sample(NamedTuple):
    rows: Array  # role × place
    sizes: Array  # these two: per role
    read: Array
    histogram: Array
    marks: Array
    mark_words: Array


def new_sample(n_slots: int, size: int) -> Sample:
    marks = np.zeros(BLOCK, dtype=np.uint8)
    return Sample(
        np.empty((3, size + BLOCK), dtype=np.uint32),
        np.zeros(3, dtype=np.int64),
        np.zeros(3, dtype=np.int64),
        np.zeros(n_slots, dtype=np.int64),
        marks,
        marks.view(np.uint64),
    )


@inner
def total_of(sample: Sample) -> int:
    sizes = sample.sizes
    return sizes[OF_WRONG] + (sizes[OF_FRESH] << FIELD_BITS) + (sizes[OF_DONE] << 2 * FIELD_BITS)


@inner
def recount(index: Index, sample: Sample) -> None:
    histogram = sample.histogram
    for slot in range(len(index.last_bins)):
        histogram[slot] = 0
    for r in range(3):
        add_rows(index, histogram, sample.rows[r, : sample.sizes[r]], 1 << r * FIELD_BITS)


@inner
def top_up(
    grid: Grid, index: Index, roles: Array, box: Array, key: int, wanted: Array, sample: Sample
) -> None:
    """Read on, from a block that `key` picks, until each role has the rows `wanted` or all."""
    n_rows, marks = len(roles), sample.marks
    n_blocks = (n_rows + BLOCK - 1) // BLOCK
    for r in range(3):
        rows, size, read = sample.rows[r], sample.sizes[r], sample.read[r]
        role = np.uint8(1 << r)
        while size < wanted[r] and read < n_rows:
            start = (key + (read + BLOCK - 1) // BLOCK) % n_blocks * BLOCK
            block = roles[start : start + BLOCK]
            found = np.uint8(0)
            for i in range(len(block)):
                marks[i] = block[i] & role
                found = np.uint8(found | marks[i])
            read += len(block)
            if not found:
                continue
            for i in range(len(block), BLOCK):
                marks[i] = 0
            mask_outside(grid.columns, box, start, marks[: len(block)])
            for word in range(BLOCK // 8):
                if sample.mark_words[word]:
                    for i in range(word * 8, word * 8 + 8):
                        rows[size] = start + i
                        size += marks[i] != 0
        add_rows(index, sample.histogram, rows[sample.sizes[r] : size], 1 << r * FIELD_BITS)
        sample.sizes[r], sample.read[r] = size, read


@inner
def narrow(grid: Grid, index: Index, column: int, kind: int, value: int, sample: Sample) -> None:
    """Drop the rows that fail a test. The histogram follows by whichever part is smaller."""
    bins, histogram = grid.columns[column], sample.histogram
    for r in range(3):
        rows, shift = sample.rows[r, : sample.sizes[r]], r * FIELD_BITS
        kept = move_to_front(rows, bins, kind, value)
        sample.sizes[r] = kept
        if kept + 4 >= len(rows) - kept:
            add_rows(index, histogram, rows[kept:], -1 << shift)
        else:
            others = ~(FIELD << shift)
            for slot in range(len(index.last_bins)):
                histogram[slot] &= others
            add_rows(index, histogram, rows[:kept], 1 << shift)
