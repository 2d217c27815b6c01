"""Fitting one box to a gain for each row: the highest sum of gains, less a price for each test.

Nothing here knows of classes. A gain is any number: what the row is worth if the box covers it.
"""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inlined, inner, int64, lean_kernel
from fidex_plugins.search.binning.binned import Binned
from fidex_plugins.search.kernels.bitsets import (
    BitsetIndex,
    W,
    as_mask,
    bit_set,
    count_bits,
    cover,
    lowest_bit,
    with_scratch,
)
from fidex_plugins.search.kernels.boxes import (
    AMONG,
    AT_MOST,
    COLUMN,
    FIRST_CATEGORY,
    KIND,
    UNUSED,
    VALUE,
    Array,
    Grid,
    mixed,
    remove_test,
    size_of,
    tighten,
)
from fidex_plugins.search.kernels.histograms import Index, fill_commonest
from fidex_plugins.search.summary.splits import best_bound, best_set

# Rows of each sign that rank the columns: as many as have this many entries, within these limits.
_SAMPLE_ENTRIES, _FEWEST_SAMPLED, _MOST_SAMPLED = 12_000, 192, 512
# As shares of a condition's price: a second test on its feature, and one more category in it.
_SECOND_TEST, _LISTING = 0.5, 0.35
# What it costs extra to ask that a word be absent, or a flag be off.
_ABSENCE, _FLAG_OFF = 5.0, 0.05
# Two bounds that hold less than this share of the rows are a sliver, which costs so much extra.
_NARROW, _SLIVER = 0.03, 12.0
_BARRED, _MUST_KEEP = 1e30, 1e12
_DRAWS = 4096


class Box(NamedTuple):
    """`length` counts the features that its `tests` cite, and `complexity` all there is to read."""

    tests: Array
    cover: Array  # a bit set
    length: int
    complexity: float


class _Workspace(NamedTuple):
    grid: Grid
    coarse: Index
    bitsets: BitsetIndex
    sample: int
    surcharges: Array  # per column, for an upper bound
    costs: Array  # per feature
    rows: Array  # these two: those with a positive gain, and those with a negative one
    gains: Array
    tally: Array
    noise: Array


class _Payoff(NamedTuple):
    gains: Array
    signs: Array  # as bit sets, the rows with a positive gain, and those with a negative one
    length: int
    price: float
    boldness: float
    heat: float


class BoxFitter:
    """Fits boxes of at most `most_tests` tests to the rows of a grid. It serves one thread.

    `sample` rows of each sign rank the columns. By default, that is a few hundred.
    """

    def __init__(
        self, binned: Binned, most_tests: int, rng: np.random.Generator, sample: int | None = None
    ) -> None:
        grid, index = binned.grid, binned.coarse
        self.binned, self.rng, n_rows = binned, rng, len(grid.labels)
        self.width = min(most_tests, 2 * len(grid.columns)) + 1
        self._every_row = bit_set(np.ones(n_rows, dtype=bool))
        is_word = np.array([binned.schema.features[j].statement for j in grid.features], dtype=bool)
        usual = _SAMPLE_ENTRIES * n_rows // max(len(index.entries), 1)
        self._work = _Workspace(
            grid,
            index,
            with_scratch(binned.bitsets, self.width),
            sample or min(max(usual, _FEWEST_SAMPLED), _MOST_SAMPLED),
            np.where(is_word, _ABSENCE, _FLAG_OFF * (grid.tops == 1)),
            np.empty(grid.features.max(initial=0) + 1),
            np.empty((2, n_rows), dtype=np.uint32),
            np.empty((2, n_rows), dtype=np.float32),
            np.empty(max(len(index.last_bins), grid.tops.max(initial=0) + 1)),
            np.random.default_rng(0).normal(size=_DRAWS),
        )
        self.empty = self.box(np.empty((0, 3)))

    def grown(self, gains: Array, seed: int, length: int, price: float, rounds: int = 3) -> Box:
        """A new box, begun around the row `seed`, of at most `length` conditions."""
        return self.refitted(gains, self.empty, length, price, 0.0, rounds, seed)

    def refitted(
        self,
        gains: Array,
        box: Box,
        length: int,
        price: float,
        heat: float = 0.0,
        rounds: int = 3,
        seed: int = UNUSED,
    ) -> Box:
        """The box with each test moved or dropped, and with others where those do better.

        What each test would gain is blurred by noise of the size `heat`.
        """
        tests, signs = box.tests.copy(), np.array([bit_set(gains > 0), bit_set(gains < 0)])
        boldness, draw = self.rng.random(2).tolist()
        goal = _Payoff(gains, signs, length, float(price), 6**boldness, float(heat))
        _fit(self._work, goal, tests, seed, rounds, int(draw * 2**52))
        return self.box(tests)

    def box(self, tests: Array) -> Box:
        """The box of these tests, which may be fewer than `width`."""
        padded = np.full((self.width, 3), UNUSED)
        padded[: len(tests)] = tests
        length, complexity = _measure(self._work, padded)
        return Box(padded, self._work.bitsets.inside & self._every_row, length, complexity)


