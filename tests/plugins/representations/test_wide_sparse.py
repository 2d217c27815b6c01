"""Rows far too wide to be made dense."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer


@pytest.fixture(
    scope="module", params=[DecisionTreeClassifier(random_state=0), LogisticRegression(C=100)]
)
def trained(request):
    """Over the limit on cells for a dense copy, so that any step that makes one is refused."""
    rng = np.random.default_rng(0)
    rows, words = np.repeat(np.arange(8000), 8), rng.integers(2, 26_000, 64_000)
    words[::40], words[1::56] = 0, 1
    X = sparse.csr_matrix((rng.uniform(0.5, 1, 64_000), (rows, words)), (8000, 26_000))
    first, second = X[:, :2].toarray().T > 0
    model = request.param.fit(X, first & ~second)
    return Explainer(model, X), model, X


def test_rules_for_the_whole_model(trained):
    explainer, model, X = trained
    for rules in explainer.extract(passes=1), explainer.summarize(2, made_up_rows=500):
        assert (rules.predict(X) == model.predict(X)).all()
        assert {c.feature for c in rules[0].conditions} <= {"x0", "x1"}
        is_screened = any("the search used the 4,194" in note for note in rules.notes)
        assert is_screened == isinstance(model, LogisticRegression)


def test_answers_for_one_row(trained):
    explainer, model, X = trained
    for extractor in "fidex", "robust":
        rule = explainer.explain(X[5], extractor)
        assert {c.feature for c in rule.conditions} == {"x0", "x1"} and rule.fidelity == 1
    assert explainer.reasons(X[5]).feature.iloc[0] == "x0"
    contrast = explainer.contrast(X[5])
    assert sparse.issparse(contrast.row) and not model.predict(contrast.row)[0]
    assert len(contrast.changes) == 1
    assert explainer.check(rule, probes=200).n_probes == 200
