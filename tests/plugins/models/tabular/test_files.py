import os
import pickle

import joblib
import pytest
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fidex_core import ModelError, adapt
from fidex_plugins.models.dimlp import DIMLPClassifier
from fidex_plugins.models.qsvm import QSVMClassifier
from tests.plugins.models.tabular.oracle import assert_exact, labels, numbers

X, Y = numbers()
TREE = "sklearn.tree._tree.Tree"


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, Y)


@pytest.mark.filterwarnings("ignore::fidex_core.FidexWarning")
@pytest.mark.parametrize(
    "last", [LogisticRegression(), QSVMClassifier(), DIMLPClassifier(max_epochs=2)]
)
def test_skops_files_of_trusted_types_and_of_our_own_models_just_load(last, tmp_path):
    model = make_pipeline(StandardScaler(), last).fit(X, Y)
    skops.io.dump(model, tmp_path / "model.skops")
    assert labels(tmp_path / "model.skops", X) == model.predict(X).tolist()


def test_other_types_in_a_skops_file_must_be_trusted_by_name(forest, tmp_path):
    path = tmp_path / "forest.skops"
    skops.io.dump(forest, path)
    for options in ({}, {"trust": ["numpy.dtype"]}):
        with pytest.raises(ModelError, match=f"--trust {TREE}"):
            adapt(path, options=options)
    for trust in (TREE, [TREE]):
        assert_exact(path, X, forest.predict_proba, adapter_options={"trust": trust})


def test_a_pickle_under_the_name_of_a_skops_file_is_not_loaded(forest, tmp_path):
    (tmp_path / "forest.skops").write_bytes(pickle.dumps(forest))
    with pytest.raises(ModelError, match="not a skops file"):
        adapt(tmp_path / "forest.skops")


@pytest.mark.parametrize("name", ["forest.pkl", "forest.joblib", "forest.joblib.gz"])
def test_pickles_load_when_allowed(name, forest, tmp_path):
    path = tmp_path / name
    if name.endswith(".pkl"):
        path.write_bytes(pickle.dumps(forest))
    else:
        joblib.dump(forest, path)
    assert labels(path, X, adapter_options={"allow_pickle": True}) == forest.predict(X).tolist()


@pytest.mark.parametrize("options", [{}, {"allow_pickle": False}, {"allow_pickle": "no"}])
def test_a_pickle_is_not_run_unless_allowed(options, tmp_path):
    class LeavesATrace:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "trace"),)

    (tmp_path / "model.pkl").write_bytes(pickle.dumps(LeavesATrace()))
    with pytest.raises(ModelError, match="allow_pickle=True"):
        adapt(tmp_path / "model.pkl", options=options)
    assert not (tmp_path / "trace").exists()
