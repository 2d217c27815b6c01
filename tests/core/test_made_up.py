"""New rows are valid, near the real ones, and the same for one seed."""

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, Explainer, OptionError, Table
from fidex_core.sampling.neighbours import nearest_rows
from fidex_core.sampling.probing import probes
from tests.core import naive


def reference_of(X, **options):
    return Explainer(naive.Toy(lambda rows: [0] * len(rows)), X, **options).reference


def neighbour_rows(reference, per_row):
    rng = np.random.default_rng(reference.random_state)
    return reference.made_up.mixed(per_row * len(reference.rows), rng)[0]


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
        Explainer(lambda rows: rows[:, 0] > 0, np.eye(3)).extract(augment=10**9)


def with_dummies(n_rows=400, **options):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "job": rng.choice(list("abcd"), n_rows),
            "smokes": rng.random(n_rows) < 0.03,
            "flies": rng.random(n_rows) < 0.03,
            "town": rng.choice(list("xyz"), n_rows),
        }
    )
    return pd.get_dummies(raw, **options)


@pytest.mark.parametrize("dtype", [bool, float])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummy_columns_are_one_choice_and_rare_flags_are_not(dtype, drop_first):
    frame = with_dummies(dtype=dtype, drop_first=drop_first)
    made_up = reference_of(frame).made_up
    assert made_up.names == ("age", "smokes", "flies", "job", "town")
    assert reference_of(frame.to_numpy(float)).made_up.choices == made_up.choices


def test_every_way_of_making_rows_keeps_one_dummy_on():
    reference, rng = reference_of(with_dummies(dtype=int)), np.random.default_rng(0)
    made_up, rows = reference.made_up, reference.rows
    conditions = [Condition("job_a", high=0.5), Condition("town_y", low=0.5)]
    moved, inside = made_up.moved_into([conditions], rows, 0), probes(made_up, conditions, 99, rng)
    swapped = made_up.swapped(rows, rows.take([0]), rng.random((len(rows), 5)) < 0.5)
    for made in (made_up.mixed(900, rng, swap=0.3)[0], moved, inside, swapped):
        assert (made.native().filter(like="job_").sum(axis=1) == 1).all()
        assert (made.native().filter(like="town_").sum(axis=1) == 1).all()
    for made in (moved.native(), inside.native()):
        assert len(made) and made.town_y.all() and not made.job_a.any()
    assert moved.native().age.equals(rows.native().age)
