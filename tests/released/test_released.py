"""What was written against the release 06d0041, or saved by it, still works. Edit none of it.

`manual/` has the Python blocks of each page of that manual, `plugin/` its example plugin, and
`pickles/` our estimators as it fitted them on Iris, with their answers for every fifth row.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from fidex_core import Explainer
from tests.packages import installed, run_its_tests
from tests.user_code import run_script

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "pickles" / "answers.json").read_text())
X, y = load_iris(return_X_y=True, as_frame=True)


def unpickled(name):
    return pickle.loads((HERE / "pickles" / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("program", sorted(HERE.glob("manual/*.py")), ids=lambda path: path.stem)
def test_a_program_of_the_manual_runs(program, tmp_path):
    run_script(program, [], tmp_path)


def test_the_plugin_passes_its_own_tests(tmp_path):
    run_its_tests(HERE / "plugin", installed(HERE / "plugin", tmp_path))


@pytest.mark.parametrize("name", ["binned", "dimlp", "dimlp_ensemble", "qsvm"])
def test_a_pickled_estimator_gives_its_old_answers(name):
    model, old = unpickled(name), ANSWERS[name]
    assert model.predict(X[::5]).tolist() == old["labels"]
    if "scores" in old:
        np.testing.assert_allclose(model.predict_proba(X[::5]), old["scores"], atol=1e-6)
    assert clone(model).get_params() == model.get_params()
    assert Explainer(model, X).extract().predict(X[::5]).tolist() == old["labels"]


def test_a_pickled_staircase_layer_gives_its_old_outputs():
    torch = pytest.importorskip("torch")
    outputs = unpickled("staircase_layer")(torch.tensor(X[::5].to_numpy("float32")))
    np.testing.assert_allclose(outputs, ANSWERS["staircase_layer"]["outputs"], atol=1e-5)
