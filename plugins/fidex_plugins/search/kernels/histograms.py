"""Counting rows by bin, for all columns at once."""

from typing import Any, NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, kernel
from fidex_plugins.search.kernels.boxes import Array, Grid, bisect

_BLOCK, _CACHED, _LONGEST_STEP = 256, 1 << 19, 65_535
# A grid with fewer bins in each column has 16 bits a cell, and so have the entries of its index.
NARROW = _LONGEST_STEP // 2


class Index(NamedTuple):
    """Each row as a list of histogram slots. A slot holds one bin, or a run of bins.

    A column's commonest slot is mostly left out of the lists: its count is what the others leave
    over. An entry is the step from the slot before. An index with no lists is read from `columns`,
    which is slower, but takes next to no memory.
    """

    columns: Array
    slot_starts: Array  # per column, and one more
    commonest: Array  # per column
    last_bins: Array  # per slot
    row_starts: Array  # per row, and one more
    entries: Array


def unlisted_index(grid: Grid) -> Index:
    """A slot for each bin, and no lists."""
    starts = np.append(0, np.cumsum(grid.tops + 1))
    bins = np.arange(starts[-1], dtype=np.int32)
    bins -= np.repeat(starts[:-1].astype(np.int32), grid.tops + 1)
    return Index(grid.columns, starts, starts[:-1], bins, starts[:0], grid.columns.ravel()[:0])


def build_index(grid: Grid, most_slots: int | None = None) -> Index:
    """An index with a slot for each bin, or with about `most_slots` for a longer column."""
    _, bin_starts, _, bins, _, _ = unlisted_index(grid)
    ends_a_slot = np.ones(len(bins), dtype=bool)
    for c in np.flatnonzero((grid.tops >= (most_slots or np.inf)) & ~grid.is_set):
        own = ends_a_slot[bin_starts[c] : bin_starts[c + 1]]
        own[:] = False
        own[_runs(grid.columns[c], grid.missing_bins[c], most_slots)] = True
    slots = np.append(np.uint32(0), ends_a_slot.cumsum(dtype=np.uint32))
    starts = slots[bin_starts].astype(np.int64)
    is_whole = _stepping_stones(starts.tolist()) & (grid.columns.dtype == np.uint16)
    commonest, row_starts, entries = _lists(grid.columns, slots, bin_starts, is_whole)
    return Index(grid.columns, starts, commonest, bins[ends_a_slot], row_starts, entries)


def _stepping_stones(starts: list[int]) -> Array:
    """Columns whose every slot is listed, so that no step is too long."""
    stones, last = np.zeros(len(starts) - 1, dtype=bool), 0
    for c in range(1, len(stones)):
        if starts[c + 1] - last > _LONGEST_STEP:
            stones[c - 1], last = True, starts[c - 1]
    return stones


def _runs(bins: Array, missing_bin: int, count: Any) -> Array:
    """The last bin of each run. Runs grow with both rows and bins, so neither crowds one run."""
    rows = np.bincount(bins)
    weight = np.cumsum(np.minimum(rows, len(bins) / count) / len(bins) + 1 / len(rows))
    ends = weight.searchsorted(weight[-1] * np.arange(1, count) / count)
    alone = np.array([rows.argmax(), missing_bin])
    ends = np.concatenate([ends, alone, alone - 1, [len(rows) - 1]])
    return ends[ends >= 0]


@kernel
def _lists(
    columns: Array, slots: Array, bin_starts: Array, is_whole: Array
) -> tuple[Array, Array, Array]:
    """`slots` holds that of each bin, one column after another."""
    n_columns, n_rows = columns.shape
    commonest, skipped = np.empty(n_columns, np.int64), np.empty(n_columns, np.int64)
    # Rows are counted two places on, so that writing them leaves `starts` as it should be.
    counts, starts = np.zeros(slots[-1], np.int32), np.zeros(n_rows + 2, np.int64)
    for c in range(n_columns):
        bins, slot_of = columns[c], slots[bin_starts[c] : bin_starts[c + 1]]
        # The rows are shuffled, so the first few thousand tell which slot is commonest.
        for i in range(min(n_rows, 4096)):
            counts[slot_of[bins[i]]] += 1
        commonest[c] = slot_of[0] + counts[slot_of[0] : slot_of[-1] + 1].argmax()
        skipped[c] = best = -1 if is_whole[c] else commonest[c]
        for i in range(n_rows):
            starts[i + 2] += slot_of[bins[i]] != best
    for i in range(n_rows):
        starts[i + 2] += starts[i + 1]
    entries = np.empty(starts[-1], columns.dtype)
    for start in range(0, n_rows, _BLOCK):
        ends, before = starts[start + 1 :], np.zeros(_BLOCK, np.uint32)
        for c in range(n_columns):
            bins, slot_of = columns[c, start : start + _BLOCK], slots[bin_starts[c] :]
            for i in range(len(bins)):
                slot = slot_of[bins[i]]
                if slot != skipped[c]:
                    entries[ends[i]], before[i] = slot - before[i], slot
                    ends[i] += 1
    return commonest, starts[:-1], entries


@inner
def add_rows(index: Index, histogram: Array, rows: Array, amount: int) -> None:
    entries, starts, seen = index.entries, index.row_starts, 0
    if not len(starts):
        for c in range(len(index.columns)):
            bins, counts = index.columns[c], histogram[index.slot_starts[c] :]
            for row in rows:
                counts[bins[row]] += amount
        return
    if len(entries) > _CACHED and len(rows) < _BLOCK * 4:
        # Reading one entry of each cache line first lets memory fetch many rows at once.
        for row in rows:
            for e in range(np.uint64(starts[row]), np.uint64(starts[row + 1]), np.uint64(32)):
                seen += entries[e]
        amount += seen >> 62  # 0, which the compiler cannot know
    for row in rows:
        slot = np.uint64(0)
        for e in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot += np.uint64(entries[e])
            histogram[slot] += amount


@inner
def fill_commonest(index: Index, histogram: Array, total: float) -> None:
    """Set the slots that `add_rows` skips, given the `total` that each column must sum to."""
    starts = index.slot_starts
    for c in range(len(index.commonest)):
        rest = total
        for slot in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
            rest -= histogram[slot]
        histogram[index.commonest[c]] += rest


@inner
def slot_of_bin(index: Index, column: int, bin_: int) -> int:
    low, high = index.slot_starts[column], index.slot_starts[column + 1] - 1
    if index.last_bins[high] == high - low:  # each bin has its own
        return low + bin_
    return bisect(index.last_bins, bin_, low, high)


@inner
def insert_by_rank(order: Array, ranks: Array, count: int, bin_: int, rank: float) -> None:
    """Put a bin among the first `count` of `order`, which go from high rank to low."""
    while count and ranks[count - 1] < rank:
        order[count], ranks[count] = order[count - 1], ranks[count - 1]
        count -= 1
    order[count], ranks[count] = bin_, rank
