"""`audit` and `check` of a whole set, on models whose logic is known."""

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, DataError, Explainer, Rule

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 5)), columns=list("abcde"), index=RNG.permutation(600) + 7)
X["e"] = np.exp(X["e"])


@pytest.fixture(scope="module")
def proxied():
    rows = X.assign(sex=np.where(X.a + RNG.normal(size=600) / 5 > 0, "f", "m"))
    explainer = Explainer(lambda r: r.a > 0, rows)
    rules = explainer.score([Rule([Condition("sex", categories={s})], s == "f") for s in "fm"])
    return explainer, rules, rows


def test_an_audit_shows_rules_that_lean_on_a_proxy(proxied):
    explainer, rules, rows = proxied
    audit = explainer.audit(rules, rows[:500], groups="sex")
    assert np.allclose(
        audit.features.loc[["a", "sex", "b"]], [[0.5, 0, -0.5], [0, 0.5, 0.5], [0] * 3], atol=0.03
    )
    assert audit.proxies.index[0] == "a" and audit.proxies.strength.iloc[1] < 0.05
    women = rows[:500].query("sex == 'f'")
    assert audit.groups.loc["f", ["rows", "model: True", "rules: True"]].tolist() == [
        len(women),
        (women.a > 0).mean(),
        1,
    ]
    assert "By group" in str(audit) and audit.to_dict()["n_rows"] == 500


def test_groups_may_come_from_outside(proxied):
    explainer, rules, rows = proxied
    assert explainer.audit(rules, rows, groups=rows.b > 0).groups.rows.sum() == 600
    assert len(explainer.audit(rules, rows, groups=["sex", "b"]).groups) == 6
    with pytest.raises(DataError, match="600 rows"):
        explainer.audit(rules, rows, groups=np.zeros(3))


def test_a_whole_set_is_checked_rule_by_rule(proxied):
    explainer, rules, rows = proxied
    checks = explainer.check(rules, rows[:100], probes=200)
    assert checks.to_frame().support.tolist() == [rule.covers(rows[:100]).sum() for rule in rules]
    assert "found to 2 of 2 rules" in str(checks)
