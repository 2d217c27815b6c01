"""Proofs against a MILP, their domains, and the models that get none."""

import itertools
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
from catboost import CatBoostClassifier
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fidex_core import (
    Condition,
    Explainer,
    FidexWarning,
    ModelError,
    OptionError,
    Predictor,
    Rule,
    RuleSet,
    adapt,
)
from fidex_core.capabilities import TreeEnsemble
from fidex_plugins.questions import Threshold

pytestmark = pytest.mark.filterwarnings("ignore:The model gives one class")

JOBS = ["a", "b", "c"]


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


def explained(X, y):
    return Explainer(DecisionTreeClassifier(random_state=0).fit(X, y), X)


def test_numbers_are_whole_only_by_their_type_or_on_request():
    X = pd.DataFrame({"age": [16, 17, 18, 19] * 4})
    minors = Rule([Condition("age", high=np.nextafter(18, 0))], False)
    typed, untyped = explained(X, X.age > 17), explained(X * 1.0, X.age > 17)
    assert "whole numbers in 'age'" in typed.prove(minors).domain and typed.prove(minors)
    for proof in untyped.prove(minors), typed.prove(minors, whole=False):
        assert 17.5 < proof.counterexample.age.item() < 18
        assert "Only inputs with a fraction break it. It is proved with whole=True" in str(proof)
    assert untyped.prove(minors, whole=True) and untyped.prove(minors, whole=["age"])
    assert not typed.prove(minors, whole=[])


def test_a_gap_is_possible_wherever_the_model_takes_one():
    X = pd.DataFrame({"age": [12, 12, 30, 12], "income": [1.5, 9, 9, np.nan]})
    model = DecisionTreeClassifier(random_state=0).fit(X, [0, 0, 1, 1])
    if not model.predict(X)[-1]:
        pytest.skip("this scikit-learn does not split on gaps alone")
    explainer, minors = Explainer(model, X.dropna()), Rule([Condition("age", high=17)], 0)
    proof = explainer.prove(minors)
    assert proof.counterexample.income.isna().all() and "with gaps=False" in str(proof)
    assert "no missing values" in explainer.prove(minors, gaps=False).domain
    assert explainer.prove(minors, gaps=False) and explainer.prove(minors, gaps=["age"])
    # A rule that plain rows break too is refuted by one of those.
    wider = explainer.prove(Rule([Condition("age", high=25)], 0))
    assert wider.counterexample.notna().all().all() and "Only" not in str(wider)


def test_ranges_narrow_the_domain_and_are_stated():
    X = pd.DataFrame({"x": [0, 1, 2, 3, 10] * 4})
    explainer, rule = explained(X, X.x.isin([2, 3])), Rule([Condition("x", low=1)], True)
    assert not explainer.prove(rule)
    assert "proved for every input" in str(proof := explainer.prove(rule, ranges={"x": (0, 6)}))
    assert "'x' from 0 to 6" in str(proof)
    assert explainer.prove(rule, ranges={"x": (0, 7)}).counterexample.x.item() == 7
    for bad in {"ranges": {"x": (3, 1)}}, {"whole": "x"}, {"dummies": ["x"]}:
        with pytest.raises(OptionError):
            explainer.prove(rule, **bad)


def test_a_typed_bound_takes_in_what_float32_stores_for_it():
    X = pd.DataFrame({"rate": [0.05, 0.09, 0.1, 0.2] * 4}, dtype=np.float32)
    explainer = explained(X, X.rate > 0.095)
    proof = explainer.prove(Rule([Condition("rate", 0.095, 0.1)], True), ranges={"rate": (0.1, 1)})
    assert proof and "float32 values in 'rate'" in proof.domain
    # A counterexample keeps clear of that value, if another will do.
    rule = Rule([Condition("rate", high=0.1)], False)
    beyond = Explainer(DecisionTreeClassifier().fit(X, X.rate > 0.095), X[X.rate > 0.15])
    assert rule.covers(beyond.prove(rule).counterexample).all()


@pytest.mark.parametrize("dtype", [float, bool])
def test_dummy_columns_are_one_choice_where_the_user_says_so(dtype):
    X = pd.get_dummies(pd.DataFrame({"job": JOBS * 20}), dtype=dtype)
    explainer = explained(X, X.job_b)
    on = {"categories": [True]} if dtype is bool else {"low": 0.5}
    rule = Rule([Condition("job_a", **on)], False)
    assert "dummies=True" in str(explainer.prove(rule))
    for dummies in True, ["job"], [list(X)]:
        proof = explainer.prove(rule, dummies=dummies)
        assert proof and "at most one of the dummy columns" in proof.domain
    assert explainer.explain(X.iloc[0], "proved", dummies=True).support == 40
    assert explainer.reasons(X[1:2]).iloc[0].tolist()[1:3] == ["job", "b"]
    found = explainer.contrast(X.iloc[0], limits={"job": ["b"]})
    assert found.changes == {"job_a": (1, 0), "job_b": (0, 1)} and found.proved
    # Unless the user names the group, job_b alone would do.
    assert not explainer.contrast(X.iloc[0]).proved
    assert explainer.contrast(X.iloc[0], limits={"job_a": [False, True]})
    for limits in {"job": ["c"]}, {"job_b": [False]}:
        assert not explainer.contrast(X.iloc[0], limits=limits)


