"""Contrasts for models that can only be asked."""

import re
import time

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex import Bands, DataError, Explainer, OptionError, Threshold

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


@pytest.mark.parametrize("pair", [[0, 200], np.array([100, 200]), [80, 20]])
def test_two_numbers_are_a_range_or_a_set_but_no_list(pair):
    with pytest.raises(OptionError, match="may be a range or two values"):
        LENDER.contrast(REFUSED.iloc[0], limits={"income": pair})
    found = LENDER.contrast(REFUSED.iloc[0], changeable="income", limits={"income": {0, 200}})
    assert found.changes["income"][1] == 200 and "Free to change: 'income'" in str(found)


@pytest.mark.parametrize(
    "options",
    [
        {"margin": -1},
        {"margin": 0.1},  # the model gives no scores
        {"costs": {"age": 0}},
        {"costs": ["age"]},
        {"changeable": ["age"], "fixed": ["age"]},
    ],
)
def test_bad_wishes_are_refused(options):
    with pytest.raises(OptionError):
        LENDER.contrast(X.iloc[0], **options)


def test_two_cheap_changes_beat_a_dear_one():
    lender = Explainer(lambda rows: (rows.age > 60) | (rows.income > 50) & (rows.debt < 3), X)
    row = {"age": 20, "income": 10.0, "debt": 9, "job": "a"}
    assert list(lender.contrast(row, costs={"age": 1.9}).changes) == ["age"]
    assert set(lender.contrast(row, costs={"age": 2.1}).changes) == {"income", "debt"}


@pytest.mark.parametrize("edge", ["own", "threshold", "moved", "bands"])
def test_the_margin_is_measured_from_the_threshold_and_the_scores_are_shown(edge):
    rows = X[["income", "debt"]]
    model = LogisticRegression().fit(rows, granted(X))
    asked, level = {
        "own": (model, 0.5),
        "threshold": (Threshold(model, 0.3), 0.3),
        "moved": (FixedThresholdClassifier(model, threshold=0.7).fit(rows, granted(X)), 0.7),
        "bands": (Bands(model, [0.4, 0.9]), 0.4),
    }[edge]
    row = pd.DataFrame({"income": [20.0], "debt": [2]})
    found = Explainer(asked, rows).contrast(row, changeable=["income"], margin=0.1)
    tried = pd.concat([row, found.row, found.row - [0.1, 0]])
    before, after, nearer = model.predict_proba(tried)[:, 1]
    assert nearer < level + 0.1 <= after
    assert (found.score, found.new_score) == pytest.approx((before, after))
    assert f"probability of True from {before:.2%} to {after:.2%}" in str(found)


def test_a_probability_that_is_not_certain_does_not_print_so():
    rows = pd.DataFrame({"flag": [0, 1] * 10})
    model = LogisticRegression().fit(rows, rows.flag)
    model.coef_, model.intercept_ = np.array([[24.0]]), np.array([-12.0])
    found = Explainer(model, rows).contrast([0])
    assert 0 < found.score < 1e-5 and "from 0.01% to 99.99%" in str(found)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("model", [LogisticRegression(), XGBClassifier(n_estimators=20, n_jobs=1)])
def test_advice_is_short_works_as_printed_and_its_rule_leaves_the_row_out(model, dtype):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(rng.normal(50, 20, (212, 3)), columns=list("abc")).astype(dtype)
    model.fit(rows[12:], rows[12:].sum(axis=1) + rng.normal(0, 25, 200) > 150)
    explainer = Explainer(model, rows[12:])
    for i in range(12):
        found = explainer.contrast(row := rows.iloc[[i]])
        typed = dict(re.findall(r"(\w): \S+ -> (\S+)", str(found)))
        assert all(len(text.partition(".")[2]) <= 2 for text in typed.values())
        assert model.predict(row.assign(**typed).astype(dtype)) != model.predict(row)
        assert {name: new for name, (_, new) in found.changes.items()} == pytest.approx(
            {name: float(text) for name, text in typed.items()}, rel=0, abs=0
        )
        assert found.rule.covers(found.row) and not found.rule.covers(row)
        assert not len(row.query(found.rule.premise.replace("AND", "and")))


@pytest.mark.parametrize("by_type", [True, False])
def test_a_direction_follows_the_order_of_categories(by_type):
    levels = ["low", "medium", "high"]
    rows = pd.DataFrame({"grade": levels * 20})
    rows = rows.astype(pd.CategoricalDtype(levels, ordered=True)) if by_type else rows
    encoder = OrdinalEncoder(categories="auto" if by_type else [levels])
    model = make_pipeline(make_column_transformer((encoder, ["grade"])), DecisionTreeClassifier())
    explainer = Explainer(model.fit(rows, rows.grade == "medium"), rows)
    for direction, end in ("increase", "high"), ("decrease", "low"):
        found = explainer.contrast({"grade": "medium"}, limits={"grade": direction})
        assert found.changes == {"grade": ("medium", end)}
        assert not explainer.contrast({"grade": end}, limits={"grade": direction})


def test_zero_is_not_advised_where_it_stands_for_a_gap():
    rows = pd.DataFrame({"debt": X.debt, "flag": X.age % 2})
    model = LGBMClassifier(n_estimators=9, zero_as_missing=True, n_jobs=1, verbose=-1)
    explainer = Explainer(model.fit(rows, ~rows.debt.between(1, 7) | (rows.flag == 0)), rows)
    assert explainer.contrast([1, 1], fixed="flag").changes == {"debt": (1, 8)}
    assert explainer.contrast([1, 1], fixed="debt").changes == {"flag": (1, 0)}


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


def test_a_text_gets_as_many_words_as_it_needs_and_no_more():
    needed, rng = {"win", "free", "cash"}, np.random.default_rng(0)
    words = [*sorted(needed), "see", "you", "at", "home", "soon"]
    texts = [" ".join(rng.choice(words, 5, replace=False)) for _ in range(200)]

    def spam(batch):
        share = np.array([len(needed & set(text.split())) for text in batch]) / 5
        return np.c_[1 - share, share]

    found = Explainer(spam, texts).contrast("see you soon")
    assert found.new_label == 1 and len(found.changes) == 3
    assert set(found.row[0].split()) == {"see", "you", "soon", *needed}
