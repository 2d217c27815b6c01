"""The one test that does a rule most good, given the rows that the rule wins and loses."""

import numpy as np

from fidex_plugins._kernels import inlined, inner, int64, kernel
from fidex_plugins.search.kernels.bitsets import lowest_bit
from fidex_plugins.search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    EVERY_BIN,
    FIRST_CATEGORY,
    MISSING,
    UNUSED,
    Array,
    middle_bound,
)

MOST_LISTED = 6
_NEVER = -1e30


@kernel
def best_test(
    columns: Array,
    facts: Array,
    row_starts: Array,
    entries: Array,
    weights: Array,
    contested: Array,
    worths: tuple[float, float],
    costs: Array,
    listing_cost: float,
    current: int,
    kept_row: int,
    sample: int,
    offset: int,
    rows: Array,
    tally: Array,
) -> tuple[float, int, int, int]:
    """What the best test saves less its cost, and its column, kind and value.

    `contested` are two bit sets, and `worths` what a unit of weight is worth in each. `facts`
    has a row for each column: its first slot, last slot, commonest slot, top bin, missing bin and
    whether it is a set. The column `current` is always tried. `rows` and `tally` are scratch space.
    """
    sizes = _positions(contested[0], rows[0]), _positions(contested[1], rows[1])
    must_keep = 0.0 if kept_row < 0 else 1e12
    for slot in range(facts[-1, 1] + 1):
        tally[slot] = 0
    total = must_keep
    for side in range(2):
        taken = min(sizes[side], sample)
        start = offset % (sizes[side] - taken + 1)
        for row in rows[side, start : start + taken]:
            gain = weights[row] * worths[side] * (sizes[side] / taken)
            total += gain
            _add_row(row_starts, entries, int64(row), gain, tally)
    if kept_row >= 0:
        _add_row(row_starts, entries, kept_row, must_keep, tally)

    leaders, scores = (UNUSED, UNUSED), (_NEVER, _NEVER)
    for c in range(len(columns)):
        slots, rest = tally[facts[c, 0] : facts[c, 1] + 1], total
        for gain in slots:
            rest -= gain
        tally[facts[c, 2]] += rest
        score = _best_value(slots, facts[c, 5], facts[c, 4], listing_cost)[0] - costs[c]
        if c != current and score > scores[0]:
            leaders, scores = (c, leaders[0]), (score, scores[0])
        elif c != current and score > scores[1]:
            leaders, scores = (leaders[0], c), (scores[0], score)

    best = 0.0, int64(UNUSED), int64(0), int64(0)
    for c in (current, int64(leaders[0]), int64(leaders[1])):
        if c == UNUSED:
            continue
        bins, slots = columns[c], tally[: facts[c, 3] + 1]
        for slot in range(len(slots)):
            slots[slot] = 0
        for side in range(2):
            for row in rows[side, : sizes[side]]:
                slots[bins[row]] += weights[row] * worths[side]
        if kept_row >= 0:
            slots[bins[kept_row]] += must_keep
        saved, kind, value = _best_value(slots, facts[c, 5], facts[c, 4], listing_cost)
        if saved - costs[c] > best[0]:
            best = saved - costs[c], c, kind, value
    return best


@inlined
def _add_row(row_starts: Array, entries: Array, row: int, gain: float, tally: Array) -> None:
    slot = np.uint64(0)
    for e in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
        slot += np.uint64(entries[e])
        tally[slot] += gain


@inner
def _positions(words: Array, rows: Array) -> int:
    """Write the position of each set bit into `rows`, and count them."""
    count = 0
    for w in range(len(words)):
        word = words[w]
        while word:
            rows[count] = 64 * w + lowest_bit(word)
            word, count = word & (word - np.uint64(1)), count + 1
    return count


@inner
def _best_value(
    tally: Array, is_set: int, missing_bin: int, listing_cost: float
) -> tuple[float, int, int]:
    """The loss that the best test on a column keeps out, and that test's kind and value."""
    total = 0.0
    for gain in tally:
        total += gain
    if is_set:
        return _best_set(tally, total, listing_cost)
    best, kind, lowest, highest, below = 0.0, AT_MOST, 0, 0, 0.0
    for bound in range(len(tally) - 1):
        below += tally[bound]
        saved = max(-below, below - total)
        if saved > best:
            best, lowest, highest = saved, bound, bound
            kind = ABOVE if saved == -below else AT_MOST
        elif tally[bound] == 0 and highest == bound - 1:
            highest = bound
    return best, kind, middle_bound(missing_bin, lowest, highest)


@inner
def _best_set(tally: Array, total: float, listing_cost: float) -> tuple[float, int, int]:
    """The better of a short "in" and a short "not in". Each category past the first has a cost."""
    best, best_set = 0.0, 0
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
            best, best_set = saved, allowed
    return best, AMONG, best_set
