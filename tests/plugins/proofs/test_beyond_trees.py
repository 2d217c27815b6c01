"""Linear, calibrated and dense models, on numbers that no list of inputs could hold."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fidex import (
    Bands,
    BinnedMLPClassifier,
    Condition,
    Explainer,
    Invariant,
    ModelError,
    Monotone,
    Rule,
    Threshold,
)

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
y = (2 * X.a - X.b + rng.normal(size=200) > 0) * 1


def above(low):
    return Rule([Condition("a", low=low)], 1)


def test_a_line_is_proved_right_up_to_its_boundary():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    at_0, at_1 = model.decision_function(pd.DataFrame({"a": [0, 1], "b": 1.5}))
    edge, explainer = at_0 / (at_0 - at_1), Explainer(model, X)
    proofs = explainer.prove([above(edge + 1e-6), above(edge - 1e-6)], ranges={"b": (None, 1.5)})
    assert [proof.status for proof in proofs] == ["proved", "refuted"]
    assert model.predict(explainer.prove(above(10)).counterexample)[0] == 0


@pytest.mark.filterwarnings("ignore:The model gives one class")
def test_a_faint_slope_is_refuted_by_a_pair_that_is_made_for_it():
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = np.array([[2, -1e-4]]), np.array([-10.0])
    explainer, claim = Explainer(model, X), Monotone("b", towards=1)
    for ranges in {"b": (0, 1)}, {"b": (0, 1), "a": (-9, 5.00001)}:
        proof = explainer.prove(claim, ranges=ranges)
        pair = proof.counterexample
        assert proof.affected == 0 and model.predict(pair).tolist() == [1, 0]
        assert 0 <= pair.b[0] < pair.b[1] <= 1 and pair.a[0] == pair.a[1]
    assert explainer.prove(claim, ranges={"b": (0, 1), "a": (-9, 4.99999)})


def test_rows_are_affected_by_values_in_the_range_given_or_else_in_theirs():
    model = LogisticRegression().fit(X, y)
    for ranges, ends in ({}, (X.b.min(), X.b.max())), ({"b": (-9, 9)}, (-9, 9)):
        low, high = (model.predict(X.assign(b=end)) for end in ends)
        proof = Explainer(model, X).prove(Invariant("b"), ranges=ranges)
        assert proof.affected == (low != high).sum() < len(X) + bool(ranges)


def test_a_limit_takes_a_contrast_beyond_the_rows():
    explainer = Explainer(LogisticRegression().fit(X, y), X)
    found = explainer.contrast({"a": -9, "b": 0}, fixed="b", limits={"a": (5, None)})
    assert found.changes == {"a": (-9, 5)}


def test_folds_that_fall_are_decided_where_no_row_shows_it():
    inner = GradientBoostingClassifier(n_estimators=5, max_depth=2, random_state=0)
    model = CalibratedClassifierCV(inner, cv=2).fit(X, y)
    explainer, claim = Explainer(model, X[X.a > 1.5]), Monotone("b", towards=1)
    proof = explainer.prove(claim)
    assert proof.affected == 0 and model.predict(proof.counterexample).tolist() == [1, 0]
    assert explainer.prove(claim, ranges={"a": (1.5, None)})


def test_a_calibration_is_proved_at_its_own_threshold():
    inner = GradientBoostingClassifier(n_estimators=10, max_depth=1).fit(X[["a"]], y)
    rarely = y * (rng.random(200) < 0.3)
    calibrated = CalibratedClassifierCV(FrozenEstimator(inner)).fit(X[["a"]], rarely)
    statuses = [
        Explainer(Threshold(model, 0.6), X[["a"]]).prove(above(1)).status
        for model in (inner, calibrated)
    ]
    assert statuses == ["proved", "refuted"]


def test_certificates_are_proved_for_rows_of_single_floats():
    pytest.importorskip("torch")
    rows = X.astype("float32")
    model = BinnedMLPClassifier(cuts=[(-1.0, 0.25), (0.0,)], random_state=0).fit(rows, y)
    explainer = Explainer(model, rows, n_jobs=1)
    certified = [rule for rule in explainer.extract("oas") if rule.status == "certified"]
    assert certified and explainer.prove(certified).status == "proved"


def test_a_ranker_in_a_pipeline_has_bands():
    model = make_pipeline(StandardScaler(), xgboost.XGBRanker(n_estimators=3, n_jobs=1))
    model.fit(X, y, xgbranker__group=[100, 100])
    assert Explainer(Bands(model, [50.0]), X).prove(Rule([], "up to 50")).status == "proved"


def test_a_hard_vote_is_refused_with_no_advice_to_prove_a_member():
    vote = VotingClassifier([(name, LogisticRegression()) for name in "abc"]).fit(X, y)
    with pytest.raises(ModelError, match=r"makes answers of its own .* those may differ\.$"):
        Explainer(vote, X).prove(above(0))


def test_a_vote_with_a_negative_weight_is_refused():
    members = [(name, LogisticRegression()) for name in "ab"]
    vote = VotingClassifier(members, voting="soft", weights=[2, -1]).fit(X, y)
    with pytest.raises(ModelError, match="negative weight"):
        Explainer(vote, X).prove(above(0))


@pytest.mark.parametrize("has_folds", [False, True])
def test_a_contrast_along_curves_is_the_smallest_of_all_round_values(has_folds):
    rows = (X * 2).round(2)
    model = (
        CalibratedClassifierCV(LogisticRegression(), cv=2) if has_folds else LogisticRegression()
    )
    explainer = Explainer(model.fit(rows, y), rows)
    limits = {"a": (-4, -0.5), "b": (-2, 4)}
    steps = (np.arange(100 * low, 100 * high + 1) / 100 for low, high in limits.values())
    grid = pd.MultiIndex.from_product(list(steps), names=list(rows)).to_frame(index=False)
    grid = grid[model.predict_proba(grid)[:, 1] >= 0.55]

    def size(new, old):
        ranks = {name: rows[name].rank().sub(0.5).groupby(rows[name]).first() for name in rows}
        at = [{n: np.interp(each[n], r.index, r) for n, r in ranks.items()} for each in (new, old)]
        return sum(abs(at[0][name] - at[1][name]) for name in rows)

    for row in {"a": -3.0, "b": 3.0}, {"a": -1.9, "b": 0.7}:
        found = explainer.contrast(row, limits=limits, margin=0.05)
        assert found.proved and len(found.changes) == 2 and "smaller ones" in str(found)
        # Within a fifth of a row, which is what nearness beyond the rows may count for.
        assert size(found.row, row)[0] == pytest.approx(size(grid, row).min(), abs=0.2)
