"""A cut is the largest float64 that still goes left."""

import numpy as np
import pandas as pd
import pytest

from fidex_core import Hyperplanes, Table, bisect_cuts, float32_cuts


def assert_last_to_go_left(goes_left, cuts):
    assert goes_left(cuts).all()
    assert not goes_left(np.nextafter(cuts, np.inf)).any()


@pytest.mark.parametrize("scale", [1e-42, 1e-9, 1, 1e9, 1e37])
def test_float32_cuts(scale):
    anywhere = np.random.default_rng(0).normal(size=300) * scale
    thresholds = np.concatenate([anywhere, anywhere.astype(np.float32), [0, -0.0, 1, -1, 2**24]])
    assert_last_to_go_left(lambda x: x.astype(np.float32) <= thresholds, float32_cuts(thresholds))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_bisection_follows_the_models_own_arithmetic(scale):
    mean, deviation, threshold = np.random.default_rng(1).normal(size=(3, 100)) * [
        [scale],
        [scale],
        [1],
    ]
    calls = []

    def goes_left(x):
        calls.append(x)
        return ((x - mean) / abs(deviation)).astype(np.float32) < threshold

    cuts = bisect_cuts(goes_left, np.full(100, -1e20), np.full(100, 1e20))
    assert len(calls) <= 64
    assert_last_to_go_left(goes_left, cuts)


def test_bisection_at_zero():
    assert repr(bisect_cuts(lambda x: x <= 0, -np.inf, np.inf).item()) == "0.0"
    assert bisect_cuts(lambda x: x < 0, -1, 1).item() == -5e-324


def test_cuts_are_sorted_distinct_and_finite():
    (cuts,) = Hyperplanes([[3, np.inf, 1, np.nan, 3, -np.inf]]).cuts
    assert cuts.tolist() == [1, 3]


def test_cuts_from_data_separate_neighbouring_values():
    close = [1 + np.spacing(1.0), 1 + 2 * np.spacing(1.0)]
    frame = pd.DataFrame(
        {
            "x": [1, 2, 4, None],
            "close": close * 2,
            "huge": [1e308, 1.7e308] * 2,
            "same": 1,
            "c": list("abab"),
        }
    )
    found = Hyperplanes.from_data(Table.from_data(frame))
    assert [cuts.tolist() for cuts in found.cuts] == [[1.5, 3], close[:1], [1.35e308], [], []]
    assert not found.own


def test_cuts_from_data_are_thinned_evenly():
    (cuts,) = Hyperplanes.from_data(Table.from_data(np.arange(102)[:, None]), max_cuts=5).cuts
    assert cuts.tolist() == [0.5, 25.5, 50.5, 75.5, 100.5]
