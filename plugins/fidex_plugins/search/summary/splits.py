"""The best test on one column, from the sum of the rows' gains in each of its bins."""

from fidex_plugins._kernels import inner
from fidex_plugins.search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    EVERY_BIN,
    FIRST_CATEGORY,
    MISSING,
    Array,
    middle_bound,
)

MOST_LISTED = 8


@inner
def best_bound(
    tally: Array, total: float, missing_bin: int, upper_cost: float
) -> tuple[float, int, int]:
    """The loss that the best bound keeps out, and its kind and value. An upper one costs extra."""
    best, kind, lowest, highest, below = 0.0, AT_MOST, 0, 0, 0.0
    for bound in range(len(tally) - 1):
        below += tally[bound]
        saved = max(-below, below - total - upper_cost)
        if saved > best:
            best, lowest, highest = saved, bound, bound
            kind = ABOVE if saved == -below else AT_MOST
        elif tally[bound] == 0 and highest == bound - 1:
            highest = bound
    return best, kind, middle_bound(missing_bin, lowest, highest)


@inner
def best_set(tally: Array, total: float, listing_cost: float) -> tuple[float, int, int]:
    """The better of a short "in" and a short "not in". Each category past the first has a cost."""
    best, chosen = 0.0, 0
    for sign in (1, -1):
        listed, count, balance = 0, 0, 0.0
        while count < MOST_LISTED:
            pick, most = -1, listing_cost if count else 0.0
            for bin_ in range(FIRST_CATEGORY, len(tally)):
                if sign * tally[bin_] > most and not (listed >> bin_) & 1:
                    pick, most = bin_, sign * tally[bin_]
            if pick < 0:
                break
            listed, count, balance = listed | 1 << pick, count + 1, balance + tally[pick]
        saved = balance - total if sign > 0 else -balance - tally[MISSING]
        allowed = listed if sign > 0 else EVERY_BIN & ~listed & ~(1 << MISSING)
        if tally[MISSING] > 0:
            saved, allowed = saved + tally[MISSING], allowed | 1 << MISSING
        saved -= listing_cost * max(count - 1, 0)
        if saved > best:
            best, chosen = saved, allowed
    return best, AMONG, chosen
