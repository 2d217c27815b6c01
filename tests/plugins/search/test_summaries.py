"""Any one line of a summary can be quoted alone."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from fidex import Explainer, Recorded
from fidex_plugins.search.binning.binned import binned_for
from fidex_plugins.search.kernels.bitsets import as_mask
from fidex_plugins.search.options import SearchOptions
from fidex_plugins.search.summary.fitting import BoxFitter
from fidex_plugins.search.summary.lists import ListedBox, Rows, RuleList
from tests.plugins.search.problems import mixed

X = pd.DataFrame(np.random.default_rng(0).uniform(0, 100, (1500, 4)), columns=list("abcd"))


def summary_of(model, rows=X, **options):
    return Explainer(model, rows).summarize(made_up_rows=2000, **options)


def two_reasons(rows):
    return np.where((rows.a > 90) | ((rows.b > 50) & (rows.c < 40)), "yes", "no")


def test_two_classes_get_reasons_for_the_rarer_widest_first():
    rules = summary_of(two_reasons)
    assert [rule.label for rule in rules] == ["yes", "yes"] and rules.default == "no"
    assert [{c.feature for c in rule.conditions} for rule in rules] == [{"b", "c"}, {"a"}]
    assert (rules[::-1].predict(X) == two_reasons(X)).all()
    assert [c.low if c.side == "above" else c.high for rule in rules for c in rule.conditions] in (
        pytest.approx([50, 40, 90]),
        pytest.approx([40, 50, 90]),
    )


def test_the_other_side_and_an_ordered_list_are_there_on_request():
    other = summary_of(two_reasons, classes="no")
    assert {rule.label for rule in other} == {"no"} and other.default == "yes"

    def with_exception(rows):
        return (rows.a > 60) & ~((rows.b > 50) & (rows.c > 50) & (rows.d > 50))

    ordered = summary_of(with_exception, first_rule=True)
    assert [rule.label for rule in ordered] == [False, True]


def test_more_classes_are_grouped_and_those_left_out_are_named():
    def sector(rows):
        return np.argmax([rows.a + rows.b, rows.c + rows.d, 2 * rows.a, rows.b + rows.d], axis=0)

    rules = summary_of(sector)
    groups = [list(own) for _, own in groupby(rules, lambda rule: rule.label)]
    assert sorted([rules.default, *(own[0].label for own in groups)]) == [0, 1, 2, 3]
    assert all(own == sorted(own, key=lambda rule: -rule.support) for own in groups)
    assert all(entry.fidelity > 0.5 for entry in rules.decided[:-1])
    short = summary_of(sector, max_rules=1)
    first, second = sorted({0, 1, 2, 3} - {short.default, short[0].label})
    assert f"No rule gives '{first}', '{second}'" in str(short)


def test_a_later_rule_leans_on_the_earlier_ones():
    def band(rows):
        return np.select([rows.a > 80, rows.b > 75, rows.c > 65, rows.d > 50], [0, 1, 2, 3], 4)

    rules = summary_of(band, X // 5 * 5)
    assert [len(rule.conditions) for rule in rules] == [1] * 4
    assert (rules.predict(X // 5 * 5) == band(X // 5 * 5)).all()


def test_a_bound_stays_where_the_model_turns():
    tree = DecisionTreeClassifier(random_state=0).fit(X, (X.a > 70.3) & (X.b > 20.2))
    rules = summary_of(tree)
    bounds = sorted(condition.low for condition in rules[0].conditions)
    assert bounds == pytest.approx(sorted(tree.tree_.threshold[tree.tree_.feature >= 0]))


@pytest.mark.parametrize(("width", "count"), [(0.25, 1), (2.5, 2)])
def test_a_sliver_stays_only_if_it_matters_and_then_comes_last(width, count):
    rules = summary_of(lambda rows: (rows.a > 60) | (abs(rows.b - 30) < width / 2))
    assert [rule.conditions[0].feature for rule in rules] == ["a", "b"][:count]


@pytest.mark.parametrize("seed", range(5))
def test_noise_gets_no_rule_and_hides_none(seed):
    chances = np.random.default_rng(seed).random(len(X))
    assert not Explainer(Recorded(chances < 0.5), X).summarize()
    rules = Explainer(Recorded(chances < np.where(X.a > 80, 0.9, 0.1)), X).summarize()
    assert [{c.feature for c in rule.conditions} for rule in rules] == [{"a"}]


def fitter_of(seed):
    binned = binned_for(mixed(seed)[0].reference, SearchOptions())
    return BoxFitter(binned, 6, np.random.default_rng(seed)), binned.grid


@pytest.mark.parametrize("seed", range(3))
def test_no_other_bound_gains_more_than_a_fitted_one(seed):
    fitter, grid = fitter_of(seed)
    gains = np.where(grid.labels == grid.labels[0], 1, -1.5) * fitter.rng.random(len(grid.labels))
    box = fitter.grown(gains.astype(np.float32), 0, 1, 1e-3)
    best = max(
        gains[side].sum()
        for bins in grid.columns[~grid.is_set]
        for bound in range(bins.max())
        for side in (bins <= bound, bins > bound)
    )
    for _ in range(5):
        box = fitter.refitted(gains.astype(np.float32), box, 2, 1e-3)
    assert gains[as_mask(box.cover)[: len(gains)]].sum() >= best - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_an_edited_list_counts_as_a_plain_one_does(seed):
    fitter, grid = fitter_of(seed)
    rng, labels = fitter.rng, grid.labels.astype(np.int16)
    counted, is_real = rng.random((2, len(labels))) < 0.7
    weights = counted * np.where(is_real, 3, 1)

    def right(entries):
        answers = np.zeros(len(labels))
        for box, label, _ in reversed(entries):
            answers[as_mask(box.cover)[: len(labels)]] = label
        return answers == labels

    rules = RuleList(Rows(labels, counted, is_real, 3), [], 0)
    for step in range(12):
        box = fitter.grown(rng.normal(size=len(labels)).astype(np.float32), step, 2, 0.1)
        entry, place = ListedBox(box, int(rng.integers(2))), int(rng.integers(len(rules) + 1))
        longer = rules.spliced(place, place, entry)
        change = right(longer.entries).astype(int) - right(rules.entries)
        gains = rules.rows.gains(entry.label, rules.reach[place], rules.right[place], 0.0)
        assert gains @ as_mask(box.cover)[: len(labels)] == change @ weights
        expected = change @ weights, change @ is_real, abs(change) @ is_real
        assert tuple(worth[place] for worth in longer.worths[:3]) == expected
        rules = longer.spliced(0, 1) if step % 3 == 2 else longer
        assert rules.errors == weights @ ~right(rules.entries)
