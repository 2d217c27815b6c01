"""Moving the bounds of an impure rule to where it mends most rows and spoils fewest."""

import numpy as np

from fidex_plugins._kernels import inner, int64, lean_kernel
from fidex_plugins.search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    COLUMN,
    KIND,
    VALUE,
    Array,
    Grid,
    middle_bound,
    remove_test,
    shorter_set,
    size_of,
)

U = np.uint16
# A test must save this share of its rule's balance, or it only makes the rule longer.
TEST_SHARE = 0.004


@lean_kernel
def refit(grid: Grid, gains: Array, box: Array, fails: Array, balance: Array) -> None:
    """Set each test in turn to the value that keeps the highest sum of `gains`, or drop it.

    `fails` comes in as zeros, and counts the tests that each row fails.
    """
    for t in range(size_of(box)):
        _add_fails(grid.columns, box[t], int64(1), fails)
    t, settled, turns_left = size_of(box), 0, 3 * size_of(box)
    while settled < size_of(box) and turns_left:
        t, turns_left = (t - 1) % size_of(box), turns_left - 1
        test = box[t]
        _add_fails(grid.columns, test, int64(-1), fails)
        bins, tally = grid.columns[test[0]], balance[: grid.tops[test[0]] + 1]
        for bin_ in range(len(tally)):
            tally[bin_] = 0
        for i in range(len(fails)):
            if (fails[i] == 0) & (gains[i] != 0):
                tally[bins[i]] += gains[i]
        value, kept, saved = _best_value(tally, test[1], grid.missing_bins[test[0]])
        if saved <= TEST_SHARE * kept:
            remove_test(box, t)
            settled = 0
        else:
            settled = settled + 1 if value == test[2] else 1
            test[2] = value
            _add_fails(grid.columns, test, int64(1), fails)


@inner
def _add_fails(columns: Array, test: Array, amount: int, fails: Array) -> None:
    bins, step = columns[test[COLUMN]], U(int64(amount))
    if test[KIND] == AMONG:
        barred = np.uint32(~test[VALUE])
        for i in range(len(fails)):
            fails[i] += U(step * U(np.uint32(barred >> np.uint32(bins[i] & 31)) & 1))
    else:
        bound, is_above = columns.dtype.type(test[VALUE]), test[KIND] == ABOVE
        for i in range(len(fails)):
            fails[i] += U(0) if (bins[i] > bound) == is_above else step


@inner
def _best_value(tally: Array, kind: int, missing_bin: int) -> tuple[int, int, int]:
    """The value of a test, the balance that it keeps, and the loss that it keeps out."""
    total = 0
    for count in tally:
        total += count
    if kind == AMONG:
        needed, barred, kept = 0, 0, 0
        for bin_ in range(len(tally)):
            needed |= int64(tally[bin_] > 0) << bin_
            barred |= int64(tally[bin_] < 0) << bin_
            kept += max(tally[bin_], 0)
        return shorter_set(needed, barred), kept, kept - total
    best, lowest, highest, below = total, 0, 0, 0
    for bound in range(len(tally) - 1):
        below += tally[bound]
        kept = below if kind == AT_MOST else total - below
        if kept > best:
            best, lowest, highest = kept, bound, bound
        elif tally[bound] == 0 and highest == bound - 1:
            highest = bound
    return middle_bound(missing_bin, lowest, highest), best, best - total
