"""A policy is printed and written back as its author typed it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer, RuleError, marked

DAYS = np.arange(40)
X = pd.DataFrame({"pay": DAYS * 101.3, "age": DAYS + 10, "day": pd.to_datetime(DAYS, unit="D")})


@pytest.fixture(scope="module")
def explainer():
    steps = make_column_transformer(("passthrough", ["pay", "age"]))
    return Explainer(make_pipeline(steps, DecisionTreeClassifier()).fit(X, (X.age > 17) * 1), X)


def loaded(explainer, folder, policy):
    (folder / "policy.json").write_text(json.dumps(policy))
    return explainer.load_rules("policy", folder / "policy.json")


def test_a_policy_comes_back_as_it_was_typed(explainer, tmp_path):
    tests = {"pay": {">=": 1234.56, "<": 3000}, "age": {">": 17.5}, "day": {">=": "1970-01-09"}}
    policy = {
        "first_rule_decides": True,
        "ranges": {"age": [0, 120], "job": ["a", "b", "c"]},
        "rules": [{"name": "Adults", "if": tests, "then": 1}],
    }
    rules = loaded(explainer, tmp_path, policy)
    assert rules[0].premise == "1234.56 <= pay < 3000 AND age > 17.5 AND day >= 1970-01-09"
    assert json.loads(rules.export("policy")) == policy
    assert json.loads(explainer.score(rules).export("policy")) == policy


def test_a_policy_has_the_ranges_of_its_verdicts(explainer, tmp_path):
    rules = loaded(explainer, tmp_path, [{"if": {"pay": 12.5}, "then": 1}])
    assert rules[0].premise == "pay = 12.5"
    one, other = (
        marked(explainer.reference, rules[0], "proved", ranges={"age": (low, np.inf)})
        for low in (18, 21)
    )
    assert json.loads(replace(rules, rules=[one]).export("policy"))["ranges"] == {"age": [18, None]}
    with pytest.raises(RuleError, match="different ranges"):
        replace(rules, rules=[one, other]).export("policy")


def test_a_bound_past_the_last_date_prints_and_one_past_floats_is_refused(explainer, tmp_path):
    far = loaded(explainer, tmp_path, [{"if": {"day": {"<=": 1e300}}, "then": 1}])
    assert far[0].premise == "day <= 1e+300"
    with pytest.raises(RuleError, match=r"rule 1.*too large"):
        loaded(explainer, tmp_path, [{"if": {"pay": {"<": 10**400}}, "then": 1}])
