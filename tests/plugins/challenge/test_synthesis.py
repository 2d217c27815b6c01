"""New rows are valid, near the real ones, and the same for one seed."""

import numpy as np
import pytest

from fidex_core import Explainer, OptionError, Table
from fidex_plugins.extractors._challenge.neighbours import nearest_rows
from fidex_plugins.extractors._challenge.synthesis import neighbour_rows
from tests.core import naive


def reference_of(X, **options):
    return Explainer(naive.Toy(lambda rows: [0] * len(rows)), X, **options).reference


def test_new_rows_hold_only_real_values_in_the_real_types():
    frame = naive.mixed_frame(np.random.default_rng(0), 200)
    made = neighbour_rows(reference_of(frame), 3).native()
    assert len(made) == 600 and made.dtypes.equals(frame.dtypes)
    assert all(made[name].isin(frame[name]).all() for name in frame)
    assert made.isna().any().equals(frame.isna().any())
    assert len(made.merge(frame.drop_duplicates())) < 400


def test_the_seed_alone_decides():
    X = np.random.default_rng(0).random((700, 4))
    one, same, other = (
        neighbour_rows(reference_of(X, **options), 1).values
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert (one == same).all() and (one != other).any()


@pytest.mark.parametrize("shape", [(1500, 6), (600, 14, 14)])
def test_distant_groups_are_never_crossed(shape):
    X = np.random.default_rng(0).integers(50, size=shape, dtype=np.uint8)
    X[::2] += 200
    made = neighbour_rows(reference_of(X), 2).native()
    assert made.dtype == np.uint8 and made.shape == (2 * len(X), *shape[1:])
    assert np.ptp(made.reshape(len(made), -1), axis=1).max() < 50


def test_neighbours_are_the_nearest_by_rank_whatever_the_unit():
    rng = np.random.default_rng(0)
    ranks = np.column_stack([rng.permutation(256) for _ in range(3)])
    table = Table.from_data(np.exp(ranks / 9) * [1e-9, 1, 1e9])
    distances = ((ranks[:, None] - ranks) ** 2).sum(axis=2)
    found = np.take_along_axis(distances, nearest_rows(table, 5, rng), axis=1)
    assert (np.sort(found) == np.sort(distances)[:, 1:6]).all()


def test_copies_of_a_row_are_not_its_neighbours():
    X = np.repeat(np.arange(30.0), 20)[:, None]
    near = nearest_rows(Table.from_data(X), 10, np.random.default_rng(0))
    assert (X[near, 0] != X).all()


@pytest.mark.parametrize("X", [[[1.0, 2.0]], [[1.0, np.nan]] * 3])
def test_one_distinct_row_gives_copies(X):
    np.testing.assert_array_equal(neighbour_rows(reference_of(X), 2).values, X * 2)


def test_too_many_rows_are_refused():
    with pytest.raises(OptionError, match=r"augment=1000000000 .* over the limit"):
        neighbour_rows(reference_of(np.eye(3)), 10**9)
