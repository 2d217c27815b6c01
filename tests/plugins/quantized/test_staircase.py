import math

import numpy as np
import pytest

from fidex_core import OptionError
from fidex_plugins.models.staircase import Staircase, mean_and_deviation


def paper_staircase(x, steps, low, high):
    """Equations 3 to 5, as printed."""
    if x <= low or x >= high:
        knot = low if x <= low else high
    else:
        knot = low + int(steps * (x - low) / (high - low)) * (high - low) / steps
    return 1 / (1 + math.exp(-knot))


@pytest.mark.parametrize("shape", [(50, -5, 5), (1, -5, 5), (7, -1.5, 3.0)])
def test_outputs_follow_the_papers_equations(shape):
    z = np.random.default_rng(0).normal(0, 4, 500)
    expected = [paper_staircase(x, *shape) for x in z]
    np.testing.assert_allclose(Staircase(*shape)(z), expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_level_changes_at_each_cut_and_nowhere_else(dtype):
    rng = np.random.default_rng(1)
    weight = np.array([0.7, -1.3, 0.0, 1e-9, -4e6], dtype=dtype)
    bias = rng.normal(size=5).astype(dtype)
    stairs = Staircase()

    def signal(x):
        return x.astype(dtype) * weight + bias

    cuts = stairs.cuts(signal, 5)
    assert [len(found) for found in cuts] == [50, 50, 0, 50, 50]
    for j in (0, 1, 3, 4):
        # The first and the last float of each stretch between cuts.
        firsts = np.r_[-1e30, np.nextafter(cuts[j], np.inf)]
        lasts = np.r_[cuts[j], 1e30]
        at_first, at_last = (stairs.level(signal(x[:, None]))[:, j] for x in (firsts, lasts))
        np.testing.assert_array_equal(at_first, at_last)
        assert (np.diff(at_first) == np.sign(weight[j])).all()
        closed_formula = np.sort((stairs.knots[1:] - bias[j]) / weight[j])
        np.testing.assert_allclose(cuts[j], closed_formula, rtol=1e-3)


def test_a_constant_column_normalises_to_zero():
    X = np.c_[np.full(30, 0.1), np.arange(30)]
    mean, deviation = mean_and_deviation(X)
    assert ((X - mean) / deviation)[:, 0].tolist() == [0] * 30
    assert deviation[1] == np.arange(30).std()


@pytest.mark.parametrize(
    "shape", [(0,), (2.5,), (10**6,), (5, 1, 1), (5, -np.inf, 1), (5, "a", 1), (5, 0, np.nan)]
)
def test_an_impossible_staircase_is_refused(shape):
    with pytest.raises(OptionError, match="Expected"):
        Staircase(*shape)
