"""Proofs against brute force over every cell of small models, and against a MILP on larger ones."""

import itertools
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Condition, Explainer, ModelError, OptionError, Rule, RuleSet

JOBS = ["a", "b", "c"]
# Every cell that a model of these rows can tell apart.
EVERYTHING = pd.DataFrame(
    itertools.product(range(-1, 8), [*range(-1, 6), np.nan], JOBS, range(-1, 3)),
    columns=["age", "debt", "job", "flag"],
).astype({"job": "category"})


def encoded(last):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    front = make_column_transformer((OneHotEncoder(), ["job"]), remainder=numbers)
    return make_pipeline(front, last)


MODELS = {
    "tree": lambda: encoded(DecisionTreeClassifier(max_depth=5, random_state=0)),
    "forest with ties": lambda: encoded(RandomForestClassifier(4, random_state=0)),
    "boosting": lambda: encoded(GradientBoostingClassifier(n_estimators=15, random_state=0)),
    "histograms": lambda: HistGradientBoostingClassifier(max_iter=12, min_samples_leaf=5),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=12, min_child_samples=5, verbose=-1),
}


@pytest.fixture(scope="module", params=list(itertools.product(MODELS, [2, 3])), ids=str)
def world(request):
    """An explainer, and the model's answer in every cell."""
    name, n_classes = request.param
    rng = np.random.default_rng(0)
    inner = EVERYTHING.query("0 <= age < 7 and not debt < 0 and not debt > 4 and 0 <= flag < 2")
    X = inner.sample(200, replace=True, random_state=0).reset_index(drop=True)
    score = X.age - X.debt.fillna(4) + 2 * (X.job == "b") + X.flag + rng.normal(size=len(X))
    model = MODELS[name]().fit(X, pd.qcut(score, n_classes, labels=False))
    return Explainer(model, X), model.predict(EVERYTHING)


def random_rule(rng, said):
    row = EVERYTHING.iloc[i := rng.integers(len(EVERYTHING))]
    conditions = [
        Condition("age", row.age - rng.choice([0.5, 1, 2, 9]), row.age + rng.choice([0, 1.5, 9])),
        Condition.is_missing("debt")
        if np.isnan(row.debt)
        else Condition(
            "debt", row.debt - rng.integers(1, 4), row.debt + 1, missing=rng.random() < 0.3
        ),
        Condition("job", categories={row.job, rng.choice(JOBS)}),
        Condition("flag", row.flag - 1, row.flag),
    ]
    return Rule([c for c in conditions if rng.random() < 0.85], said[i])


def test_verdicts_equal_brute_force(world):
    explainer, said = world
    rng, seen = np.random.default_rng(1), set()
    for rule in (random_rule(rng, said) for _ in range(25)):
        proof = explainer.prove(rule)
        holds = (said[proof.rule.covers(EVERYTHING)] == rule.label).all()
        assert proof.status == proof.rule.status == ("proved" if holds else "refuted")
        seen.add(proof.status)
        if not holds:
            assert proof.rule.covers(proof.counterexample).all()
            assert (
                explainer.predictor.predict(explainer.reference.rows.conform(proof.counterexample))[
                    0
                ]
                == proof.counterexample_label
                != rule.label
            )
    assert seen == {"proved", "refuted"}


def test_an_earlier_rule_of_a_list_shields_a_later_one(world):
    explainer, said = world
    rng = np.random.default_rng(2)
    rules = explainer.score(
        replace(explainer.score([random_rule(rng, said) for _ in range(12)]), vote="first")
    )
    deciding = rules.deciding(EVERYTHING)
    expected = [(said[deciding == k] == rule.label).all() for k, rule in enumerate(rules)]
    assert list(map(bool, explainer.prove(rules))) == expected


def test_proved_rules_cover_their_rows_and_hold_everywhere(world):
    explainer, said = world
    rows = explainer.reference.rows.native()[:5]
    for i, rule in enumerate(explainer.explain_rows(rows, "proved")):
        assert rule.status == "proved" and rule.covers(rows)[i]
        assert (said[rule.covers(EVERYTHING)] == rule.label).all()
        for k in range(len(rule.conditions)):
            shorter = Rule(rule.conditions[:k] + rule.conditions[k + 1 :], rule.label)
            assert not explainer.prove(shorter)


def test_contrasts_have_the_fewest_changes_within_the_limits(world):
    explainer, said = world
    limits = {"age": "increase", "debt": (1, 3), "job": ["a", "b"]}
    for i in range(0, len(EVERYTHING), 97):
        row = EVERYTHING.iloc[[i]]
        same = EVERYTHING.astype(str).fillna("nan") == row.astype(str).fillna("nan").iloc[0]
        fits = (EVERYTHING.age >= row.age.item()) & same.flag & (said != said[i])
        fits &= (same.debt | EVERYTHING.debt.between(1, 3)) & (same.job | (EVERYTHING.job != "c"))
        found = explainer.contrast(row, fixed=["flag"], limits=limits, n=3)
        assert found.proved and bool(found) == fits.any()
        ways = [set(way.changes) for way in found]
        assert not any(one <= other for one, other in itertools.permutations(ways, 2))
        if found:
            assert len(found.changes) == (~same[fits]).sum(axis=1).min()
            assert all(len(way.row.merge(EVERYTHING[fits])) == 1 for way in found)


