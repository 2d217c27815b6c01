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
    ModelError,
    Predictor,
    adapt,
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


def test_inverted_labels_are_refused_until_an_adapter_is_named():
    with own_registry():
        register(AdapterSpec("bad", lambda model: Adapter(model, 1), model_classes=[Stump]))
        for given in Stump(), adapt(Stump()):  # the command line adapts the model first
            with pytest.raises(ModelError, match=r'Stump.predict.*"black-box".*adapter="bad"'):
                Explainer(given, X)
        for adapter, is_flipped in ("black-box", False), ("bad", True):
            labels = Explainer(Stump(), X, adapter=adapter).reference.labels
            assert (labels == (X.a > 0.5) ^ is_flipped).all()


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
    with pytest.raises(ModelError, match=r"answers vary.*Recorded"):
        Explainer(model, X)


@pytest.mark.parametrize("planes", [{"cuts": ([0.8], [])}, {"ignored": [0]}])
def test_cuts_that_do_not_explain_the_answers_are_not_called_the_models(planes):
    with pytest.warns(FidexWarning, match="cuts do not explain"):
        rules = Explainer(Adapter(Stump(), **planes), X).extract()
    assert rules.cuts == "data" and all(rule.fidelity == 1 for rule in rules)


def test_another_doubt_does_not_switch_off_the_check_of_cuts():
    with pytest.warns(FidexWarning, match="above 2\\^53"):
        explainer = Explainer(Adapter(Stump(), cuts=([0.8], [])), X.assign(b=2**60 + X.index))
    with pytest.warns(FidexWarning, match="cuts do not explain"):
        assert not explainer.reference.hyperplanes().own


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), LogisticRegression()])
def test_one_class_for_every_row_names_the_column_in_other_units(model):
    model.fit(X, X["a"] + X["b"] / 4 > 0.6)
    with pytest.warns(FidexWarning, match="one class.*Suspect columns are 'a':"):
        Explainer(model, X.assign(a=X["a"] * 1000 + 100))
