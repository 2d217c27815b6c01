"""The compact search: grow a rule by the steps that gain most, then widen it."""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64, kernel
from fidex_plugins.search.kernels.bitsets import (
    BitsetIndex,
    W,
    fill,
    find_inside,
    keep,
    load,
    lowest_bit,
    with_scratch,
)
from fidex_plugins.search.kernels.boxes import (
    N_COVERED,
    N_RIGHT,
    UNUSED,
    Array,
    clear,
    copy_box,
    empty_boxes,
    mixed,
    row_key,
    size_of,
    tighten,
    zeros,
)
from fidex_plugins.search.kernels.gain import (
    BY_FIDELITY,
    EVEN,
    MOST_PATIENT,
    PATIENT,
    RUN,
    Goal,
    Scan,
    aim,
    best_test,
)
from fidex_plugins.search.kernels.sampling import (
    BLOCK,
    LARGEST_SAMPLE,
    OF_DONE,
    OF_FRESH,
    OF_WRONG,
    Sample,
    narrow,
    recount,
    top_up,
    total_of,
)
from fidex_plugins.search.kernels.widening import count_inside, widen
from fidex_plugins.search.strategies.problem import Problem

# The last steps go by fidelity alone, so that the rule ends pure.
_CLOSING_STEPS = 3
# In a pass, all the rows of a class that are already covered count for this many uncovered ones.
_DONE_WEIGHT = 0.5
# Patient steps give fewer but longer rules. Passes take turns, which also varies the pool.
_PATIENCE = PATIENT, MOST_PATIENT, EVEN
_SAMPLE = 128


class Grower(NamedTuple):
    """The search for rules of one class, with the scratch space of one thread."""

    problem: Problem
    done_weight: float
    patience: int
    roles: Array  # a bit set for each role
    wanted: Array  # per role, the size of the sample
    sample: Sample
    scan: Scan
    bitsets: BitsetIndex
    trial: Array
    lows: Array  # these two: of the seed
    highs: Array


@kernel
def new_grower(
    problem: Problem, label: int, size: int, done_weight: float, patience: int
) -> Grower:
    """All right rows are fresh. `size` rows of each role are sampled, if they have any weight."""
    (n_columns, n_rows), n_slots = problem.grid.columns.shape, len(problem.fine.last_bins)
    width = min(problem.targets.iterations, 2 * n_columns) + 1
    roles = np.zeros((3, (n_rows + 63) // 64), W)
    for w in range(roles.shape[1]):
        labels, right, wrong = problem.grid.labels[64 * w : 64 * w + 64], W(0), W(0)
        for bit in range(len(labels)):
            right |= W(labels[bit] == label) << W(bit)
            wrong |= W(labels[bit] != label) << W(bit)
        roles[OF_FRESH, w], roles[OF_WRONG, w] = right, wrong
    # Steps keep `covering` sampled rows, so the sample must be well above that.
    most, wanted = min(max(size, 8 * problem.targets.covering), n_rows, LARGEST_SAMPLE), zeros(3)
    wanted[OF_WRONG], wanted[OF_FRESH] = min(size, n_rows), most
    wanted[OF_DONE] = most if done_weight else 0
    rows = np.empty((3, most + BLOCK), np.uint32)
    sample = Sample(rows, zeros(3), zeros(3), zeros(n_slots))
    slots, scores = (zeros(n_columns), zeros(n_columns)), np.empty(RUN, np.float32)
    scan = Scan(*slots, zeros(n_slots), scores, zeros(32), np.empty(32))
    bitsets, trial = with_scratch(problem.bitsets, width), empty_boxes(1, width)[0]
    seed = np.empty(n_columns, np.int32), np.empty(n_columns, np.int32)
    return Grower(
        problem, done_weight, patience, roles, wanted, sample, scan, bitsets, trial, *seed
    )


@inner
def _grow(grower: Grower, greedy_steps: int, with_dropout: bool, key: int) -> bool:
    """Grow `grower.trial` around the seed. Returns whether it ran out of steps."""
    grid, index, fine, _, _, targets, _ = grower.problem
    roles, sample, box, bitsets = grower.roles, grower.sample, grower.trial, grower.bitsets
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
def _find_rule(grower: Grower, key: int, box: Array) -> tuple[int, int, bool]:
    """The best box for the seed: its right and wrong rows, and whether it ran out of steps.

    Leaves its rows in `grower.bitsets.inside`.
    """
    grid, targets, roles = grower.problem.grid, grower.problem.targets, grower.roles
    lows, highs, bitsets = grower.lows, grower.highs, grower.bitsets
    with_dropout = targets.feature_dropout > 0 or targets.hyperplane_dropout > 0
    greedy_steps = max(targets.iterations - _CLOSING_STEPS, targets.iterations // 2)
    best, best_right, best_wrong = -1.0, 0, 0
    while True:
        cut_short = _grow(grower, greedy_steps, with_dropout, key)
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


@kernel
def explain_seeds(grower: Grower, lows: Array, highs: Array, tries: int) -> Array:
    """For each seed, the best box of several tries."""
    boxes, tried = empty_boxes(len(lows), len(grower.trial)), np.empty_like(grower.trial)
    for s in range(len(lows)):
        for c in range(lows.shape[1]):
            grower.lows[c], grower.highs[c] = lows[s, c], highs[s, c]
        key, best = row_key(grower.problem.random_state, grower.lows), (-1.0, 0)
        for attempt in range(tries):
            right, wrong, _ = _find_rule(grower, mixed(key, attempt), tried)
            score = min(right / (right + wrong), grower.problem.targets.fidelity), right
            if score > best:
                best = score
                copy_box(tried, boxes[s])
    return boxes


@kernel
def cover_rows(
    problem: Problem, label: int, number: int, size: int, left: Array, most: int
) -> tuple[Array, Array, Array]:
    """Go on with pass `number` over the `size` rows of a class, for at most `most` boxes.

    Each is around the first row `left` that none covers. Returns the boxes, their counts, and the
    rows still left.
    """
    patience = _PATIENCE[number % len(_PATIENCE)]
    grower = new_grower(problem, label, int64(_SAMPLE), _DONE_WEIGHT / size, patience)
    columns, inside = problem.grid.columns, grower.bitsets.inside
    fresh, done = grower.roles[OF_FRESH], grower.roles[OF_DONE]
    for w in range(len(done)):
        done[w], fresh[w] = fresh[w], 0
    for row in left:
        fresh[row >> 6] |= W(1) << W(row & 63)
        done[row >> 6] &= ~fresh[row >> 6]
    boxes, counts = empty_boxes(most, len(grower.trial)), np.empty((most, 2), np.int64)
    key, found = mixed(mixed(problem.random_state, label), number), 0
    still_left, n_left = np.empty_like(left), 0
    for row in left:
        if not (fresh[row >> 6] >> W(row & 63)) & W(1):
            continue
        if found == most:
            still_left[n_left], n_left = row, n_left + 1
            continue
        for c in range(len(columns)):
            grower.lows[c] = grower.highs[c] = columns[c, row]
        right, wrong, cut_short = _find_rule(grower, mixed(key, row), boxes[found])
        counts[found, N_RIGHT], counts[found, N_COVERED] = right, right + wrong
        found += 1
        keep(inside, fresh)
        if right / (right + wrong) < problem.targets.fidelity and not cut_short:
            # No cut parts the seed from some wrong rows. Other rows may still get a pure rule.
            _keep_twins(columns, row, inside)
        for w in range(len(inside)):
            fresh[w] ^= inside[w]
            done[w] |= inside[w]
    return boxes[:found], counts[:found], still_left[:n_left]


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
