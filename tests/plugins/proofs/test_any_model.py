"""Contrasts for models that can only be asked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fidex_core import DataError, Explainer, OptionError

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 400),
        "income": RNG.integers(100, 900, 400) / 10,
        "debt": RNG.integers(0, 10, 400),
        "job": RNG.choice(list("abc"), 400),
    },
    index=range(1000, 1400),
)


def granted(rows):
    return rows.income + rows.age / 2 - 3 * rows.debt + 20 * (rows.job == "c") > 90


LENDER = Explainer(granted, X)
REFUSED = X[~granted(X)]


def test_no_change_is_needless_or_larger_than_needed():
    limits = {"age": "increase", "income": (0, 60), "debt": "decrease", "job": ["a", "b"]}
    for _, row in REFUSED[:12].iterrows():
        for way in LENDER.contrast(row, limits=limits, n=2):
            new = way.row.iloc[0]
            assert granted(way.row).item() and way.row.dtypes.equals(X.dtypes)
            assert new.age >= row.age and new.debt <= row.debt and new.job in ("a", "b", row.job)
            assert new.income == row.income or new.income <= 60
            for name, (old, value) in way.changes.items():
                step = 0.1 if name == "income" else 1
                nearer = old if name == "job" else value - step * np.sign(value - old)
                assert not granted(way.row.assign(**{name: nearer})).item()


def test_a_single_change_that_would_do_is_found():
    island = Explainer(lambda rows: (rows.age == 47) | (rows.income + rows.debt > 95), X)
    found = island.contrast({"age": 20, "income": 10.0, "debt": 0, "job": "a"})
    assert found.changes == {"age": (20, 47)} and not found.proved


def test_many_changes_are_found_with_and_without_probabilities():
    rows = RNG.uniform(size=(500, 8)).round(2)
    model = LogisticRegression(C=100).fit(rows, rows.sum(axis=1) > 4)
    for asked in model, model.predict:
        found = Explainer(asked, rows).contrast(np.full(8, 0.1))
        assert model.predict(found.row).item() and 4 <= len(found.changes) <= 5


def test_a_batch_keeps_its_index_and_says_where_nothing_was_found():
    table = LENDER.contrast_rows(REFUSED[:6], fixed=["age", "job", "income"], n=2)
    assert list(table.index) == list(REFUSED.index[:6])
    assert table.found.tolist() == granted(REFUSED[:6].assign(debt=0)).tolist()


@pytest.mark.parametrize(
    ("limits", "error"),
    [
        ({"age": "up"}, OptionError),
        ({"job": "increase"}, OptionError),
        ({"job": ["z"]}, DataError),
        ({"x": (0, 1)}, DataError),
    ],
)
def test_bad_limits_are_refused(limits, error):
    with pytest.raises(error):
        LENDER.contrast(X.iloc[0], limits=limits)
