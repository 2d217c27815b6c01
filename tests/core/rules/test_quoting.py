"""Each printed line of a list is true by itself, wherever it is shown."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, Explainer, Rule, RuleSet
from fidex_core.cli._results import rules_as_json

X = pd.DataFrame({"a": np.arange(100) // 10, "b": np.arange(100) % 10})
HIGH_A, HIGH_B = Condition("a", low=7.5), Condition("b", low=8.5)


def listed(model, rules, default, **fields):
    explainer = Explainer(model, X)
    return explainer, explainer.reference.ruleset(rules, vote="first", default=default, **fields)


def three_classes(rows):
    return np.select([rows.a > 7, rows.b > 4], ["x", "y"], "z")


@pytest.fixture
def ordered():
    return listed(three_classes, [Rule([HIGH_A], "x"), Rule([Condition("b", low=4.5)], "y")], "z")


def test_reasons_for_one_class_count_all_that_they_cover():
    def model(rows):
        return np.where((rows.a > 7) | (rows.b > 8) & (rows.a > 0) | (rows.b == 0), "yes", "no")

    explainer, rules = listed(model, [Rule([HIGH_A], "yes"), Rule([HIGH_B], "yes")], "no")
    assert str(rules).splitlines() == [
        "model answers yes for 35.0% of 100 reference rows, mostly for one of these reasons:",
        "1. IF a > 7 THEN yes",
        "      covers 20 rows, fidelity 100%",
        "2. IF b > 8 THEN yes",
        "      covers 10 rows, fidelity 90.0%, adds 8 rows",
        "Otherwise: no (72 rows, fidelity 88.9%)",
        "Counted on 100 reference rows, the rules together find 77.1% of those where the model "
        "answers yes.",
        "Fidelity is the share of a line's rows on which the model agrees.",
    ]
    assert rules.to_frame()[["support", "adds"]].to_numpy().tolist() == [[20, 20], [10, 8]]
    assert [each.support for each in explainer.check(rules, X, probes=0)] == [20, 10]
    assert "together" not in str(rules[1:]) and "adds" not in str(rules[::-1])


def test_a_line_that_needs_earlier_ones_says_so_in_every_output(ordered, tmp_path):
    _, rules = ordered
    assert (rules[1].support, rules[1].fidelity) == (50, 0.8)
    rules.save(tmp_path / "whole.json")
    rules[1:].save(tmp_path / "part.json")
    for shown in rules, rules[1:], *(RuleSet.load(path) for path in tmp_path.iterdir()):
        assert "ELSE IF b > 4 THEN y\n      covers 40 rows after 1 earlier rule" in str(shown)
        assert "covers 40 of 100 reference rows after 1 earlier" in str(shown[-1])
        assert ("was cut" in str(shown)) == ("was cut" in shown.to_html()) == (len(shown) == 1)
        line = pd.read_csv(io.StringIO(shown.to_csv())).iloc[-1]
        assert (line.rule, line.support, line.fidelity) == ("ELSE IF b > 4 THEN y", 40, 1)
        record = rules_as_json(shown)["rules"][-1]
        assert (record["text"], record["support"], record["fidelity"]) == (line.rule, 40, 1)
        assert "| ELSE IF b > 4 | y | 40 | 100% |" in shown.to_markdown()
        for page in shown.to_html(), shown._repr_html_():
            words = " ".join(re.sub("<[^>]+>", " ", page).split())
            assert "ELSE IF b > 4 y 40 100%" in words.replace("&gt;", ">")


def test_the_fidelity_of_a_list_stands_beside_its_baseline(tmp_path):
    rough = [Rule([Condition("a", low=6.5)], "x"), Rule([Condition("b", low=2.5)], "y")]
    _, rules = listed(three_classes, rough, "z")
    rules.save(tmp_path / "rules.json")
    for shown in rules, RuleSet.load(tmp_path / "rules.json"):
        assert "answer for 76.0%, against 40.0% for always giving the commonest." in str(shown)
    assert "against" not in str(rules[1:])
    assert "answer for 76.0%." in str(replace(rules, details={}))


def test_a_rule_that_is_judged_alone_or_changed_no_longer_reads_else(ordered):
    explainer, rules = ordered
    for alone in explainer.score(rules[1]), explainer.check(rules[1], probes=0).rule:
        assert alone.text.startswith("IF") and "fidelity 80.0%" in str(alone)
    assert [each.support for each in explainer.check(rules, X, probes=0)] == [20, 40]
    assert explainer.check(rules[1:], probes=0)[0].rule.text.startswith("IF")
    assert replace(rules[1], conditions=[HIGH_B]).after is None


def test_a_row_is_not_explained_by_a_line_that_it_never_reaches():
    lines = [Rule([Condition("a", low=6.5)], "x"), Rule([Condition("b", low=4.5)], "y")]
    explainer, rules = listed(three_classes, lines, "z")
    assert explainer.explain_with(rules, X.iloc[5], "fidex")[0].keyword == "ELSE IF"
    assert "this one is new" in explainer.explain_with(rules, X.iloc[75], "fidex").notes[0]


def test_rules_for_one_class_are_judged_against_the_rest(tmp_path):
    explainer, rules = listed(
        three_classes, [Rule([HIGH_A], "x")], "z", settings={"classes": ["x"]}
    )
    rules.save(tmp_path / "rules.json")
    for shown in rules, RuleSet.load(tmp_path / "rules.json"), explainer.score(rules):
        assert "Otherwise: another class (80 rows, fidelity 100%)" in str(shown)
        report = explainer.evaluate(shown, X[::3], three_classes(X[::3]))
        assert (report.fidelity, report.accuracy, report.baseline) == (1, 1, 27 / 34)
        assert [entry.name for entry in report.per_class] == ["x", "another class"]
