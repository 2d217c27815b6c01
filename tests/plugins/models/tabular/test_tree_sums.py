"""Each library's trees add up to its own answers, on and beside each cut."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_matrix
from sklearn import ensemble as e
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from fidex_core import Explainer, ModelError
from fidex_plugins.capabilities import TreeEnsemble
from tests.plugins.models.tabular.oracle import assert_sums, bound_trees, numbers, people

SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
XGB = {**SMALL, "n_jobs": 1}
LGBM = {**XGB, "min_child_samples": 8, "min_data_per_group": 5, "verbose": -1}
HISTOGRAM = {"max_iter": 4, "min_samples_leaf": 9}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=3, random_state=0),
        e.RandomForestClassifier(**SMALL),
        e.ExtraTreesClassifier(4, random_state=0),
        e.BaggingClassifier(n_estimators=4, max_samples=4, max_features=3, random_state=0),
        e.AdaBoostClassifier(n_estimators=4, random_state=0),
        e.GradientBoostingClassifier(**SMALL),
        e.HistGradientBoostingClassifier(**HISTOGRAM),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learn_classifiers(model, n_classes):
    refuses_gaps = isinstance(model, e.AdaBoostClassifier | e.GradientBoostingClassifier)
    X, y = numbers(n_classes, gaps=not refuses_gaps)
    margin = model.decision_function if "Gradient" in type(model).__name__ else None
    trees = assert_sums(model.fit(X, np.array(["c", "a", "b"])[y]), X, margin)
    assert bool(trees.refuses_missing) == refuses_gaps
    assert (trees.link is not None) == (n_classes == 2)


def test_tied_votes_are_exact():
    X, y = numbers()
    model = e.RandomForestClassifier(6, random_state=0).fit(X, y)
    assert (model.predict_proba(X) == 0.5).any()
    assert assert_sums(model, X).rounding == 0


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=3),
        e.RandomForestRegressor(**SMALL),
        e.ExtraTreesRegressor(**SMALL),
        e.GradientBoostingRegressor(loss="huber", **SMALL),
        e.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM),
        XGBRegressor(**XGB),
        XGBRegressor(objective="reg:gamma", **XGB),
        XGBRegressor(objective="reg:logistic", **XGB),
        XGBRegressor(objective="reg:absoluteerror", **XGB),
        LGBMRegressor(reg_sqrt=True, **LGBM),
        LGBMRegressor(objective="tweedie", **LGBM),
        LGBMRegressor(objective="cross_entropy_lambda", **LGBM),
        LGBMRegressor(boosting_type="rf", subsample=0.7, subsample_freq=1, **LGBM),
    ],
    ids=lambda model: type(model).__name__,
)
def test_regressors(model):
    X, y = numbers(5)
    predictor, rows, _ = bound_trees(model.fit(X, (y + 1) / 6), X)
    np.testing.assert_array_equal(predictor.raw_output(rows), model.predict(X))
    assert not assert_sums(model, X).outcomes
    with pytest.raises(ModelError, match="regressor"):
        Explainer(model, X).extract()


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (2, {"missing": 1}),
        (2, {"tree_method": "exact", "gamma": 3}),
        (2, {"booster": "dart", "rate_drop": 0.5}),
        (2, {"objective": "binary:logitraw"}),
        (2, {"objective": "binary:hinge"}),
        (3, {"num_parallel_tree": 2, "subsample": 0.7}),
        (3, {"objective": "multi:softmax"}),
        (3, {"multi_strategy": "multi_output_tree"}),
    ],
)
def test_xgboost(n_classes, options):
    X, y = numbers(n_classes, gaps=True)
    model = XGBClassifier(**XGB, **options).fit(X[y.argsort()][20:], np.sort(y)[20:])
    margin = partial(model.predict, output_margin=True)
    assert_sums(model, X, margin)
    assert_sums(model.get_booster(), X, margin, missing=model.missing)


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"sigmoid": 2.5}),
        (2, {"zero_as_missing": True}),
        (2, {"use_missing": False}),
        (2, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        (2, {"objective": "multiclass", "num_class": 2}),
        (3, {"boosting_type": "dart"}),
        (3, {"objective": "multiclassova"}),
    ],
)
def test_lightgbm(n_classes, options):
    X, y = numbers(n_classes, gaps=True)
    model = LGBMClassifier(**LGBM, **options).fit(X, y)
    margin = None if "num_class" in options else partial(model.predict, raw_score=True)
    assert_sums(model, X, margin)
    assert_sums(model.booster_, X, margin)


@pytest.mark.parametrize(
    "model",
    [
        e.HistGradientBoostingClassifier(**HISTOGRAM),
        XGBClassifier(enable_categorical=True, **XGB),
        XGBClassifier(enable_categorical=True, max_cat_to_onehot=1, **XGB),
        LGBMClassifier(**LGBM),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("ordered", [False, True])
def test_categories_booleans_and_a_category_that_the_model_lacks(model, ordered):
    text, y = people()
    jobs = pd.CategoricalDtype(["smith", "clerk", "pilot", "nurse"], ordered)
    model.fit(text.astype({"job": jobs, "zone": "category"}), y == "yes")
    trees = assert_sums(model, text.replace("clerk", "dancer"))
    assert {3, 4} <= set(trees.feature[trees.category_set >= 0])


def test_none_as_a_category_of_its_own():
    X = pd.DataFrame({"job": pd.Series(["clerk", None, "pilot"] * 20, dtype=object)})
    model = e.HistGradientBoostingClassifier(categorical_features=["job"], **HISTOGRAM)
    assert_sums(model.fit(X, X.job.isna()), X, model.decision_function)


def test_categoricals_that_a_forest_reads_as_numbers():
    X, y = people()
    X = X.drop(columns="job").astype({"zone": pd.CategoricalDtype([70, 3, 10])})
    assert_sums(e.RandomForestClassifier(**SMALL).fit(X, y), X)


@pytest.mark.parametrize(
    "model", [e.RandomForestClassifier(**SMALL), XGBClassifier(**XGB), LGBMClassifier(**LGBM)]
)
def test_sparse_rows(model):
    X, y = numbers()
    X = csr_matrix(X * (np.random.default_rng(0).random(X.shape) < 0.6))
    assert_sums(model.fit(X, y), X)


class Cautious(DecisionTreeClassifier):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.9).astype(int)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (e.GradientBoostingClassifier(init=LogisticRegression(), **SMALL), "LogisticRegression"),
        (XGBClassifier(booster="gblinear", n_estimators=3), "linear booster"),
        (LGBMClassifier(linear_tree=True, **LGBM), "linear leaves"),
        (Cautious(max_depth=2), "predict method of its own"),
    ],
)
def test_a_model_that_is_no_plain_sum_says_why(model, cause):
    X, y = numbers()
    reference = Explainer(model.fit(X[:, [0, 3]], y), X[:, [0, 3]]).reference
    assert len(reference.hyperplanes().cuts[1])
    with pytest.raises(ModelError, match=cause):
        reference.capability(TreeEnsemble)
