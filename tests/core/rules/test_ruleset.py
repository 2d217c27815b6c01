"""How a rule set votes and prints, against a recount one row and one rule at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, Explainer, Rule, RuleError, RuleSet
from fidex_core._util.wording import percent, printable
from tests.plugins.exporters.made import Cycling, loans, mixed_rows, random_rules


def holds(condition, value):
    if pd.isna(value):
        return condition.missing
    if condition.categories is not None:
        return (value in condition.categories) != condition.negated
    number = value.value // 1000 if isinstance(value, pd.Timestamp) else float(value)
    return condition.low < number <= condition.high


def fired(rules, row):
    return [rule for rule in rules if all(holds(c, row[c.feature]) for c in rule.conditions)]


def recount(rules, row):
    firing = fired(rules, row)
    if not firing:
        return rules.default
    if rules.vote == "first":
        return firing[0].label
    votes = [
        (r.label, len(f"{r.support:b}") if r.support and r.fidelity > 0.5 else 1) for r in firing
    ]
    return max(rules.classes, key=lambda c: sum(count for label, count in votes if label == c))


@pytest.mark.parametrize("vote", ["support", "first"])
@pytest.mark.parametrize("count", [0, 1, 8, 60])
def test_predict_and_covers_equal_a_recount(vote, count):
    rng = np.random.default_rng(count)
    explainer = Explainer(Cycling(["c", "a", "b"]), mixed_rows(rng, 12))
    rules = replace(random_rules(rng, explainer, count, 4), vote=vote, default="a")
    frame = mixed_rows(rng, 200)
    frame.loc[:9, "text"] = "unseen"
    rows = frame.to_dict("records")
    assert rules.predict(frame).tolist() == [recount(rules, row) for row in rows]
    assert rules.covers(frame).tolist() == [bool(fired(rules, row)) for row in rows]


def test_a_tie_goes_to_the_earlier_class_and_no_support_beats_the_default():
    basis = Explainer(Cycling(["z", "y", "x"]), [[0.0]]).score([]).basis
    tied = [Rule([], "y", support=3), Rule([], "z", support=1), Rule([], "z", support=2)]
    assert RuleSet(tied, basis, "x").predict([0]).tolist() == ["z"]
    assert RuleSet([Rule([], "y", support=0)], basis, "x").predict([0]).tolist() == ["y"]


def test_a_slice_is_a_rule_set_with_the_same_vote():
    rules = replace(loans()[1], vote="first", default="grant")
    part = rules[1:]
    assert (list(part), part.vote, part.default) == (list(rules)[1:], "first", "grant")


def test_unknown_labels_and_votes_are_refused():
    rules = loans()[1]
    for change in ({"default": "maybe"}, {"rules": [Rule([], "maybe")]}, {"vote": "maybe"}):
        with pytest.raises(RuleError, match="maybe"):
            replace(rules, **change)


def test_printing():
    assert str(replace(loans()[1], vote="first", notes=["Mind the gap."])).splitlines() == [
        "3 rules for Lender, scored on 6 reference rows",
        "1. IF age <= 30 THEN refuse",
        "      covers 2 rows, fidelity 100%, accuracy 50.0%",
        "2. ELSE IF age > 30 THEN grant",
        "      covers 4 rows with no regard to 1 earlier rule, fidelity 50.0%, accuracy 50.0%",
        "3. ELSE IF income <= 50 AND home in {own, rent} THEN refuse",
        "      covers 3 rows with no regard to 2 earlier rules, fidelity 100%, accuracy 100%",
        "The first rule that fires decides. If no rule fires: refuse",
        "Note: Mind the gap.",
    ]


def test_a_long_set_prints_abridged_but_to_text_has_it_all():
    rules = loans()[0].score(Rule([Condition("age", low=age)], "grant") for age in range(1100))
    assert (str(rules).count("IF"), rules.to_text().count("IF")) == (25, 1100)
    assert "... and 1,075 more" in str(rules)
    assert "more" not in rules.to_text()
    with pytest.raises(ValueError, match="limit"):
        rules.to_text(-1)


def test_control_characters_are_spelt_out():
    assert printable("a\x1b[2J\n\u202eb é\u00a0年") == "a\\x1b[2J\\n\\u202eb é\u00a0年"


def test_a_share_reads_as_all_or_none_only_when_it_is():
    shares = [0, 1e-9, 0.5, 1 - 1e-9, 1, None]
    assert list(map(percent, shares)) == ["0%", "0.1%", "50.0%", "99.9%", "100%", "n/a"]
