"""Figures, votes and printed bounds survive a naive recount."""

import datetime
import operator
import re

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, Explainer, Rule, float32_cuts
from fidex_core.rules import matching
from tests.core import naive

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@pytest.mark.parametrize("seed", range(4))
def test_figures_survive_a_recount(seed):
    rng = np.random.default_rng(seed)
    frame, y = naive.mixed_frame(rng, 150), rng.choice(naive.CLASSES, 150)
    said, scores = naive.mixed_labels(frame), naive.mixed_scores(frame)
    records = frame.to_dict("records")
    explainer = naive.mixed_explainer(frame, y)
    for rule in explainer.score(naive.random_rules(rng, frame, 25)):
        covered = np.array([naive.fires(rule, record) for record in records])
        assert (rule.covers(frame) == covered).all()
        assert rule.support == covered.sum()
        assert explainer.score(rule) == rule
        if not covered.any():
            assert rule.fidelity is rule.accuracy is rule.confidence is None
            continue
        assert rule.fidelity == (said[covered] == rule.label).mean()
        assert rule.accuracy == (y[covered] == rule.label).mean()
        own_scores = scores[covered, naive.CLASSES.index(rule.label)]
        assert rule.confidence == pytest.approx(own_scores.mean())


@pytest.mark.parametrize("vote", ["support", "first"])
@pytest.mark.parametrize(("n_rules", "n_rows"), [(0, 3), (1, 64), (5, 65), (30, 200)])
def test_votes_survive_a_recount(vote, n_rules, n_rows, monkeypatch):
    monkeypatch.setattr(matching, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(matching, "_PAIRS", 50)
    rng = np.random.default_rng(n_rules)
    frame, fresh = naive.mixed_frame(rng, 80), naive.mixed_frame(rng, n_rows)
    fresh.loc[::7, "colour"] = "unseen"
    reference = naive.mixed_explainer(frame).reference
    rules = reference.ruleset(naive.random_rules(rng, frame, n_rules), vote=vote)
    records = fresh.to_dict("records")
    assert rules.predict(fresh).tolist() == [naive.answer(rules, record) for record in records]
    covered = [any(naive.fires(rule, record) for rule in rules) for record in records]
    assert rules.covers(fresh).tolist() == covered


def test_float32_rows_meet_bounds_in_float64():
    X = np.array([[0.1]], dtype=np.float32)
    rule = Rule([Condition("x0", low=0.1)], 0)
    rules = Explainer(naive.Toy(lambda rows: [0]), X).score([rule, rule])
    assert float(X[0, 0]) > 0.1
    assert rule.covers(X).all() and [scored.support for scored in rules] == [1, 1]


def printed_holds(condition, value, parse=float):
    """What a person who reads the condition on x makes of a value."""
    words = re.split(r" ([<>]=?) ", str(condition))
    if " = " in str(condition):
        return value == parse(str(condition).partition(" = ")[2])
    terms = [value if word == "x" else parse(word) for word in words[::2]]
    return all(COMPARISONS[sign](terms[i], terms[i + 1]) for i, sign in enumerate(words[1::2]))


def reference_of(column):
    return Explainer(naive.Toy(lambda rows: [0] * len(rows)), pd.DataFrame({"x": column})).reference


def rules_on(rng, bounds):
    pairs = np.sort([rng.choice(np.unique(bounds), 2, replace=False) for _ in range(15)])
    sides = [side for a, b in pairs for side in ({"low": a}, {"high": b}, {"low": a, "high": b})]
    return [Rule([Condition("x", **side)], 0) for side in sides]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("shape", ["spread", "rounded", "whole", "crowded", "adjacent"])
def test_printed_and_stored_rules_cover_the_same_rows(scale, shape):
    rng = np.random.default_rng(len(shape))
    noise = rng.normal(size=60)
    column = {
        "spread": noise * scale,
        "rounded": noise.round(1) * scale,
        "whole": (noise * 9).round() * scale,
        "crowded": (1000 + noise * 1e-7) * scale,
        "adjacent": scale + np.spacing(float(scale)) * rng.integers(-9, 9, 60),
    }[shape]
    values = np.unique(column)
    middles = values[1:] / 2 + values[:-1] / 2
    bounds = [*values, *middles, *float32_cuts(middles), *np.nextafter(values, -np.inf)]
    reference = reference_of(column)
    drafts = rules_on(rng, bounds)
    # A new row lies on a bound or one float past it, where rounding would lose it.
    edges = [
        c.high if c.high < np.inf else np.nextafter(c.low, np.inf)
        for d in drafts
        for c in d.conditions
    ]
    explained = reference.rows.conform(np.array(edges)[:, None])
    plain, local = reference.score(drafts), reference.score(drafts, explained)
    for rule, local_rule, edge in zip(plain, local, edges, strict=True):
        stored = [naive.holds(rule.conditions[0], value) for value in column]
        assert [printed_holds(rule.conditions[0], value) for value in column] == stored
        assert [printed_holds(local_rule.conditions[0], value) for value in column] == stored
        assert printed_holds(local_rule.conditions[0], edge)


@pytest.mark.parametrize("unit", ["D", "h", "s", "us"])
def test_printed_dates_cover_the_same_rows(unit):
    rng = np.random.default_rng(0)
    column = pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(-500, 500, 40), unit)
    reference = reference_of(column)
    values = reference.rows.distinct(0)
    for rule in reference.score(rules_on(rng, [*values, *(values[1:] / 2 + values[:-1] / 2)])):
        read = [
            printed_holds(*rule.conditions, day, datetime.datetime.fromisoformat) for day in column
        ]
        assert read == [naive.holds(*rule.conditions, day) for day in column]


@pytest.mark.parametrize(
    ("column", "bound", "text"),
    [
        ([1.9, 3.0], 2.4500000476837, "x <= 2.45"),
        ([29, 30], np.nextafter(30, 0), "x < 30"),
        ([41, 42], 41.5, "x <= 41"),
    ],
)
def test_printed_bounds_are_short(column, bound, text):
    (rule,) = reference_of(column).score([Rule([Condition("x", high=bound)], 0)])
    assert str(rule.conditions[0]) == text
    assert rule.conditions[0].high == bound
