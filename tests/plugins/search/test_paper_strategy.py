"""The compiled search against the paper's algorithm, written the slow way."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fidex_core import Explainer
from tests.plugins.search.problems import CellModel, Labelled, labels_of, numeric


def naive_attempt(X, is_right, cuts, row, covering, iterations, target, may_fall):
    inside = np.ones(len(X), dtype=bool)
    for _ in range(iterations):
        if not 0 < is_right[inside].mean() < target:
            break
        best, choice = (0 if may_fall else is_right[inside].mean(), np.inf), None
        for j, goes_left in itertools.product(range(X.shape[1]), (True, False)):
            for cut in cuts[j][(row[j] <= cuts[j]) == goes_left]:
                kept = inside & ((X[:, j] <= cut) == goes_left)
                sheds_a_wrong_row = (inside & ~kept & ~is_right).any()
                if kept.sum() >= covering and sheds_a_wrong_row:
                    score = is_right[kept].mean(), kept.sum()
                    if score > best:
                        best, choice = score, kept
        if choice is None:
            break
        inside = choice
    return inside


def naive_fidex(X, is_right, cuts, row, min_covering, max_iterations, min_fidelity):
    coverings = [min_covering >> halvings for halvings in range(min_covering.bit_length())]
    best = None
    for covering, may_fall in [*((c, False) for c in coverings), (1, True)]:
        inside = naive_attempt(
            X, is_right, cuts, row, covering, max_iterations, min_fidelity, may_fall
        )
        if best is None or is_right[inside].mean() > is_right[best].mean():
            best = inside
        if is_right[best].mean() >= min_fidelity:
            break
    return best


@pytest.mark.parametrize("seed", range(16))
def test_each_rule_covers_the_rows_that_a_naive_fidex_covers(seed):
    explainer, X, new = numeric(seed, n_rows=50)
    options = {
        "min_covering": [2, 1, 5, 9][seed % 4],
        "max_iterations": [20, 20, 2][seed % 3],
        "min_fidelity": [1.0, 1.0, 1.0, 0.8, 0.93][seed % 5],
    }
    rows, said = np.concatenate([X[:15], new]), labels_of(explainer, X)
    rules = explainer.explain_rows(rows, "fidex", strategy="paper", **options)
    for rule, row in zip(rules, rows, strict=True):
        expected = naive_fidex(X, said == rule.label, explainer.predictor.cuts, row, **options)
        assert rule.covers(X).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_step_takes_the_best_of_all_sets_of_categories(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"kind": rng.choice(list("abcdef"), 90), "noise": rng.normal(size=90)})
    explainer = Explainer(Labelled(lambda v: v[:, 1] > (v[:, 0] - 2.5) / 4), X)
    said, kinds = labels_of(explainer, X), X["kind"].to_numpy()
    options = {"include_features": ["kind"], "max_iterations": 1, "min_covering": 1}
    for rule, own in zip(
        explainer.explain_rows(X[:8], "fidex", strategy="paper", **options), kinds, strict=False
    ):
        sets = ([own, *more] for n in range(7) for more in itertools.combinations("abcdef", n))
        assert rule.fidelity == max((said[np.isin(kinds, s)] == rule.label).mean() for s in sets)


@pytest.mark.parametrize("seed", range(8))
def test_ranked_selection_takes_the_widest_rules_that_add_a_row(seed):
    explainer, X, _ = numeric(seed)
    local = {
        rule.covers(X).tobytes() for rule in explainer.explain_rows(X, "fidex", strategy="paper")
    }
    covered = np.zeros(len(X), dtype=bool)
    chosen = [rule.covers(X) for rule in explainer.extract(strategy="paper", selection="ranked")]
    for inside in chosen:
        assert inside.tobytes() in local and (inside & ~covered).any()
        passed_over = [np.frombuffer(rows, dtype=bool) for rows in local]
        assert inside.sum() == max(rows.sum() for rows in passed_over if (rows & ~covered).any())
        covered |= inside
    assert covered.all()


@pytest.mark.parametrize("strategy", ["paper", "compact"])
@pytest.mark.parametrize(("value", "bound"), [(0.0, 3), (2.5, 3), (3.0, 3), (3.5, 4), (4.9, 5)])
def test_of_equal_cuts_the_middle_one_is_taken_unless_it_would_lose_the_row(strategy, value, bound):
    model = CellModel([np.arange(1.0, 6)], 2, 0)
    model.predict = lambda rows: np.where(rows.values[:, 0] <= 5, "c0", "c1")
    explainer = Explainer(model, np.array([[0.0], [0.5], [6.0], [7.0]]))
    (condition,) = explainer.explain([value], "fidex", strategy=strategy).conditions
    assert condition.high == bound


def test_large_classes_are_split_into_batches_with_no_change_to_the_rules(monkeypatch):
    from fidex_plugins.search.running import tasks

    explainer = numeric(3, n_rows=600)[0]
    whole = explainer.extract(strategy="paper")
    monkeypatch.setattr(tasks, "_WORK_A_CALL", 1)
    assert explainer.extract(strategy="paper") == whole


@pytest.mark.parametrize("seed", range(4))
def test_counting_only_the_features_that_stay_changes_no_rule(seed, monkeypatch):
    from fidex_plugins.search.binning import binned

    def rules():
        return numeric(seed, n_rows=300)[0].extract(strategy="paper", feature_dropout=0.9)

    from_those_that_stay = rules()
    monkeypatch.setattr(binned, "build_index", binned.unlisted_index)
    assert rules() == from_those_that_stay
