"""Moving the bounds of an impure rule to where it mends most rows and spoils fewest."""

from fidex_plugins._kernels import inner, int64, lean_kernel
from fidex_plugins.extractors._search.kernels.boxes import (
    AMONG,
    AT_MOST,
    Array,
    Grid,
    middle_bound,
    remove_test,
    shorter_set,
    size_of,
)
from fidex_plugins.extractors._search.kernels.sampling import FRESH
from fidex_plugins.extractors._search.kernels.widening import add_fails, count_fails

# A test must save this share of its rule's balance, or it only makes the rule longer.
TEST_SHARE = 0.004


@lean_kernel
def refit(grid: Grid, roles: Array, box: Array, fails: Array, balance: Array) -> None:
    """Set each test in turn to the value that keeps most FRESH rows less WRONG ones, or drop it."""
    count_fails(grid.columns, box, fails)
    t, settled, turns_left = size_of(box), 0, 3 * size_of(box)
    while settled < size_of(box) and turns_left:
        t, turns_left = (t - 1) % size_of(box), turns_left - 1
        test = box[t]
        add_fails(grid.columns, test, int64(-1), fails)
        bins, tally = grid.columns[test[0]], balance[: grid.tops[test[0]] + 1]
        for bin_ in range(len(tally)):
            tally[bin_] = 0
        for i in range(len(fails)):
            if (fails[i] == 0) & (roles[i] != 0):
                tally[bins[i]] += 1 if roles[i] == FRESH else -1
        value, kept, saved = _best_value(tally, test[1], grid.missing_bins[test[0]])
        if saved <= TEST_SHARE * kept:
            remove_test(box, t)
            settled = 0
        else:
            settled = settled + 1 if value == test[2] else 1
            test[2] = value
            add_fails(grid.columns, test, int64(1), fails)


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
