import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.svm import SVC

from fidex_plugins.models.qsvm import QSVMClassifier
from fidex_plugins.models.staircase import Staircase


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize(
    "options", [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "rbf", "C": 5, "gamma": 0.3}]
)
def test_it_is_scikit_learns_svm_on_the_staircases_outputs(n_classes, options):
    X, y = make_classification(400, 6, n_informative=4, n_classes=n_classes, random_state=0)
    X, labels = X * [1, 10, 100, 1, 1, 1] + 7, np.array(list("edcba"))[y[:150]]
    quantized = Staircase()((X - X[:150].mean(axis=0)) / X[:150].std(axis=0))
    svc = SVC(break_ties=True, **options).fit(quantized[:150], labels)
    model = QSVMClassifier(**options).fit(X[:150], labels)
    np.testing.assert_array_equal(model.predict(X), svc.predict(quantized))
    np.testing.assert_allclose(
        model.decision_function(X), svc.decision_function(quantized), atol=1e-9
    )


def test_a_constant_column_changes_no_margin():
    X, y = make_classification(100, 5, random_state=0)
    padded = np.c_[X, np.full((100, 3), 4.2)]
    np.testing.assert_allclose(
        QSVMClassifier().fit(padded, y).decision_function(padded),
        QSVMClassifier().fit(X, y).decision_function(X),
        atol=1e-6,
    )
