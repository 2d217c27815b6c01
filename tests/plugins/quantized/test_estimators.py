"""The models as scikit-learn classifiers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fidex_core import DataError, Explainer, ModelError, OptionError
from fidex_plugins.models.dimlp import DIMLPClassifier, DIMLPEnsemble
from fidex_plugins.models.qsvm import QSVMClassifier

X, y = load_iris(return_X_y=True)
MODELS = [
    DIMLPClassifier(max_epochs=40, random_state=0),
    DIMLPEnsemble((5,), n_estimators=3, max_epochs=40, random_state=0),
    QSVMClassifier(),
    QSVMClassifier("linear", C=10),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=["dimlp", "ensemble", "rbf", "linear"])


@pytest.mark.filterwarnings("ignore::fidex_core.FidexWarning")
@parametrize_with_checks(MODELS[:3])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_model
def test_in_a_pipeline_under_grid_search_and_cross_validation(model):
    pipeline = make_pipeline(MinMaxScaler(), model)
    steps = f"{pipeline.steps[-1][0]}__n_steps"
    search = GridSearchCV(pipeline, {steps: [1, 50]}, cv=3).fit(X, y)
    assert search.best_params_ == {steps: 50}
    assert cross_val_score(model, X, y, cv=3).mean() > 0.9


@each_model
def test_a_constant_column_has_no_cuts_and_no_say(model):
    rows = np.c_[X, np.full(len(X), 0.1)]
    fitted = clone(model).fit(rows, y)
    assert [len(cuts) > 0 for cuts in fitted.cuts()] == [True] * 4 + [False]
    answer = getattr(fitted, "predict_proba", None) or fitted.decision_function
    np.testing.assert_array_equal(answer(np.c_[X, np.full(len(X), -1e308)]), answer(rows))
    assert fitted.score(rows, y) > 0.9
    assert len(set(clone(model).fit(np.ones_like(X), y).predict(X))) == 1


@each_model
@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.where(X == 5.1, np.nan, X), y, "NaN"),
        (pd.DataFrame({"colour": ["red"] * len(y)}), y, "encode text"),
        (pd.DataFrame({"n": y, "day": pd.date_range("2020", periods=len(y))}), y, "dates"),
        (X, np.zeros(len(y), int), "only one class, 0"),
        (X, X[:, 0], "continuous"),
        (X * 1e300, y, "too large"),
    ],
)
def test_bad_data_is_named(model, rows, labels, message):
    with pytest.raises(DataError, match=message):
        clone(model).fit(rows, labels)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (DIMLPClassifier, "hidden_layer_sizes", (4, 0)),
        (DIMLPClassifier, "hidden_layer_sizes", None),
        (DIMLPClassifier, "learning_rate", 0),
        (DIMLPClassifier, "momentum", 1),
        (DIMLPClassifier, "flat_spot", np.nan),
        (DIMLPClassifier, "max_epochs", 2.5),
        (DIMLPClassifier, "patience", 0),
        (DIMLPClassifier, "validation_fraction", 1),
        (DIMLPClassifier, "random_state", -1),
        (DIMLPEnsemble, "n_estimators", 0),
        (DIMLPEnsemble, "n_jobs", 0),
        (QSVMClassifier, "kernel", "poly"),
        (QSVMClassifier, "C", -1),
        (QSVMClassifier, "gamma", "auto"),
        (QSVMClassifier, "n_steps", 0),
        (QSVMClassifier, "step_range", 5),
    ],
)
def test_a_bad_option_is_named(kind, option, value):
    with pytest.raises(OptionError, match=option):
        kind(**{option: value}).fit(X, y)


def test_an_unfitted_model_is_refused():
    with pytest.raises(ModelError, match="not fitted"):
        Explainer(QSVMClassifier(), X)