def narrowest_margin(model, rule):
    """By a MILP: one leaf of each tree, and one switch for each cut that agrees with them."""
    trees = [stage[0].tree_ for stage in model.estimators_]
    cuts = sorted(
        {
            (j, t)
            for tree in trees
            for j, t in zip(tree.feature, tree.threshold, strict=True)
            if j >= 0
        }
    )
    leaves = [
        (k, node) for k, tree in enumerate(trees) for node in np.flatnonzero(tree.feature < 0)
    ]
    place = {key: i for i, key in enumerate([*(("cut", *c) for c in cuts), *leaves])}
    unit, rows = np.eye(len(place)), []

    def under(k, node):
        tree = trees[k]
        if tree.feature[node] < 0:
            return unit[place[k, node]]
        left, right = under(k, tree.children_left[node]), under(k, tree.children_right[node])
        switch = unit[place["cut", tree.feature[node], tree.threshold[node]]]
        rows.extend([(left - switch, -1, 0), (right + switch, 0, 1)])
        return left + right

    rows += [(under(k, 0), 1, 1) for k in range(len(trees))]
    rows += [
        (unit[i] - unit[i + 1], -1, 0) for i in range(len(cuts) - 1) if cuts[i][0] == cuts[i + 1][0]
    ]
    low, high = np.zeros(len(place)), np.ones(len(place))
    for c, (i, (j, t)) in itertools.product(rule.conditions, enumerate(cuts)):
        if c.feature == f"x{j}":
            low[i], high[i] = t >= c.high, t > c.low
    sign = 1 if rule.label else -1
    values = [0] * len(cuts) + [model.learning_rate * trees[k].value[n, 0, 0] for k, n in leaves]
    constraints = LinearConstraint(*map(np.array, zip(*rows, strict=True)))
    best = milp(
        sign * np.array(values), constraints=constraints, integrality=1, bounds=Bounds(low, high)
    )
    return best.fun + sign * model._raw_predict_init(np.zeros((1, 6)))[0, 0]


@pytest.fixture(scope="module")
def larger():
    X = np.random.default_rng(0).normal(size=(600, 6))
    y = (X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] / 2 > 0) * 1
    model = GradientBoostingClassifier(n_estimators=40, random_state=0).fit(X, y)
    return model, Explainer(model, X), X


def test_verdicts_and_bounds_equal_a_milp(larger):
    model, explainer, X = larger
    verdicts = []
    for row, width in zip(X, np.linspace(0.1, 1.2, 10), strict=False):
        box = [Condition(f"x{j}", row[j] - width, row[j] + width) for j in range(4)]
        rule = Rule(box, model.predict([row])[0])
        margin, hasty = narrowest_margin(model, rule), explainer.prove(rule, timeout=0)
        verdicts.append(explainer.prove(rule).status)
        assert verdicts[-1] == ("proved" if margin > 0 else "refuted")
        assert hasty.status in (verdicts[-1], "unknown")
    assert set(verdicts) == {"proved", "refuted"}


def test_a_proof_that_runs_out_of_time_gives_its_bounds():
    X = np.random.default_rng(0).normal(size=(3000, 20))
    model = RandomForestClassifier(60, random_state=0).fit(X, X[:, :8].sum(axis=1) > 0)
    rules = [Rule([Condition(f"x{j}", low=k / 8) for j in range(8)], True) for k in range(10)]
    proofs = Explainer(model, X).prove(rules, timeout=0)
    unknown = [proof for proof in proofs if proof.status == "unknown"]
    assert unknown and all(p.bounds[0] <= 0 < p.bounds[1] and "ran out" in str(p) for p in unknown)


def test_the_domain_is_stated_and_can_be_changed():
    X = pd.DataFrame({"x": [0.0, 1, 2, 3, 10] * 4})
    explainer = Explainer(DecisionTreeClassifier().fit(X, X.x.isin([2, 3])), X)
    rule = Rule([Condition("x", 1, 5)], True)
    assert (
        explainer.prove(rule) and "whole numbers in 'x'; no missing" in explainer.prove(rule).domain
    )
    assert 1 < explainer.prove(rule, whole=False).counterexample.x.item() <= 1.5
    wide = Rule([Condition("x", low=1)], True)
    assert not explainer.prove(wide) and explainer.prove(wide, ranges={"x": (0, 6)})
    assert explainer.prove(wide, ranges={"x": (0, 7)}).counterexample.x.item() == 7
    with pytest.raises(OptionError, match="low, high"):
        explainer.prove(rule, ranges={"x": (3, 1)})


@pytest.mark.parametrize("dtype", [float, bool])
def test_dummy_columns_are_one_choice(dtype):
    X = pd.get_dummies(pd.DataFrame({"job": JOBS * 20}), dtype=dtype)
    explainer = Explainer(RandomForestClassifier(9, random_state=0).fit(X, X.job_b), X)
    rule = explainer.explain(X.iloc[0], "proved")
    assert explainer.prove(rule) and rule.support == 40
    assert explainer.reasons(X[1:2]).iloc[0].tolist()[1:3] == ["job", "b"]
    found = explainer.contrast(X.iloc[0], limits={"job": ["b"]})
    assert found.changes == {"job_a": (1, 0), "job_b": (0, 1)}
    assert not explainer.contrast(X.iloc[0], limits={"job": ["c"]})


def test_verdicts_are_saved_and_exported(larger, tmp_path):
    explainer = larger[1]
    proofs = explainer.prove(
        [Rule([Condition("x0", low=0)], 1), explainer.explain(larger[2][0], "proved")]
    )
    proofs.rules.save(tmp_path / "rules.json")
    loaded = RuleSet.load(tmp_path / "rules.json")
    assert [rule.status for rule in loaded] == ["refuted", "proved"] and proofs.status == "refuted"
    assert all(
        "Counterexample" in text for text in (loaded.to_csv(), loaded.to_html(), str(loaded))
    )


def test_a_model_that_is_no_sum_of_trees_is_refused(larger):
    X = larger[2]
    with pytest.raises(ModelError, match="sum of trees"):
        Explainer(LogisticRegression().fit(X, X[:, 0] > 0), X).prove(Rule([], True))
