"""Every figure of the report, counted again one row at a time."""

import json
from dataclasses import replace
from statistics import mean

import numpy as np
import pytest

from fidex_core import Condition, Explainer, Rule
from tests.core import naive


def judge(rules, record, said, truth):
    """Whether one row counts for each share. None leaves it out."""
    fired = {rule.label for rule in rules if naive.fires(rule, record)}
    faithful = said in fired or not fired
    return {
        "fidelity": naive.answer(rules, record) == said,
        "explained": said in fired,
        "coverage": bool(fired),
        "conflict": len(fired) > 1,
        "paper_fidelity": faithful,
        "accuracy": naive.answer(rules, record) == truth,
        "model_accuracy": said == truth,
        "paper_accuracy": said == truth if faithful else fired == {truth},
        "accuracy_when_agree": said == truth if faithful else None,
    }


@pytest.mark.parametrize("vote", ["support", "first"])
@pytest.mark.parametrize("n_rules", [0, 1, 4, 12])
def test_the_report_survives_a_recount(n_rules, vote):
    rng = np.random.default_rng(n_rules)
    frame, fresh = naive.mixed_frame(rng, 80), naive.mixed_frame(rng, 120)
    said, truth = naive.mixed_labels(fresh).tolist(), rng.choice(naive.CLASSES, 120).tolist()
    explainer = naive.mixed_explainer(frame)
    rules = replace(explainer.score(naive.random_rules(rng, frame, n_rules)), vote=vote)
    report = explainer.evaluate(rules, fresh, truth)

    rows = [judge(rules, *row) for row in zip(fresh.to_dict("records"), said, truth, strict=True)]
    for name in rows[0]:
        assert getattr(report, name) == mean(r[name] for r in rows if r[name] is not None), name
    assert (report.n_rows, report.n_rules) == (120, n_rules)
    assert report.mean_conditions == mean([len(rule.conditions) for rule in rules] or [0])
    assert [entry.label for entry in report.per_class] == list(naive.CLASSES)
    for entry in report.per_class:
        own = [row for row, label in zip(rows, said, strict=True) if label == entry.label]
        assert entry.n_rows == len(own)
        assert entry.n_rules == sum(rule.label == entry.label for rule in rules)
        assert entry.recall == entry.fidelity == mean(row["fidelity"] for row in own)
        given = np.array(said)[rules.predict(fresh) == entry.label]
        assert entry.precision == (np.mean(given == entry.label) if len(given) else None)
        assert entry.explained == mean(row["explained"] for row in own)


X = np.arange(100.0)[:, None]
RARE = naive.Toy(lambda rows: (rows[:, 0] > 98) * 7, classes=(0, 7, 9))


def test_a_rare_class_shows_what_the_averages_hide():
    explainer = Explainer(RARE, X, class_names=["usual", "fraud", "never"])
    report = explainer.evaluate(explainer.score([]))
    assert (report.paper_fidelity, report.fidelity, report.explained) == (1, 0.99, 0)
    assert [(c.name, c.fidelity) for c in report.per_class] == [
        ("usual", 1),
        ("fraud", 0),
        ("never", None),
    ]
    assert report.baseline == 0.99 and "no better than always" in str(report)
    assert "paper" not in str(report)
    assert report.accuracy is None and "accuracy" not in str(report)
    assert ["fraud", "n/a", "0%", "1", "0"] in [line.split() for line in str(report).splitlines()]
    assert json.loads(json.dumps(report.to_dict()))["per_class"][1]["label"] == 7


def test_the_report_knows_the_reference_rows_when_they_are_passed_again():
    explainer = Explainer(RARE, X, np.zeros(100))
    rules = explainer.score([])
    assert explainer.evaluate(rules).model_accuracy == 0.99
    assert "on 100 reference rows" in str(explainer.evaluate(rules, X.copy()))
    assert not explainer.evaluate(rules, X + 1).on_reference_rows


def test_rules_for_another_model_are_measured_against_both():
    class Retrained(naive.Toy):
        pass

    explainer = Explainer(RARE, X)
    other = Retrained(lambda rows: (rows[:, 0] > 89) * 7, classes=(7, 0))
    rules = Explainer(other, X).score([Rule([Condition("x0", low=89)], 7)])
    report = explainer.evaluate(replace(rules, stand_in=other))
    assert (report.fidelity, report.stand_in_fidelity) == (0.91, 1)
    assert "The rules describe Retrained" in str(report)
