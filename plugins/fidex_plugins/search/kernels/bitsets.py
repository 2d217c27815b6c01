"""Which rows a box covers, worked out for 64 rows at a time.

Each column is cut into a few levels, with one bit set for each: the rows at or below it. A bound
that falls within a level leaves the rows of that level in doubt, and only those are looked up.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64, kernel
from fidex_plugins.search.kernels.boxes import ABOVE, AMONG, UNUSED, Array, Grid, bisect, size_of

W = np.uint64
ALL = W(0xFFFFFFFFFFFFFFFF)
# A column has about this share of all levels, within these limits. A set has one for each bin.
_LEVELS, _FEWEST_LEVELS, _MOST_LEVELS = 2048, 6, 48
_SAMPLED = 4096


class BitsetIndex(NamedTuple):
    """The last five are scratch space for one box, so each thread needs `with_scratch`."""

    columns: Array
    at_most: Array  # levels × words. The first level of each column holds no row.
    level_starts: Array  # per column, and one more
    last_bins: Array  # per level
    maybe: Array  # per test, the rows that pass it or are in doubt
    doubts: Array  # per test, the level in doubt, or else 0
    later: Array  # per test, `maybe` of it and of all later ones
    near: Array
    inside: Array


@kernel
def with_scratch(bitsets: BitsetIndex, width: int) -> BitsetIndex:
    words, doubts = bitsets.at_most.shape[1], np.zeros(width + 1, np.int64)
    maybe, later = np.empty((width + 1, words), W), np.empty((width + 1, words), W)
    return BitsetIndex(*bitsets[:4], maybe, doubts, later, np.empty(words, W), np.empty(words, W))


def build_bitsets(grid: Grid) -> BitsetIndex:
    most = min(max(_LEVELS // max(len(grid.tops), 1), _FEWEST_LEVELS), _MOST_LEVELS)
    counts = np.where(grid.is_set, grid.tops + 1, np.minimum(grid.tops + 1, most))
    starts = np.append(0, np.cumsum(counts + 1))
    at_most, last_bins = _levels(grid.columns, grid.tops, starts)
    no_scratch = at_most[:0], starts[:0], at_most[:0], at_most[:0].ravel(), at_most[:0].ravel()
    return BitsetIndex(grid.columns, at_most, starts, last_bins, *no_scratch)


def bit_set(mask: Array) -> Array:
    """A mask over rows as words. The last is filled up with zeros."""
    octets = np.zeros((*mask.shape[:-1], -(-mask.shape[-1] // 64) * 8), dtype=np.uint8)
    octets[..., : -(-mask.shape[-1] // 8)] = np.packbits(mask, axis=-1, bitorder="little")
    return octets.view("<u8")


def as_mask(words: Array) -> Array:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(bool)


@kernel
def _levels(columns: Array, tops: Array, starts: Array) -> tuple[Array, Array]:
    at_most = np.zeros((starts[-1], (columns.shape[1] + 63) // 64), W)
    last_bins = np.empty(starts[-1], np.int64)
    for c in range(len(columns)):
        bins, top, level, end = columns[c], tops[c], starts[c] + 1, starts[c + 1]
        # The rows are shuffled, so the first few tell how to fill the levels evenly.
        left, filled = min(len(bins), _SAMPLED), 0
        level_of = np.zeros(top + 1, np.int64)
        for i in range(left):
            level_of[bins[i]] += 1
        last_bins[level - 1] = -1
        for bin_ in range(top + 1):
            filled += level_of[bin_]
            level_of[bin_], last_bins[level] = level, bin_
            spare = end - level - 1
            if spare and (top - bin_ <= spare or filled * (spare + 1) >= left > 0):
                level, left, filled = level + 1, left - filled, 0
        for i in range(len(bins)):
            at_most[level_of[bins[i]], i >> 6] |= W(1) << W(i & 63)
        for level in range(starts[c] + 1, end):
            np.bitwise_or(at_most[level - 1], at_most[level], at_most[level])
    return at_most, last_bins


@inner
def count_bits(word: np.uint64) -> int:
    """The compiler turns this into one instruction."""
    word = word - ((word >> W(1)) & W(0x5555555555555555))
    word = (word & W(0x3333333333333333)) + ((word >> W(2)) & W(0x3333333333333333))
    word = (word + (word >> W(4))) & W(0x0F0F0F0F0F0F0F0F)
    return int64((word * W(0x0101010101010101)) >> W(56))


@inner
def lowest_bit(word: np.uint64) -> int:
    return count_bits(~word & (word - W(1)))


@inner
def level_of(starts: Array, last_bins: Array, column: int, bin_: int) -> int:
    """The level that holds a bin. For -1 it is the empty one, and past the top the highest."""
    return bisect(last_bins, bin_, starts[column], starts[column + 1] - 1)


@inner
def load(bitsets: BitsetIndex, box: Array, t: int) -> None:
    """Work out `maybe` and `doubts` of one test."""
    load_words(bitsets, box, t, int64(0), len(bitsets.near))


@inner
def load_words(bitsets: BitsetIndex, box: Array, t: int, start: int, stop: int) -> None:
    (column, kind, value), maybe = box[t], bitsets.maybe[t, start:stop]
    bitsets.doubts[t] = 0
    if kind == AMONG:
        first = bitsets.level_starts[column] + 1
        count = bitsets.level_starts[column + 1] - first
        maybe[:] = 0
        # A run of allowed bins is the difference of the levels at its two ends.
        for bin_ in range(count):
            if (value >> bin_) & 1 != (value >> bin_ + 1) & int64(bin_ + 1 < count):
                maybe ^= bitsets.at_most[first + bin_, start:stop]
        return
    level = level_of(bitsets.level_starts, bitsets.last_bins, column, value)
    is_above, is_edge = kind == ABOVE, bitsets.last_bins[level] <= value
    if not is_edge:
        bitsets.doubts[t] = level
    rows = bitsets.at_most[level - int64(is_above and not is_edge), start:stop]
    np.bitwise_xor(rows, ALL * W(is_above), maybe)


@inner
def settle(bitsets: BitsetIndex, box: Array, skipped: int, start: int, stop: int) -> None:
    """In these words of `inside`, clear the rows in doubt that fail a test but the one skipped."""
    inside = bitsets.inside
    for t in range(size_of(box)):
        level = bitsets.doubts[t]
        if t == skipped or not level:
            continue
        upper, lower = bitsets.at_most[level], bitsets.at_most[level - 1]
        column, kind, bound = box[t]
        bins, is_above = bitsets.columns[column], kind == ABOVE
        for w in range(W(start), W(stop)):
            unsure = inside[w] & upper[w] & ~lower[w]
            while unsure:
                bit = W(lowest_bit(unsure))
                unsure &= unsure - W(1)
                inside[w] ^= W((bins[w * W(64) + bit] > bound) != is_above) << bit


@inner
def find_inside(bitsets: BitsetIndex, box: Array, skipped: int) -> None:
    """Set `inside` to the rows that pass all loaded tests but the one skipped."""
    inside = bitsets.inside
    inside[:] = ALL
    for t in range(size_of(box)):
        if t != skipped:
            inside &= bitsets.maybe[t]
    settle(bitsets, box, skipped, int64(0), len(inside))


@inner
def cover(bitsets: BitsetIndex, box: Array) -> None:
    """Load all tests, and set `inside` to the rows that pass them."""
    for t in range(size_of(box)):
        load(bitsets, box, t)
    find_inside(bitsets, box, int64(UNUSED))


@inner
def passes(columns: Array, box: Array, skipped: int, row: int) -> bool:
    for t in range(size_of(box)):
        column, kind, value = box[t]
        bin_ = int64(columns[column, row])
        holds = (value >> bin_) & 1 == 1 if kind == AMONG else (bin_ > value) == (kind == ABOVE)
        if not holds and t != skipped:
            return False
    return True
