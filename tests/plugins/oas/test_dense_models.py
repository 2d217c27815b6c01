import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from torch import nn

from fidex_core import Explainer, ModelError, OptionError
from fidex_plugins.capabilities import DenseLayers, Layer, Retrainable
from fidex_plugins.extractors.oas import OAS
from fidex_plugins.models.binned import BinnedMLPClassifier
from fidex_plugins.oas.network import DenseNetwork, run
from fidex_plugins.postprocessors.cdrp import CDRP
from tests.plugins.oas.networks import IRIS_X, IRIS_Y, random_layers

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def small_mlp():
    return MLPClassifier((4,), activation="tanh", solver="lbfgs", max_iter=25, random_state=0)


def discretizer(**options):
    return pre.KBinsDiscretizer(3, strategy="uniform", **options)


def probabilities(layers, inputs):
    return torch.tensor(run(layers, inputs)[1]).softmax(1).numpy()


def check_layers_and_retraining(model, X, native):
    """`native(model)` gives the library's own probabilities for X."""
    reference = Explainer(model, X).reference
    network, before = DenseNetwork.of(reference), native(model)
    np.testing.assert_allclose(probabilities(network.layers, network.inputs), before, atol=1e-4)
    shaken = [Layer(0.5 * x.weights, x.bias + 0.1, x.activation) for x in network.layers]
    other, predictor = reference.capability(Retrainable).with_layers(shaken)
    np.testing.assert_allclose(probabilities(shaken, network.inputs), native(other), atol=1e-4)
    assert (reference.with_predictor(predictor).labels == native(other).argmax(1)).all()
    assert (native(model) == before).all()


@pytest.mark.parametrize("y", [IRIS_Y, IRIS_Y == 1])
@pytest.mark.parametrize(
    "front",
    [
        [],
        [pre.StandardScaler()],
        [pre.PowerTransformer(), "passthrough"],
        [discretizer()],
        [pre.MinMaxScaler(), discretizer(encode="ordinal")],
    ],
)
def test_scikit_learn_layers_equal_the_model(front, y):
    model = clone(make_pipeline(*front, small_mlp())) if front else small_mlp()
    check_layers_and_retraining(model.fit(IRIS_X, y), IRIS_X, lambda m: m.predict_proba(IRIS_X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cuts_are_where_the_discretizer_steps_in_raw_units(dtype):
    X = IRIS_X.astype(dtype)
    model = make_pipeline(pre.StandardScaler(), discretizer(encode="ordinal"), small_mlp())
    cuts = DenseNetwork.of(Explainer(model.fit(X, IRIS_Y), X).reference).wiring.cuts
    on_cuts = np.column_stack([cuts[j] for j in range(4)])
    assert (model[:-1].transform(on_cuts.astype(dtype)).T == [0, 1]).all()
    assert (model[:-1].transform(np.nextafter(on_cuts, np.inf).astype(dtype)).T == [1, 2]).all()


def test_categories_gaps_and_unread_columns():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "unread": random.normal(size=200),
            "colour": random.choice(["red", "green", "blue", "grey"], 200),
            "age": np.where(random.random(200) < 0.2, np.nan, random.integers(18, 80, 200)),
        }
    )
    y = np.where(X["age"].isna() | ((X["age"] > 59) & (X["colour"] != "red")), "yes", "no")
    ages = make_pipeline(
        SimpleImputer(strategy="constant", fill_value=-50),
        pre.KBinsDiscretizer(6, strategy="uniform"),
    )
    front = make_column_transformer((ages, ["age"]), (pre.OneHotEncoder(), ["colour"]))
    model = make_pipeline(front, small_mlp()).fit(X, y)
    explainer = Explainer(model, X)
    colours, years = X["colour"].unique(), [np.nan, *range(-60, 120)]
    grid = pd.DataFrame([(0.0, c, a) for c in colours for a in years], columns=X.columns)
    said = model.predict(grid)
    for extractor in (OAS(), OAS(strategy="rows"), CDRP(OAS())):
        rules = explainer.extract(extractor)
        assert explainer.evaluate(rules).explained == 1
        assert {c.feature for rule in rules for c in rule.conditions} == {"colour", "age"}
        assert any(rule.status == "certified" for rule in rules)
        for rule in rules:
            assert (said[rule.covers(grid)] == rule.label).all() == (rule.status == "certified")


