import io
import json

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from fidex_core import RuleSet
from fidex_core.cli import main

SOUND = {"if": {"age": {">=": 30}, "job": ["a", "b"]}, "then": "yes", "name": "Adults at work"}
TOO_WIDE = {"if": {"age": {">=": 29}, "job": "a"}, "then": "yes"}


@pytest.fixture
def fidex(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 50, 400), "job": rng.choice(list("abc"), 400)})
    front = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    y = np.where((X.age >= 30) & (X.job != "c"), "yes", "no")
    joblib.dump(make_pipeline(front, DecisionTreeClassifier()).fit(X, y), "model.pkl")
    X.to_csv("rows.csv", index=False)
    (tmp_path / "new.csv").write_text("age,job\n25,a\n40,c\n")

    def run(command, *flags, policy=None):
        (tmp_path / "policy.json").write_text(json.dumps(policy))
        words = [command, "model.pkl", "rows.csv", "--allow-pickle", *flags]
        return CliRunner().invoke(main, words + ["--rules", "policy.json"] * bool(policy))

    return run


def test_a_policy_gates_a_model(fidex):
    assert fidex("prove", policy={"rules": [SOUND]}).exit_code == 0
    failed = fidex("prove", "-o", "verdicts.json", policy={"rules": [SOUND, TOO_WIDE]})
    assert failed.exit_code == 1 and "age = 29, job = a" in failed.stdout
    assert [rule.status for rule in RuleSet.load("verdicts.json")] == ["proved", "refuted"]
    young = {"if": {"age": {"<": 30}}, "then": "no"}
    listed = {"rules": [young, TOO_WIDE], "first_rule_decides": True}
    # A CSV file has no types, so an age may be 29.9.
    assert "(--whole)" in fidex("prove", policy=listed).stdout
    passed = fidex("prove", "--whole", policy=listed)
    assert passed.exit_code == 0 and "Otherwise" not in passed.stdout  # a policy has no default
    assert fidex("prove", policy=listed | {"whole": ["age"]}).exit_code == 0
    assert fidex("prove", policy=listed | {"whole": []}).exit_code == 1
    claims = [{"claim": "monotone", "feature": "age", "towards": label} for label in ("yes", "no")]
    assert "proved: claim 2 (refuted)." in fidex("prove", policy={"claims": claims}).stderr
    anyone = {"rules": [SOUND | {"if": {"age": {">=": 30}}}]}
    assert fidex("prove", policy=anyone).exit_code == 1
    assert fidex("prove", "-o", "a.json", policy=anyone | {"ranges": {"job": ["a"]}}).exit_code == 0
    assert RuleSet.load("a.json")[0].mark.ranges == {"job": ["a"]}
    adults = {"rules": [TOO_WIDE], "ranges": {"age": [30, 99]}}
    assert fidex("prove", policy=adults).exit_code == 0
    empty = fidex("prove", policy=adults | {"rules": [young]})
    assert empty.exit_code == 1 and "1 (empty)" in empty.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"if": {"job": "A"}}, "no category 'A'"),
        ({"if": {"Age": 3}}, "no feature 'Age'"),
        ({"if": {"age": {"=>": 3}}}, "'=>'"),
        ({"then": "maybe"}, "'maybe'"),
    ],
)
def test_a_mistyped_policy_is_never_proved(fidex, change, cause):
    result = fidex("prove", policy={"rules": [SOUND | change]})
    assert result.exit_code == 1 and cause in result.stderr


def test_a_summary_is_written_as_a_policy_that_proves(fidex):
    assert fidex("summarize", "--policy", "written.json", "-o", "rules.json").exit_code == 0
    assert fidex("prove", "--rules", "written.json").exit_code == 0
    assert "By group" in fidex("audit", "--rules", "rules.json", "--groups", "job").stdout


def test_reasons_and_contrasts_come_as_csv(fidex):
    def table(*words):
        return pd.read_csv(io.StringIO(fidex(*words, "--from", "new.csv").stdout))

    assert table("reasons", "--top", "1").feature.tolist() == ["age", "job"]
    every = table("reasons", "--top", "0", "--background", "new.csv")
    ranking = table("reasons", "--importance", "--background", "new.csv").set_index("feature")
    assert every.groupby("feature").effect.agg(lambda e: e.abs().mean()).to_dict() == pytest.approx(
        ranking.effect.to_dict()
    )
    assert set(every.base.round(6)) == {1} and table("reasons").base.max() < 1
    ways = table("contrast", "--limits", "age=increase", "--limits", "job=b,c")
    assert ways.text.tolist() == ["age: 25 -> 30", "job: c -> b"]
    assert table("contrast", "--fixed", "job").found.tolist() == [True, False]
    ways = table("contrast", "--changeable", "age", "--costs", "age=2", "--margin", "0.1")
    assert ways.found.tolist() == [True, False] and ways.new_score[0] >= 0.6 > ways.score[0]
    assert table("contrast", "--limits", "age={20,50}").text[0] == "age: 25 -> 50"
