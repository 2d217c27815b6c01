"""Contrasts for models that can only be asked."""

import time

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex_core import DataError, Explainer, FidexWarning, OptionError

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


def test_a_list_that_looks_like_a_range_is_pointed_out():
    with pytest.warns(FidexWarning, match=r"Write \(0, 200\) for a range"):
        LENDER.contrast(REFUSED.iloc[0], limits={"income": [0, 200]})


def test_rounding_to_the_columns_type_is_no_change():
    explainer = Explainer(lambda rows: rows.age > 60, X.astype({"income": "float32"}))
    found = explainer.contrast({"age": 20, "income": 10.1, "debt": 0, "job": "a"})
    assert found.changes == {"age": (20, 61)}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=5, missing=-1, n_jobs=1),
        make_pipeline(
            SimpleImputer(missing_values=-1, add_indicator=True), DecisionTreeClassifier()
        ),
    ],
)
def test_the_code_for_a_gap_is_never_advised(model, exact):
    rows = pd.DataFrame({"debt": np.where(X.age < 30, -1, X.debt)})
    explainer = Explainer(model.fit(rows, (rows.debt % 10 > 7) * 1), rows)
    rules = None if exact else explainer.extract()
    assert explainer.contrast({"debt": 0}, rules).changes == {"debt": (0, 8)}


@pytest.mark.parametrize(
    ("rows", "model"),
    [
        (RNG.normal(size=(50, 30)), lambda rows: rows[:, 0] > 0),
        (
            [" ".join(f"w{k + i}" for k in range(200)) for i in (0, 1)],
            lambda x: ["w0" in t for t in x],
        ),
    ],
)
def test_a_slow_model_is_not_asked_past_the_timeout(rows, model, monkeypatch):
    clock = [0]

    def slow(batch):
        clock[0] += len(batch)
        return model(batch)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    explainer = Explainer(slow, rows)
    started, found = clock[0], explainer.contrast(rows[0], timeout=100)
    assert clock[0] - started <= 105 and found.timed_out and "time ran out" in str(found)
    found = explainer.contrast(rows[0], timeout=None)
    assert found and not found.timed_out and found.rule is not None
