import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from fidex import OptionError, RuleSurrogate

QUICK = {"made_up_rows": 0}
X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=list("abc"))
Y = np.where((X.a > 0.8) | (X.b > 0.8), "high", "low")


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    check_estimator(RuleSurrogate(tree, options=QUICK))


def test_probabilities_are_the_models_answers_among_the_rows_that_a_rule_decides():
    model = LogisticRegression().fit(X, (X.a + X.b).round())
    surrogate = RuleSurrogate(model, 3, options=QUICK).fit(X)
    assert (surrogate.predict(X) == surrogate.rules_.predict(X)).all()
    said = pd.get_dummies(model.predict(X)).groupby(surrogate.rules_.deciding(X)).transform("mean")
    np.testing.assert_allclose(surrogate.predict_proba(X), said)


def test_a_fitted_model_is_neither_refitted_nor_changed_by_a_grid_search():
    tree = DecisionTreeClassifier(random_state=0).fit(X, Y)
    nodes, surrogate = tree.tree_, RuleSurrogate(tree, options=QUICK)
    search = GridSearchCV(make_pipeline(surrogate), {"rulesurrogate__max_rules": [1, 3]}, cv=2)
    best = search.fit(X, Y).best_estimator_[0]
    assert best.max_rules == 3 and best.model_ is tree and tree.tree_ is nodes
    with pytest.raises(OptionError, match="never changed"):
        clone(surrogate).set_params(model__max_depth=1)


def test_an_unfitted_model_is_tuned_and_trained_as_a_copy():
    tree = DecisionTreeClassifier(random_state=0)
    search = GridSearchCV(RuleSurrogate(tree, options=QUICK), {"model__max_depth": [1, 2]}, cv=2)
    assert search.fit(X, Y).best_params_ == {"model__max_depth": 2}
    assert not hasattr(tree, "tree_") and tree.max_depth is None


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (make_pipeline(SimpleImputer(), DecisionTreeClassifier()), X.assign(c=X.c[9:])),
        (make_pipeline(CountVectorizer(), LogisticRegression()), [f"so {word}" for word in Y]),
        (lambda rows: np.where(rows.kind == "high", "high", "low"), X.assign(kind=Y)),
    ],
)
def test_it_takes_what_the_model_takes(model, rows):
    assert RuleSurrogate(model, options=QUICK).fit(rows, Y).score(rows, Y) > 0.95
