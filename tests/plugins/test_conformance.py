"""Every built-in plugin passes the checks that we ask of everyone else's."""

from contextlib import chdir
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fidex_core.discovery.registry import registry
from fidex_core.testing import (
    AdapterCase,
    ExtractorCase,
    PackageCase,
    PostprocessorCase,
    parametrize_with_checks,
)
from fidex_plugins.models.binned import BinnedMLPClassifier
from fidex_plugins.models.dimlp import DIMLPClassifier
from fidex_plugins.models.qsvm import QSVMClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True, scope="module")
def _folder_for_model_files(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("models")):
        yield


def on_iris(model, dtype=np.float64):
    X, y = load_iris(return_X_y=True)
    X = X.astype(dtype)
    return model.fit(X, y), X


def on_untidy_iris(model):
    """A frame with gaps, categories and a constant column."""
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1).assign(constant=1.0)
    X["soil"] = (y + np.arange(150) % 2).map(dict(enumerate("abcd"))).astype("category")
    return model.fit(X, y), X


def forest():
    return RandomForestClassifier(4, max_depth=4, random_state=0)


def pipeline():
    columns = make_column_transformer((OneHotEncoder(), ["soil"]), remainder=StandardScaler())
    return on_untidy_iris(make_pipeline(columns, forest()))


def xgboost_model():
    from xgboost import XGBClassifier

    return on_untidy_iris(XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1))


def lightgbm_model():
    from lightgbm import LGBMClassifier

    return on_untidy_iris(LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1))


def catboost_model():
    from catboost import CatBoostClassifier

    return on_iris(CatBoostClassifier(6, depth=3, verbose=0, allow_writing_files=False))


def json_file():
    model, X = catboost_model()
    model.save_model("model.json", format="json")
    return Path("model.json").resolve(), X


def catboost_labels(model, X):
    from catboost import CatBoostClassifier

    is_file = isinstance(model, Path)
    return (CatBoostClassifier().load_model(model, "json") if is_file else model).predict(X).ravel()


def skops_file():
    import skops.io

    model, X = on_iris(LogisticRegression())
    skops.io.dump(model, "model.skops")
    return Path("model.skops").resolve(), X


def skops_labels(path, X):
    import skops.io

    return skops.io.load(path).predict(X)


def pickle_file():
    model, X = on_iris(DecisionTreeClassifier(random_state=0))
    joblib.dump(model, "model.joblib")
    return Path("model.joblib").resolve(), X


def mlp():
    return on_iris(MLPClassifier((3,), "logistic", solver="lbfgs", max_iter=60, random_state=0))


def binned_mlp():
    return on_iris(BinnedMLPClassifier((3,), steps=40, learning_rate=1.0))


def digit_weights():
    """Images, and one layer that finds the nearest mean image."""
    X, y = load_digits(n_class=3, return_X_y=True)
    means = np.array([X[y == k].mean(axis=0) for k in range(3)], dtype=np.float32)
    return X[:90].reshape(-1, 1, 8, 8).astype(np.float32), means / 256, (means**2).sum(1) / -512


def torch_module():
    import torch

    X, weights, biases = digit_weights()
    layer = torch.nn.Linear(64, 3)
    layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
    return torch.nn.Sequential(torch.nn.Flatten(), layer).eval(), X


def torch_labels(module, X):
    import torch

    return module(torch.tensor(X)).argmax(1).numpy()


def onnx_file():
    import onnx
    import onnx.parser

    X, weights, biases = digit_weights()
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        digits (float[N, 1, 8, 8] x) => (float[N, 3] y) {
            flat = Flatten(x)
            y = Gemm<transB = 1>(flat, w, b)
        }""")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, (weights, biases), "wb"))
    onnx.save(model, "model.onnx")
    return Path("model.onnx").resolve(), X


def onnx_labels(path, X):
    import onnxruntime

    return onnxruntime.InferenceSession(path).run(None, {"x": X})[0].argmax(1)


def few_rows():
    model, X = on_iris(forest())
    return model, X[::8]


CASES = [
    PackageCase("fidex"),
    AdapterCase("sklearn-trees", partial(on_iris, forest())),
    AdapterCase("sklearn-trees", partial(on_iris, forest(), np.float32), id="float32"),
    AdapterCase(
        "sklearn-trees",
        partial(on_untidy_iris, HistGradientBoostingClassifier(max_iter=4)),
        id="histogram",
    ),
    AdapterCase("sklearn-pipeline", pipeline),
    AdapterCase(
        "sklearn-wrappers",
        partial(on_iris, BaggingClassifier(n_estimators=4, max_features=2, random_state=0)),
    ),
    AdapterCase("sklearn-mlp", mlp),
    AdapterCase("xgboost", xgboost_model),
    AdapterCase("lightgbm", lightgbm_model),
    AdapterCase("catboost", catboost_model, predict=catboost_labels),
    AdapterCase("json", json_file, predict=catboost_labels),
    AdapterCase("skops", skops_file, predict=skops_labels),
    AdapterCase(
        "pickle",
        pickle_file,
        predict=lambda path, X: joblib.load(path).predict(X),
        options={"allow_pickle": True},
    ),
    AdapterCase("sklearn-linear", partial(on_iris, LogisticRegression())),
    AdapterCase("black-box", partial(on_iris, GaussianNB())),
    AdapterCase("quantized", partial(on_iris, DIMLPClassifier(max_epochs=20, random_state=0))),
    AdapterCase("quantized", partial(on_iris, QSVMClassifier(n_steps=10)), id="qsvm"),
    AdapterCase("binned-mlp", binned_mlp),
    AdapterCase("torch", torch_module, predict=torch_labels),
    AdapterCase("onnx", onnx_file, predict=onnx_labels),
    ExtractorCase("fidex"),
    ExtractorCase("fidex", options={"strategy": "paper", "feature_dropout": 0.5}, id="paper"),
    ExtractorCase("fidexglo"),
    ExtractorCase("fidexglo", options={"strategy": "paper", "hyperplane_dropout": 0.5}, id="paper"),
    ExtractorCase("summary", options={"max_rules": 3, "made_up_rows": 500}),
    ExtractorCase("robust", few_rows, options={"max_model_calls": 200}),
    ExtractorCase("robust-fidex", few_rows, options={"max_model_calls": 200}),
    ExtractorCase("proved", few_rows),
    ExtractorCase("oas", binned_mlp),
    ExtractorCase("oas", mlp, id="mlp"),
    PostprocessorCase("cdrp", binned_mlp, wraps="oas"),
    PostprocessorCase("clarification", binned_mlp, wraps="oas", options={"steps": 10}),
]


@parametrize_with_checks(CASES)
def test_built_in(check):
    check()


def test_no_built_in_is_left_out():
    kinds = {AdapterCase: "adapter", ExtractorCase: "extractor", PostprocessorCase: "postprocessor"}
    ours = {
        (entry.kind, entry.spec.name)
        for entry in registry().entries.values()
        if entry.origin.startswith("fidex ") and entry.kind in kinds.values()
    }
    assert ours - {("adapter", "sklearn-regressors"), ("adapter", "transformers")} == {
        (kinds[type(case)], case.name) for case in CASES if type(case) in kinds
    }