def rows_in(bits: Array) -> Array:
    return as_mask(bits).nonzero()[0]


@lean_kernel
def _measure(work: _Workspace, box: Array) -> tuple[int, float]:
    """Its length and complexity. This also leaves its rows in `inside`."""
    bitsets, features, length, extra = work.bitsets, work.grid.features, 0, 0.0
    cover(bitsets, box)
    for t in range(size_of(box)):
        column, kind, value, first = box[t, COLUMN], box[t, KIND], box[t, VALUE], 0
        while features[box[first, COLUMN]] != features[column]:
            first += 1
        if first == t:
            length += 1
        else:
            between = 0
            for w in range(len(bitsets.inside)):
                between += count_bits(bitsets.maybe[first, w] & bitsets.maybe[t, w])
            extra += _SECOND_TEST + _SLIVER * (between < _NARROW * len(work.grid.labels))
        if kind == AMONG:  # it names the categories that it bars, if it allows unknown ones
            own = count_bits(W(value >> FIRST_CATEGORY))
            extra += _LISTING * max((30 - own if value & 1 else own) - 1, 0)
        extra += work.surcharges[column] * (kind == AT_MOST)
    return length, length + extra


@lean_kernel
def _fit(work: _Workspace, goal: _Payoff, box: Array, seed: int, rounds: int, key: int) -> None:
    """Grow the box if there is a `seed`. Then take out each test in turn, and put in the best."""
    none = int64(UNUSED)
    for _ in range(2 * goal.length if seed != UNUSED else 0):
        key = mixed(key, none)
        if _add_test(work, goal, box, seed, none, key > 0, key) == UNUSED:
            break
    for _ in range(rounds):
        size, is_same = size_of(box), True
        # Trying every column costs most, so only one old test and one new one get that.
        free = key % max(size, 1)
        for t in range(size + 1):
            old, key = box[0, COLUMN] if t < size else none, mixed(key, none)
            if t < size:
                remove_test(box, int64(0))
            is_same &= old == _add_test(work, goal, box, none, old, t == free, key)
        if is_same:
            break


