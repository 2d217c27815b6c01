import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer, FidexWarning
from tests.plugins.search.problems import Labelled, labels_of, mixed, numeric, slowly_covered


@pytest.mark.parametrize("problem", [numeric, mixed])
@pytest.mark.parametrize("seed", range(6))
def test_a_list_keeps_its_budget_and_every_rule_earns_its_place(problem, seed):
    explainer, X, _ = problem(seed, 300)
    budget, said = [1, 4, 15][seed % 3], labels_of(explainer, X)
    rules = explainer.extract(max_rules=budget, min_covering=3, max_iterations=4)
    assert len(rules) <= budget and rules.vote == "first"
    covers = [slowly_covered(rule, X) for rule in rules]

    def n_right(without=None):
        answers = np.full(len(X), rules.default)
        for k in reversed(range(len(rules))):
            answers[covers[k] & (k != without)] = rules[k].label
        return (answers == said).sum()

    assert explainer.evaluate(rules).fidelity == pytest.approx(n_right() / len(X))
    for k, (rule, inside) in enumerate(zip(rules, covers, strict=True)):
        assert rule.support == inside.sum() >= 3 and len(rule.conditions) <= 4
        assert rule.fidelity == pytest.approx((said[inside] == rule.label).mean())
        assert n_right(without=k) < n_right()


def test_a_list_beats_a_tree_with_one_more_leaf():
    X, y = load_digits(return_X_y=True)
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    explainer = Explainer(model, X)
    tree = DecisionTreeClassifier(max_leaf_nodes=13, random_state=0).fit(X, y)
    assert explainer.evaluate(explainer.extract(max_rules=12)).fidelity > tree.score(X, y)


def test_a_generous_budget_is_not_filled_for_its_own_sake():
    X = np.random.default_rng(0).random((500, 3))
    explainer = Explainer(Labelled(lambda v: (v[:, 0] > 0.5) & (v[:, 1] > 0.4)), X)
    rules = explainer.extract(max_rules=10**6)
    assert len(rules) <= 2 and explainer.evaluate(rules).fidelity == 1


def test_threads_change_nothing():
    one, many = (mixed(3, 900, n_jobs=n)[0].extract(max_rules=8) for n in (1, 3))
    assert one == many


def test_options_that_a_list_cannot_use_are_named():
    with pytest.warns(FidexWarning, match="strategy and min_fidelity"):
        rules = mixed(0)[0].extract(max_rules=3, strategy="paper", min_fidelity=0.9)
    assert rules.settings["strategy"] == "compact"


def test_the_strategy_that_a_list_ignores_changes_nothing():
    X = np.random.default_rng(0).random((1500, 3))
    explainer = Explainer(Labelled(lambda v: v.sum(axis=1) > 1.5), X)
    with pytest.warns(FidexWarning, match="ignores strategy"):
        rules = explainer.extract(max_rules=5, strategy="paper")
    assert rules == explainer.extract(max_rules=5)


def test_an_empty_list_says_why():
    rules = mixed(0)[0].extract(max_rules=3, min_covering=1000)
    assert not rules and "no rule that covers min_covering=1000" in rules.notes[0]


def test_a_list_says_that_it_cannot_name_rare_categories():
    X = {"id": [f"n{k}" for k in range(200)], "x": list(range(200))}
    rules = Explainer(Labelled(lambda v: v[:, 0] % 2), X).extract(max_rules=3)
    assert "'id' has too many rare categories" in rules.notes[-1]


@pytest.mark.parametrize("budget", [3, 500])
def test_a_list_for_some_classes_has_rules_for_no_other(budget):
    X = np.random.default_rng(0).random((600, 2))
    explainer = Explainer(lambda v: (v[:, 0] * 4).astype(int), X)
    rules = explainer.extract(max_rules=budget, classes=[1])
    assert [rule.label for rule in rules] == [1] and rules.default != 1
    assert ((rules.predict(X) == 1) == (X[:, 0] * 4 // 1 == 1)).all()


@pytest.mark.parametrize("budget", [60, 10**6])
def test_a_large_budget_is_kept_whether_or_not_it_binds(budget):
    X = np.random.default_rng(0).random((3000, 6))
    explainer = Explainer(Labelled(lambda v: np.sin(9 * v[:, :3].sum(axis=1)) > v[:, 3]), X)
    rules = explainer.extract(max_rules=budget)
    assert len(rules) <= min(budget, len(explainer.extract())) and rules.vote == "first"
    assert (explainer.evaluate(rules).fidelity > 0.995) == (budget > 60)


@pytest.mark.parametrize("seed", range(3))
def test_a_budget_that_does_not_bind_is_as_faithful_on_new_rows_as_none(seed):
    X = np.random.default_rng(seed).random((6000, 8))
    noisy = Labelled(lambda v: (v[:, 0] > 0.8) ^ (v.sum(axis=1) * 1e4 % 1 < 0.06))
    explainer = Explainer(noisy, X[:1500])
    listed, full = (
        explainer.evaluate(explainer.extract(max_rules=most), X[1500:]).fidelity
        for most in (10**6, None)
    )
    assert listed > full - 0.01
