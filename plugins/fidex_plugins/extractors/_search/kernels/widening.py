"""Making a finished rule as general as it can be without losing fidelity.

`fails` counts the tests that each row fails, so a row that only one test keeps out is easy to see.
"""

import numpy as np

from fidex_plugins._kernels import inner, int64
from fidex_plugins.extractors._search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    COLUMN,
    EVERY_BIN,
    KIND,
    VALUE,
    Array,
    Grid,
    middle_bound,
    remove_test,
    shorter_set,
    size_of,
)
from fidex_plugins.extractors._search.kernels.sampling import RIGHT, WRONG

U = np.uint16


@inner
def add_fails(columns: Array, test: Array, amount: int, fails: Array) -> None:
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
def count_fails(columns: Array, box: Array, fails: Array) -> None:
    for i in range(len(fails)):
        fails[i] = 0
    for t in range(size_of(box)):
        add_fails(columns, box[t], int64(1), fails)


@inner
def count_inside(roles: Array, fails: Array) -> tuple[int, int]:
    """The right and the wrong rows that fail no test."""
    right, wrong = np.int32(0), np.int32(0)
    for i in range(len(fails)):
        role = np.uint8(roles[i] * np.uint8(fails[i] == 0))
        right = np.int32(right + np.int32(np.uint8(role & RIGHT) != 0))
        wrong = np.int32(wrong + np.int32(np.uint8(role & WRONG)))
    return int(right), int(wrong)


@inner
def _extent(bins: Array, roles: Array, role: int, fails: Array, level: int, test: Array) -> int:
    """Where the rows of `role` that fail `level` tests lie, seen from the bound of `test`.

    At level 1 it is the nearest bin beyond the bound, and at level 0 the nearest bin within it; -1
    for none. For a set it is all such bins.
    """
    wanted, count = np.uint8(role), U(level)
    if test[KIND] == AMONG:
        found = np.uint32(0)
        for i in range(len(fails)):
            hit = np.uint32((fails[i] == count) & (np.uint8(roles[i] & wanted) != 0))
            found = np.uint32(found | np.uint32(hit << np.uint32(bins[i] & 31)))
        return int64(found) & (~test[VALUE] if level else test[VALUE])
    # In unsigned arithmetic, bins on the other side of the bound wrap round to large distances.
    number = bins.dtype.type
    upwards = (test[KIND] == AT_MOST) == (level == 1)
    flip, never = number(int64(0 if upwards else -1)), number(int64(-1))
    origin = number(test[VALUE] + 1 if upwards else ~test[VALUE])
    nearest = never
    for i in range(len(fails)):
        hit = (fails[i] == count) & (np.uint8(roles[i] & wanted) != 0)
        distance = number(number(bins[i] ^ flip) - origin)
        nearest = min(nearest, number(distance | number(np.int64(hit) - 1)))
    if nearest > number(never - origin) or nearest == never:
        return -1
    return test[VALUE] + 1 + int64(nearest) if upwards else test[VALUE] - int64(nearest)


@inner
def _move(columns: Array, test: Array, value: int, fails: Array) -> None:
    if value != test[VALUE]:
        add_fails(columns, test, int64(-1), fails)
        test[VALUE] = value
        add_fails(columns, test, int64(1), fails)


@inner
def widen(
    grid: Grid, roles: Array, lows: Array, highs: Array, enough: float, box: Array, fails: Array
) -> None:
    """Drop each test that is not needed, then move each bound to the middle of its last gap."""
    columns = grid.columns
    count_fails(columns, box, fails)
    right, wrong = count_inside(roles, fails)
    # Only a rule with fidelity to spare may take in more wrong rows.
    may_lose = enough < 1 and right / (right + wrong) >= enough
    t = 0
    while t < size_of(box):
        test = box[t]
        if may_lose:
            add_fails(columns, test, int64(-1), fails)
            right, wrong = count_inside(roles, fails)
            needed = right / (right + wrong) < enough
            if needed:
                add_fails(columns, test, int64(1), fails)
        else:
            needed = _keeps_out_wrong(columns, roles, fails, test)
            if not needed:
                add_fails(columns, test, int64(-1), fails)
        if needed:
            t += 1
        else:
            remove_test(box, t)

    wrong_role, right_role, beyond, within = int64(WRONG), int64(RIGHT), int64(1), t * 0
    for t in range(size_of(box)):
        test = box[t]
        c, bins = test[COLUMN], columns[test[COLUMN]]
        barred = _extent(bins, roles, wrong_role, fails, beyond, test)
        if test[KIND] == AMONG:
            _move(columns, test, EVERY_BIN & ~barred, fails)
            held = _extent(bins, roles, right_role | wrong_role, fails, within, test)
            _move(columns, test, shorter_set(held | 1 << int64(lows[c]), barred), fails)
        elif barred >= 0:
            _move(columns, test, barred - 1 if test[KIND] == AT_MOST else barred, fails)
            last = _extent(bins, roles, right_role | wrong_role, fails, within, test)
            lowest, highest = max(last, int64(highs[c])), test[VALUE]
            if test[KIND] == ABOVE:
                lowest, highest = test[VALUE], min(last, int64(lows[c])) - 1
            _move(columns, test, middle_bound(grid.missing_bins[c], lowest, highest), fails)


@inner
def _keeps_out_wrong(columns: Array, roles: Array, fails: Array, test: Array) -> bool:
    found = _extent(columns[test[COLUMN]], roles, int64(WRONG), fails, int64(1), test)
    return found != 0 if test[KIND] == AMONG else found >= 0
