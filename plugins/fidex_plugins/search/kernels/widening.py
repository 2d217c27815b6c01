"""Making a finished rule as general as it can be without losing fidelity.

The tests are taken in turn. `near` holds the rows that may pass those before the current one, and
`later` those after it, so the rows that only it keeps out are easy to find.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64
from fidex_plugins.search.kernels.bitsets import (
    ALL,
    BitsetIndex,
    count_bits,
    find_inside,
    level_of,
    load,
    lowest_bit,
    passes,
)
from fidex_plugins.search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    EVERY_BIN,
    KIND,
    VALUE,
    Array,
    Seeds,
    middle_bound,
    remove_test,
    shorter_set,
    size_of,
)
from fidex_plugins.search.kernels.sampling import OF_DONE, OF_FRESH, OF_WRONG

W = np.uint64
_NONE = -1


class BoxCounts(NamedTuple):
    fidelity: float
    right: int
    covered: int


@inner
def count_inside(bitsets: BitsetIndex, roles: Array, box: Array, skipped: int) -> BoxCounts:
    """Of the rows that pass all tests but one. Leaves them in `inside`."""
    find_inside(bitsets, box, skipped)
    right, wrong, inside = 0, 0, bitsets.inside
    for w in range(len(inside)):
        right += count_bits(inside[w] & (roles[OF_FRESH, w] | roles[OF_DONE, w]))
        wrong += count_bits(inside[w] & roles[OF_WRONG, w])
    return BoxCounts(right / (right + wrong), right, right + wrong)


@inner
def _extent(
    bitsets: BitsetIndex, box: Array, t: int, wanted: Array, is_beyond: bool, any_will_do: bool
) -> int:
    """Where the `wanted` rows that pass all other tests lie, beyond test `t` or within it.

    That is the bin nearest to the bound, or -1 for none. For a set it is all such bins.
    """
    column, kind, value = box[t]
    bins, near, later = bitsets.columns[column], bitsets.near, bitsets.later[t + 1]
    starts, last_bins = bitsets.level_starts, bitsets.last_bins
    is_set, upwards = kind == AMONG, (kind == AT_MOST) == is_beyond
    # The bins from `low` to `high` are those still worth finding.
    low, high = int64(0), last_bins[starts[column + 1] - 1]
    if not is_set:
        low, high = (value + 1, high) if upwards else (low, value)
    open_bins, found = ~value if is_beyond else value, int64(0 if is_set else _NONE)
    lower = bitsets.at_most[level_of(starts, last_bins, column, low) - 1]
    upper = bitsets.at_most[level_of(starts, last_bins, column, high)]
    if is_set and is_beyond:
        lower = bitsets.maybe[t]
    for w in range(W(len(near))):
        word = near[w] & later[w] & wanted[w] & upper[w] & ~lower[w]
        while word:
            row = int64(w) * 64 + lowest_bit(word)
            word &= word - W(1)
            bin_ = int64(bins[row])
            is_new = (open_bins >> bin_) & 1 == 1 if is_set else low <= bin_ <= high
            if not (is_new and passes(bitsets.columns, box, t, row)):
                continue
            if is_set:
                found, open_bins = found | 1 << bin_, open_bins & ~(1 << bin_)
            elif upwards:
                found, high = bin_, bin_ - 1
                upper = bitsets.at_most[level_of(starts, last_bins, column, high)]
            else:
                found, low = bin_, bin_ + 1
                lower = bitsets.at_most[level_of(starts, last_bins, column, low) - 1]
            if any_will_do or low > high:
                return found
    return found


@inner
def _look_ahead(bitsets: BitsetIndex, box: Array, first: int) -> None:
    size, later = size_of(box), bitsets.later
    later[size] = ALL
    for t in range(size - 1, first, -1):
        np.bitwise_and(later[t + 1], bitsets.maybe[t], later[t])


@inner
def widen(
    bitsets: BitsetIndex, missing_bins: Array, roles: Array, seed: Seeds, enough: float, box: Array
) -> None:
    """Drop each test that is not needed, then move each bound to the middle of its last gap.

    The tests must be loaded, and stay so.
    """
    near, wrong_rows, yes, no = bitsets.near, roles[OF_WRONG], enough > 0, enough < 0
    # Only a rule with fidelity to spare may take in more wrong rows.
    may_lose = enough < 1 and count_inside(bitsets, roles, box, int64(_NONE)).fidelity >= enough
    t, size, near[:] = int64(0), size_of(box), ALL
    _look_ahead(bitsets, box, t)
    while t < size_of(box):
        if may_lose:
            needed = count_inside(bitsets, roles, box, t).fidelity < enough
        else:
            found = _extent(bitsets, box, t, wrong_rows, yes, yes)
            needed = found != 0 if box[t, KIND] == AMONG else found != _NONE
        if needed:
            near &= bitsets.maybe[t]
            t += 1
        else:
            remove_test(box, t)
            for moved in range(t, size_of(box)):
                load(bitsets, box, moved)
            _look_ahead(bitsets, box, t)

    near[:] = ALL
    if size_of(box) < size:
        _look_ahead(bitsets, box, int64(0))
    every_row = bitsets.inside
    for w in range(len(every_row)):
        every_row[w] = roles[OF_WRONG, w] | roles[OF_FRESH, w] | roles[OF_DONE, w]
    for t in range(size_of(box)):
        (c, kind, _), barred = box[t], _extent(bitsets, box, t, wrong_rows, yes, no)
        if kind == AMONG:
            box[t, VALUE] = EVERY_BIN & ~barred
            held = _extent(bitsets, box, t, every_row, no, no)
            box[t, VALUE] = shorter_set(held | 1 << int64(seed.lows[c]), barred)
        elif barred != _NONE:
            box[t, VALUE] = barred - 1 if kind == AT_MOST else barred
            last = _extent(bitsets, box, t, every_row, no, no)
            lowest, highest = max(last, int64(seed.highs[c])), barred - 1
            if kind == ABOVE:
                lowest, highest = barred, min(last, int64(seed.lows[c])) - 1
            box[t, VALUE] = middle_bound(missing_bins[c], lowest, highest)
        load(bitsets, box, t)
        near &= bitsets.maybe[t]
