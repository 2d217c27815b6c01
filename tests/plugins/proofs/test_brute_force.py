"""Every kind of claim, on small models of every library, against all inputs of a small domain.

A new model joins `MODELS`, and a new claim is one more test that takes a `world`.
"""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from sklearn import ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fidex import Bands, Condition, Disagreement, Explainer, Invariant, Monotone, Rule, Threshold
from fidex_core.capabilities import TreeEnsemble

pytestmark = pytest.mark.filterwarnings("ignore")

JOBS = ["a", "b", "c"]
# `age` has an integer type. `debt` has not, though training sees only whole numbers there.
EVERYTHING = pd.DataFrame(
    itertools.product(range(-1, 6), [*np.arange(-1, 4.5, 0.25), np.nan], JOBS, [False, True]),
    columns=["age", "debt", "job", "flag"],
)


def typed(rows):
    return rows.astype({"job": pd.CategoricalDtype(JOBS)})


def coded(rows):
    return rows.assign(job=rows.job.map(JOBS.index))


def records(rows):
    return [{k: v for k, v in row.items() if v == v} for row in rows.to_dict("records")]


def front(job, numbers, last):
    numbers = make_pipeline(SimpleImputer(), numbers)
    steps = make_column_transformer(
        (job, ["job"]), (numbers, ["age", "debt"]), remainder="passthrough"
    )
    return make_pipeline(steps, last)


def one_hot(last, **options):
    encoder = preprocessing.OneHotEncoder(sparse_output=False, **options)
    return front(encoder, preprocessing.StandardScaler(), last)


def ordinal(last):
    return front(preprocessing.OrdinalEncoder(), preprocessing.PowerTransformer(), last)


def binned(last):
    bins = preprocessing.KBinsDiscretizer(4, encode="ordinal", strategy="uniform")
    return front(preprocessing.TargetEncoder(), bins, last)


def tree():
    return DecisionTreeClassifier(max_depth=5, random_state=0)


def forest(count=4):
    return ensemble.RandomForestClassifier(count, random_state=0)


def histograms(**options):
    return ensemble.HistGradientBoostingClassifier(
        max_iter=6, learning_rate=0.5, min_samples_leaf=5, **options
    )


def xgb(**options):
    return xgboost.XGBClassifier(
        n_estimators=6, max_depth=3, enable_categorical=True, n_jobs=1, **options
    )


def logistic():
    return linear_model.LogisticRegression()


def scorecard(last):
    bins = preprocessing.KBinsDiscretizer(4, strategy="uniform")
    return front(preprocessing.OneHotEncoder(), bins, last)


def calibrated(model, method, **options):
    return CalibratedClassifierCV(model, method=method, cv=2, **options)


def vote(*members):
    named = [(str(k), member) for k, member in enumerate(members)]
    return ensemble.VotingClassifier(named, voting="soft", weights=[2, 1])


def network():
    return MLPClassifier((3,), solver="lbfgs", max_iter=20, random_state=0)


def lgbm():
    sizes = {"min_child_samples": 5, "min_data_per_group": 5}
    return lightgbm.LGBMClassifier(n_estimators=6, learning_rate=0.5, n_jobs=1, verbose=-1, **sizes)


def cat(**options):
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return catboost.CatBoostClassifier(8, 0.5, 3, one_hot_max_size=3, **quiet, **options)


def fitted(model, form=lambda rows: rows, **options):
    """Makes what the Explainer gets, and the library's own answers for rows like `EVERYTHING`."""

    def make(X, y):
        model.fit(form(X), y, **options)
        return model, lambda rows: np.ravel(model.predict(form(rows)))

    return make


