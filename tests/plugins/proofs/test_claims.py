"""What `Monotone` and `Invariant` mean. test_brute_force.py checks their verdicts."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex import Condition, Explainer, FidexError, Invariant, Monotone, Proof, Rule, RuleSet
from fidex_core import SolverSpec, register
from fidex_core.discovery.registry import registry

GRADES = ["low", "fair", "high"]
X = pd.DataFrame(
    itertools.product(range(10), GRADES, ["f", "m"]), columns=["income", "grade", "sex"]
)
# A better grade always helps. So does more income, except that men are refused at 7.
ACCEPTED = (X.income + 2 * X.grade.map(GRADES.index) > 5) & ~((X.income == 7) & (X.sex == "m"))
y = np.where(ACCEPTED, "accept", "refuse")


@pytest.fixture(scope="module")
def model():
    steps = make_column_transformer((OrdinalEncoder(), ["grade", "sex"]), remainder="passthrough")
    return make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(X, y)


@pytest.fixture(scope="module")
def explainer(model):
    return Explainer(model, X)


def test_a_counterexample_is_a_real_row_and_its_least_change(explainer, model):
    proof = explainer.prove(Monotone("income", towards="accept"))
    pair = proof.counterexample
    assert pair.income.tolist() == [6, 7] and pair.sex.tolist() == ["m", "m"]
    assert pair.dtypes.equals(X.dtypes) and pair.grade.nunique() == 1
    assert tuple(model.predict(pair)) == proof.counterexample_label == ("accept", "refuse")
    assert (
        proof.affected == ((X.sex == "m") & ((X.income == 7) | (ACCEPTED & (X.income < 7)))).sum()
    )
    assert "accept for income = 6 but refuse for income = 7" in str(proof)
    assert "for 6 of 60 reference rows" in str(explainer.prove(Invariant("sex")))


def test_a_claim_is_refuted_where_no_reference_row_is_affected(model):
    explainer = Explainer(model, X[X.income < 6])
    proof = explainer.prove(Invariant("sex"))
    assert (proof.status, proof.affected) == ("refuted", 0)
    assert proof.counterexample.income.tolist() == [7, 7]
    within = explainer.prove(Invariant("sex"), ranges={"income": (0, 6)}, gaps=False)
    assert within and "'income' from 0 to 6" in str(within)


@pytest.mark.parametrize("ranges", [{"income": (3, 3)}, {"income": (3.2, 3.8)}])
def test_a_feature_that_cannot_change_proves_nothing(explainer, ranges):
    assert explainer.prove(Monotone("income", "accept"), ranges=ranges).status == "empty"


def test_a_range_without_values_proves_nothing_for_its_gap(explainer):
    both = [Invariant("sex"), Rule([], "accept")]
    assert [p.status for p in explainer.prove(both, ranges={"income": (3.2, 3.8)})] == ["empty"] * 2


def test_categories_have_the_order_of_their_type_or_of_the_claim(explainer, model):
    with pytest.raises(FidexError, match=r"order=\["):
        explainer.prove(Monotone("grade", "accept"))
    assert explainer.prove(Monotone("grade", "accept", order=GRADES))
    assert not explainer.prove(Monotone("grade", "accept", order=GRADES[::-1]))
    typed = X.astype({"grade": pd.CategoricalDtype(GRADES, ordered=True)})
    proof = Explainer(model, typed).prove(Monotone("grade", "accept"))
    assert proof and "in the order low, fair, high" in str(proof)


def test_a_gap_is_a_change_but_no_rise():
    rows = pd.DataFrame({"pay": [1, 2, 3, np.nan] * 5, "age": range(20)})
    explainer = Explainer(DecisionTreeClassifier().fit(rows, rows.pay.isna()), rows)
    assert explainer.prove(Monotone("pay", towards=False))
    proof = explainer.prove(Invariant("pay"))
    assert proof.counterexample.pay.isna().sum() == 1 and "gaps=False" in str(proof)
    assert explainer.prove(Invariant("pay"), gaps=False)


def test_dummy_columns_are_one_feature():
    rows = pd.get_dummies(X, dtype=int)
    explainer = Explainer(DecisionTreeClassifier(random_state=0).fit(rows, y), rows)
    pair = explainer.prove(Invariant("sex")).counterexample
    assert sorted(zip(pair.sex_f, pair.sex_m, strict=True)) == [(0, 1), (1, 0)]
    assert explainer.prove(Monotone("grade", "accept", order=GRADES), dummies=True, gaps=False)
    assert explainer.prove(Invariant("sex_m"), dummies=True).status == "empty"


def test_a_constrained_booster_is_proved_and_a_free_one_refuted():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 4))
    labels = rows.sum(axis=1) + rng.normal(size=500) > 0
    for constraints, status in ((1, 0, 0, 0), "proved"), (None, "refuted"):
        model = XGBClassifier(n_estimators=30, monotone_constraints=constraints, n_jobs=1)
        assert Explainer(model.fit(rows, labels), rows).prove(Monotone("x0", 1)).status == status


def test_trees_may_fall_where_the_answer_does_not():
    rows = pd.DataFrame(itertools.product(range(8), range(8)), columns=["a", "b"])
    model = GradientBoostingClassifier(n_estimators=40, subsample=0.5, random_state=0)
    model.fit(rows, rows.a > rows.b)
    assert (np.diff(model.decision_function(rows).reshape(8, 8), axis=0) < 0).any()
    assert Explainer(model, rows).prove(Monotone("a", towards=True))


def test_claims_stay_with_a_policy(explainer, model, tmp_path):
    claims = [
        {"claim": "monotone", "feature": "grade", "towards": "accept", "order": GRADES},
        {"claim": "invariant", "feature": "sex", "name": "<b>Fair</b>"},
    ]
    (tmp_path / "policy.json").write_text(json.dumps({"claims": claims, "gaps": False}))
    proofs = explainer.prove(explainer.load_rules("policy", tmp_path / "policy.json"))
    assert [proof.status for proof in proofs] == ["proved", "refuted"]
    assert json.loads(proofs.rules.export("policy"))["claims"] == claims
    page = proofs.rules.to_html()
    assert "1 of 2</em> proved" in page and "<b>Fair" not in page
    assert "<td class=decides>m</td>" in page
    proofs.rules.save(tmp_path / "saved.json")
    again = Explainer(model, X).prove(RuleSet.load(tmp_path / "saved.json"))
    assert str(again) == str(proofs)


def test_rules_and_claims_keep_their_places(explainer):
    rule = Rule([Condition("income", low=7)], "accept")
    proofs = explainer.prove([Invariant("sex"), rule])
    assert [proof.status for proof in proofs] == ["refuted", "proved"] and not proofs
    assert str(proofs).endswith("Of 1 rule and 1 claim: 1 proved, 1 refuted.")


def test_another_solver_is_reached_and_must_answer_all(explainer, monkeypatch):
    def prove(reference, rules, timeout, **options):
        return [Proof(rule, "proved", "my domain") for rule in rules]

    monkeypatch.setattr(registry(), "entries", dict(registry().entries))
    registry().add(SolverSpec("mine", prove), "a package")
    rule = Rule([], "accept")
    assert not explainer.prove(rule) and explainer.prove(rule, solver="mine").domain == "my domain"
    register(SolverSpec("prove", prove))
    assert explainer.prove(rule).domain == "my domain"
    with pytest.raises(FidexError, match="1 verdicts, not 2"):
        explainer.prove([rule, Invariant("sex")])
