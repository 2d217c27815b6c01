"""The example plugin installs, is found, passes its checks, and is what the tutorial shows."""

import ast
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fidex_core
from fidex_core import Explainer, ModelError
from fidex_core.cli import main
from tests.packages import installed, on_path, run_its_tests
from tests.user_code import FENCED, ROOT

PLUGIN = ROOT / "examples" / "plugin"
OURS = "fidex_core", "fidex_plugins"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return installed(PLUGIN, tmp_path_factory.mktemp("site"))


def test_its_own_tests_pass_once_it_is_installed(site):
    run_its_tests(PLUGIN, site)


def test_installing_it_gives_the_model_its_own_cuts(site):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = (X - X.mean()) / X.std()
    model = BernoulliNB(binarize=0.25).fit(X, y)
    assert not Explainer(model, X).reference.hyperplanes().own
    with on_path(site):
        rules = Explainer(model, X).extract("stumps")
        with pytest.raises(ModelError, match="not fitted"):
            Explainer(BernoulliNB(), X)
    assert rules.cuts == "model"
    assert {min(abs(c.low), c.high) for rule in rules for c in rule.conditions} == {0.25}
    assert np.mean(rules.predict(X) == model.predict(X)) > 0.7


def test_its_capability_works_inside_a_pipeline(site):
    X = pd.DataFrame({"job": list("aabbcc"), "age": [20, 60] * 3})
    front = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["job"]))
    model = make_pipeline(front, BernoulliNB()).fit(X, X.job == "a")
    with on_path(site):
        from fidex_example.weights import Weights

        weights = Explainer(model, X).reference.capability(Weights).of_features
    columns = np.ptp(model[-1].feature_log_prob_, axis=0)
    assert weights == pytest.approx({0: columns[1:].sum(), 1: columns[0]})


def test_its_reader_and_exporter_work_on_the_command_line(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]})
    X.to_json("rows.jsonl", orient="records", lines=True)
    joblib.dump(BernoulliNB().fit(X, X.a), "model.pkl")
    with on_path(site):
        words = "rules model.pkl rows.jsonl --allow-pickle --jsonl out.jsonl"
        assert CliRunner().invoke(main, words).exit_code == 0
    rules = pd.read_json("out.jsonl", lines=True).rule
    assert sorted(rules) == ["IF a <= 0 THEN 0", "IF a > 0 THEN 1"]


def test_it_uses_public_names_only():
    for module in PLUGIN.glob("fidex_example/*.py"):
        for node in ast.walk(ast.parse(module.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(OURS):
                assert node.module == "fidex_core"
                assert {alias.name for alias in node.names} <= set(fidex_core.__all__)
            if isinstance(node, ast.Attribute):
                assert not node.attr.startswith("_")


def test_the_tutorial_shows_this_packages_files():
    text, shown = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8"), 0
    for block in FENCED.finditer(text):
        if caption := re.search(r"\*\*`(\S+)`\*\*[^\n]*\s*$", text[: block.start()]):
            assert (PLUGIN / caption[1]).read_text().startswith(block["code"])
            shown += 1
    assert shown == 4
