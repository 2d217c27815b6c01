"""Choosing the next test of a compact rule from the histogram of a sample."""

from typing import NamedTuple

import numpy as np

from fidex_plugins._kernels import inlined, inner, int64
from fidex_plugins.search.kernels.boxes import (
    ABOVE,
    AMONG,
    AT_MOST,
    EVERY_BIN,
    SKIPPED,
    Array,
    Grid,
    Seeds,
    bisect,
    is_dropped,
    mixed,
)
from fidex_plugins.search.kernels.histograms import Index, insert_by_rank, slot_of_bin
from fidex_plugins.search.kernels.sampling import FIELD, FIELD_BITS, OF_DONE, OF_FRESH, Sample

F, U = np.float32, np.uint64
Dropout = tuple[float, float]
BARRED = F(-1e30)
# Scores are first compared in runs of this many, which vectorises.
RUN = 64
# How much the rows that a step keeps count: only for ties, or to the power 1, 1.5 or 2.
BY_FIDELITY, EVEN, PATIENT, MOST_PATIENT = range(4)
# The most categories that one step may list, and what each one past the first costs it.
MOST_LISTED, _LISTING_COST = 12, 0.03


class Gain(NamedTuple):
    """How to score a step. Each sampled row stands for so many rows as its role has in `scales`."""

    scales: tuple[float, float, float]
    done_weight: float
    fidelity_before: float
    fidelity_enough: float
    wrong_before: int
    covering: int
    patience: int


class Scan(NamedTuple):
    low_slots: Array  # these two: per column, the slots of the seed's `lows` and `highs`
    high_slots: Array
    kept: Array  # per slot, for the bound just above it
    scores: Array  # of one run of slots
    order: Array  # these two: per category
    ranks: Array


@inner
def aim(grid: Grid, index: Index, seed: Seeds, scan: Scan) -> None:
    """Set the row that every step must keep."""
    for c, low in enumerate(seed.lows):
        scan.low_slots[c] = low if grid.is_set[c] else slot_of_bin(index, c, int64(low))
        scan.high_slots[c] = slot_of_bin(index, c, int64(seed.highs[c]))


@inlined
def _score(kept: int, goal: Gain) -> np.float32:
    """Rows kept × the rise in log fidelity. Negative for a step that does not raise it."""
    wrong, (wrong_scale, fresh_scale, done_scale) = np.int32(kept & FIELD), goal.scales
    fresh, done = np.int32((kept >> FIELD_BITS) & FIELD), np.int32(kept >> 2 * FIELD_BITS)
    all_fresh, all_done = F(fresh) * F(fresh_scale), F(done) * F(done_scale)
    right = all_fresh + all_done
    fidelity = right / (right + F(wrong) * F(wrong_scale))
    fidelity = fidelity if fidelity < F(goal.fidelity_enough) else F(goal.fidelity_enough)
    # Close to the logarithm, but it vectorises, and it rounds alike on every machine.
    root = np.sqrt(np.sqrt(fidelity * F(1 / goal.fidelity_before)))
    rise = (root - F(1)) / (root + F(1))
    weight = all_fresh + F(goal.done_weight) * all_done
    if goal.patience == BY_FIDELITY:
        weight = F(1) + F(1e-3) * weight / (weight + F(100))
    elif goal.patience == PATIENT:
        weight *= np.sqrt(weight)
    elif goal.patience == MOST_PATIENT:
        weight *= weight
    score = rise * weight if rise > 0 else rise
    helps = (wrong < np.int32(goal.wrong_before)) & (np.int32(fresh + done) >= goal.covering)
    return score if helps else BARRED


@inner
def best_test(
    grid: Grid, index: Index, sample: Sample, goal: Gain, dropout: Dropout, key: int, scan: Scan
) -> tuple[float, tuple[int, int, int]]:
    """The best test and its score, which is BARRED if none helps."""
    starts, histogram, kept, scores = index.slot_starts, sample.histogram, scan.kept, scan.scores
    (feature_dropout, cut_dropout), (wrong, fresh, done) = dropout, sample.sizes
    total = wrong + (fresh << FIELD_BITS) + (done << 2 * FIELD_BITS)
    best, test = BARRED, (0, 0, 0)
    for c in range(len(grid.columns)):
        start, stop, commonest = U(starts[c]), U(starts[c + 1]), U(index.commonest[c])
        skipped = is_dropped(key, -1 - grid.features[c], feature_dropout)
        if skipped or grid.is_set[c]:
            kept[start:stop] = total
            histogram[commonest] += total - histogram[start:stop].sum()
            if not skipped and scan.low_slots[c] != SKIPPED:
                counts, own = histogram[start:stop], scan.low_slots[c]
                score, chosen = _best_set(counts, own, goal, cut_dropout, mixed(key, c), scan)
                if score > best:
                    best, test = score, (c, AMONG, chosen)
            continue
        # The commonest slot has no count, so the sums run in to it from both ends.
        below, low, high = 0, U(scan.low_slots[c]), U(scan.high_slots[c])
        for slot in range(start, commonest):
            below += histogram[slot]
            kept[slot] = below if slot >= high else total - below if slot < low else total
        below, last = total, stop
        while last > commonest:
            last -= U(1)
            kept[last] = below if last >= high else total - below if last < low else total
            below -= histogram[last]
        if high < low:  # the seed lies among merged cuts, so it may also go above them
            score = _score(total - kept[high], goal)
            if score > best:
                best, test = score, (c, ABOVE, int64(index.last_bins[high]))

    n_slots, winner = len(index.last_bins), -1
    for first in range(0, n_slots, RUN):
        run, better = kept[first : min(first + RUN, n_slots)], np.int32(0)
        for k in range(len(run)):
            scores[k] = _score(run[k], goal)
            better = np.int32(better | np.int32(scores[k] > best))
        for k in range(len(run) * better):
            if scores[k] > best and not is_dropped(key, first + k, cut_dropout):
                best, winner = scores[k], first + k
    if winner >= 0:
        column = bisect(starts, winner + 1, int64(0), len(starts)) - 1
        kind = AT_MOST if winner >= scan.high_slots[column] else ABOVE
        test = column, kind, int64(index.last_bins[winner])
    return float(best), test


@inner
def _best_set(
    counts: Array, own: int, goal: Gain, dropout: float, key: int, scan: Scan
) -> tuple[np.float32, int]:
    """Bar the categories of lowest fidelity, as many as pays."""
    n_mixed, n_present, kept = int64(0), 1, counts[own]
    for bin_ in range(len(counts)):
        if bin_ != own and counts[bin_]:
            kept += counts[bin_]
            n_present += 1
            wrong = counts[bin_] & FIELD
            if wrong:
                right = ((counts[bin_] >> FIELD_BITS) & FIELD) * goal.scales[OF_FRESH]
                right += (counts[bin_] >> 2 * FIELD_BITS) * goal.scales[OF_DONE]
                insert_by_rank(scan.order, scan.ranks, n_mixed, bin_, -right / wrong)
                n_mixed += 1
    best, best_set, allowed = BARRED, 0, EVERY_BIN
    for place in range(n_mixed):
        kept -= counts[scan.order[place]]
        allowed &= ~(1 << scan.order[place])
        listed = min(place + 1, n_present - place - 1)
        score = _score(kept, goal)
        if score > 0:
            score /= F(1 + _LISTING_COST * (listed - 1))
        if score > best and listed <= MOST_LISTED and not is_dropped(key, place, dropout):
            best, best_set = score, allowed
    return best, best_set
