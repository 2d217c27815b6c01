"""The parts of the compact search, each against a slow reading of what it should do."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from fidex_core import Explainer, Rule
from fidex_plugins.extractors.fidex import Fidex
from fidex_plugins.search.binning.binned import binned_for
from fidex_plugins.search.kernels import boxes
from fidex_plugins.search.kernels.bitsets import build_bitsets
from fidex_plugins.search.kernels.gain import EVEN
from fidex_plugins.search.kernels.histograms import build_index, unlisted_index
from fidex_plugins.search.kernels.sampling import FIELD, FIELD_BITS
from fidex_plugins.search.strategies import compact, selection
from tests.plugins.search.problems import Labelled, labels_of, mixed, numeric


def inside_box(columns, box):
    inside = np.ones(columns.shape[1], dtype=bool)
    for column, kind, value in box[box[:, 0] != boxes.UNUSED]:
        bins = columns[column].astype(np.int64)
        inside &= [bins <= value, bins > value, (value >> bins % 32) & 1 == 1][kind]
    return inside


@pytest.mark.parametrize("most_slots", [None, 3])
def test_an_index_lists_each_rows_slots_but_the_commonest(most_slots):
    grid = binned_for(mixed(0)[0].reference, Fidex()).grid
    index = build_index(grid, most_slots)
    lasts = np.split(index.last_bins, index.slot_starts[1:-1])
    for row in range(len(grid.labels)):
        slots = index.slot_starts[:-1] + list(map(np.searchsorted, lasts, grid.columns[:, row]))
        listed = index.entries[index.row_starts[row] : index.row_starts[row + 1]]
        assert listed.cumsum().tolist() == slots[slots != index.commonest].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_running_histogram_equals_a_recount_of_the_sample(seed):
    binned = binned_for(mixed(seed, 2000)[0].reference, Fidex())
    grid, index = binned.grid, binned.fine
    is_right = grid.labels == grid.labels[0]
    problem = binned.problem(Fidex(min_fidelity=0.97), is_coarse=False)
    if seed % 2:
        index = unlisted_index(grid)
        problem = problem._replace(coarse=index, fine=index)
    grower = compact.new_grower(problem, int(grid.labels[0]), 40, 0.0, EVEN)
    row = np.array(grid.columns[None, :, 0], dtype=np.int32)
    compact.explain_seeds(grower, boxes.Seeds(row, row), 1)
    for role in range(2):
        rows = grower.sample.rows[role, : grower.sample.sizes[role]]
        assert (is_right[rows] == role).all() and len(set(rows)) == len(rows)
        slots = grid.columns[:, rows] + index.slot_starts[:-1, None]
        expected = np.bincount(slots.ravel(), minlength=len(index.last_bins))
        histogram = grower.sample.histogram.copy()
        histogram[index.commonest] = expected[index.commonest] = 0
        assert ((histogram >> role * FIELD_BITS) & FIELD).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_no_bound_can_be_dropped_or_moved_to_gain_a_row(seed):
    explainer, X, _ = numeric(seed, n_rows=400)
    said = labels_of(explainer, X)
    for rule in explainer.extract():
        for k, condition in enumerate(rule.conditions):
            others = [*rule.conditions[:k], *rule.conditions[k + 1 :]]
            cuts = explainer.predictor.cuts[int(condition.feature[1:])]
            wider = [replace(condition, low=cut) for cut in cuts[cuts < condition.low]]
            wider += [replace(condition, high=cut) for cut in cuts[cuts > condition.high]]
            assert (said[Rule(others, rule.label).covers(X)] != rule.label).any()
            for looser in wider:
                inside = Rule([*others, looser], rule.label).covers(X)
                assert inside.sum() == rule.support or (said[inside] != rule.label).any()


@pytest.mark.parametrize("seed", range(6))
def test_the_bitsets_and_the_cover_equal_plain_ones(seed, monkeypatch):
    monkeypatch.setattr(selection, "_WORDS_A_CALL", 1)
    rng = np.random.default_rng(seed)
    tops, n_rows = np.array([29, 29, 700, 3]), [1500, 40_001][seed % 2]
    columns = (rng.random((4, n_rows)) ** 2 * (tops[:, None] + 1)).astype(np.uint16)
    bitsets = build_bitsets(boxes.Grid(columns, columns[0], tops, tops, tops, np.arange(4) == 0))
    pool = boxes.empty_boxes(120, 4)
    for box in pool:
        for t in range(3):
            c = rng.integers(4)
            kind = rng.integers(2) if c else boxes.AMONG
            box[t] = c, kind, rng.integers(tops[c] if c else 1 << 30)
    covers = np.array([inside_box(columns, box) for box in pool])
    expected, is_open = [], np.ones(n_rows, dtype=bool)
    while (gains := (covers & is_open).sum(axis=1)).any():
        expected.append(gains.argmax())
        is_open &= ~covers[expected[-1]]
    with ThreadPoolExecutor(2) as workers:
        lists = selection.listed(bitsets, np.arange(n_rows), pool, 120, workers)
    assert np.array_equal(lists[lists >= 0], np.nonzero(covers.T)[1])
    assert selection.greedy_cover(lists, 120).tolist() == expected


def test_an_index_of_very_many_slots_still_has_short_steps():
    columns = np.zeros((9, 3), dtype=np.uint16)
    columns[[0, 8], 0], tops = 19_999, np.full(9, 19_999)
    index = build_index(boxes.Grid(columns, columns[0], tops, tops, tops, tops < 0))
    slots = index.entries[: index.row_starts[1]].cumsum()
    assert index.entries.dtype == np.uint16 and {19_999, 179_999} <= set(slots.tolist())
    assert set(slots.tolist()) <= set((columns[:, 0] + index.slot_starts[:-1]).tolist())


def test_a_coarse_index_still_ends_on_the_exact_cuts():
    X = np.random.default_rng(0).random((5000, 3))
    explainer = Explainer(Labelled(lambda v: (v[:, 0] > 0.31415) & (v[:, 2] <= 0.7777)), X)
    binned, rules = binned_for(explainer.reference, Fidex()), explainer.extract()
    assert len(binned.coarse.last_bins) < len(binned.fine.last_bins) / 10
    assert len(rules) == 3 and explainer.evaluate(rules).fidelity == 1


def test_compact_rules_are_fewer_than_the_papers():
    explainer = mixed(0, 2000)[0]
    assert len(explainer.extract()) < 0.8 * len(explainer.extract(strategy="paper"))
