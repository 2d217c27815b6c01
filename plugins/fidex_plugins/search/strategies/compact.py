"""The compact search: grow a rule by the steps that gain most, then widen it."""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64, lean_kernel
from fidex_plugins.search.kernels.bitsets import (
    BitsetIndex,
    W,
    fill,
    find_inside,
    keep,
    load,
    lowest_bit,
)
from fidex_plugins.search.kernels.boxes import (
    N_COVERED,
    N_RIGHT,
    UNUSED,
    Array,
    Grid,
    clear,
    copy_box,
    empty_boxes,
    mixed,
    row_key,
    size_of,
    tighten,
)
from fidex_plugins.search.kernels.gain import (
    BY_FIDELITY,
    Goal,
    Scan,
    aim,
    best_test,
    new_scan,
)
from fidex_plugins.search.kernels.histograms import Index
from fidex_plugins.search.kernels.sampling import (
    LARGEST_SAMPLE,
    OF_DONE,
    OF_FRESH,
    OF_WRONG,
    Sample,
    narrow,
    new_sample,
    recount,
    top_up,
    total_of,
)
from fidex_plugins.search.kernels.widening import count_inside, widen
from fidex_plugins.search.options import Targets

# The last steps go by fidelity alone, so that the rule ends pure.
_CLOSING_STEPS = 3


class Grower(NamedTuple):
    """The settings and scratch space of one thread."""

    targets: Targets
    done_weight: float
    patience: int
    wanted: Array  # per role, the size of the sample
    sample: Sample
    scan: Scan
    bitsets: BitsetIndex
    trial: Array
    lows: Array
    highs: Array


def new_grower(
    bitsets: BitsetIndex,
    fine: Index,
    targets: Targets,
    sizes: tuple[int, int, int],
    done_weight: float,
    patience: int,
) -> Grower:
    n_columns, n_rows = bitsets.columns.shape
    width = min(targets.iterations, 2 * n_columns) + 1
    # Steps keep `covering` sampled rows, so the sample must be well above that.
    least = np.array([0, 8, 8 * (sizes[OF_DONE] > 0)]) * targets.covering
    wanted = np.minimum(np.maximum(sizes, least), min(n_rows, LARGEST_SAMPLE))
    return Grower(
        targets,
        done_weight,
        patience,
        wanted,
        new_sample(len(fine.last_bins), int(wanted.max())),
        new_scan(n_columns, len(fine.last_bins)),
        bitsets.for_boxes(width),
        empty_boxes(1, width)[0],
        np.empty(n_columns, dtype=np.int32),
        np.empty(n_columns, dtype=np.int32),
    )


@inner
def _grow(
    grid: Grid,
    index: Index,
    fine: Index,
    roles: Array,
    greedy_steps: int,
    with_dropout: bool,
    key: int,
    grower: Grower,
) -> bool:
    """Grow `grower.trial` around the seed. Returns whether it ran out of steps."""
    targets, sample, box, bitsets = grower.targets, grower.sample, grower.trial, grower.bitsets
    n_rows = len(grid.labels)
    dropout = (targets.feature_dropout, targets.hyperplane_dropout) if with_dropout else (0.0, 0.0)
    covering, enough = targets.covering, targets.fidelity
    clear(box)
    fill(bitsets.near)
    for r in range(3):
        sample.sizes[r] = sample.read[r] = 0
    recount(index, sample)
    aim(grid, index, grower.lows, grower.highs, grower.scan)
    step = 0
    while True:
        top_up(bitsets, index, roles, box, key, grower.wanted, sample)
        sizes, read = sample.sizes, sample.read
        scales = n_rows / read[OF_WRONG], n_rows / read[OF_FRESH], n_rows / max(read[OF_DONE], 1)
        right = sizes[OF_FRESH] * scales[OF_FRESH] + sizes[OF_DONE] * scales[OF_DONE]
        if sizes[OF_WRONG] == 0 or right == 0:
            return False
        fidelity = right / (right + sizes[OF_WRONG] * scales[OF_WRONG])
        if fidelity >= enough:
            all_right, all_wrong = count_inside(bitsets, roles, box, int64(UNUSED))
            if all_right / (all_right + all_wrong) >= targets.fidelity:
                return False
            enough = min(1.0, fidelity + (1 - fidelity) / 4)  # the sample flattered the rule
        if step == targets.iterations:
            return True

        goal = Goal(
            scales[OF_WRONG],
            scales[OF_FRESH],
            scales[OF_DONE],
            grower.done_weight,
            fidelity,
            enough,
            sizes[OF_WRONG],
            covering,
            BY_FIDELITY if step >= greedy_steps else grower.patience,
        )
        total, step_key = total_of(sample), mixed(key, step)
        score, column, kind, value = best_test(
            grid, index, sample.histogram, total, goal, dropout, step_key, grower.scan
        )
        if score <= 0 and dropout != (0.0, 0.0):
            step += 1
        elif score <= 0 and len(index.last_bins) < len(fine.last_bins):
            index = fine
            recount(index, sample)
            aim(grid, index, grower.lows, grower.highs, grower.scan)
        elif column != UNUSED:
            t = tighten(box, column, kind, value)
            load(bitsets, box, t)
            keep(bitsets.near, bitsets.maybe[t])
            narrow(grid, index, column, kind, value, sample)
            step += 1
        elif covering > 1:
            covering //= 2
        else:
            return False


