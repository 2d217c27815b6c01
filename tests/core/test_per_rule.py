"""Figures for each rule on the rows that it decides, and what a report is of."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Condition, Explainer, OptionError, Rule, RuleSet

X, NEW = (
    pd.DataFrame(np.random.default_rng(seed).random((300, 3)), columns=list("abc"))
    for seed in (0, 1)
)


def model(rows):
    return (rows.sum(axis=1) * 2).astype(int) % 3


@pytest.fixture(scope="module")
def explainer():
    return Explainer(model, X, model(X))


@pytest.mark.parametrize("options", [{}, {"max_rules": 6}])
def test_each_row_is_decided_once_and_counted_there(explainer, options):
    rules = explainer.extract(**options)
    answers, fires = rules.predict(NEW), [rule.covers(NEW) for rule in rules]
    deciding = [
        next((k for k, rule in enumerate(rules) if fires[k][i] and rule.label == answers[i]), -1)
        for i in range(len(NEW))
    ]
    assert rules.deciding(NEW).tolist() == deciding
    table = explainer.evaluate(rules, NEW).per_rule
    assert table["decides"].sum() == len(NEW) and table.index[-1] == "default"
    for k, line in zip([*range(len(rules)), -1], table.itertuples(), strict=True):
        decided = np.equal(deciding, k)
        stands_alone = line.rule.startswith("IF")
        agree = (model(NEW) == line.label)[fires[k] if stands_alone else decided]
        assert (line.rows, line.decides) == (len(agree), decided.sum())
        if len(agree):
            interval = binomtest(agree.sum(), len(agree)).proportion_ci()
            assert (line.fidelity, line.low, line.high) == pytest.approx((agree.mean(), *interval))


def test_a_rule_that_does_not_hold_up_is_flagged():
    explainer = Explainer(lambda rows: (rows["a"] > 0.5) & (rows["b"] < 1), X)
    sound, weak = Rule([Condition("a", high=0.5)], False), Rule([Condition("a", low=0.5)], True)
    report = explainer.evaluate(explainer.score([sound, weak]), NEW.assign(b=NEW["b"] * 1.3))
    assert report.per_rule["verdict"].tolist() == ["holds up", "in doubt", "untested"]
    assert report.per_rule["holds_up"].tolist() == [True, False, pd.NA]
    assert "Untested, as none of these rows met them: the default." in str(report)
    assert "In doubt, as clearly worse on these rows: rule 2." in str(report)


@pytest.mark.parametrize(
    ("rows", "verdict"), [(1, "inconclusive"), (5, "inconclusive"), (6, "holds up")]
)
def test_a_rule_holds_up_only_on_more_rows_than_a_coin_would_get_right(rows, verdict):
    explainer = Explainer(lambda rows: rows["a"] > 0.5, X)
    rules = explainer.score([Rule([Condition("a", low=0.5)], True)])
    report = explainer.evaluate(rules, NEW[NEW["a"] > 0.5][:rows])
    assert report.per_rule["verdict"][1] == verdict
    for is_open in pd.isna(report.per_rule["holds_up"][1]), "Inconclusive" in str(report):
        assert is_open == (verdict == "inconclusive")


def test_a_list_keeps_what_its_rules_decide_until_it_is_changed(explainer, tmp_path):
    rules = explainer.extract(max_rules=6)
    counts = explainer.evaluate(rules).per_rule["decides"].tolist()
    assert [entry.rows for entry in rules.decided] == counts
    rules.save(tmp_path / "r.json")
    assert RuleSet.load(tmp_path / "r.json").decided == replace(rules, notes=()).decided
    assert rules[::-1].decided is None


def test_a_changed_rule_is_counted_again_and_a_list_keeps_its_vote(explainer):
    ordered = explainer.extract(max_rules=6)
    again = explainer.reference.ruleset(list(ordered))
    assert again.vote == "first" and (again.predict(NEW) == ordered.predict(NEW)).all()
    shorter = [replace(rule, conditions=rule.conditions[:1]) for rule in ordered]
    for rule in explainer.reference.ruleset(shorter):
        assert rule.support == rule.covers(X).sum()


def test_a_page_passes_off_no_foreign_report():
    mine, other = (Explainer(DecisionTreeClassifier().fit(X, X[name] > 0.5), X) for name in "ab")
    rules = mine.extract()
    with pytest.raises(OptionError, match="other rules"):
        rules.to_html(report=mine.evaluate(mine.score(list(other.extract()))))
    assert "different model" in rules.to_html(report=other.evaluate(rules))
    assert "different model" not in rules.to_html(report=mine.evaluate(rules, NEW))


def test_a_report_on_many_classes_prints_briefly():
    explainer = Explainer(lambda rows: rows[:, 0].astype(int), np.arange(1000.0)[:, None])
    report = explainer.evaluate(explainer.score([Rule([Condition("x0", high=0.5)], 0)]))
    assert len(report.per_class) == 1000 and len(str(report).splitlines()) < 40
