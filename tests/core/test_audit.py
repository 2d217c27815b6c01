"""`audit` and `check` of a whole set, on models whose logic is known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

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


def test_a_group_has_its_rate_with_an_interval_a_ratio_and_error_rates(proxied):
    explainer, rules, rows = proxied
    said, y = rows.a > 0, rows.a + rows.b > 0
    team = pd.Series(np.where(rows.a + rows.c > 0, "red", "blue"), rows.index, name="team")
    team.iloc[said.argmax()] = "alone"  # at 100%, but one row is no gap to speak of
    audit = explainer.audit(rules, rows, y[::-1], groups=team)
    blue = audit.rates.query("answer == 'True'").loc["blue"]
    (tn, fp), (fn, tp) = confusion_matrix(y[team == "blue"], said[team == "blue"])
    n = tn + fp + fn + tp
    assert blue["rows":"ratio"].tolist() == pytest.approx(
        [n, (fp + tp) / n, *binomtest(fp + tp, n).proportion_ci(), (fp + tp) / n]
    )
    assert blue["error":].tolist() == pytest.approx([(fp + fn) / n, fp / (fp + tn), fn / (fn + tp)])
    (gap,) = audit.gaps
    rates = (said == (said.mean() < 0.5)).groupby(team).mean().drop("alone").sort_values()
    assert f"{rates.iloc[0]:.1%} of {(team == rates.index[0]).sum()} reference rows where" in gap
    assert f"team is {rates.index[1]}: {rates.iloc[0] / rates.iloc[1]:.2f} times as often" in gap
    assert (
        gap in str(audit) and "nan" not in str(audit) and "NaN" not in json.dumps(audit.to_dict())
    )
    by_chance = explainer.audit(rules, groups=np.arange(600) % 2)
    assert "may be chance" in by_chance.gaps[0] and "error" not in by_chance.rates


def test_of_many_features_it_tries_those_that_no_rule_cites():
    wide = np.random.default_rng(1).integers(2, size=(200, 400), dtype=np.uint8)
    explainer = Explainer(lambda rows: rows[:, 333], wide)
    rules = [Rule([Condition("x7", low=0)], 1), Rule([Condition("x7", high=0)], 0)]
    audit = explainer.audit(explainer.score(rules))
    assert audit.features.idxmax().tolist() == ["x333", "x7", "x7"] and len(audit.features) < 400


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