@inner
def find_rule(
    grid: Grid, index: Index, fine: Index, roles: Array, key: int, grower: Grower, box: Array
) -> tuple[int, int, bool]:
    """The best box for the seed: its right and wrong rows, and whether it ran out of steps.

    Leaves its rows in `grower.bitsets.inside`.
    """
    targets, lows, highs, bitsets = grower.targets, grower.lows, grower.highs, grower.bitsets
    with_dropout = targets.feature_dropout > 0 or targets.hyperplane_dropout > 0
    greedy_steps = max(targets.iterations - _CLOSING_STEPS, targets.iterations // 2)
    best, best_right, best_wrong = -1.0, 0, 0
    while True:
        cut_short = _grow(grid, index, fine, roles, greedy_steps, with_dropout, key, grower)
        widen(bitsets, grid.missing_bins, roles, lows, highs, targets.fidelity, grower.trial)
        right, wrong = count_inside(bitsets, roles, grower.trial, int64(UNUSED))
        if right / (right + wrong) > best:
            best, best_right, best_wrong = right / (right + wrong), right, wrong
            copy_box(grower.trial, box)
        if best >= targets.fidelity:
            return best_right, best_wrong, False
        if with_dropout:
            with_dropout = False
        elif cut_short and greedy_steps:
            greedy_steps //= 3
        else:
            for t in range(size_of(box)):
                load(bitsets, box, t)
            find_inside(bitsets, box, int64(UNUSED))
            return best_right, best_wrong, cut_short


@lean_kernel
def explain_seed(
    grid: Grid, fine: Index, roles: Array, tries: int, seed: int, grower: Grower, boxes: Array
) -> None:
    """Put the best of several tries for one row in the first box. The second is scratch space."""
    key, best, chosen, tried = row_key(seed, grower.lows), (-1.0, 0), boxes[0], boxes[1]
    for attempt in range(tries):
        right, wrong, _ = find_rule(grid, fine, fine, roles, mixed(key, attempt), grower, tried)
        score = min(right / (right + wrong), grower.targets.fidelity), right
        if score > best:
            best = score
            copy_box(tried, chosen)


@lean_kernel
def cover_rows(
    grid: Grid,
    index: Index,
    fine: Index,
    roles: Array,
    queue: Array,
    key: int,
    grower: Grower,
    boxes: Array,
    counts: Array,
) -> int:
    """Find a rule for each row of `queue` that is still fresh, until `boxes` is full.

    Marks the covered rows as done, and returns the number of rules.
    """
    found, columns, inside, fresh = 0, grid.columns, grower.bitsets.inside, roles[OF_FRESH]
    for row in queue:
        if found == len(boxes):
            break
        if not (fresh[row >> 6] >> W(row & 63)) & W(1):
            continue
        for c in range(len(columns)):
            grower.lows[c] = grower.highs[c] = columns[c, row]
        box = boxes[found]
        right, wrong, cut_short = find_rule(grid, index, fine, roles, mixed(key, row), grower, box)
        counts[found, N_RIGHT], counts[found, N_COVERED] = right, right + wrong
        found += 1
        keep(inside, fresh)
        if right / (right + wrong) < grower.targets.fidelity and not cut_short:
            # No cut parts the seed from some wrong rows. Other rows may still get a pure rule.
            _keep_twins(columns, row, inside)
        for w in range(len(inside)):
            fresh[w] ^= inside[w]
            roles[OF_DONE, w] |= inside[w]
    return found


@inner
def _keep_twins(columns: Array, seed: int, rows: Array) -> None:
    """Clear those of `rows` that differ from the seed in any bin."""
    for w in range(len(rows)):
        word = rows[w]
        while word:
            bit, c = lowest_bit(word), 0
            word &= word - W(1)
            while c < len(columns) and columns[c, 64 * w + bit] == columns[c, seed]:
                c += 1
            rows[w] ^= W(c < len(columns)) << W(bit)
