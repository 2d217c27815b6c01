"""A running sample of the rows inside a growing box, with its histogram.

Rows have three roles. For each, the sample is all rows in the box among those read so far, and more
are read whenever it gets small. So a step costs little however many rows there are, and the last
steps, which make a rule pure, see every row that matters.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64
from fidex_plugins.search.kernels.bitsets import BitsetIndex, load, lowest_bit, settle
from fidex_plugins.search.kernels.boxes import Array, move_to_front
from fidex_plugins.search.kernels.histograms import Index, add_rows

# The roles: of another class, of the rule's class and still to cover, or already covered.
OF_WRONG, OF_FRESH, OF_DONE = range(3)
# One number holds the three counts, in fields of this many bits.
FIELD_BITS = 21
FIELD = (1 << FIELD_BITS) - 1
BLOCK, _WORDS = 256, 4
LARGEST_SAMPLE = FIELD - BLOCK


class Sample(NamedTuple):
    roles: Array  # a bit set for each role
    wanted: tuple[int, int, int]  # rows of each
    rows: Array  # role × place
    sizes: Array  # these two: per role
    read: Array
    histogram: Array


@inner
def recount(index: Index, sample: Sample) -> None:
    sample.histogram[: len(index.last_bins)] = 0
    for r in range(3):
        add_rows(index, sample.histogram, sample.rows[r, : sample.sizes[r]], 1 << r * FIELD_BITS)


@inner
def top_up(bitsets: BitsetIndex, index: Index, box: Array, key: int, sample: Sample) -> None:
    """Read on, from a block that `key` picks, until each role has the rows `wanted` or all.

    `bitsets.near` must hold all rows inside the box, as `narrow` sees to.
    """
    n_rows, near, inside = bitsets.columns.shape[1], bitsets.near, bitsets.inside
    n_blocks = (n_rows + BLOCK - 1) // BLOCK
    for r, wanted in enumerate(sample.wanted):
        rows, size, read, role = sample.rows[r], sample.sizes[r], sample.read[r], sample.roles[r]
        while size < wanted and read < n_rows:
            # As many blocks at once as should fill the sample, going by those read so far.
            done = (read + BLOCK - 1) // BLOCK
            first, needed = (key + done) % n_blocks, done * (wanted - size) // (size + 1) + 1
            last = min(first + min(needed, n_blocks - done), n_blocks)
            start, stop = first * _WORDS, min(last * _WORDS, len(near))
            np.bitwise_and(near[start:stop], role[start:stop], inside[start:stop])
            settle(bitsets, box, int64(-1), start, stop)
            for w in range(start, stop):
                if w % _WORDS == 0 and size >= wanted:
                    break
                word, read = inside[w], read + min(64, n_rows - 64 * w)
                while word:
                    rows[size] = 64 * w + lowest_bit(word)
                    word &= word - np.uint64(1)
                    size += 1
        add_rows(index, sample.histogram, rows[sample.sizes[r] : size], 1 << r * FIELD_BITS)
        sample.sizes[r], sample.read[r] = size, read


@inner
def narrow(bitsets: BitsetIndex, index: Index, box: Array, t: int, sample: Sample) -> None:
    """Drop the rows that fail a new test. The histogram follows by whichever part is smaller."""
    (column, kind, value), near = box[t], bitsets.near
    load(bitsets, box, t)
    near &= bitsets.maybe[t]
    histogram = sample.histogram[: len(index.last_bins)]
    for r in range(3):
        rows, shift = sample.rows[r, : sample.sizes[r]], r * FIELD_BITS
        kept = sample.sizes[r] = move_to_front(rows, index.columns[column], kind, value)
        if kept + 4 >= len(rows) - kept:
            add_rows(index, histogram, rows[kept:], -1 << shift)
        else:
            histogram &= ~(FIELD << shift)
            add_rows(index, histogram, rows[:kept], 1 << shift)
