"""`Explainer.check`: held-out precision, and counterexamples that the model confirms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binom

from fidex_core import Condition, Explainer, OptionError, Rule
from tests.core import naive

RNG = np.random.default_rng(0)
FRAME, FRESH = naive.mixed_frame(RNG, 200), naive.mixed_frame(RNG, 300)
EXPLAINER = naive.mixed_explainer(FRAME)
YOUNG = Rule([Condition("age", high=34)], "low")


def test_precision_and_its_interval_survive_a_recount():
    result = EXPLAINER.check(YOUNG, FRESH, probes=0)
    covered = (FRESH["age"] <= 34).to_numpy()
    wrong = covered & (naive.mixed_labels(FRESH) != "low")
    n, k = covered.sum(), covered.sum() - wrong.sum()
    assert (result.n_rows, result.support, result.precision) == (300, n, k / n)
    assert list(result.disagreeing) == np.flatnonzero(wrong).tolist()
    low, high = result.interval
    assert (binom.sf(k - 1, n, low), binom.cdf(k, n, high)) == pytest.approx((0.025, 0.025))
    assert f"covers {n} of 300, and the model agrees on {k}" in str(result)
    assert result.n_probes == len(result.counterexamples) == 0 and not result.notes


def test_precision_is_unknown_without_covered_rows():
    for rows, words in ((None, "none given"), (FRESH[FRESH["age"] > 34], "unknown")):
        result = EXPLAINER.check(YOUNG, rows, probes=0)
        assert result.precision is result.interval is None and words in str(result)


def test_the_reference_rows_do_not_pass_for_held_out():
    assert "These are the reference rows" in str(EXPLAINER.check(YOUNG, FRAME.copy(), probes=0))


def test_counterexamples_are_new_valid_rows_inside_the_rule():
    for rule in naive.random_rules(np.random.default_rng(1), FRAME, 12):
        result = EXPLAINER.check(rule, probes=60)
        found = result.counterexamples
        assert 0 < len(found) <= result.n_probes == 60
        assert found.dtypes.equals(FRAME.dtypes)
        assert all(naive.fires(rule, record) for record in found.to_dict("records"))
        assert tuple(naive.mixed_labels(found)) == result.counterexample_labels
        assert rule.label not in result.counterexample_labels
        assert not found.duplicated().any() and found.merge(FRAME).empty


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, pl.DataFrame])
def test_a_rule_that_is_pure_only_by_coincidence_is_caught(wrap):
    # The two features move together, and the model reads only the second.
    X = np.repeat(np.arange(40.0), 2).reshape(40, 2)
    model = naive.Toy(lambda rows: (np.asarray(rows)[:, 1] > 19) * 1)
    explainer = Explainer(model, wrap(X))
    wrong, right = (
        Rule([Condition(name, low=19)], 1) for name in explainer.reference.rows.schema.names
    )
    caught = explainer.check(wrong)
    assert caught.rule.fidelity == 1 and type(caught.counterexamples) is type(wrap(X))
    assert set(caught.counterexample_labels) == {0}
    assert "counterexamples among" in str(caught)
    cleared = explainer.check(right)
    assert cleared.n_probes > 100 and len(cleared.counterexamples) == 0
    assert "no counterexample" in str(cleared) and "not a proof" in str(cleared)


@pytest.mark.parametrize(
    "condition",
    [
        Condition("age", low=200.5),
        Condition("size", high=-50),
        Condition("size", 0.01, 0.02),
        Condition("since", low=pd.Timestamp("2030-01-01 12:00")),
    ],
)
def test_a_rule_that_covers_no_real_row_is_probed_with_valid_values(condition):
    result = EXPLAINER.check(Rule([condition], "mid"), probes=50)
    found = result.counterexamples
    assert result.rule.support == 0 and len(found) and found.dtypes.equals(FRAME.dtypes)
    assert all(naive.holds(condition, cell) for cell in found[condition.feature])
    assert (found["since"].dropna().dt.hour == 0).all()


def test_a_rule_with_no_room_gets_no_probes():
    assert EXPLAINER.check(Rule([Condition("age", 30.2, 30.8)], "low")).n_probes == 0


def test_one_seed_gives_one_check():
    first, second = (EXPLAINER.check(YOUNG, probes=99).counterexamples for _ in range(2))
    assert first.equals(second)


@pytest.mark.parametrize("probes", [-1, 2.5, 10**10])
def test_a_bad_number_of_probes_is_refused(probes):
    with pytest.raises(OptionError, match="probes"):
        EXPLAINER.check(YOUNG, probes=probes)
