"""The compact search: grow a rule by the steps that gain most, then widen it."""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inner, int64, kernel
from fidex_plugins.search.kernels import gain, sampling
from fidex_plugins.search.kernels.bitsets import BitsetIndex, W, cover, lowest_bit, with_scratch
from fidex_plugins.search.kernels.boxes import (
    UNUSED,
    Array,
    Seeds,
    copy_box,
    empty_boxes,
    mixed,
    row_key,
    tighten,
    zeros,
)
from fidex_plugins.search.kernels.sampling import OF_DONE, OF_FRESH, OF_WRONG
from fidex_plugins.search.kernels.widening import BoxCounts, count_inside, widen
from fidex_plugins.search.strategies.problem import NO_DROPOUT, Problem

# The last steps go by fidelity alone, so that the rule ends pure.
_CLOSING_STEPS = 3
# In a pass, all the rows of a class that are already covered count for this many uncovered ones.
_DONE_WEIGHT = 0.5
# Patient steps give fewer but longer rules. Passes take turns, which also varies the pool.
_PATIENCE = gain.PATIENT, gain.MOST_PATIENT, gain.EVEN
_SAMPLE = 128


class Grower(NamedTuple):
    """The search for rules of one class, with the scratch space of one thread."""

    problem: Problem
    done_weight: float
    patience: int
    sample: sampling.Sample
    scan: gain.Scan
    bitsets: BitsetIndex
    trial: Array