@inner
def _add_test(
    work: _Workspace, goal: _Payoff, box: Array, seed: int, old: int, is_free: bool, key: int
) -> int:
    """Add the test that gains most, if any is worth its price, and return its column.

    It is on the column `old`, if there is one and the choice is not free. With a `seed`, it keeps
    that row and is judged on a sample, in which a loss counts for little while losses are many, so
    that the first steps are wide.
    """
    price, grid, index, tally = goal.price, work.grid, work.coarse, work.tally
    cover(work.bitsets, box)
    most = work.sample if seed != UNUSED else len(goal.gains)
    n_won, won = _gather(work, goal, int64(0), most, key)
    n_lost, lost = _gather(work, goal, int64(1), most, key)
    if not n_won or not n_lost or size_of(box) + 1 == len(box):
        return UNUSED
    _set_costs(work, goal, box)

    leaders, scores = (int64(UNUSED), int64(UNUSED)), (-_BARRED / 2, -_BARRED / 2)
    best = 0.0, int64(UNUSED), int64(0), int64(0)
    if is_free or old == UNUSED:
        loss_weight = 1.0 if seed == UNUSED else min(goal.boldness * won / -lost, 1.0)
        total = won + loss_weight * lost + _MUST_KEEP * (seed != UNUSED)
        for slot in range(len(index.last_bins)):
            tally[slot] = 0
        _add_sample(work, int64(0), n_won, won)
        _add_sample(work, int64(1), n_lost, loss_weight * lost)
        if seed != UNUSED:
            _add_row(index, seed, _MUST_KEEP, tally)
        fill_commonest(index, tally, total)
        for c in range(len(grid.columns)):
            slots = tally[index.slot_starts[c] : index.slot_starts[c + 1]]
            score, kind, value = _best_on(work, c, slots, total, price)
            if seed != UNUSED and score > best[0]:
                bound = value if kind == AMONG else index.last_bins[index.slot_starts[c] + value]
                best = score, c, kind, bound
            elif seed == UNUSED and c != old and score > scores[0]:
                leaders, scores = (c, leaders[0]), (score, scores[0])
            elif seed == UNUSED and c != old and score > scores[1]:
                leaders, scores = (leaders[0], c), (scores[0], score)

    # The sample only names the leading columns. All rows and all bins decide among them.
    for c in (old, leaders[0], leaders[1]):
        if c != UNUSED:
            bins, slots = grid.columns[c], tally[: grid.tops[c] + 1]
            for slot in range(len(slots)):
                slots[slot] = 0
            for sign in range(2):
                rows, own = work.rows[sign], work.gains[sign]
                for i in range(n_lost if sign else n_won):
                    slots[bins[rows[i]]] += own[i]
            for slot in range(len(slots) - 1 if goal.heat else 0):
                shift = goal.heat * work.noise[(key + 97 * c + slot) % _DRAWS]
                slots[slot] += shift
                slots[slot + 1] -= shift
            score, kind, value = _best_on(work, c, slots, won + lost, price)
            if score > best[0]:
                best = score, c, kind, value
    if best[1] != UNUSED:
        tighten(box, best[1], best[2], best[3])
    return best[1]


@inner
def _gather(work: _Workspace, goal: _Payoff, sign: int, most: int, key: int) -> tuple[int, float]:
    """List about `most` covered rows of one sign. Returns how many, and the gain of all of them."""
    inside, wanted, gains = work.bitsets.inside, goal.signs[sign], goal.gains
    n_rows, count, total, w = 0, 0, 0.0, key % len(inside)
    for i in range(len(inside)):
        n_rows += count_bits(inside[i] & wanted[i])
    while count < min(most, n_rows):
        word = inside[w] & wanted[w]
        while word:
            row = W(64 * w + lowest_bit(word))
            work.rows[sign, count], work.gains[sign, count] = row, gains[row]
            word, count, total = word & (word - W(1)), count + 1, total + gains[row]
        w = w + 1 if w + 1 < len(inside) else 0
    return count, total * (n_rows / max(count, 1))


@inner
def _add_sample(work: _Workspace, sign: int, count: int, total: float) -> None:
    """Add the first listed rows to the histogram, scaled so that their gains sum to `total`."""
    rows, gains, sampled = work.rows[sign], work.gains[sign, : min(count, work.sample)], 0.0
    for gain in gains:
        sampled += gain
    for i in range(len(gains)):
        _add_row(work.coarse, rows[i], gains[i] * (total / sampled), work.tally)


@inlined
def _add_row(index: Index, row: int, gain: float, tally: Array) -> None:
    slot = W(0)
    for e in range(W(index.row_starts[row]), W(index.row_starts[row + 1])):
        slot += W(index.entries[e])
        tally[slot] += gain


@inner
def _set_costs(work: _Workspace, goal: _Payoff, box: Array) -> None:
    features, costs, price, cited = work.grid.features, work.costs, goal.price, 0
    for t in range(size_of(box)):
        costs[features[box[t, COLUMN]]] = 0
    for t in range(size_of(box)):
        cited += costs[features[box[t, COLUMN]]] == 0
        costs[features[box[t, COLUMN]]] = 1
    for j in range(len(costs)):
        costs[j] = price if cited < goal.length else _BARRED
    for t in range(size_of(box)):
        costs[features[box[t, COLUMN]]] = _SECOND_TEST * price


@inlined
def _best_on(
    work: _Workspace, c: int, tally: Array, total: float, price: float
) -> tuple[float, int, int]:
    grid = work.grid
    if grid.is_set[c]:
        saved, kind, value = best_set(tally, total, _LISTING * price)
    else:
        surcharge = work.surcharges[c] * price
        saved, kind, value = best_bound(tally, total, grid.missing_bins[c], surcharge)
    return saved - work.costs[grid.features[c]], kind, value
