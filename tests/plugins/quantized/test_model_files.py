import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.datasets import load_iris

from fidex_core import Explainer, ModelError, RuleSet
from fidex_core.cli import main
from fidex_plugins.models._quantized import storage
from fidex_plugins.models.dimlp import DIMLPClassifier, DIMLPEnsemble
from fidex_plugins.models.qsvm import QSVMClassifier

X, y = load_iris(return_X_y=True, as_frame=True)
NETWORK, MACHINE = (Path(__file__).with_name(f"{n}-v1.fidexmodel") for n in ("dimlp", "qsvm"))


@pytest.mark.parametrize(
    "model",
    [
        DIMLPClassifier((3, 2), max_epochs=20, n_steps=np.int64(7), random_state=0),
        DIMLPEnsemble(n_estimators=3, max_epochs=20, patience=None),
        QSVMClassifier("linear", step_range=(-3, 3.5)),
        QSVMClassifier(),
    ],
)
@pytest.mark.parametrize(
    ("rows", "labels"), [(X, y.map({0: "é", 1: "1", 2: "<b>"})), (X.to_numpy(), y > 1), (X, y)]
)
def test_a_saved_model_gives_the_same_bits(tmp_path, model, rows, labels):
    fitted = clone(model).fit(rows, labels)
    fitted.save(tmp_path / "m.fidexmodel")
    loaded = type(model).load(tmp_path / "m.fidexmodel")
    answer = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    np.testing.assert_array_equal(getattr(loaded, answer)(rows), getattr(fitted, answer)(rows))
    assert repr(loaded.predict(rows).tolist()) == repr(fitted.predict(rows).tolist())
    np.testing.assert_array_equal(loaded.cuts(), fitted.cuts())
    assert loaded.get_params() == fitted.get_params()


@pytest.mark.parametrize("sample", [NETWORK, MACHINE])
def test_files_of_version_1_still_open(sample):
    predicted = Explainer(sample, X).reference.labels
    assert (predicted == y).mean() > 0.9


def test_the_command_line_takes_a_model_file(tmp_path):
    X.to_csv(tmp_path / "iris.csv", index=False)
    arguments = ["rules", NETWORK, tmp_path / "iris.csv", "-o", tmp_path / "rules.json"]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    rules = RuleSet.load(tmp_path / "rules.json")
    np.testing.assert_array_equal(rules.predict(X), DIMLPEnsemble.load(NETWORK).predict(X))


@pytest.mark.parametrize(
    ("sample", "place", "value", "message"),
    [
        (NETWORK, ["version"], 2, "version 2"),
        (NETWORK, ["format"], "fidex-rules", "not a fidex model"),
        (NETWORK, ["model"], "os.system", "os.system"),
        (NETWORK, ["model"], "QSVMClassifier", "a machine for a QSVM"),
        (NETWORK, ["parameters", "colour"], 1, "colour"),
        (NETWORK, ["classes"], ["a", "b"], "3 classes"),
        (NETWORK, ["classes"], ["a", "a", "b"], "distinct classes"),
        (NETWORK, ["feature_names"], ["a"], "4 features"),
        (NETWORK, ["networks"], [], "Expected networks"),
        (NETWORK, ["networks", 0, "dense"], [], "one dense layer"),
        (NETWORK, ["networks", 0, "dense", 0, "weights"], [[1.0]], "weights has shape"),
        (NETWORK, ["networks", 0, "dense", 0, "weights", 0], [1.0], "damaged"),
        (NETWORK, ["networks", 0, "first", "mean", 0], None, "finite numbers"),
        (NETWORK, ["networks", 0, "first", "mean", 0], "1", "finite numbers"),
        (NETWORK, ["networks", 0, "first", "deviation", 0], 0, "above 0"),
        (NETWORK, ["networks", 0, "first", "staircase", "n_steps"], 10**9, "n_steps"),
        (MACHINE, ["machine", "kernel"], "poly", "kernel"),
        (MACHINE, ["machine", "gamma"], -1, "gamma"),
        (MACHINE, ["machine", "intercepts"], [0.0], "intercepts"),
        (MACHINE, ["machine", "support", 1, "coefficients"], [[1.0]], "coefficients"),
    ],
)
def test_a_changed_file_is_refused_with_the_cause(tmp_path, sample, place, value, message):
    document = inside = json.loads(sample.read_text())
    for key in place[:-1]:
        inside = inside[key]
    inside[place[-1]] = value
    (tmp_path / "m.fidexmodel").write_text(json.dumps(document))
    with pytest.raises(ModelError, match=message):
        Explainer(tmp_path / "m.fidexmodel", X)


@pytest.mark.parametrize("content", [b"", b"[1]", NETWORK.read_bytes()[:500], pickle.dumps(1)])
def test_other_content_is_refused(tmp_path, content):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ModelError, match="not a fidex model"):
        DIMLPEnsemble.load(tmp_path / "m")


def test_the_wrong_class_a_missing_file_and_a_huge_one_are_refused(tmp_path, monkeypatch):
    with pytest.raises(ModelError, match=r"Use QSVMClassifier\.load"):
        DIMLPEnsemble.load(MACHINE)
    with pytest.raises(ModelError, match="No such file"):
        DIMLPEnsemble.load(tmp_path / "absent")
    model = QSVMClassifier.load(MACHINE)
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 100)
    with pytest.raises(ModelError, match="over the limit"):
        QSVMClassifier.load(MACHINE)
    with pytest.raises(ModelError, match="over the limit"):
        model.save(tmp_path / "m")
