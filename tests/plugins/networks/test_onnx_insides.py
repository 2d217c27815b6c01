"""Trees and dense layers in the files of real converters, against onnxruntime."""

import io

import numpy as np
import onnx
import onnxmltools
import pytest
import torch
from lightgbm import LGBMClassifier, LGBMRegressor
from onnx import helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn import ensemble as e
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from torch import nn
from xgboost import XGBClassifier, XGBRegressor

from fidex_core import Explainer, FidexWarning, ModelError, Rule
from fidex_core.testing import AdapterCase, run_checks
from fidex_plugins.capabilities import DenseLayers
from fidex_plugins.questions import Bands
from tests.plugins.models.tabular.oracle import assert_sums, numbers, people
from tests.plugins.networks.graphs import parse, run, weights

SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
ACTIVATIONS = {
    "relu": lambda z: z.clip(0),
    "leaky_relu": lambda z: np.maximum(z, 0.2 * z),
    "tanh": np.tanh,
    "sigmoid": expit,
    "softmax": lambda z: softmax(z, axis=1),
}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def converted(model, X):
    library = type(model).__module__.partition(".")[0]
    if library == "sklearn":
        return to_onnx(model, X[:1])
    convert = getattr(onnxmltools, f"convert_{library}")
    return convert(model, initial_types=[("x", FloatTensorType([None, X.shape[1]]))])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), e.RandomForestClassifier(**SMALL)),
        make_pipeline(MinMaxScaler(), e.GradientBoostingClassifier(**SMALL)),
        XGBClassifier(**SMALL),
        LGBMClassifier(verbose=-1, min_child_samples=8, **SMALL),
    ],
    ids=["forest", "boosting", "xgboost", "lightgbm"],
)
def test_classifiers(model, n_classes):
    X, y = numbers(n_classes)
    X = X.astype(np.float32)
    exported = converted(model.fit(X, y), X)
    assert (assert_sums(exported, X.astype(float)).link is not None) == (n_classes == 2)
    ours, theirs = (Explainer(given, X).extract() for given in (exported, model))
    assert ours.cuts == "model" and abs(len(ours) - len(theirs)) <= 1
    assert (ours.predict(X) == run(exported, X)).all()


@pytest.mark.parametrize(
    "model",
    [
        e.RandomForestRegressor(**SMALL),
        XGBRegressor(**SMALL),
        LGBMRegressor(objective="poisson", verbose=-1, min_child_samples=8, **SMALL),
    ],
    ids=lambda model: type(model).__name__,
)
def test_regressors(model):
    X, y = numbers(5)
    exported = converted(model.fit(X, y), X.astype(np.float32))
    assert_sums(Bands(exported, 3), X, link=False)
    assert Explainer(Bands(exported, 3), X).extract().cuts == "model"


def test_lightgbms_categorical_splits():
    X, _ = numbers(gaps=True, rows=300)
    X[:, 3] = abs(X[:, 3])
    model = LGBMClassifier(verbose=-1, min_data_per_group=5, cat_smooth=1, **SMALL)
    model.fit(X, 1 * np.isin(X[:, 3], [1, 3, 4]) ^ (X[:, 0] > 1), categorical_feature=[3])
    assert_sums(converted(model, X), X)


def of_people(encoder):
    X, y = people()
    X = X.drop(columns="member").fillna({"job": "clerk"})
    X = X.astype({"job": object, "age": "f4", "pay rate": "f4", "noise": "f4"})
    rest = make_pipeline(SimpleImputer(), StandardScaler())
    front = make_column_transformer((encoder, ["job"]), (encoder, ["zone"]), remainder=rest)
    model = make_pipeline(front, e.RandomForestClassifier(**SMALL)).fit(X, y)
    return to_onnx(model, X[:1]), X


@pytest.mark.parametrize("encoder", [OneHotEncoder(handle_unknown="ignore"), OrdinalEncoder()])
def test_encoders_tell_their_categories(encoder):
    exported, X = of_people(encoder)
    explainer = Explainer(exported, X)
    assert explainer.predictor.inputs.categories[3] == [3, 10, 70]
    assert explainer.extract().cuts == "model"
    assert len(assert_sums(exported, X.astype({"age": float, "pay rate": float})).category_sets) > 1
    with pytest.warns(FidexWarning, match="'Nurse', which the model does not know"):
        Explainer(exported, X.replace({"nurse": "Nurse"}))


def test_cuts_behind_an_imputed_number_pass_the_checks():
    X, y = numbers()
    X[::3, 3] = -1
    steps = SimpleImputer(missing_values=-1.0), StandardScaler(), e.RandomForestClassifier(**SMALL)
    exported = to_onnx(make_pipeline(*steps).fit(X, y), X[:1].astype(np.float32))
    run_checks(
        AdapterCase("onnx", lambda: (exported, X), predict=lambda m, X: run(m, X.astype("f4")))
    )
    assert Explainer(exported, X).reference.hyperplanes().own


def test_a_step_that_hides_the_cuts_is_named():
    X, y = numbers()
    model = make_pipeline(PCA(2), e.RandomForestClassifier(**SMALL)).fit(X, y)
    explainer = Explainer(to_onnx(model, X[:1].astype(np.float32)), X)
    assert "MatMul" in explainer.reference.hyperplanes().notes[0]
    with pytest.raises(ModelError, match="MatMul"):
        explainer.prove(Rule([], 0))


