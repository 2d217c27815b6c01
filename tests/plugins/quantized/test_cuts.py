"""A prediction never changes between two neighbouring cuts."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fidex_core import Explainer
from fidex_plugins.models.dimlp import DIMLPClassifier, DIMLPEnsemble
from fidex_plugins.models.qsvm import QSVMClassifier

FRAME, y = load_iris(return_X_y=True, as_frame=True)
X = FRAME.to_numpy()
MODELS = {
    "dimlp": DIMLPClassifier(max_epochs=50, random_state=0),
    "ensemble": DIMLPEnsemble((4,), n_estimators=3, max_epochs=50, n_steps=9, random_state=0),
    "rbf": QSVMClassifier(),
    "linear": QSVMClassifier("linear", step_range=(-2, 3)),
}
FRONTS = {"bare": (), "scaled": (StandardScaler(),), "chain": (SimpleImputer(), MinMaxScaler())}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize("front", FRONTS.values(), ids=FRONTS)
def test_scores_step_at_every_cut_and_nowhere_between(model, front):
    fitted = clone(make_pipeline(*front, model) if front else model).fit(X, y)
    answer = getattr(fitted, "predict_proba", None) or fitted.decision_function
    hyperplanes = Explainer(fitted, X).reference.hyperplanes()
    assert hyperplanes.own
    for j, cuts in enumerate(hyperplanes.cuts):
        assert len(cuts) >= 27
        firsts, lasts = np.r_[-1e12, np.nextafter(cuts, np.inf)], np.r_[cuts, 1e12]
        at_first, between, at_last = (
            answer(np.where(np.arange(4) == j, values[:, None], X[70]))
            for values in (firsts, firsts / 2 + lasts / 2, lasts)
        )
        np.testing.assert_array_equal(at_first, at_last)
        np.testing.assert_array_equal(at_first, between)
        assert (at_last[:-1] != at_first[1:]).any(axis=1).all()


@each_model
def test_an_answer_depends_on_neither_the_batch_nor_the_input_type(model):
    fitted = clone(model).fit(X, y)
    answer = getattr(fitted, "predict_proba", None) or fitted.decision_function
    narrow = np.asfortranarray(X[::10], dtype=np.float32)
    one_by_one = [answer([row])[0] for row in narrow.astype(np.float64)]
    np.testing.assert_array_equal(answer(narrow), one_by_one)


@each_model
@pytest.mark.filterwarnings("error")
def test_rules_are_in_raw_units_and_at_the_models_cuts(model):
    frame = FRAME.assign(constant=1.0)
    fitted = clone(model).fit(frame, y)
    rules = Explainer(fitted, frame[frame.columns[::-1]]).extract()
    np.testing.assert_array_equal(rules.predict(frame), fitted.predict(frame))
    cuts = dict(zip(frame, fitted.cuts(), strict=True))
    for rule in rules:
        for condition in rule.conditions:
            bounds = {condition.low, condition.high} - {None, -np.inf, np.inf}
            assert bounds
            assert bounds <= set(cuts[condition.feature])


def test_boolean_and_categorical_columns_reach_the_model_as_their_values():
    frame = FRAME.assign(flag=y > 0, size=(100 - 30 * y).astype("category"))
    model = QSVMClassifier().fit(frame, y)
    reference = Explainer(model, frame).reference
    np.testing.assert_array_equal(reference.labels, model.predict(frame))
    assert [len(cuts) for cuts in reference.hyperplanes().cuts] == [50] * 4 + [0, 0]
    assert not reference.hyperplanes().ignored
