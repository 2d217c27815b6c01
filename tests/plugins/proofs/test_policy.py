"""A policy is printed and written back as its author typed it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Condition, Explainer, Invariant, Rule, RuleError, RuleSet, marked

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


def test_what_narrows_the_domain_is_saved_with_rules_and_claims(explainer, tmp_path):
    options = {"gaps": {"pay"}, "whole": ("age",), "ranges": {"age": (18, np.inf)}}
    for asked in Rule([Condition("pay", low=0)], 1), Invariant("age"):
        proofs = explainer.prove([asked], **options)
        proofs.rules.save(tmp_path / "saved.json")
        saved = RuleSet.load(tmp_path / "saved.json")
        terms = {"gaps": ["pay"], "whole": ["age"], "ranges": {"age": [18, None]}}
        kept = vars(saved[0].mark) if len(saved) else saved.details["claims"][0]
        assert terms.items() <= kept.items()
        assert terms.items() <= json.loads(saved.export("policy")).items()
        assert explainer.prove(saved)[0].domain == proofs[0].domain
        assert "from 18" not in explainer.prove(saved, ranges={})[0].domain


def test_a_judged_list_has_short_bounds_and_its_verdicts_hold_as_printed():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(0, 9, (80, 2)), columns=["a", "b"])
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(rows, rows.a > rows.b)
    explainer, lengths = Explainer(model, rows), []
    cuts = explainer.reference.hyperplanes().cuts
    for _ in range(20):
        a, b = (rng.choice(own, 3) + rng.choice([0, 0.0123456], 3) for own in cuts)
        tests = [[Condition("a", low=a[k]), Condition("b", high=b[k])] for k in range(3)]
        rules = explainer.reference.ruleset([Rule(each, True) for each in tests], vote="first")
        proofs = explainer.prove(rules, gaps=False)
        printed = [Rule([c.as_printed() for c in rule.conditions], True) for rule in proofs.rules]
        again = explainer.prove(explainer.reference.ruleset(printed, vote="first"), gaps=False)
        for k, (proof, other) in enumerate(zip(proofs, again, strict=True)):
            if proof.status == "refuted":
                assert again.rules.deciding(proof.counterexample) == k
            assert (proof.status == "refuted") == (other.status == "refuted")
        lengths += [len(str(c)) for rule in proofs.rules for c in rule.conditions]
    assert np.median(lengths) < 12
