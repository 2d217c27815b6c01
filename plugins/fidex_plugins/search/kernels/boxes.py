"""Rules as the kernels see them.

Loops over rows are written without branches and in narrow types, so that the compiler vectorises
them. Even `a[i] if test else 0` is a branch: without AVX-512, it makes a loop ten times slower.
The docstring of `fidex_plugins.search` defines the terms.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_plugins._kernels import inner, kernel, lean_kernel

Array = NDArray[Any]

# The parts of a test. A box is tests × parts, padded with UNUSED.
COLUMN, KIND, VALUE = range(3)
# The kinds of test: bin <= value, bin > value, and bit number `bin` of value is set.
AT_MOST, ABOVE, AMONG = 0, 1, 2
UNUSED = -1
# The bins of a set column: any category that it does not list, a missing value, then its own.
OTHER, MISSING, FIRST_CATEGORY = 0, 1, 2
# In the place of a seed's bin: no test on this column may be used.
SKIPPED = -1
EVERY_BIN = (1 << 32) - 1


class Grid(NamedTuple):
    """The binned rows, in a shuffled order so that any run of them is a random sample."""

    columns: Array  # columns × rows
    labels: Array
    features: Array  # these four: one value a column
    tops: Array
    missing_bins: Array
    is_set: Array


class Seeds(NamedTuple):
    """Rows to explain, rows × columns. An upper bound must reach `highs` and a lower one `lows`.

    The two differ for a value that lies among merged cuts, which may go to either side. In a set
    column both are the row's bin, or SKIPPED.
    """

    lows: Array
    highs: Array


@kernel
def empty_boxes(count: int, width: int) -> Array:
    return np.full((count, width, 3), UNUSED, dtype=np.int64)


@kernel
def zeros(count: int) -> Array:
    return np.zeros(count, np.int64)


def joined(parts: Sequence[Array]) -> Array:
    """Several arrays of boxes as one, no wider than its longest box."""
    widths = [_longest(part) for part in parts]
    boxes, start = empty_boxes(sum(map(len, parts)), max([1, *widths])), 0
    for part, width in zip(parts, widths, strict=True):
        boxes[start : start + len(part), :width] = part[:, :width]
        start += len(part)
    return boxes


@lean_kernel
def _longest(boxes: Array) -> int:
    longest = 0
    for box in boxes:
        longest = max(longest, size_of(box))
    return longest


@inner
def size_of(box: Array) -> int:
    size = 0
    while size < len(box) and box[size, COLUMN] != UNUSED:
        size += 1
    return size


@inner
def copy_box(source: Array, target: Array) -> None:
    for t in range(len(target)):
        for part in range(3):
            target[t, part] = source[t, part] if t < len(source) else UNUSED


@inner
def tighten(box: Array, column: int, kind: int, value: int) -> int:
    """Add a test, in the place of a looser one of its kind on the same column. Returns where."""
    t = 0
    while box[t, COLUMN] != UNUSED and (box[t, COLUMN] != column or box[t, KIND] != kind):
        t += 1
    if kind == AMONG and box[t, COLUMN] != UNUSED:
        value &= box[t, VALUE]
    box[t, COLUMN], box[t, KIND], box[t, VALUE] = column, kind, value
    return t


@inner
def remove_test(box: Array, t: int) -> None:
    copy_box(box[t + 1 :], box[t:])


@inner
def move_to_front(rows: Array, bins: Array, kind: int, value: int) -> int:
    """Put the rows that pass a test first, and count them."""
    kept = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[kept] = rows[kept], row
        if kind == AMONG:
            kept += np.uint64((value >> np.int64(bins[row])) & 1)
        else:
            kept += np.uint64((bins[row] > value) == (kind == ABOVE))
    return int(np.int64(kept))


@inner
def bisect(rising: Array, value: float, low: int, high: int) -> int:
    """The first place from `low` on that holds at least `value`, or else `high`."""
    while low < high:
        middle = (low + high) // 2
        if rising[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def middle_bound(missing_bin: int, lowest: int, highest: int) -> int:
    """Of bounds that cover the same rows, the middle one, or the one that only tests for a gap."""
    if missing_bin == lowest:
        return lowest
    if missing_bin == highest + 1:
        return highest
    return (lowest + highest) // 2


@inner
def shorter_set(needed: int, barred: int) -> int:
    """A set with all bins `needed` and none `barred`: as "in" or "not in", whichever lists less."""
    surplus = 0
    for bin_ in range(FIRST_CATEGORY, 32):
        surplus += ((needed >> bin_) & 1) - ((barred >> bin_) & 1)
    if (barred >> OTHER) & 1 or (surplus <= 0 and not (needed >> OTHER) & 1):
        return needed
    return (EVERY_BIN & ~barred & ~(1 << MISSING)) | needed


@lean_kernel
def mixed(key: int, salt: int) -> int:
    """A new 62-bit key. Random draws are functions of keys, so no order of work changes them."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(np.int64(salt) + 1)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(2))  # type: ignore[return-value]


@inner
def is_dropped(key: int, item: int, chance: float) -> bool:
    return chance > 0 and mixed(key, item) < chance * 2.0**62


@inner
def row_key(seed: int, bins: Array) -> int:
    for bin_ in bins:
        seed = mixed(seed, np.int64(bin_))  # type: ignore[arg-type]
    return seed
