"""The front door: what it refuses, and what just works."""

import pydoc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from fidex_core import (
    Condition,
    DataError,
    Explainer,
    FidexWarning,
    ModelError,
    OptionError,
    Rule,
    RuleError,
)
from fidex_core.model import labelling
from tests.core.naive import Toy

X = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "c"])
Y = (X["a"] > 0.5).astype(int)
TREE = DecisionTreeClassifier(random_state=0).fit(X, Y)
EXPLAINER = Explainer(TREE, X, Y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestClassifier(), "fit"),
        ("absent.skops", "no model file"),
        (Toy(lambda rows: 1 / 0), "could not predict.*ZeroDivisionError"),
        (Toy(lambda rows: np.zeros((len(rows), 2))), "one label a row"),
        (Toy(lambda rows: [5] * len(rows)), "predicted 5, which is not among"),
        (Toy(lambda rows: Y, score=lambda rows: np.ones((60, 3))), "scores of shape"),
        (Toy(lambda rows: Y, score=lambda rows: np.full((60, 2), np.nan)), "NaN"),
    ],
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(ModelError, match=message):
        Explainer(model, X)


BAD_ROWS = [
    (X[:0], "no rows"),
    (X.to_numpy()[:, :2], "2 features, but .*3"),
    (X.rename(columns={"b": "B"}), "lacks the column 'b'"),
    (X.assign(c=np.inf), "'c' is infinite"),
    (X.assign(c="text"), "'c' should hold numbers"),
]


@pytest.mark.parametrize(("rows", "message"), BAD_ROWS)
def test_bad_rows_are_refused_at_every_door(rows, message):
    rules = EXPLAINER.score([Rule([], 0)])
    for door in (
        lambda: Explainer(TREE, rows),
        lambda: EXPLAINER.explain(rows[:1]),
        lambda: EXPLAINER.explain_rows(rows),
        lambda: EXPLAINER.evaluate(rules, rows),
        lambda: EXPLAINER.check(rules[0], rows),
    ):
        with pytest.raises(DataError, match=message):
            door()


def test_explain_takes_one_row():
    with pytest.raises(DataError, match="Use explain_rows"):
        EXPLAINER.explain(X)


@pytest.mark.parametrize(
    "option",
    [
        {"n_jobs": 0},
        {"n_jobs": 1.5},
        {"random_state": -1},
        {"random_state": None},
        {"class_names": ["one"]},
        {"class_names": "ny"},
        {"class_names": ["same", "same"]},
        {"class_names": {0: "no", 1: "yes"}},
        {"feature_names": ["a"]},
    ],
)
def test_a_bad_setting_is_named(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        Explainer(TREE, X, **option)


@pytest.mark.parametrize(
    "option",
    [
        {"strategy": "fastest"},
        {"min_covering": 0},
        {"max_iterations": 0},
        {"min_fidelity": 1.5},
        {"feature_dropout": -0.1},
        {"hyperplane_dropout": 2},
        {"min_fidelty": 1},
    ],
)
def test_a_bad_search_option_is_named(option):
    for door in (EXPLAINER.extract, lambda **given: EXPLAINER.explain(X.iloc[0], **given)):
        with pytest.raises(OptionError, match=next(iter(option))):
            door(**option)


def test_rules_of_the_wrong_type_are_refused():
    for door in (
        lambda: EXPLAINER.evaluate("rules.json"),
        lambda: EXPLAINER.explain_with([Rule([], 0)], X.iloc[0]),
        lambda: EXPLAINER.score("IF a > 1 THEN 0"),
        lambda: EXPLAINER.check("rules.json"),
        lambda: EXPLAINER.contrast(X.iloc[0], "rules.json"),
    ):
        with pytest.raises(OptionError, match="Expected"):
            door()


@pytest.mark.parametrize(
    "y", [Y.tolist(), Y.to_frame(), pl.Series(Y), Y == 1, Y * 1.0, Y.map({0: "no", 1: "yes"})]
)
def test_true_labels_are_read_as_classes_or_their_names(y):
    explainer = Explainer(TREE, X, y, class_names=np.array(["no", "yes"]))
    assert explainer.reference.truth.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("y", "message"),
    [(Y[:5], "each of 60 rows"), (Y.mask(Y.index == 3), "missing"), (Y.astype(str), "classes")],
)
def test_bad_true_labels_are_refused(y, message):
    with pytest.raises(DataError, match=message):
        Explainer(TREE, X, y)


def test_a_label_that_the_model_lacks_counts_as_wrong():
    with pytest.warns(FidexWarning, match="never predicts"):
        report = EXPLAINER.evaluate(EXPLAINER.score([]), X, Y.mask(Y.index < 6, 2))
    assert report.model_accuracy == 0.9


def test_the_model_is_asked_in_batches(monkeypatch):
    monkeypatch.setattr(labelling, "_BATCH_CELLS", 21)
    reference = Explainer(TREE, X).reference
    assert (reference.labels == Y).all() and (reference.scores == TREE.predict_proba(X)).all()


def test_reordered_columns_give_the_same_rules():
    assert Explainer(TREE, X[["c", "a", "b"]].assign(label=Y), Y).extract() == EXPLAINER.extract()


def test_a_model_of_one_answer_gets_one_rule_that_says_why():
    rules = Explainer(TREE, X[Y == 1]).extract()
    assert [(rule.conditions, rule.label) for rule in rules] == [((), 1)]
    assert rules.notes


def test_constant_columns_and_duplicate_rows_just_work():
    rows = pd.concat([X, X]).assign(b=1.0)
    rules = Explainer(TREE, rows).extract()
    assert (rules.predict(rows) == TREE.predict(rows)).all()
    assert sum(rule.support for rule in rules) == 120


def test_explain_with_shows_agreeing_rules_or_finds_a_new_one():
    high, wrong, low = Condition("a", low=0.5), Condition("b", low=0), Condition("a", high=0.1)
    rules = EXPLAINER.score([Rule([high], 1), Rule([wrong], 0), Rule([low], 1), Rule([wrong], 1)])
    assert list(EXPLAINER.explain_with(rules, [0.9, 0.5, 0.5])) == [rules[0], rules[3]]
    found = EXPLAINER.explain_with(rules, [0.05, -1, 0.5])
    assert [rule.label for rule in found] == [0] and found[0].covers([0.05, -1, 0.5])
    assert "this one is new" in found.notes[0]


@pytest.mark.parametrize("names", [{"a", "b"}, "ab", 2])
def test_feature_names_with_no_order_are_refused(names):
    with pytest.raises(OptionError, match="Expected a list"):
        Explainer(lambda X: X[:, 0] > 0, np.eye(2), feature_names=names)


def test_a_lone_value_in_place_of_a_list_is_named():
    explainer = Explainer(lambda X: X[:, 0] > 0, np.eye(2))
    with pytest.raises(RuleError, match="list of conditions"):
        Rule(Condition("x0", low=0), True)
    with pytest.raises(RuleError, match="set of categories"):
        Condition("x0", categories=3)
    with pytest.raises(OptionError, match="fixed is 0"):
        explainer.contrast([1, 0], fixed=0)
    assert explainer.contrast([1, 0], fixed=None).fixed == ()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_a_contrast_is_the_same_at_any_scale(scale):
    def changed(scale):
        X = np.random.default_rng(0).random((80, 2)) * scale
        explainer = Explainer(lambda X: X.sum(axis=1) > scale, X)
        rules = explainer.extract()
        return np.array([explainer.contrast(row, rules).row for row in X[:10]]) / scale

    assert changed(scale) == pytest.approx(changed(1), abs=0.002)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("summarize", "max_length=5"),
        ("extract", "min_fidelity="),
        ("explain", "'robust'"),
        ("explain_rows", "exclude_features="),
        ("prove", "ranges=None"),
    ],
)
def test_help_lists_the_options_of_the_plugin(method, option):
    for owner in Explainer, Explainer(TREE, X):
        text = pydoc.plain(pydoc.render_doc(getattr(owner, method)))
        assert option in text and f"{method}(" in text


def test_a_warning_comes_from_each_line_of_the_user_that_earns_it():
    strange = Y.mask(Y.index == 0, 7)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        Explainer(TREE, X, strange)
        Explainer(TREE, X, strange)
        EXPLAINER.extract(max_rules=2, passes=3)
        EXPLAINER.extract(max_rules=2, passes=3)
    assert [(w.category, w.filename) for w in shown] == [(FidexWarning, __file__)] * 4