def test_inputs_that_mix_features_are_no_dense_layers():
    model = make_pipeline(PCA(2), small_mlp()).fit(IRIS_X, IRIS_Y)
    with pytest.raises(ModelError, match="each come from one feature"):
        Explainer(model, IRIS_X).extract("oas")


class Written(nn.Module):
    def __init__(self, with_shortcut=False):
        super().__init__()
        self.second, self.first = nn.Linear(4, 3, bias=False), nn.Linear(4, 4)
        self.with_shortcut = with_shortcut

    def forward(self, x):
        hidden = torch.relu(self.first(x.view(x.size(0), -1)))
        return self.second(hidden + x if self.with_shortcut else hidden).log_softmax(1)


def normalised():
    module = nn.Sequential(
        nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Tanh(), nn.Dropout(), nn.Linear(5, 3)
    )
    module(torch.tensor(IRIS_X).float())  # moves the running statistics
    return module


@pytest.mark.parametrize("build", [Written, normalised, lambda: nn.Linear(4, 3)])
def test_torch_layers_equal_the_module(build):
    torch.manual_seed(0)

    def native(module):
        return (
            copy.deepcopy(module).eval()(torch.tensor(IRIS_X).float()).softmax(1).detach().numpy()
        )

    check_layers_and_retraining(build(), IRIS_X, native)


@pytest.mark.parametrize(
    "module",
    [Written(with_shortcut=True), nn.Sequential(nn.Linear(4, 5), nn.GELU(), nn.Linear(5, 3))],
)
def test_other_torch_modules_are_no_dense_layers(module):
    assert Explainer(module, IRIS_X).predictor.capability(DenseLayers) is None


def test_the_binned_classifier_is_the_papers(iris_model, iris):
    inputs = DenseNetwork.of(iris.reference).inputs
    assert inputs.sum(axis=0).tolist() == [52, 56, 42, 47, 47, 56, 50, 58, 42, 50, 52, 48]
    assert [weights.shape for weights in iris_model.coefs_] == [(12, 4), (4, 3)]
    assert iris_model.score(IRIS_X, IRIS_Y) > 0.95
    assert (iris_model.predict_proba(IRIS_X).argmax(1) == iris_model.predict(IRIS_X)).all()


def test_the_binned_classifier_finds_its_own_bins_and_keeps_labels():
    y = np.array(["a", "b", "c"])[IRIS_Y]
    model = BinnedMLPClassifier(steps=100, learning_rate=1).fit(IRIS_X, y)
    assert model.score(IRIS_X, y) > 0.9
    assert np.ptp(np.bincount(model.cuts_[2].searchsorted(IRIS_X[:, 2]))) < 10
    with pytest.raises(OptionError, match="each of 4 features"):
        BinnedMLPClassifier(cuts=[[1.0]]).fit(IRIS_X, y)


def test_a_malformed_layer_is_refused():
    [layer] = random_layers(0, (3, 2), None, "softmax")
    with pytest.raises(ModelError, match="one bias a unit"):
        Layer(layer.weights.T, layer.bias, "softmax")


def test_the_binned_network_reads_a_categorical_column_by_its_numbers():
    X = pd.DataFrame({"size": pd.Categorical([10, 20, 30] * 20)})
    y = X["size"] == 20
    model = BinnedMLPClassifier(steps=300, learning_rate=1).fit(X, y)
    assert Explainer(model, X).extract("oas").predict(X).tolist() == y.tolist()
