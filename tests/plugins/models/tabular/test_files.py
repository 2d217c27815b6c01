import os
import pickle

import joblib
import pytest
import skops.io
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from fidex_core import ModelError, RuleSet, adapt
from fidex_core.cli import main
from fidex_plugins.models.dimlp import DIMLPClassifier
from fidex_plugins.models.qsvm import QSVMClassifier
from tests.plugins.models.tabular.oracle import assert_exact, labels, numbers, people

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


@pytest.mark.parametrize("name", ["model.skops", "model.json", "model.txt"])
def test_a_table_with_text_and_gaps_on_the_command_line(name, tmp_path):
    text, y = people()
    text.assign(answer=y).to_csv(tmp_path / "people.csv", index=False)
    X, path, flags = text.astype({"job": "category", "zone": "category"}), tmp_path / name, []
    if name == "model.skops":
        first = make_column_transformer((OneHotEncoder(), ["job", "zone"]), remainder="passthrough")
        model = make_pipeline(first, RandomForestClassifier(3, random_state=0)).fit(
            text, y == "yes"
        )
        skops.io.dump(model, path)
        flags = ["--trust", ",".join(skops.io.get_untrusted_types(file=path))]
    elif name == "model.json":
        model = XGBClassifier(n_estimators=4, enable_categorical=True).fit(X, y == "yes")
        model.save_model(path)
    else:
        model = LGBMClassifier(n_estimators=9, min_data_per_group=5, verbose=-1, n_jobs=1).fit(
            X, y == "yes"
        )
        model.booster_.save_model(path)
    files = [path, tmp_path / "people.csv", "-o", tmp_path / "rules.json"]
    options = ["--target", "answer", "--class-names", "no,yes", *flags]
    result = CliRunner().invoke(main, ["rules", *map(str, files), *options])
    assert result.exit_code == 0, result.output
    rules = RuleSet.load(tmp_path / "rules.json")
    assert rules.cuts == "model"
    assert rules.predict(X).tolist() == model.predict(X).tolist()
