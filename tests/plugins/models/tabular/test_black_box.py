import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fidex_core import DataError, Explainer, ModelError, OptionError
from tests.plugins.models.tabular.oracle import hyperplanes, labels, numbers, people

X, Y = numbers(3)
TWO_OUTPUTS = np.column_stack([Y == 0, Y == 1]) * 1
TREE = DecisionTreeClassifier(max_depth=2)


def test_any_classifier_gets_data_cuts_and_says_so():
    model = SVC().fit(X, Y)
    explainer = Explainer(model, X)
    rules = explainer.extract()
    assert rules.cuts == "data"
    assert "not the model's own" in rules.notes[0]
    assert explainer.evaluate(rules).explained == 1
    assert labels(model, X) == model.predict(X).tolist()


def test_the_black_box_can_be_chosen_for_a_tree():
    assert not hyperplanes(DecisionTreeClassifier().fit(X, Y), X, adapter="black-box").own


def test_a_function_gets_the_users_own_kind_of_rows():
    frame, _ = people()

    def policy(rows):
        return np.where((rows["age"] > 41) & (rows["job"] == "nurse"), "call", "wait")

    assert labels(policy, frame) == policy(frame).tolist()
    assert Explainer(policy, frame).predictor.name == "policy"


def test_a_function_that_returns_scores():
    model = GaussianNB().fit(X, np.array(["a", "b", "c"])[Y])
    options = {"adapter_options": {"classes": ["a", "b", "c"]}}
    reference = Explainer(lambda rows: model.predict_proba(rows), X, **options).reference
    np.testing.assert_array_equal(reference.scores, model.predict_proba(X))
    assert labels(model.predict_proba, X) == model.predict(X).tolist()
    logits = Explainer(lambda rows: model.predict_log_proba(rows), X).reference
    assert logits.scores is None
    np.testing.assert_array_equal(logits.labels, reference.labels)


def test_a_label_that_no_reference_row_got_asks_for_the_list_of_classes():
    def size(rows):
        return np.where(rows[:, 0] > 100, "huge", "usual")

    with pytest.raises(ModelError, match="option `classes`"):
        Explainer(size, X).explain([101, 0, 0, 0])
    explainer = Explainer(size, X, adapter_options={"classes": ["usual", "huge"]})
    assert explainer.explain([101, 0, 0, 0]).label == "huge"
    with pytest.raises(OptionError, match="distinct"):
        Explainer(size, X, adapter_options={"classes": ["usual", "usual"]})


def test_a_pipeline_that_ends_in_a_detector_is_taken_as_a_function():
    model = make_pipeline(StandardScaler(), ensemble.IsolationForest(n_estimators=3)).fit(X)
    assert labels(model, X) == model.predict(X).tolist()


def test_naming_the_columns_of_an_array_model_does_not_warn():
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, Y)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="sklearn")
        assert hyperplanes(model, pd.DataFrame(X, columns=list("abcd"))).own


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: ensemble.RandomForestClassifier(), "RandomForestClassifier is not fitted"),
        (lambda: ensemble.HistGradientBoostingClassifier(), "not fitted"),
        (lambda: ensemble.BaggingClassifier(), "not fitted"),
        (lambda: LogisticRegression(), "not fitted"),
        (lambda: make_pipeline(StandardScaler(), TREE), "not fitted"),
        (lambda: GridSearchCV(TREE, {}), "not fitted"),
        (lambda: LinearRegression().fit(X, TWO_OUTPUTS), "several outputs"),
        (lambda: DecisionTreeClassifier().fit(X, TWO_OUTPUTS), "several outputs"),
        (lambda: MultiOutputClassifier(TREE).fit(X, TWO_OUTPUTS), "several outputs"),
        (lambda: OneVsRestClassifier(TREE).fit(X, TWO_OUTPUTS), "several outputs"),
        (lambda: StandardScaler().fit(X), "no predict method"),
        (lambda: make_pipeline(StandardScaler()).fit(X), "no predict method"),
        (lambda: None, "no predict method"),
        (lambda: X, "ndarray, which has no predict method"),
        (lambda: SVC, "is a class"),
        (lambda: lambda rows: rows[:, 0] * np.nan, "NaN"),
        (lambda: lambda rows: rows[:, :2] > 0, "several outputs"),
        (lambda: lambda rows: "yes", "one label a row"),
        (lambda: lambda rows: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_model_that_cannot_be_explained_is_told_why(model, cause):
    with pytest.raises(ModelError, match=cause):
        Explainer(model(), X)


def test_rows_that_do_not_fit_the_model():
    model = ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, Y)
    with pytest.raises(DataError, match="3 features, but the model takes 4"):
        Explainer(model, X[:, :3])
    with pytest.raises(ModelError, match="NaN"):
        Explainer(model, numbers(gaps=True)[0])
    with pytest.raises(DataError, match="should hold numbers"):
        Explainer(model, pd.DataFrame(X).assign(word="a").iloc[:, 1:])


@pytest.mark.parametrize("gap", [None, pd.NA, np.nan])
def test_a_function_that_leaves_a_label_missing_is_refused(gap):
    with pytest.raises(ModelError, match="missing value for some rows"):
        Explainer(lambda X: np.array(["a", gap], dtype=object), np.eye(2))


def test_a_function_of_words_is_no_regressor():
    with pytest.raises(ModelError, match=r"could not predict.*'high'"):
        Explainer(lambda rows: ["high"] * len(rows), X, adapter_options={"task": "regression"})
