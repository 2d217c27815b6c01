"""Conditions and rules as a user builds them."""

import dataclasses
import datetime

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, DataError, FidexWarning, Rule, RuleError
from tests.core.naive import mixed_explainer, mixed_frame

FRAME = pd.DataFrame(
    {
        "age": [30, 40, 41, None],
        "job": ["a = b", "<c>", None, "é {d}"],
        "since": pd.to_datetime(["2023-12-31", "2024-01-01", "2024-01-02", None]),
    }
)


@pytest.mark.parametrize(
    ("condition", "text", "covered"),
    [
        (Condition("age", low=40), "age > 40", [2]),
        (Condition("age", high=40), "age <= 40", [0, 1]),
        (Condition("age", 30, 40.5), "30 < age <= 40.5", [1]),
        (Condition("age", low=40, missing=True), "(age > 40 or missing)", [2, 3]),
        (Condition("age"), "age is not missing", [0, 1, 2]),
        (Condition.is_missing("age"), "age is missing", [3]),
        (Condition.is_missing("job"), "job is missing", [2]),
        (Condition("job", categories=["é {d}", "a = b"]), "job in {a = b, é {d}}", [0, 3]),
        (Condition("job", categories={"<c>"}, negated=True), 'job != "<c>"', [0, 3]),
        (Condition("job", categories={"never seen"}), "job = never seen", []),
        (Condition("since", low=datetime.date(2024, 1, 1)), "since > 2024-01-01", [2]),
        (Condition("since", high=np.datetime64("2024-01-01")), "since <= 2024-01-01", [0, 1]),
    ],
)
def test_a_condition_prints_and_covers(condition, text, covered):
    rule = Rule([condition], "yes")
    assert str(rule) == f"IF {text} THEN yes"
    assert np.flatnonzero(rule.covers(FRAME)).tolist() == covered


def test_a_rule_with_no_conditions_covers_everything():
    assert Rule([], 1).covers(FRAME).all()


@pytest.mark.parametrize(
    "build",
    [
        lambda: Condition("age", 40, 30),
        lambda: Condition("age", low=np.nan),
        lambda: Condition("age", low="40"),
        lambda: Condition("age", low=1, categories={"a"}),
        lambda: Condition("job", categories="red"),
        lambda: Condition("job", negated=True),
        lambda: Rule(["age > 40"], 1),
        lambda: Rule([Condition("age", low=1), Condition("age", high=5)], 1),
        lambda: Rule([Condition("job", low=1)], 1).covers(FRAME),
        lambda: Rule([Condition("age", categories={"a"})], 1).covers(FRAME),
    ],
)
def test_a_malformed_rule_is_refused(build):
    with pytest.raises(RuleError):
        build()


def test_rules_are_immutable_values():
    one = Rule([Condition("job", categories=["a", "b"])], np.int64(1))
    other = Rule((Condition("job", categories={"b", "a"}),), 1)
    assert len({one, other}) == 1 and type(one.label) is int
    with pytest.raises(dataclasses.FrozenInstanceError):
        one.label = 2


def test_control_characters_do_not_reach_the_terminal():
    text = str(Rule([Condition("a\x1b[2J", categories={"b\nc"})], "d\r"))
    assert text == r"IF a\x1b[2J = b\nc THEN d\r"


def test_scoring_names_what_does_not_fit():
    explainer = mixed_explainer(mixed_frame(np.random.default_rng(0), 20))
    with pytest.raises(DataError, match="no feature 'Age'"):
        explainer.score(Rule([Condition("Age", low=1)], "low"))
    with pytest.raises(RuleError, match="label 'tiny'"):
        explainer.score(Rule([], "tiny"))


def test_a_rule_may_name_its_class_as_it_is_printed():
    frame = mixed_frame(np.random.default_rng(0), 20)
    rule = mixed_explainer(frame, class_names=["H", "L", "M"]).score(Rule([], "L"))
    assert (rule.label, rule.text) == ("low", "IF TRUE THEN L")


def test_a_mistyped_category_draws_a_warning():
    explainer = mixed_explainer(mixed_frame(np.random.default_rng(0), 20))
    with pytest.warns(FidexWarning, match="lists 'Red', which no reference row has"):
        explainer.score(Rule([Condition("colour", categories={"Red"}, negated=True)], "low"))


def test_only_a_negated_set_takes_an_unseen_category():
    frame = mixed_frame(np.random.default_rng(0), 20)
    rules = mixed_explainer(frame).score(
        Rule([Condition("colour", categories={"red"}, negated=negated, missing=True)], "low")
        for negated in (False, True)
    )
    row = frame.iloc[[0]].assign(colour="pink")
    assert [rule.covers(row)[0] for rule in rules] == [False, True]