def in_onnx(X, y):
    model = one_hot(forest()).fit(X := X.astype({"age": "f4", "debt": "f4", "flag": "f4"}), y)
    graph = skl2onnx.to_onnx(model, X[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())

    def predict(rows):
        types = {name: object if name == "job" else "f4" for name in rows}
        return session.run(None, {n: rows[[n]].to_numpy(t) for n, t in types.items()})[0]

    return graph, predict


def at_a_threshold(model):
    def make(X, y):
        model.fit(X, y)
        return Threshold(model, 0.3), lambda rows: (model.predict_proba(rows)[:, 1] >= 0.3) * 1

    return make


def in_bands(model):
    def make(X, y):
        names = np.array(["up to 0.3", "0.3 to 0.7", "over 0.7"])
        bands = Bands(model.fit(X, y), [0.3, 0.7])
        return bands, lambda rows: names[np.searchsorted([0.3, 0.7], model.predict(rows))]

    return make


def boosted_number():
    return ensemble.GradientBoostingRegressor(n_estimators=8)


def averaged_logarithm():
    members = [("trees", boosted_number()), ("line", linear_model.Ridge())]
    return TransformedTargetRegressor(
        ensemble.VotingRegressor(members), func=np.log1p, inverse_func=np.expm1
    )


def two_models(X, y):
    old, new = histograms().fit(typed(X), y), ordinal(tree()).fit(X, y)

    def predict(rows):
        pairs = zip(old.predict(typed(rows)), new.predict(rows), strict=True)
        return np.array(["same" if a == b else f"{a} -> {b}" for a, b in pairs])

    return Disagreement(old, new), predict


# What makes the model, and its number of classes.
MODELS = {
    "forest with ties": (fitted(one_hot(forest(), drop="first")), 2),
    "boolean frames": (fitted(one_hot(tree(), dtype=bool).set_output(transform="pandas")), 3),
    "binned boosting": (fitted(binned(ensemble.GradientBoostingClassifier(n_estimators=8))), 3),
    "bagging": (fitted(ordinal(ensemble.BaggingClassifier(tree(), 3, max_features=3))), 2),
    "dicts": (fitted(make_pipeline(DictVectorizer(), tree()), records), 2),
    "histograms": (fitted(histograms(), typed), 3),
    "ordinal histograms": (fitted(ordinal(histograms(categorical_features=[0]))), 2),
    "xgboost": (fitted(xgb(), typed), 3),
    "searched xgboost": (fitted(GridSearchCV(one_hot(xgb()), {}, cv=2)), 2),
    "lightgbm": (fitted(lgbm(), typed), 3),
    "ordinal lightgbm": (fitted(ordinal(lgbm()), lgbmclassifier__categorical_feature=[0]), 2),
    "catboost": (fitted(cat(cat_features=["job"])), 2),
    "moved threshold": (fitted(FixedThresholdClassifier(one_hot(lgbm()), threshold=0.7)), 2),
    "onnx": (in_onnx, 2),
    "threshold": (at_a_threshold(one_hot(xgb())), 2),
    "bands": (in_bands(one_hot(boosted_number())), 2),
    "disagreement": (two_models, 2),
    "dart": (fitted(xgb(booster="dart", rate_drop=0.5), typed), 2),
    "scorecard": (at_a_threshold(scorecard(logistic())), 2),
    "logistic": (fitted(one_hot(logistic())), 3),
    "bands of a line": (in_bands(ordinal(linear_model.PoissonRegressor(alpha=0.01))), 2),
    "bands of an average": (in_bands(one_hot(averaged_logarithm())), 2),
    "one calibration": (at_a_threshold(calibrated(one_hot(xgb()), "isotonic", ensemble=False)), 2),
    "calibrated folds": (at_a_threshold(one_hot(calibrated(lgbm(), "sigmoid"))), 2),
    "isotonic folds": (fitted(one_hot(calibrated(forest(), "isotonic"))), 3),
    "temperature folds": (fitted(one_hot(calibrated(logistic(), "temperature"))), 2),
    "soft vote": (fitted(one_hot(vote(logistic(), histograms()))), 3),
    "network": (fitted(one_hot(network())), 3),
    "staircase network": (at_a_threshold(scorecard(network())), 2),
}


class World(NamedTuple):
    explainer: Explainer
    predict: Any
    said: np.ndarray
    rng: np.random.Generator
    # Whether the model lists its categories, so that every claim can be decided.
    is_listed: bool


@pytest.fixture(scope="module", params=MODELS)
def world(request):
    """The reference rows have no gap and no fraction, and lack a job and a value of the flag."""
    if request.param == "temperature folds":
        pytest.importorskip("sklearn", "1.8")
    make, n_classes = MODELS[request.param]
    rng = np.random.default_rng(list(MODELS).index(request.param))
    np.random.seed(0)
    usual = EVERYTHING.query("0 <= age < 5 and (debt in [0, 1, 2, 3] or debt != debt)")
    X = usual.sample(200, replace=True, random_state=rng).reset_index(drop=True)
    score = X.age - X.debt.fillna(4) + 2 * (X.job == "b") - 3 * (X.job == "c") + X.flag
    model, predict = make(X, pd.qcut(score + rng.normal(size=len(X)), n_classes, labels=False))
    rows = X[(X.job != "c") & ~X.flag].dropna()
    explainer = Explainer(model, records(rows) if request.param == "dicts" else rows, n_jobs=1)
    return World(explainer, predict, predict(EVERYTHING), rng, request.param != "catboost")


def random_rule(world):
    rng = world.rng
    row = EVERYTHING.iloc[i := rng.integers(len(EVERYTHING))]
    low, high = row.debt - rng.choice([0.25, 1, 3]), row.debt + rng.choice([0, 1])
    conditions = [
        Condition("age", row.age - rng.choice([0.5, 1, 2, 9]), row.age + rng.choice([0, 1.5, 9])),
        Condition.is_missing("debt")
        if np.isnan(row.debt)
        else Condition("debt", low, high, missing=rng.random() < 0.3),
        Condition("job", categories={row.job, rng.choice(JOBS)}),
        Condition("flag", categories={row.flag}),
    ]
    return Rule([c for c in conditions if rng.random() < 0.8], world.said[i])


def assert_is_right(world, proof, inside):
    """`inside` says which rows the verdict is about."""
    wrong = world.said[inside(EVERYTHING)] != proof.rule.label
    if proof.status == "refuted":
        row = pd.DataFrame(proof.counterexample).reindex(columns=EVERYTHING.columns)
        assert inside(row).all()
        assert world.predict(row)[0] == proof.counterexample_label != proof.rule.label
    elif proof.status == "unknown":
        assert not world.is_listed, proof.notes
    else:
        assert not wrong.any() and (proof.status == "proved" or not len(wrong))


def test_verdicts(world):
    rules = [random_rule(world) for _ in range(5)]
    for proof in world.explainer.prove(rules):
        assert_is_right(world, proof, proof.rule.covers)
        assert proof.status != "empty"
    for proof in world.explainer.prove(rules[:2], whole=True, gaps=False, ranges={"age": (1, 4)}):

        def inside(rows, rule=proof.rule):
            return rule.covers(rows) & (rows.debt % 1 == 0) & rows.age.between(1, 4)

        assert_is_right(world, proof, inside)


def test_verdicts_in_a_first_rule_list(world):
    rules = world.explainer.score([random_rule(world) for _ in range(3)])
    rules = world.explainer.score(replace(rules, vote="first"))
    for k, proof in enumerate(world.explainer.prove(rules)):
        assert_is_right(world, proof, lambda rows, k=k: rules.deciding(rows) == k)


def test_proved_rules_cover_their_rows_and_hold_everywhere(world):
    if not world.explainer.reference.predictor.capability(TreeEnsemble):
        pytest.skip("a bare network has OAS for this")
    rows = world.explainer.reference.rows.native()[:1]
    for i, rule in enumerate(world.explainer.explain_rows(rows, "proved")):
        assert rule.status == "proved" and rule.covers(rows)[i]
        assert (world.said[rule.covers(EVERYTHING)] == rule.label).all()
        assert world.explainer.prove(rule)


def test_contrasts_have_the_fewest_changes_within_the_limits(world):
    limits, cells = {"age": "increase", "debt": (1, 3), "job": ["a", "b"]}, EVERYTHING.fillna(99)
    for i in world.rng.choice(np.flatnonzero((cells.debt % 1 == 0) & (cells.job != "c")), 2):
        same = cells == cells.iloc[i]
        fits = (cells.age >= cells.age[i]) & (world.said != world.said[i])
        fits &= (same.debt | cells.debt.between(1, 3)) & (same.job | (cells.job != "c"))
        counts = (~same).sum(axis=1).where(fits, np.inf)
        row = EVERYTHING.iloc[[i]]
        found = world.explainer.contrast_rows(row, limits=limits).iloc[0]
        count = found.n_changes if found.found else np.inf
        # The way keeps to whole numbers, as the data does, but "fewest" is of fractions too.
        assert count == counts[cells.debt % 1 == 0].min()
        assert count == counts.min() or not found.proved
        assert found.proved or count > 1
        changed = row.assign(**{name: new for name, (_, new) in found.changes.items()})
        assert (world.predict(changed)[0] != world.said[i]) == found.found


@pytest.mark.parametrize("axis", range(4), ids=list(EVERYTHING))
def test_claims_about_one_feature(world, axis):
    name, rng = EVERYTHING.columns[axis], world.rng
    age, debt, towards = rng.integers(-1, 4), rng.integers(-1, 3), rng.choice(world.said)
    jobs = JOBS[rng.integers(2) :] if world.is_listed else JOBS[:2]
    ranges = {"age": (age, age + 2), "debt": (debt, debt + 2), "job": jobs}
    order = list(rng.permutation(jobs)) if name == "job" else None

    def inside(rows):
        is_far = (rows[["age", "debt"]] - [age + 1, debt + 1]).abs().gt(1).any(axis=1)
        return ~is_far & (rows.job.isin(jobs) | rows.job.isna())

    def breaks(claim, values, said):
        """Whether the answers (lines × `values` of the feature) go against the claim in a line."""
        if isinstance(claim, Invariant):
            return (said != said[:, :1]).any()
        ranks = (values.map(order.index) if order else values).to_numpy(float)
        is_lost = (said == towards)[:, :, None] & (said != towards)[:, None]
        return (is_lost & (ranks[:, None] < ranks)).any()

    others = list(EVERYTHING.columns.drop(name))
    rows = EVERYTHING[inside(EVERYTHING)].sort_values([*others, name])
    values = rows[name].drop_duplicates()
    claims = [Invariant(name), Monotone(name, towards, order)]
    for claim, proof in zip(claims, world.explainer.prove(claims, ranges=ranges), strict=True):
        if proof.status == "refuted":
            pair = pd.DataFrame(proof.counterexample).reindex(columns=EVERYTHING.columns)
            assert inside(pair).all() and len(pair[others].drop_duplicates()) == 1
            assert breaks(claim, pair[name], (said := world.predict(pair))[None])
            assert tuple(said) == proof.counterexample_label
        elif proof.status == "proved":
            assert not breaks(claim, values, world.said[rows.index].reshape(-1, len(values)))
        else:
            # ONNX settles a tied vote by the batch, and a network is searched in steps.
            may_tie = any(kind in world.explainer.predictor.name for kind in ("ONNX", "MLP"))
            is_tied = may_tie and "a tie" in proof.notes[0]
            assert proof.status == "unknown" and (is_tied or not world.is_listed), proof.notes


def test_contrasts_are_the_cheapest_that_keep_the_margin(world):
    reference, cells = world.explainer.reference, EVERYTHING.fillna(99)
    model, costs, margin = reference.predictor, {"age": 2.5, "debt": 1.5}, 0.15
    rows = reference.rows.conform(EVERYTHING)
    i = world.rng.choice(np.flatnonzero((cells.debt % 1 == 0) & (cells.job != "c")))
    if isinstance(model, Bands) or (len(reference.classes) == 2 and reference.scores is not None):
        number = model.raw_output(rows) if isinstance(model, Bands) else model.scores(rows)[:, 1]
        edges = np.r_[-np.inf, model.decision_edges or 0.5, np.inf]
        band = reference.predict(rows)[i]
        past = np.maximum(edges[band] - number, number - edges[band + 1])
    else:
        margin, past = 0, np.ones(len(cells))
    same = cells == cells.iloc[i]
    fits = (world.said != world.said[i]) & (past >= margin - 1e-9) & same.flag
    fits &= (same.debt | cells.debt.between(0, 3)) & (same.age | cells.age.between(0, 4))
    prices = (~same * [2.5, 1.5, 1, 1]).sum(axis=1).where(fits, np.inf)
    options = {"limits": {"age": (0, 4), "debt": (0, 3)}, "costs": costs, "margin": margin}
    found = world.explainer.contrast(
        EVERYTHING.iloc[[i]], changeable=["age", "debt", "job"], **options
    )
    price = sum(costs.get(name, 1) for name in found.changes) if found else np.inf
    assert price <= prices.min() or not found.proved
    if "smaller ones" in str(found):
        assert price <= prices[cells.debt % 1 == 0].min()
        for name, (old, new) in found.changes.items():
            if name in costs and old is not None:  # no whole step back will do
                back = {n: value for n, (_, value) in found.changes.items()}
                back = cells.iloc[[i]].assign(**back | {name: new - np.sign(new - old)})
                assert not fits[(cells == back.iloc[0]).all(axis=1)].any()
    if found and margin:
        assert abs(found.new_score - found.score) >= margin - 1e-6
