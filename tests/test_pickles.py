"""Our estimators as a release fitted them on Iris and pickled them, with their answers for every
fifth row, and two of its rule sets."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from fidex_core import Explainer

PICKLES = Path(__file__).parent / "samples" / "pickles"
ANSWERS = json.loads((PICKLES / "answers.json").read_text())
X, y = load_iris(return_X_y=True, as_frame=True)


def unpickled(name):
    return pickle.loads((PICKLES / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("name", ["binned", "dimlp", "dimlp_ensemble", "qsvm"])
def test_a_pickled_estimator_gives_its_old_answers(name):
    model, old = unpickled(name), ANSWERS[name]
    assert model.predict(X[::5]).tolist() == old["labels"]
    if "scores" in old:
        np.testing.assert_allclose(model.predict_proba(X[::5]), old["scores"], atol=1e-6)
    assert clone(model).get_params() == model.get_params()
    assert Explainer(model, X).extract().predict(X[::5]).tolist() == old["labels"]


def test_pickled_rules_that_have_answered_before_answer_again():
    # For a vote and for a list: IF petal length < 2.5 THEN 0, IF petal width > 1.75 THEN 2, else 1.
    expected = np.select([X.iloc[:, 2] < 2.5, X.iloc[:, 3] > 1.75], [0, 2], 1)
    for rules in unpickled("rules"):
        assert (rules.predict(X) == expected).all() and "petal width" in str(rules)


def test_a_pickled_staircase_layer_gives_its_old_outputs():
    torch = pytest.importorskip("torch")
    outputs = unpickled("staircase_layer")(torch.tensor(X[::5].to_numpy("float32")))
    np.testing.assert_allclose(outputs, ANSWERS["staircase_layer"]["outputs"], atol=1e-5)
