"""Models that are fed wrongly or answer strangely are noticed, whatever their adapter."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fidex_core import (
    AdapterSpec,
    Explainer,
    FidexWarning,
    Hyperplanes,
    HyperplaneSource,
    Predictor,
    register,
)
from tests.user_code import own_registry

X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])


class Stump:
    def predict(self, rows):
        return (rows["a"] > 0.5).astype(int)


class Adapter(Predictor, HyperplaneSource):
    classes = (0, 1)

    def __init__(self, model, flip=0, cuts=([0.5], []), ignored=()):
        self.model, self.flip, self.planes = model, flip, Hyperplanes(cuts, ignored=ignored)

    def predict(self, rows):
        return self.model.predict(rows.native()) ^ self.flip

    def hyperplanes(self, rows):
        return self.planes


def test_a_sound_model_raises_no_doubt():
    with warnings.catch_warnings(action="error"):
        rules = Explainer(Adapter(Stump()), X).extract()
    assert (rules.cuts, len(rules)) == ("model", 2)


def test_inverted_labels_are_noticed_and_every_result_says_so():
    with own_registry(), pytest.warns(FidexWarning, match="differ from those of Stump.predict"):
        register(AdapterSpec("bad", lambda model: Adapter(model, 1), model_classes=[Stump]))
        explainer = Explainer(Stump(), X)
    rules = explainer.extract()
    assert "labels differ" in str(rules) and "labels differ" in str(explainer.evaluate(rules))


@pytest.mark.parametrize(
    "model",
    [
        lambda rows, rng=np.random.default_rng(0): rows["a"] > rng.random(len(rows)),  # noqa: B008
        lambda rows: rows["a"] > rows["a"].mean(),
        lambda rows: np.arange(len(rows)) % 2,
    ],
    ids=["random", "batch", "order"],
)
def test_answers_that_vary(model):
    with pytest.warns(FidexWarning, match="answers vary"):
        Explainer(model, X)


@pytest.mark.parametrize("planes", [{"cuts": ([0.8], [])}, {"ignored": [0]}])
def test_cuts_that_do_not_explain_the_answers_are_not_called_the_models(planes):
    with pytest.warns(FidexWarning, match="cuts do not explain"):
        assert Explainer(Adapter(Stump(), **planes), X).extract().cuts == "data"


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), LogisticRegression()])
def test_one_class_for_every_row_names_the_column_in_other_units(model):
    model.fit(X, X["a"] + X["b"] / 4 > 0.6)
    with pytest.warns(FidexWarning, match="one class.*Suspect columns are 'a':"):
        Explainer(model, X.assign(a=X["a"] * 1000 + 100))
