"""What every rule and rule set promises, whatever the strategy and the data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fidex_core import Explainer, OptionError, RuleSet
from tests.plugins.search.problems import Labelled, labels_of, mixed, numeric, slowly_covered

pytestmark = pytest.mark.parametrize("strategy", ["compact", "paper"])
OPTIONS = [
    {},
    {"min_covering": 6},
    {"min_fidelity": 0.85},
    {"max_iterations": 2},
    {"feature_dropout": 0.5, "hyperplane_dropout": 0.5},
    {"augment": 2},
]


def assert_recount(rule, X, said, options):
    inside = slowly_covered(rule, X)
    assert rule.support == inside.sum()
    if rule.support:
        assert rule.fidelity == pytest.approx((said[inside] == rule.label).mean())
    missed = {miss.partition("=")[0] for miss in rule.missed}
    assert ("min_covering" in missed) == (rule.support < options.get("min_covering", 2))
    assert ("min_fidelity" in missed) == ((rule.fidelity or 0) < options.get("min_fidelity", 1))
    assert len(rule.conditions) <= options.get("max_iterations", 20)
    return inside


@pytest.mark.parametrize("problem", [numeric, mixed])
@pytest.mark.parametrize("seed", range(12))
def test_a_local_rule_covers_its_row_and_has_the_models_label(strategy, problem, seed):
    explainer, X, new = problem(seed)
    options, said = OPTIONS[seed % len(OPTIONS)], labels_of(explainer, X)
    for rows in X[:8], new:
        rules = explainer.explain_rows(rows, "fidex", strategy=strategy, **options)
        assert [rule.label for rule in rules] == labels_of(explainer, rows).tolist()
        for i, rule in enumerate(rules):
            assert slowly_covered(rule, rows)[i]
            assert_recount(rule, X, said, options)


@pytest.mark.parametrize("problem", [numeric, mixed])
@pytest.mark.parametrize("seed", range(12))
def test_a_rule_set_explains_every_reference_row(strategy, problem, seed):
    explainer, X, _ = problem(seed)
    options, said = OPTIONS[seed % len(OPTIONS)], labels_of(explainer, X)
    selection = ["greedy", "greedy", "ranked", "greedy", "random"][seed % 5]
    rules = explainer.extract(strategy=strategy, selection=selection, **options)
    explained = np.zeros(len(X), dtype=bool)
    for rule in rules:
        explained |= assert_recount(rule, X, said, options) & (said == rule.label)
        if "max_iterations" not in options:
            assert rule.fidelity >= options.get("min_fidelity", 1) - 0.1 * ("augment" in options)
    assert explained.all()


@pytest.mark.parametrize("seed", range(6))
def test_a_greedy_set_has_no_rule_to_spare(strategy, seed):
    explainer, X, _ = mixed(seed)
    covers = np.array([rule.covers(X) for rule in explainer.extract(strategy=strategy)])
    assert (covers & (covers.sum(axis=0) == 1)).any(axis=1).all()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_data_changes_nothing(strategy, scale, tmp_path):
    (plain, X, _), (scaled, large, _) = numeric(1), numeric(1, scale=scale)
    scaled.extract(strategy=strategy).save(tmp_path / "rules.json")
    found = [rule.covers(large).tolist() for rule in RuleSet.load(tmp_path / "rules.json")]
    assert found == [rule.covers(X).tolist() for rule in plain.extract(strategy=strategy)]


@pytest.mark.parametrize("options", [{}, {"feature_dropout": 0.4, "hyperplane_dropout": 0.3}])
def test_threads_and_earlier_rows_change_nothing(strategy, options):
    (one, X, _), (many, _, _) = mixed(2, 1500, n_jobs=1), mixed(2, 1500, n_jobs=3)
    options = {"strategy": strategy, **options}
    assert one.extract(**options) == many.extract(**options)
    together = many.explain_rows(X[:70], "fidex", **options)
    assert [one.explain(X.iloc[i], "fidex", **options) for i in (69, 5)] == [
        together[69],
        together[5],
    ]


def test_dropout_follows_the_seed(strategy):
    def rules(random_state):
        explainer, X, _ = mixed(0, random_state=random_state)
        return explainer.explain_rows(X[:20], "fidex", strategy=strategy, feature_dropout=0.6).rules

    assert rules(1) == rules(1) != rules(2)


def test_a_checkerboard_on_which_no_single_cut_helps_is_explained(strategy):
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    rules = Explainer(Labelled(lambda v: v[:, 0] != v[:, 1]), X).extract(strategy=strategy)
    assert [(rule.support, rule.fidelity) for rule in rules] == [(5, 1)] * 4


@pytest.mark.parametrize("options", [{}, {"max_rules": 3}])
def test_a_model_of_one_class_gets_one_empty_rule_and_a_reason(strategy, options):
    explainer = Explainer(Labelled(lambda v: v[:, 0] > 99), np.arange(8.0).reshape(4, 2))
    rules = explainer.extract(strategy=strategy, **options)
    assert [(rule.conditions, rule.support) for rule in rules] == [((), 4)]
    assert "every reference row the class '0'" in rules.notes[-1]


def test_one_row_with_nothing_to_cut_is_explained(strategy):
    explainer = Explainer(Labelled(lambda v: v[:, 0] > 0), np.ones((1, 2)))
    assert explainer.extract(strategy=strategy)[0].missed == ("min_covering=2",)
    other = explainer.explain([-1.0, 1.0], "fidex", strategy=strategy)
    assert (other.label, other.fidelity) == (0, 0) and "min_fidelity=1" in other.missed


def test_missingness_that_carries_the_signal_is_named(strategy):
    X = pd.DataFrame({"pay": [1.0, 2, 3, np.nan, np.nan, 4, 5]})
    rules = Explainer(Labelled(lambda v: np.isnan(v[:, 0])), X).extract(strategy=strategy)
    assert [rule.text for rule in rules] == [
        "IF pay is not missing THEN 0",
        "IF pay is missing THEN 1",
    ]


def test_ids_are_listed_only_as_a_short_last_resort(strategy):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"n{k:04}" for k in range(2000)], "x": rng.integers(0, 40, 2000)})
    model = Labelled(lambda v: (v[:, 1] > 20) ^ (v[:, 0] % 400 == 0))
    rules = Explainer(model, X).extract(strategy=strategy)
    assert {rule.fidelity for rule in rules} == {1}
    assert 0 < max(len(c.categories or ()) for rule in rules for c in rule.conditions) <= 5

    rules = Explainer(Labelled(lambda v: v[:, 0] % 2), X).extract(strategy=strategy)
    assert all(len(c.categories or ()) <= 12 for rule in rules for c in rule.conditions)
    assert any("'id' has too many rare categories" in note for note in rules.notes)


def test_a_feature_with_more_cuts_than_two_bytes_count(strategy):
    x = np.random.default_rng(0).permutation(70_000).astype(float)[:, None]
    explainer = Explainer(Labelled(lambda v: (v[:, 0] > 100) & (v[:, 0] < 69_000)), x)
    assert (
        explainer.explain([500.0], "fidex", strategy=strategy).text == "IF 100 < x0 <= 68999 THEN 1"
    )


def test_rules_use_only_the_features_allowed_and_say_what_that_costs(strategy):
    explainer, X, _ = mixed(1)
    for options, allowed in [
        ({"include_features": ["full", "town"]}, {"full", "town"}),
        ({"exclude_features": "full"}, set(X) - {"full"}),
        ({"include_features": ["flag", "town"], "exclude_features": ["town"]}, {"flag"}),
    ]:
        rules = explainer.extract(strategy=strategy, **options)
        local = explainer.explain(X.iloc[0], "fidex", strategy=strategy, **options)
        assert {c.feature for rule in [*rules, local] for c in rule.conditions} <= allowed
        assert explainer.evaluate(rules).explained == 1
    assert any("min_fidelity=1 was missed" in note for note in rules.notes)
    with pytest.raises(OptionError, match="no feature 'twon'"):
        explainer.extract(strategy=strategy, exclude_features=["twon"])
    with pytest.raises(OptionError, match="leave no feature"):
        explainer.extract(strategy=strategy, include_features=[])


def test_a_new_row_gets_the_rules_that_agree_or_else_a_new_one(strategy):
    explainer, X, _ = numeric(1)
    rules, label = explainer.extract(strategy=strategy), labels_of(explainer, X)[0]
    agreeing = [rule for rule in rules if rule.covers(X)[0]]
    assert list(explainer.explain_with(rules, X[0])) == agreeing
    others = replace(rules, rules=[rule for rule in rules if rule.label != label])
    fresh = explainer.explain_with(others, X[0], "fidex", strategy=strategy)
    assert list(fresh) == [explainer.explain(X[0], "fidex", strategy=strategy)]
    assert "this one is new" in fresh.notes[0]


def test_where_no_cut_parts_two_classes_the_commoner_one_wins_the_vote(strategy):
    X = np.column_stack([np.arange(200) % 4 > 0, np.arange(200)]).astype(float)
    explainer = Explainer(Labelled(lambda v: (v[:, 0] == 1) & (v[:, 1] > 40)), X)
    rules = explainer.extract(strategy=strategy, exclude_features=["x1"])
    assert rules.predict(X).tolist() == X[:, 0].tolist()


def test_a_lone_rule_says_when_its_bounds_come_from_the_data(strategy):
    X = np.arange(8.0).reshape(4, 2)
    rule = Explainer(lambda rows: rows[:, 0] > 3, X).explain(X[0], "fidex", strategy=strategy)
    assert "not from the model's own cuts" in str(rule)
    assert "own cuts" not in str(
        numeric(0)[0].explain(numeric(0)[1][0], "fidex", strategy=strategy)
    )