def test_codes_that_only_lightgbm_knows_are_in_the_domain():
    X = pd.DataFrame({"job": [1, 2, 3] * 40})
    model = lightgbm.LGBMClassifier(n_estimators=5, learning_rate=1, verbose=-1)
    model.fit(X, X.job == 3, categorical_feature=["job"])
    assert Explainer(model, X[X.job < 3]).prove(Rule([], False)).counterexample.job.item() == 3


def test_a_category_that_catboost_does_not_name_leaves_a_rule_open():
    X = pd.DataFrame({"job": JOBS * 20})
    model = CatBoostClassifier(5, 1, 1, one_hot_max_size=3, verbose=0, allow_writing_files=False)
    explainer = Explainer(model.fit(X, (X.job == "c") * 1, cat_features=["job"]), X[X.job != "c"])
    assert "does not name it" in str(explainer.prove(Rule([], 0)))
    assert explainer.prove(Rule([], 0), ranges={"job": ["a", "b"]})
    assert not explainer.contrast(X[:1]).proved


def test_a_rule_that_says_nothing_of_the_model_is_not_proved():
    X = pd.DataFrame({"age": [16, 17, 18, 19] * 4, "new": [True, False] * 8})
    explainer = explained(X, X.age > 17)
    young, younger = (Rule([Condition("age", high=age)], False) for age in (17, 15))
    assert explainer.prove(young, ranges={"age": (18, 99)}).status == "empty"
    proofs = explainer.prove(replace(explainer.score([young, younger]), vote="first"))
    assert [proof.status for proof in proofs] == ["proved", "empty"] and not proofs
    assert "age <= 17" in proofs[1].domain and not explainer.prove([])
    mistyped = Rule([*young.conditions, Condition("new", categories=[True, "Yes"])], False)
    with pytest.warns(FidexWarning):
        assert explainer.prove(mistyped).status == "unknown"


def test_a_tie_that_depends_on_the_batch_is_not_proved():
    X = np.random.default_rng(0).normal(size=(60, 1)).astype(np.float32)
    model = RandomForestClassifier(10, random_state=0).fit(X, np.arange(60) % 2)
    grid = np.linspace(-2, 2, 2000, dtype=np.float32)[:, None]
    explainer = Explainer(skl2onnx.to_onnx(model, X[:1], options={"zipmap": False}), X)
    row = grid[model.predict_proba(grid)[:, 1] == 0.5][0]
    rules = [Rule([Condition("x0", np.nextafter(row[0], -9), row[0])], label) for label in (0, 1)]
    assert {proof.status for proof in explainer.prove(rules)} == {"refuted", "unknown"}
    assert explainer.explain(row, "proved").status == "unknown"


class OwnPipeline(Pipeline):
    def predict(self, X):
        return super().predict(X) * (X[:, 0] < 1e6)


class OwnTree(DecisionTreeClassifier):
    def _validate_X_predict(self, X, check_input):
        return super()._validate_X_predict(X % 1e6, check_input)


class OwnSelector(VarianceThreshold):
    def transform(self, X):
        return super().transform(X % 1e6)


@pytest.mark.parametrize(
    "model",
    [
        OwnPipeline([("tree", DecisionTreeClassifier())]),
        make_pipeline(VarianceThreshold(), BaggingClassifier(OwnTree(), 2)),
        make_pipeline(OwnSelector(), DecisionTreeClassifier()),
    ],
    ids=["pipeline", "member", "step"],
)
def test_a_part_that_answers_in_its_own_way_gets_no_proof(model):
    X = np.arange(40.0)[:, None]
    explainer = Explainer(FrozenEstimator(model.fit(X, (X[:, 0] > 20) * 1)), X)
    with pytest.raises(ModelError, match=r"of its own|OwnSelector"):
        explainer.prove(Rule([Condition("x0", low=30)], 1))


class OwnThreshold(Threshold):
    def predict_and_score(self, rows):
        return super().predict_and_score(rows)


def test_a_question_that_answers_in_its_own_way_gets_no_proof(larger):
    model, _, X = larger
    with pytest.raises(ModelError, match="OwnThreshold has answers of its own"):
        Explainer(OwnThreshold(model, 0.3), X).prove(Rule([], 1))


class Misread(Predictor, TreeEnsemble):
    """Right about the reference rows, whatever `fault` does to its trees."""

    classes = (0, 1)

    def __init__(self, model, fault):
        self.inner, self.fault = adapt(model), fault

    def predict(self, rows):
        return self.inner.predict(rows)

    def trees(self, rows):
        trees = self.inner.trees(rows)
        return replace(trees, **self.fault(trees))


@pytest.mark.parametrize(
    "fault",
    [
        lambda trees: {"cut": np.nextafter(trees.cut, 99)},
        lambda trees: {"missing_left": ~trees.missing_left},
        lambda trees: {"missing_left": ~trees.missing_left, "refuses_missing": [0]},
    ],
    ids=["cuts", "gaps", "gaps said to be refused"],
)
def test_misread_trees_give_no_proof_and_no_proved_contrast(fault):
    X = np.arange(40.0)[:, None]
    explainer = Explainer(Misread(DecisionTreeClassifier().fit(X, (X[:, 0] > 20) * 1), fault), X)
    with pytest.raises(ModelError, match="another answer than it does for a row with 'x0'"):
        explainer.prove(Rule([Condition("x0", low=30)], 1))
    with pytest.warns(FidexWarning, match="ask the model instead"):
        found = explainer.contrast_rows(X[:1])
    assert found.found.all() and not found.proved.any()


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
    with pytest.raises(ModelError, match="has no sum of trees or of linear terms"):
        Explainer(GaussianNB().fit(X, X[:, 0] > 0), X).prove(Rule([], True))
