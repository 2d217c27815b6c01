import subprocess
import sys

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from fidex_core import adapt
from tests.plugins.models.tabular.oracle import assert_exact, hyperplanes, labels, numbers, people

SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
SHALLOW = DecisionTreeClassifier(max_depth=3)
MODELS = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "extra tree": lambda: ExtraTreeClassifier(max_depth=4, random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(**SMALL),
    "extra trees": lambda: ensemble.ExtraTreesClassifier(**SMALL),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=9),
    "bagging": lambda: ensemble.BaggingClassifier(
        SHALLOW, 5, max_features=3, bootstrap_features=True, random_state=0
    ),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**SMALL),
    "adaboost": lambda: ensemble.AdaBoostClassifier(n_estimators=8, random_state=0),
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_cuts_agree_with_the_library_to_one_float(name, n_classes):
    X, y = numbers(n_classes, gaps=n_classes == 3 and name not in ("boosting", "adaboost"))
    model = MODELS[name]().fit(X, y)
    assert_exact(model, X)
    assert labels(model, X) == model.predict(X).tolist()


def test_the_cut_is_not_the_stored_threshold():
    X = np.array([[0.1], [0.2]])
    model = DecisionTreeClassifier().fit(X, [0, 1])
    (cut,) = hyperplanes(model, X).cuts[0]
    assert cut != model.tree_.threshold[0]
    assert model.predict([[cut], [np.nextafter(cut, 1)]]).tolist() == [0, 1]


def test_histogram_boosting_with_categories_among_numbers():
    X, y = people()
    X = X.astype({"job": "category", "zone": "category"})
    model = ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5).fit(X, y)
    found = assert_exact(model, X)
    assert not {1, 3} & found.ignored
    assert adapt(model).inputs.categories == {
        1: ["clerk", "nurse", "pilot", "smith"],
        3: [3, 10, 70],
    }
    assert labels(model, people()[0]) == model.predict(X).tolist()


def test_features_without_a_split_are_ignored():
    X, _ = numbers()
    model = DecisionTreeClassifier().fit(X, X[:, 2] > 1e7)
    assert hyperplanes(model, X).ignored == {0, 1, 3}


@pytest.mark.parametrize("name", ["tree", "forest", "histogram"])
def test_a_model_of_one_class_has_no_cuts(name):
    X, y = numbers(rows=12)
    model = MODELS[name]().fit(X, y if name == "histogram" else np.zeros(len(X)))
    assert hyperplanes(model, X).ignored == {0, 1, 2, 3}


def test_boosting_that_starts_from_another_model_does_not_claim_its_cuts():
    X, y = numbers()
    X = X[:, [0, 3]]
    model = ensemble.GradientBoostingClassifier(init=LogisticRegression(), **SMALL).fit(X, y)
    assert not hyperplanes(model, X).own


def test_explaining_a_forest_imports_no_other_model_library():
    program = """
import sys
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from fidex_core import Explainer

X, y = load_iris(return_X_y=True)
forest = RandomForestClassifier(3, random_state=0)
for model in (forest, make_pipeline(StandardScaler(), forest)):
    assert len(Explainer(model.fit(X, y), X).extract()) >= 3
print(sorted({"lightgbm", "onnx", "onnxruntime", "skops", "torch", "xgboost"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr
