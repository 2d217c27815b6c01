"""A verdict stays with its own rule, list and model, and is printed as it was judged."""

import json
import pickle
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Condition, Explainer, Rule, RuleSet, marked
from fidex_core.evaluation.marking import in_a_list

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "pay": RANDOM.uniform(0, 100, 120).round(2),
        "age": RANDOM.integers(10, 70, 120),
        "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.integers(0, 99, 120), "D"),
    }
)
NUMBERS = X[["pay", "age"]]
Y = (X.pay > 40) & (X.age > 17)
ROW = {"pay": 90.0, "age": 40}
MINORS, PAID = Rule([Condition("age", high=17.5)], False), Rule([Condition("pay", low=45)], True)


@pytest.fixture(scope="module")
def tree():
    return DecisionTreeClassifier(random_state=0).fit(NUMBERS, Y)


@pytest.fixture(scope="module")
def explainer(tree):
    return Explainer(tree, NUMBERS)


@pytest.fixture
def proved(explainer):
    rules = explainer.reference.ruleset([MINORS, PAID], vote="first")
    terms = {"domain": "age from 0 to 120", "ranges": {"age": (0, np.int64(120))}, "whole": ["age"]}
    judged = [marked(explainer.reference, rule, "proved", **terms) for rule in rules]
    return replace(rules, rules=in_a_list(explainer.reference, judged, [None, None]))


def statuses(rules):
    return [rule.status for rule in rules]


def reloaded(rules, folder, edit=lambda document: None):
    rules.save(path := folder / "rules.json")
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))
    return RuleSet.load(path)


def test_every_output_states_the_domain_and_the_earlier_rules(proved, tmp_path):
    loaded = reloaded(proved, tmp_path)
    assert loaded == proved and loaded[1].mark.ranges == {"age": [0, 120]}
    line = "proved for every input with age from 0 to 120, where no earlier rule fires (age <= 17)"
    for text in str(loaded[1]), str(loaded), loaded.to_csv(), loaded.to_markdown():
        assert line in text
    assert line.replace("<", "&lt;") in loaded.to_html()
    assert statuses(loaded[1:]) == [None]


def test_a_mark_goes_with_an_edit_or_with_its_earlier_rules(explainer, proved):
    first, second = proved
    assert replace(second, notes=["Seen."], name="Pay").status == "proved"
    assert replace(second, label=False).status is None
    assert replace(second, conditions=[Condition("pay", low=1)]).mark is None
    assert statuses(proved[:1]) == ["proved"] and statuses(proved[::-1]) == [None, "proved"]
    assert statuses(replace(proved, vote="support")) == ["proved", None]
    narrower = replace(first, conditions=[Condition("age", high=5)])
    assert statuses(replace(proved, rules=[narrower, second])) == [None, None]
    assert statuses(explainer.explain_with(proved, ROW)) == [None]


@pytest.mark.parametrize(
    ("edit", "left"),
    [
        (lambda d: d["rules"][1].update(label=False), ["proved", None]),
        (lambda d: d["rules"][1]["conditions"][0]["low"].update(printed="44.9"), ["proved", None]),
        (lambda d: d["rules"][1]["mark"].pop("earlier"), ["proved", None]),
        (lambda d: d["rules"][0]["mark"].pop("ranges"), [None, "proved"]),
        (lambda d: d["rules"][0]["conditions"][0].update(high={"exact": 3}), [None, None]),
        (lambda d: d["rules"].reverse(), [None, "proved"]),
        (lambda d: d.update(class_names=["yes", "no"]), [None, None]),
        (lambda d: d.update(vote="support"), ["proved", None]),
        (lambda d: d["rules"][1].pop("mark"), ["proved", "proved (unverified)"]),
        (lambda d: d["rules"][1].update(name="Pay"), ["proved", "proved"]),
    ],
)
def test_an_edit_of_the_file_ends_the_marks_that_it_touches(proved, tmp_path, edit, left):
    assert statuses(reloaded(proved, tmp_path, edit)) == left


def moved_cut(tree):
    tree.tree_.threshold[0] += 1e-4


def moved_weight(network):
    network.coefs_[0][0, 0] += 1e-9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "nudge"),
    [
        (DecisionTreeClassifier(random_state=0), moved_cut),
        (MLPClassifier([3], solver="lbfgs", max_iter=60, random_state=1), moved_weight),
    ],
)
def test_a_mark_is_of_one_model_though_another_answers_alike(model, nudge, tmp_path):
    own = Explainer(model.fit(NUMBERS, X.pay > 40), NUMBERS).reference
    saved = reloaded(own.ruleset([marked(own, PAID, "certified")]), tmp_path)
    twin = pickle.loads(pickle.dumps(model))
    assert statuses(Explainer(twin, NUMBERS).explain_with(saved, ROW)) == ["certified"]
    nudge(twin)
    other = Explainer(twin, NUMBERS)
    assert (other.reference.labels == own.labels).all()
    assert statuses(other.explain_with(saved, ROW)) == [None]
    assert "not known to hold" in str(other.evaluate(saved))
    assert statuses(other.reference.ruleset(own.ruleset([marked(own, PAID, "proved")]))) == [None]


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_model_from_its_file_is_the_same_model(library, tmp_path):
    module = pytest.importorskip(library)
    rows = NUMBERS.assign(job=pd.Categorical(np.resize(["a", "b", "c"], len(X))))
    y = (X.pay > 40) & (rows.job != "b") | (X.pay > 80)
    if library == "lightgbm":
        options = {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5}
        model = module.LGBMClassifier(n_estimators=9, n_jobs=1, **options).fit(rows, y * 1)
        model.booster_.save_model(path := tmp_path / "model.txt")
    else:
        model = module.XGBClassifier(n_estimators=9, n_jobs=1, enable_categorical=True)
        model.fit(rows, y * 1).save_model(path := tmp_path / "model.json")
    own = Explainer(model, rows).reference
    saved = reloaded(own.ruleset([marked(own, replace(PAID, label=1), "proved")]), tmp_path)
    again, row = Explainer(path, rows), rows[rows.pay > 90].head(1)
    assert not again.evaluate(saved).notes and not Explainer(path, rows[9:]).evaluate(saved).notes
    assert statuses(again.explain_with(saved, row)) == ["proved"]


def printed_ends(condition):
    """The interval that a reader takes it for. A tiny step stands for an open end."""
    low, low_sign, high_sign, high = re.fullmatch(
        r"(\S+) (<=?) \w+ (<=?) (\S+)", str(condition)
    ).groups()
    step = Fraction(1, 10**30)
    return Fraction(float(low)) + step * (low_sign == "<"), Fraction(float(high)) - step * (
        high_sign == "<"
    )


@pytest.mark.parametrize("name", ["pay", "age"])
def test_a_proved_rule_prints_no_wider_and_a_refuted_one_no_narrower(explainer, name):
    random, reference = np.random.default_rng(1), explainer.reference
    for low, width in zip(
        random.uniform(5, 70, 100), 10 ** random.uniform(-3, 1.5, 100), strict=True
    ):
        rule = Rule([Condition(name, low, low + width)], True)
        judged = [marked(reference, rule, status) for status in ("proved", "refuted")]
        for inner, outer in judged, reference.score(judged):
            if " = " not in inner.text:
                first, last = printed_ends(inner.conditions[0])
                assert low < first <= last <= low + width
                assert (
                    X[name].between(float(first), float(last)).sum() >= rule.covers(NUMBERS).sum()
                )
            first, last = printed_ends(outer.conditions[0])
            assert float(first) <= low and low + width <= last


def test_typed_bounds_and_names_stay_in_every_output(tmp_path):
    explainer = Explainer(lambda rows: rows.pay > 40, X)
    since = Condition("since", high=pd.Timestamp("2020-02-01 12:30"))
    conditions = [Condition("pay", low=43.21875), Condition("age", high=17.5), since]
    rules = explainer.score([Rule(conditions, True, name="Old */ hands")])
    rules = Explainer(lambda rows: rows.pay > 40, X[::7]).score(reloaded(rules, tmp_path))
    assert rules[0].premise == "pay > 43.21875 AND age <= 17.5 AND since <= 2020-02-01 12:30"
    for text in str(rules), rules.to_csv(), rules.to_markdown(), rules.to_html(), rules.to_sql():
        assert "43.21875" in text and "hands" in text
    assert rules.to_sql().count("*/") == 1
