"""The example plugin installs, is found, passes its checks, and is what the tutorial shows."""

import ast
import re

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.naive_bayes import BernoulliNB

import fidex_core
from fidex_core import Explainer, ModelError
from tests.packages import installed, on_path, run_its_tests
from tests.user_code import FENCED, ROOT

PLUGIN = ROOT / "examples" / "plugin"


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


def test_it_uses_public_names_only():
    for module in PLUGIN.glob("fidex_example/*.py"):
        for node in ast.walk(ast.parse(module.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fidex"):
                assert node.module == "fidex_core"
                assert {alias.name for alias in node.names} <= set(fidex_core.__all__)
            if isinstance(node, ast.Attribute):
                assert not node.attr.startswith("_")


def test_the_tutorial_builds_exactly_this_package():
    text, files = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8"), {}
    for block in FENCED.finditer(text):
        if caption := re.search(r"\*\*`(\S+)`\*\*[^\n]*\s*$", text[: block.start()]):
            files.setdefault(caption[1], []).append(block["code"])
    assert {name: "\n\n".join(parts) for name, parts in files.items()} == {
        path.relative_to(PLUGIN).as_posix(): path.read_text()
        for path in [PLUGIN / "pyproject.toml", *PLUGIN.glob("*/*.py")]
    }
