"""Summaries and robust rules follow what the model reads, not what goes with it."""

import numpy as np
import pandas as pd
import pytest

from fidex_core import Explainer, OptionError


def applicants(seed, count=1500):
    """`badge` is a copy of what the model reads in `pay`, and `job` is spread over dummies."""
    rng = np.random.default_rng(seed)
    pay = rng.uniform(0, 100, count).round()
    return pd.DataFrame(
        {
            "pay": pay,
            "badge": np.where(pay > 60, "gold", "plain"),
            "debt": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(0, 10, count).round(1)),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, count), "D"),
        }
    ).join(pd.get_dummies(pd.Series(rng.choice(list("abc"), count)), prefix="job"))


def decide(X):
    assert (X.filter(like="job_").sum(axis=1) == 1).all()
    grants = ((X.pay > 60) & ~X.debt.isna()) | (X.job_b & (X.since > "2022-01-01"))
    return np.where((X.pay < 10) & (X.debt > 8.5), "fraud", np.where(grants, "grant", "refuse"))


X, HELD_OUT = applicants(0), applicants(1)
EXPLAINER = Explainer(decide, X)


def cited(rules):
    return {condition.feature for rule in rules for condition in rule.conditions}


def test_a_summary_finds_the_models_logic_and_its_rare_class():
    summary = EXPLAINER.summarize()
    assert np.mean(summary.predict(HELD_OUT) == decide(HELD_OUT)) > 0.99
    assert len(summary) <= 5 and "fraud" in {rule.label for rule in summary}
    assert "badge" not in cited(summary) and "set aside" in str(summary)
    assert sum(entry.rows for entry in summary.decided) == len(X)
    assert summary == Explainer(decide, X, n_jobs=1).summarize()


def test_a_summary_keeps_to_its_limits():
    summary = EXPLAINER.summarize(2, max_length=1, exclude_features=["pay"])
    assert len(summary) <= 2 and all(len(rule.conditions) == 1 for rule in summary)
    assert "pay" not in cited(summary)
    for find in EXPLAINER.summarize, EXPLAINER.extract:
        assert {rule.label for rule in find(classes=["fraud"])} == {"fraud"}
    with pytest.raises(OptionError, match="max_rules"):
        EXPLAINER.summarize(0)


def test_a_long_rule_set_points_to_the_summary():
    rows = np.random.default_rng(0).normal(size=(1500, 6))
    assert "summarize()" in Explainer(lambda X: X.sum(axis=1) > 0, rows).extract().notes[-1]


def test_a_robust_rules_bound_holds_on_rows_moved_into_it():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 4))
    rows[:, 3] = rows[:, 0] + rng.normal(scale=0.1, size=600)

    def model(X):
        return X[:, 0] + X[:, 1] / 2 + X[:, 3] / 50 > 0

    for row, rule in zip(
        rows, Explainer(model, rows).explain_rows(rows[:6], "robust"), strict=False
    ):
        moved = rows[rng.integers(600, size=5000)]
        for c in rule.conditions:
            j = int(c.feature[1:])
            failing = (moved[:, j] <= c.low) | (moved[:, j] > c.high)
            fitting = rows[(rows[:, j] > c.low) & (rows[:, j] <= c.high), j]
            moved[failing, j] = rng.choice(fitting, failing.sum())
        assert np.mean(model(moved) == rule.label) >= rule.details["lower_bound"] - 0.01 >= 0.94
        assert rule.covers(row)[0] and "95% confidence" in str(rule)


def test_a_cap_on_model_calls_is_kept_and_named():
    asked = []
    explainer = Explainer(lambda rows: asked.append(len(rows)) or decide(rows), X)
    explainer.explain(X.iloc[0])
    asked.clear()
    rule = explainer.explain(X.iloc[0], "robust", max_model_calls=200)
    assert sum(asked) <= 200 and "max_model_calls=200" in str(rule)