@pytest.mark.parametrize("mode", range(7))
@pytest.mark.parametrize("tracks", [0, 1])
def test_each_test_of_the_newest_operator(mode, tracks):
    def tensor(values, dtype=np.float32):
        return numpy_helper.from_array(np.array(values, dtype))

    node = helper.make_node(
        *("TreeEnsemble", ["x"], ["z"]),
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=[0],
        nodes_modes=tensor([mode, 0], np.uint8),
        nodes_featureids=[0, 1],
        nodes_splits=tensor([2, 0.5]),
        nodes_truenodeids=[1, 1],
        nodes_trueleafs=[0, 1],
        nodes_falsenodeids=[0, 2],
        nodes_falseleafs=[1, 1],
        nodes_missing_value_tracks_true=[tracks, 0],
        leaf_targetids=[0, 0, 0],
        leaf_weights=tensor([1, 2, 3]),
        **{"membership_values": tensor([1, 3, np.nan])} if mode == 6 else {},
    )
    x, z = (helper.make_tensor_value_info(n, 1, [None, k]) for n, k in (("x", 2), ("z", 1)))
    versions = [helper.make_opsetid("ai.onnx.ml", 5), helper.make_opsetid("", 20)]
    graph = helper.make_graph([node], "tree", [x], [z])
    model = helper.make_model(graph, opset_imports=versions, ir_version=10)
    assert_sums(model, np.random.default_rng(0).integers(0, 5, (40, 2)).astype(float))


def exported_module(*layers):
    torch.manual_seed(0)
    module, file = nn.Sequential(*layers), io.BytesIO()
    module(torch.randn(50, 4) * 3 + 1)  # so that the normalisations have statistics
    axes = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
    torch.onnx.export(module.eval(), (torch.zeros(2, 4),), file, dynamo=False, **axes)
    return onnx.load_from_string(file.getvalue())


def perceptron(n_classes):
    X, y = numbers(n_classes)
    model = make_pipeline(StandardScaler(), MLPClassifier((5,), max_iter=60, random_state=0))
    return to_onnx(model.fit(X, y), X[:1].astype(np.float32)), X


def normalised():
    norm, leaky = nn.BatchNorm1d, nn.LeakyReLU(0.2)
    layers = nn.Linear(4, 6), norm(6), leaky, nn.Linear(6, 5), nn.Tanh(), norm(5), nn.Linear(5, 3)
    return exported_module(*layers), np.random.default_rng(0).normal(size=(120, 4)) * 3


@pytest.mark.parametrize("make", [lambda: perceptron(2), lambda: perceptron(3), normalised])
def test_a_perceptron_offers_its_layers(make):
    explainer = Explainer(*make())
    reference = explainer.reference
    dense = reference.capability(DenseLayers)
    values = dense.encode(reference.rows)
    for layer in dense.layers():
        values = ACTIVATIONS[layer.activation](values @ layer.weights + layer.bias)
    np.testing.assert_allclose(values[:, -1], reference.scores[:, -1], atol=1e-4)
    assert len(explainer.extract("oas", postprocessors=["cdrp"]))


def test_another_layer_is_refused_by_name():
    exported = exported_module(nn.Linear(4, 6), nn.Softplus(), nn.Linear(6, 2))
    with pytest.raises(ModelError, match="Softplus"):
        Explainer(exported, numbers()[0]).extract("oas")


def test_a_cast_to_whole_numbers_between_layers_is_refused():
    body = "z = MatMul(x, w) cut = Cast<to = 7>(z) h = Cast<to = 1>(cut) y = MatMul(h, v)"
    model = parse("(float[N, 4] x) => (float[N, 3] y)", body, w=1e5 * weights(4), v=weights(3))
    with pytest.raises(ModelError, match="the step Cast"):
        Explainer(model, numbers()[0]).extract("oas")


@pytest.mark.parametrize("whole", [onnx.TensorProto.INT64, onnx.TensorProto.INT8])
def test_trees_behind_a_cast_to_whole_numbers(whole):
    X = np.arange(0, 20, 0.25, dtype=np.float32)[:, None]
    model = converted(e.RandomForestClassifier(**SMALL).fit(X // 1, X[:, 0] >= 7), X)
    given = model.graph.input[0].name
    model.graph.node[0].input[0] = "real"
    model.graph.node.insert(0, helper.make_node("Cast", ["whole"], ["real"], to=1))
    model.graph.node.insert(0, helper.make_node("Cast", [given], ["whole"], to=whole))
    rules = Explainer(model, X).extract()
    assert (rules.predict(X) == (X[:, 0] >= 7)).all()
    assert rules.cuts == ("model" if whole == onnx.TensorProto.INT64 else "data")


@pytest.mark.filterwarnings("error::fidex_core.FidexWarning")
def test_none_may_be_the_name_of_a_category():
    X = people()[0][["job"]].fillna("None")
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["job"])), e.ExtraTreesClassifier(**SMALL)
    )
    exported = to_onnx(model.fit(X, (X.job == "None") * 1), X[:1])
    assert "None" in Explainer(exported, X).predictor.inputs.categories[0]
