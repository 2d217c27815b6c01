import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble, model_selection, multiclass
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex_core import ModelError, adapt
from tests.plugins.models.tabular.oracle import assert_exact, hyperplanes, labels, numbers, people

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
SCALED = make_pipeline(StandardScaler(), TREE)
XGBOOST = XGBClassifier(n_estimators=3, max_depth=2)
PAIR = [("tree", SCALED), ("xgboost", XGBOOST)]
WRAPPERS = {
    "search": model_selection.GridSearchCV(TREE, {"max_depth": [2, 3]}, cv=2),
    "calibration": CalibratedClassifierCV(SCALED, cv=2),
    "fixed threshold": model_selection.FixedThresholdClassifier(XGBOOST, threshold=0.7),
    "tuned threshold": model_selection.TunedThresholdClassifierCV(TREE, cv=2, thresholds=5),
    "voting": ensemble.VotingClassifier([*PAIR, ("none", "drop")], voting="soft"),
    "stacking": ensemble.StackingClassifier(PAIR, cv=2),
    "bagging": ensemble.BaggingClassifier(XGBOOST, 2, max_features=2, random_state=0),
    "adaboost": ensemble.AdaBoostClassifier(
        ensemble.RandomForestClassifier(2, max_depth=2, random_state=0),
        n_estimators=2,
        random_state=0,
    ),
    "one against the rest": multiclass.OneVsRestClassifier(TREE),
    "elimination": RFE(TREE, n_features_to_select=2),
    "self-training": SelfTrainingClassifier(TREE),
    "in a pipeline": make_pipeline(StandardScaler(), CalibratedClassifierCV(TREE, cv=2)),
}


@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
@pytest.mark.parametrize("name", WRAPPERS)
def test_cuts_are_the_members_and_labels_are_the_wrappers(name):
    X, y = numbers()
    model = WRAPPERS[name].fit(X, y)
    assert_exact(model, X, live=0.6)
    assert labels(model, X) == model.predict(X).tolist()


@pytest.mark.parametrize("kind", [multiclass.OneVsOneClassifier, multiclass.OutputCodeClassifier])
def test_multiclass_wrappers_without_probabilities(kind):
    X, y = numbers(3)
    model = kind(TREE)
    if kind is multiclass.OutputCodeClassifier:
        # So many codes that some give every class the same bit, and get a constant for a model.
        model.set_params(code_size=4, random_state=0)
    assert_exact(model.fit(X, y), X, model.predict, live=0.3)


def test_a_moved_threshold_moves_the_labels():
    X, y = numbers()
    inner = FrozenEstimator(XGBClassifier(n_estimators=3).fit(X, y))
    model = model_selection.FixedThresholdClassifier(inner, threshold=0.75).fit(X, y)
    assert labels(model, X) == model.predict(X).tolist() != inner.predict(X).tolist()
    assert_exact(model, X)


def test_one_member_without_cuts_is_named():
    X, y = numbers()
    model = ensemble.VotingClassifier([("tree", TREE), ("bayes", GaussianNB())]).fit(X, y)
    found = hyperplanes(model, X)
    assert not found.own
    assert "GaussianNB" in found.notes[0]
    assert set(hyperplanes(model.estimators_[0], X).cuts[0]) < set(found.cuts[0])


def test_a_stack_that_sees_raw_columns_does_not_claim_its_cuts():
    X, y = numbers()
    model = ensemble.StackingClassifier([("tree", TREE)], GaussianNB(), passthrough=True, cv=2)
    assert not hyperplanes(model.fit(X, y), X).own


def test_a_search_over_a_pipeline_knows_its_categories():
    X, y = people()
    first = make_column_transformer((OneHotEncoder(), ["zone"]), (StandardScaler(), ["age"]))
    model = model_selection.GridSearchCV(make_pipeline(first, TREE), {}, cv=2).fit(X, y)
    assert adapt(model).inputs.categories == {3: [3, 10, 70]}
    assert assert_exact(model, X).ignored == {1, 2, 4, 5}


def test_a_search_over_a_booster_takes_text_for_categories():
    text, y = people()
    X = text.astype({"job": "category"})
    inner = LGBMClassifier(n_estimators=4, min_data_per_group=5, verbose=-1, n_jobs=1)
    model = model_selection.GridSearchCV(inner, {}, cv=2).fit(X, y)
    np.testing.assert_array_equal(labels(model, text), model.predict(X))


def test_a_search_that_kept_no_model():
    model = model_selection.GridSearchCV(TREE, {}, cv=2, refit=False).fit(*numbers())
    with pytest.raises(ModelError, match="refit=False"):
        adapt(model)
