import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, DataError, Explainer, Rule, RuleError
from tests.plugins.exporters.made import Cycling, loans, mixed_rows

SAMPLE = Path(__file__).with_name("dimlpfidex_iris.json")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rules.json"


def fires(record, row):
    return all(
        (row[a["attribute"]] >= a["value"]) == a["inequality"] for a in record["antecedents"]
    )


def file_of(path, tests, label=0, threshold=-1.0):
    antecedents = [{"attribute": j, "inequality": up, "value": value} for j, up, value in tests]
    figures = {"coveredSamples": [], "coveringSize": 2, "fidelity": 1, "accuracy": 1}
    rule = {"antecedents": antecedents, "outputClass": label, "confidence": 1, **figures}
    path.write_text(
        json.dumps({"positive index class": 0, "threshold": threshold, "rules": [rule]})
    )
    return path


def test_export_is_exact_on_and_beside_each_bound_and_reads_back(path):
    bounds = np.array([-1e300, -0.1, -5e-324, 0.0, 2.45, 30.0])
    values = np.concatenate([bounds, np.nextafter(bounds, np.inf), np.nextafter(bounds, -np.inf)])
    X = np.column_stack([values[::-1], values])
    explainer = Explainer(Cycling(["a", "b"]), X)
    rules = explainer.score(
        [
            *(Rule([Condition("x1", high=bound)], "a") for bound in bounds),
            *(Rule([Condition("x1", low=bound)], "b") for bound in bounds),
            Rule([Condition("x1", -0.1, 2.45), Condition("x0", low=0)], "b"),
            Rule([], "a"),
        ]
    )
    rules.to_dimlpfidex(path, X)
    for rule, record in zip(rules, json.loads(path.read_text())["rules"], strict=True):
        covered = np.flatnonzero(rule.covers(X)).tolist()
        assert [i for i, row in enumerate(X) if fires(record, row)] == covered
        assert (record["coveredSamples"], record["coveringSize"]) == (covered, len(covered))
        assert record["outputClass"] == "ab".index(rule.label)
    assert explainer.load_dimlpfidex(path) == rules


def test_export_has_the_keys_of_the_real_program_and_marks_unknown_figures(path):
    loans()[1][:2].to_dimlpfidex(path)
    ours, theirs = json.loads(path.read_text()), json.loads(SAMPLE.read_text())
    assert ours.keys() == theirs.keys()
    assert ours["rules"][0].keys() == theirs["rules"][0].keys()
    figures = [[r[k] for k in ("coveringSize", "accuracy", "confidence")] for r in ours["rules"]]
    assert figures == [[2, 0.5, -1], [4, -1, -1]]


def test_a_file_of_the_real_program_covers_the_rows_that_it_lists():
    from sklearn.datasets import load_iris

    X = load_iris().data
    rules = Explainer(lambda rows: np.digitize(rows[:, 2], [2, 5]), X).load_dimlpfidex(SAMPLE)
    records = json.loads(SAMPLE.read_text())["rules"]
    assert len(rules) > 3
    assert rules.notes == ()
    for rule, record in zip(rules, records, strict=True):
        assert np.flatnonzero(rule.covers(X)).tolist() == sorted(record["coveredSamples"])
        assert rule.label == record["outputClass"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition("text", categories={"red"}), "a category"),
        (Condition("moment", high=0), "a date"),
        (Condition("real", high=0, missing=True), "missing values"),
        (Condition("real"), "missing values"),
        (Condition.is_missing("real"), "missing values"),
    ],
)
def test_export_refuses_what_the_format_cannot_express(path, condition, message):
    explainer = Explainer(Cycling([0, 1]), mixed_rows(np.random.default_rng(0), 30))
    with pytest.raises(RuleError, match=message):
        explainer.score([Rule([condition], 0)]).to_dimlpfidex(path)
    assert not path.exists()


def test_export_refuses_an_order_that_matters(path):
    explainer, rules = loans()
    ordered = replace(rules[:2], vote="first")
    with pytest.raises(RuleError, match="no order"):
        ordered.to_dimlpfidex(path)
    explainer.score(list(ordered)).to_dimlpfidex(path)
    assert len(explainer.load_dimlpfidex(path)) == 2


def test_export_refuses_other_rows_and_missing_values(path):
    explainer, rules = loans()
    X = explainer.reference.rows.native()
    with pytest.raises(DataError, match="Pass the reference rows"):
        rules[:2].to_dimlpfidex(path, X[:3])
    with pytest.raises(DataError, match="'age' has missing values"):
        rules[:2].to_dimlpfidex(path, X.assign(age=np.nan))


def test_import_merges_the_tests_of_one_attribute(path):
    tests = [(0, True, 25), (0, False, 60), (0, True, 20), (0, False, 40)]
    (rule,) = loans()[0].load_dimlpfidex(file_of(path, tests))
    assert rule.conditions == (Condition("age", math.nextafter(25, 0), math.nextafter(40, 0)),)
    assert rule.text == "IF 25 <= age < 40 THEN grant"


def test_import_says_what_differs_from_the_run_of_dimlpfidex(path):
    explainer = Explainer(lambda rows: rows["x"].isna() * 1, pd.DataFrame({"x": [1, np.nan]}))
    notes = explainer.load_dimlpfidex(file_of(path, [(0, True, 0)], threshold=0.3)).notes
    for note, words in zip(notes, ["threshold of 0.3", "support here", "missing"], strict=True):
        assert words in note


@pytest.mark.parametrize(
    ("tests", "label", "message"),
    [
        ([(3, True, 0)], 0, "attribute 3"),
        ([(-1, True, 0)], 0, "not dimlpfidex's"),
        ([(0, True, "1")], 0, "not dimlpfidex's"),
        ([(2, True, 0)], 0, "'home' with a number"),
        ([(0, True, 5), (0, False, 5)], 0, "never fire"),
        ([], 2, "class 2"),
    ],
)
def test_import_refuses_rules_that_do_not_fit(path, tests, label, message):
    with pytest.raises(RuleError, match=message):
        loans()[0].load_dimlpfidex(file_of(path, tests, label))


def test_import_refuses_other_files(path):
    explainer, rules = loans()
    rules.save(path)
    with pytest.raises(RuleError, match=r"RuleSet\.load"):
        explainer.load_dimlpfidex(path)
    path.write_text("Rule 1: X2<2.45 -> class 0")
    with pytest.raises(RuleError, match=r"ends in \.json"):
        explainer.load_dimlpfidex(path)
