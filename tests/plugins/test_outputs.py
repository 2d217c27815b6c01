"""One output of several, against the column of each library's own `predict`."""

import itertools
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from catboost import CatBoostClassifier, CatBoostRegressor
from click.testing import CliRunner
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from fidex_core import Explainer, FidexWarning, ModelError, OptionError, RuleError
from fidex_core.cli import main
from fidex_plugins.questions import Bands, Output, Threshold
from tests.plugins.networks.graphs import labels_of, parse

X = pd.DataFrame(np.random.default_rng(0).integers(0, 8, (200, 3)), columns=list("abc"))
EVERYTHING = pd.DataFrame(itertools.product(range(-1, 9), repeat=3), columns=X.columns)
NUMBERS = pd.DataFrame({"cost": X.a * 1.5, "delay": X.b + X.c / 2})
LABELS = (NUMBERS > 5).astype(int)
SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
CAT = {**SMALL, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
FOREST = RandomForestClassifier(**SMALL)


def assert_follows(question, everywhere, is_provable):
    explainer = Explainer(question, X, n_jobs=1)
    reference = explainer.reference
    said = np.array(reference.classes)[reference.predict(reference.rows.conform(EVERYTHING))]
    np.testing.assert_array_equal(said, everywhere)
    for rule in explainer.extract(max_rules=2) if is_provable else ():
        is_true = (everywhere[rule.covers(EVERYTHING)] == rule.label).all()
        assert explainer.prove(rule, ranges=dict.fromkeys(X, (-1, 8))).status == (
            "proved" if is_true else "refuted"
        )
    return reference


@pytest.mark.parametrize(
    ("model", "has_cuts", "is_provable"),
    [
        (FOREST, True, True),
        (make_pipeline(StandardScaler(), GridSearchCV(FOREST, {}, cv=2)), True, True),
        (MultiOutputClassifier(LGBMClassifier(verbose=-1, **SMALL)), True, True),
        (XGBClassifier(**SMALL), True, True),
        (XGBClassifier(multi_strategy="multi_output_tree", **SMALL), True, True),
        (CatBoostClassifier(loss_function="MultiLogloss", **CAT), True, True),
        (OneVsRestClassifier(FOREST), True, False),
        (ClassifierChain(LogisticRegression()), False, False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_label_of_several(model, has_cuts, is_provable):
    model.fit(X, LABELS)
    reference = assert_follows(Output(model, 1), model.predict(EVERYTHING)[:, 1], is_provable)
    assert reference.hyperplanes().own == has_cuts
    scores = model.predict_proba(EVERYTHING)
    second = scores[1][:, 1] if isinstance(scores, list) else scores[:, 1]
    assert_follows(Threshold(Output(model, 1), 0.4), second >= 0.4, False)
    for whole in model, Threshold(model, 0.4):
        with pytest.raises(ModelError, match=r"several outputs.*Output\(model"):
            Explainer(whole, X)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(**SMALL),
        Ridge(),
        XGBRegressor(**SMALL),
        CatBoostRegressor(loss_function="MultiRMSE", **CAT),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_target_of_several(model):
    delay = model.fit(X, NUMBERS).predict(EVERYTHING)[:, 1]
    bands = Bands(Output(model, "delay", names=NUMBERS.columns), [5.2])
    assert_follows(bands, np.where(delay > 5.2, "over 5.2", "up to 5.2"), True)
    for whole in model, model.predict:
        with pytest.raises(ModelError, match="several outputs"):
            Explainer(whole, X)


def test_rules_know_their_output_and_its_true_labels():
    model = DecisionTreeClassifier().fit(X, LABELS)
    explainer = Explainer(Output(model, "delay", names=["cost", "delay"]), X, LABELS.iloc[:, ::-1])
    rules = explainer.extract()
    assert "output delay" in str(rules)
    assert {rule.accuracy for rule in rules} == {1}
    with pytest.raises(RuleError, match="output delay"):
        Explainer(Output(model, 0), X).evaluate(rules)


@pytest.mark.parametrize(
    ("y", "index", "cause"),
    [(LABELS, 2, "no output 2"), (LABELS, "cost", "`names`"), (X.a, 1, "has one output")],
)
def test_an_output_that_is_not_there(y, index, cause):
    for model in DecisionTreeClassifier().fit(X, y), Ridge().fit(X, y):
        with pytest.raises((ModelError, OptionError), match=cause):
            Explainer(Bands(Output(model, index), [0.5]), X)


def test_the_outputs_of_a_function():
    def chances(rows):
        return pd.DataFrame({"late": rows.a / 8, "lost": rows.b / 7.5})

    for function, index in (
        (chances, "lost"),
        (lambda rows: dict(chances(rows)), "lost"),
        (lambda rows: chances(rows).to_numpy() > 0.5, 1),
    ):
        assert (labels_of(Explainer(Output(function, index), X)) == (X.b > 3)).all()
        with pytest.raises(ModelError, match="several outputs"):
            Explainer(function, X)


def test_unbounded_numbers_are_taken_for_logits_but_not_in_silence():
    def numbers(rows):
        return rows.to_numpy() * 1.5

    with pytest.warns(FidexWarning, match="largest is taken.*Output.*`classes`"):
        assumed = Explainer(numbers, X)
    with warnings.catch_warnings(action="error"):
        told = Explainer(numbers, X, adapter_options={"classes": [0, 1, 2]})
    assert (labels_of(assumed) == labels_of(told)).all()
    assert (labels_of(told) == X.to_numpy().argmax(axis=1)).all()


def test_a_method_brings_the_classes_of_its_output():
    model = DecisionTreeClassifier().fit(X, LABELS + 1)
    assert (labels_of(Explainer(Output(model.predict_proba, 1), X)) == LABELS.delay + 1).all()


class Heads(torch.nn.Module):
    def forward(self, x):
        return {"kind": x, "flags": torch.sigmoid(x - 3.5)}


def test_the_outputs_of_a_network():
    rows = X.to_numpy(np.float32)
    body = "z = Sub(x, k) y = Sigmoid(z)"
    graph = parse("(float[N, 3] x) => (float[N, 3] y)", body, k=np.float32(3.5))
    for model, options in (graph, {}), (Heads(), {"output": "flags"}):
        explainer = Explainer(Threshold(Output(model, 2, **options), 0.8), rows)
        assert (labels_of(explainer) == (X.c > 4)).all()
        with pytest.raises(ModelError, match=r"Output\(model.*output_kind"):
            Explainer(model, rows, adapter_options=options)
    assert (labels_of(Explainer(Output(Heads(), "kind"), rows)) == rows.argmax(axis=1)).all()


def test_the_command_line_chooses_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(DecisionTreeClassifier().fit(X, LABELS), "m.joblib")
    XGBClassifier(**SMALL).fit(X, LABELS).save_model("m.json")
    X.assign(y=LABELS.cost).to_csv("rows.csv", index=False)
    for model in "m.joblib --allow-pickle", "m.json --threshold 0.4":
        line = f"rules {model} rows.csv --target y"
        assert "--model-output" in CliRunner().invoke(main, line).output
        said = CliRunner().invoke(main, f"{line} --model-output 0").output
        assert "IF a " in said and "accuracy 100%" in said and "output 0" in said, said