@kernel
def new_grower(
    problem: Problem, label: int, size: int, done_weight: float, patience: int
) -> Grower:
    """All right rows are fresh. `size` rows of each role are sampled, if they have any weight."""
    (n_columns, n_rows), n_slots = problem.grid.columns.shape, len(problem.fine.last_bins)
    width = min(problem.max_iterations, 2 * n_columns) + 1
    roles = np.zeros((3, (n_rows + 63) // 64), W)
    for w in range(roles.shape[1]):
        labels, right, wrong = problem.grid.labels[64 * w : 64 * w + 64], W(0), W(0)
        for bit in range(len(labels)):
            right |= W(labels[bit] == label) << W(bit)
            wrong |= W(labels[bit] != label) << W(bit)
        roles[OF_FRESH, w], roles[OF_WRONG, w] = right, wrong
    # Steps keep `min_covering` sampled rows, so the sample must be well above that.
    most = min(max(size, 8 * problem.min_covering), n_rows, sampling.LARGEST_SAMPLE)
    wanted = min(size, n_rows), most, most if done_weight else 0
    rows = np.empty((3, most + sampling.BLOCK), np.uint32)
    sample = sampling.Sample(roles, wanted, rows, zeros(3), zeros(3), zeros(n_slots))
    slots, scores = (zeros(n_columns), zeros(n_columns)), np.empty(gain.RUN, np.float32)
    scan = gain.Scan(*slots, zeros(n_slots), scores, zeros(32), np.empty(32))
    bitsets, trial = with_scratch(problem.bitsets, width), empty_boxes(1, width)[0]
    return Grower(problem, done_weight, patience, sample, scan, bitsets, trial)


@inner
def _grow(grower: Grower, seed: Seeds, greedy_steps: int, dropout: gain.Dropout, key: int) -> bool:
    """Grow `grower.trial` around the seed. Returns whether it ran out of steps."""
    problem, done_weight, patience, sample, scan, bitsets, box = grower
    grid, index, n_rows = problem.grid, problem.coarse, len(problem.grid.labels)
    step, covering, enough = 0, problem.min_covering, problem.min_fidelity
    box[:], bitsets.near[:] = UNUSED, ~W(0)
    sample.sizes[:] = sample.read[:] = 0
    sampling.recount(index, sample)
    gain.aim(grid, index, seed, scan)
    while True:
        sampling.top_up(bitsets, index, box, key, sample)
        sizes, read = sample.sizes, sample.read
        scales = n_rows / read[OF_WRONG], n_rows / read[OF_FRESH], n_rows / max(read[OF_DONE], 1)
        right = sizes[OF_FRESH] * scales[OF_FRESH] + sizes[OF_DONE] * scales[OF_DONE]
        if sizes[OF_WRONG] == 0 or right == 0:
            return False
        fidelity = right / (right + sizes[OF_WRONG] * scales[OF_WRONG])
        if fidelity >= enough:
            exact = count_inside(bitsets, sample.roles, box, int64(UNUSED))
            if exact.fidelity >= problem.min_fidelity:
                return False
            enough = min(1.0, fidelity + (1 - fidelity) / 4)  # the sample flattered the rule
        if step == problem.max_iterations:
            return True

        manner = patience if step < greedy_steps else gain.BY_FIDELITY
        goal = gain.Gain(scales, done_weight, fidelity, enough, sizes[OF_WRONG], covering, manner)
        score, test = gain.best_test(grid, index, sample, goal, dropout, mixed(key, step), scan)
        if score <= 0 and dropout != NO_DROPOUT:
            step += 1
        elif score <= 0 and len(index.last_bins) < len(problem.fine.last_bins):
            index = problem.fine
            sampling.recount(index, sample)
            gain.aim(grid, index, seed, scan)
        elif score > gain.BARRED:
            sampling.narrow(bitsets, index, box, tighten(box, *test), sample)
            step += 1
        elif covering > 1:
            covering //= 2
        else:
            return False


@inner
def _find_rule(grower: Grower, seed: Seeds, key: int, box: Array) -> tuple[BoxCounts, bool]:
    """The best box for the seed: its counts, and whether it ran out of steps.

    Leaves its rows in `grower.bitsets.inside`.
    """
    problem, _, _, sample, _, bitsets, trial = grower
    greedy_steps = max(problem.max_iterations - _CLOSING_STEPS, problem.max_iterations // 2)
    dropout, best = problem.dropout, BoxCounts(-1.0, 0, 0)
    while True:
        cut_short = _grow(grower, seed, greedy_steps, dropout, key)
        widen(bitsets, problem.grid.missing_bins, sample.roles, seed, problem.min_fidelity, trial)
        counts = count_inside(bitsets, sample.roles, trial, int64(UNUSED))
        if counts.fidelity > best.fidelity:
            best = counts
            copy_box(trial, box)
        if best.fidelity >= problem.min_fidelity:
            return best, False
        if dropout != NO_DROPOUT:
            dropout = NO_DROPOUT
        elif cut_short and greedy_steps:
            greedy_steps //= 3
        else:
            cover(bitsets, box)
            return best, cut_short


@kernel
def explain_seeds(grower: Grower, seeds: Seeds, tries: int) -> Array:
    """For each seed, the best box of several tries."""
    boxes, tried = empty_boxes(len(seeds.lows), len(grower.trial)), np.empty_like(grower.trial)
    for s in range(len(boxes)):
        seed, best = Seeds(seeds.lows[s], seeds.highs[s]), (-1.0, 0)
        key = row_key(grower.problem.random_state, seed.lows)
        for attempt in range(tries):
            counts, _ = _find_rule(grower, seed, mixed(key, attempt), tried)
            score = min(counts.fidelity, grower.problem.min_fidelity), counts.right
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
    fresh, done = grower.sample.roles[OF_FRESH], grower.sample.roles[OF_DONE]
    done |= fresh
    fresh[:] = 0
    for row in left:
        fresh[row >> 6] |= W(1) << W(row & 63)
    done ^= fresh
    boxes, counts = empty_boxes(most, len(grower.trial)), np.empty((most, 2), np.int64)
    key, found = mixed(mixed(problem.random_state, label), number), 0
    still_left, n_left = np.empty_like(left), 0
    for row in left:
        if not (fresh[row >> 6] >> W(row & 63)) & W(1):
            continue
        if found == most:
            still_left[n_left], n_left = row, n_left + 1
            continue
        bins = columns[:, row].astype(np.int32)
        best, cut_short = _find_rule(grower, Seeds(bins, bins), mixed(key, row), boxes[found])
        counts[found], found = (best.right, best.covered), found + 1
        inside &= fresh
        if best.fidelity < problem.min_fidelity and not cut_short:
            # No cut parts the seed from some wrong rows. Other rows may still get a pure rule.
            _keep_twins(columns, row, inside)
        fresh ^= inside
        done |= inside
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
