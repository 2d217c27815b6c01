"""Counting rows by bin, for all columns at once."""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, lean_kernel
from fidex_plugins.search.kernels.boxes import Array, Grid

_BLOCK, _CACHED, _LONGEST_STEP = 256, 1 << 19, 65_535


class Index(NamedTuple):
    """Each row as a list of histogram slots. A slot holds one bin, or a run of bins.

    A column's commonest slot is mostly left out of the lists: its count is what the others leave
    over. An entry is the step from the slot before, which nearly always fits in 16 bits.
    """

    slot_starts: Array  # per column, and one more
    commonest: Array  # per column
    last_bins: Array  # per slot
    row_starts: Array  # per row, and one more
    entries: Array


def build_index(grid: Grid, most_slots: int | None = None) -> Index:
    """An index with a slot for each bin, or with about `most_slots` for a longer column."""
    last_bins = [
        np.arange(top + 1)
        if most_slots is None or is_set or top < most_slots
        else _runs(bins, missing_bin, most_slots)
        for bins, top, is_set, missing_bin in zip(
            grid.columns, grid.tops.tolist(), grid.is_set, grid.missing_bins, strict=True
        )
    ]
    starts = np.cumsum([0, *map(len, last_bins)])
    lasts = np.concatenate([np.empty(0, dtype=np.int64), *last_bins])
    bin_starts = np.r_[0, np.cumsum(grid.tops + 1)]
    flat_lasts = lasts + np.repeat(bin_starts[:-1], np.diff(starts))
    slots = np.repeat(np.arange(len(lasts), dtype=np.uint32), np.diff(flat_lasts, prepend=-1))

    commonest = np.zeros(len(last_bins), dtype=np.int64)
    row_starts = np.zeros(len(grid.labels) + 1, dtype=np.int64)
    counts = np.zeros(len(lasts), dtype=np.int64)
    is_short = grid.tops.max(initial=0) < _LONGEST_STEP // 2
    skipped = np.where(_stepping_stones(starts.tolist()) & is_short, -1, 0)
    _count_entries(grid.columns, slots, bin_starts, counts, commonest, skipped, row_starts[1:])
    row_starts = row_starts.cumsum()
    entries = np.empty(row_starts[-1], dtype=np.uint16 if is_short else np.uint32)
    ends, before = row_starts[:-1].copy(), np.empty(_BLOCK, dtype=np.uint32)
    _write_entries(grid.columns, slots, bin_starts, skipped, ends, before, entries)
    return Index(starts, commonest, lasts, row_starts, entries)


def _stepping_stones(starts: list[int]) -> Array:
    """Columns whose every slot is listed, so that no step is too long."""
    stones, last = np.zeros(len(starts) - 1, dtype=bool), 0
    for c in range(1, len(stones)):
        if starts[c + 1] - last > _LONGEST_STEP:
            stones[c - 1], last = True, starts[c - 1]
    return stones


def _runs(bins: Array, missing_bin: int, count: int) -> Array:
    """The last bin of each run. Runs grow with both rows and bins, so neither crowds one run."""
    rows = np.bincount(bins)
    weight = np.cumsum(np.minimum(rows, len(bins) / count) / len(bins) + 1 / len(rows))
    ends = weight.searchsorted(weight[-1] * np.arange(1, count) / count)
    alone = np.array([rows.argmax(), missing_bin])
    ends = np.unique(np.concatenate([ends, alone, alone - 1, [len(rows) - 1]]))
    return ends[ends >= 0]


@lean_kernel
def _count_entries(
    columns: Array,
    slots: Array,
    bin_starts: Array,
    counts: Array,
    commonest: Array,
    skipped: Array,
    sizes: Array,
) -> None:
    """Also sets `commonest`, and `skipped` to the same wherever that is not -1."""
    for c in range(len(columns)):
        bins, slot_of = columns[c], slots[bin_starts[c] : bin_starts[c + 1]]
        # The rows are shuffled, so the first few thousand tell which slot is commonest.
        for i in range(min(len(bins), 4096)):
            counts[slot_of[bins[i]]] += 1
        best = np.int64(slot_of[0])
        for slot in slot_of:
            if counts[slot] > counts[best]:
                best = np.int64(slot)
        commonest[c] = best
        best = skipped[c] = best | skipped[c]
        for i in range(len(bins)):
            sizes[i] += slot_of[bins[i]] != best


@lean_kernel
def _write_entries(
    columns: Array,
    slots: Array,
    bin_starts: Array,
    skipped: Array,
    ends: Array,
    before: Array,
    entries: Array,
) -> None:
    for start in range(0, len(ends), _BLOCK):
        block_ends = ends[start : start + _BLOCK]
        for i in range(_BLOCK):
            before[i] = 0
        for c in range(len(columns)):
            bins, slot_of = columns[c, start : start + _BLOCK], slots[bin_starts[c] :]
            for i in range(len(bins)):
                slot = slot_of[bins[i]]
                if slot != skipped[c]:
                    entries[block_ends[i]], before[i] = slot - before[i], slot
                    block_ends[i] += 1


@inner
def add_rows(index: Index, histogram: Array, rows: Array, amount: int) -> None:
    entries, starts, seen = index.entries, index.row_starts, 0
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
def fill_commonest(index: Index, histogram: Array, total: int) -> None:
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
    if index.last_bins[high] == high - low:
        return low + bin_
    while low < high:
        middle = (low + high) // 2
        if index.last_bins[middle] < bin_:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def insert_by_rank(order: Array, ranks: Array, count: int, bin_: int, rank: float) -> None:
    """Put a bin among the first `count` of `order`, which go from high rank to low."""
    while count and ranks[count - 1] < rank:
        order[count], ranks[count] = order[count - 1], ranks[count - 1]
        count -= 1
    order[count], ranks[count] = bin_, rank
