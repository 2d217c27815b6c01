"""`Explainer.contrast`: the nearest rule of another class, confirmed by the model."""

import datetime

import numpy as np
import pandas as pd
import pytest

from fidex_core import Condition, DataError, Explainer, OptionError, Rule
from tests.core import naive

LOANS = pd.DataFrame(
    [(income, debt, job) for income in range(10, 100, 10) for debt in range(5) for job in "ab"],
    columns=["income", "debt", "job"],
)


def granted(rows):
    return ((rows["income"] > 70) | ((rows["debt"] < 2) & (rows["job"] == "a"))).astype(int)


LENDER = Explainer(naive.Toy(granted), LOANS, class_names=["refused", "granted"])
RICH = Rule([Condition("income", low=75)], 1)
SAFE = Rule([Condition("debt", high=1.5), Condition("job", categories={"a"})], 1)
RULES = LENDER.score([SAFE, RICH])
ROW = {"income": 20, "debt": 4, "job": "b"}


def test_the_fewest_conditions_win_and_values_move_no_further_than_needed():
    result = LENDER.contrast(ROW, RULES)
    assert (result.label, result.rule, result.unmet) == (0, RULES[1], RICH.conditions)
    assert result.changes == {"income": (20, 76)}
    assert result.row.to_dict("records") == [ROW | {"income": 76}]
    assert str(result).splitlines()[:2] == [
        "The model says refused. With 1 change it says granted:",
        "   income: 20 -> 76, to meet income > 75",
    ]


def test_a_tie_goes_to_the_smaller_change():
    near_debt, near_income = ({"income": i, "debt": d, "job": "a"} for i, d in ((20, 2), (70, 4)))
    assert LENDER.contrast(near_debt, RULES).changes == {"debt": (2, 1)}
    assert LENDER.contrast(near_income, RULES).changes == {"income": (70, 76)}


def test_fixed_features_stay():
    result = LENDER.contrast(ROW, RULES, fixed="income")
    assert result.changes == {"debt": (4, 1), "job": ("b", "a")}
    assert "Held fixed: 'income'" in str(result)


def test_rules_go_with_limits_and_further_ways():
    assert [way.rule for way in LENDER.contrast(ROW, RULES, n=2)] == [RULES[1], RULES[0]]
    assert LENDER.contrast(ROW, RULES, limits={"income": (0, 75)}).rule == RULES[0]


def test_a_nearer_rule_that_the_model_denies_is_passed_over():
    rules = LENDER.score([Rule([Condition("job", categories={"a"})], 1), SAFE])
    assert LENDER.contrast(ROW, rules).rule == rules[1]


def test_a_loose_rule_is_entered_as_far_as_the_model_needs():
    result = LENDER.contrast(ROW, LENDER.score([Rule([Condition("income", low=30)], 1)]))
    assert result.changes == {"income": (20, 71)}


def test_a_rule_that_the_old_row_meets_too_is_narrowed():
    result = LENDER.contrast(ROW, LENDER.score([Rule([Condition("income", low=10)], 1)]))
    assert (result.rule.premise, result.rule.support) == ("income >= 71", 20)
    noted = LENDER.reference.ruleset([Rule([Condition("income", low=10)], 1, notes=["Tried."])])
    assert LENDER.contrast(ROW, noted).rule.notes == ("Before it was narrowed on income: Tried.",)


def test_a_value_goes_only_as_far_as_the_model_needs():
    X = np.repeat(np.arange(30), 2).reshape(30, 2)
    explainer = Explainer(naive.Toy(lambda rows: (rows[:, 0] > 24) * 1), X)
    rules = explainer.score([Rule([Condition("x0", low=2), Condition("x1", low=2)], 1)])
    assert explainer.contrast([0, 0], rules).changes == {"x0": (0, 25), "x1": (0, 3)}


def test_other_features_change_only_when_the_rule_is_not_enough():
    rules = LENDER.score([Rule([Condition("job", categories={"a"})], 1)])
    result = LENDER.contrast(ROW, rules, fixed=["income"])
    assert list(result.changes) == ["job", "debt"] and granted(result.row).all()
    assert "for the model to agree" in str(result)


@pytest.mark.parametrize(
    ("rules", "options", "reason"),
    [
        (RULES, {"fixed": ["income", "job"]}, "confirmed no change"),
        (RULES[:0], {}, "no rule of a class other than refused"),
        (RULES, {"target": "refused"}, "already gives this row class refused"),
    ],
)
def test_finding_nothing_is_an_answer(rules, options, reason):
    result = LENDER.contrast(ROW, rules, **options)
    assert not result and result.rule is result.row is None
    assert reason in result.reason and str(result).startswith("No contrast found")


def test_unknown_names_are_refused():
    with pytest.raises(DataError, match="no feature 'salary'"):
        LENDER.contrast(ROW, RULES, fixed=["salary"])
    with pytest.raises(OptionError, match="'refused', 'granted'"):
        LENDER.contrast(ROW, RULES, target="maybe")


def test_an_unseen_category_is_kept():
    assert LENDER.contrast(ROW | {"job": "new"}, RULES).row["job"].tolist() == ["new"]


def test_gaps_and_dates_change_and_print():
    frame = naive.mixed_frame(np.random.default_rng(0), 200)
    explainer = naive.mixed_explainer(frame)
    row = {"size": 0.0, "age": 50, "colour": "blue", "member": False, "since": None}
    late = Rule([Condition("since", low=datetime.date(2024, 3, 1))], "low")
    rules = explainer.score([late, Rule([Condition.is_missing("colour")], "high")])
    assert not explainer.contrast(row, rules, target="high")  # no value is made missing
    assert "since: missing -> 2024-03-" in str(explainer.contrast(row, rules, target="low"))


def test_every_contrast_of_an_extracted_set_holds():
    rng = np.random.default_rng(1)
    frame, fresh = naive.mixed_frame(rng, 200), naive.mixed_frame(rng, 15)
    explainer = naive.mixed_explainer(frame)
    for record, label in zip(fresh.to_dict("records"), naive.mixed_labels(fresh), strict=True):
        result = explainer.contrast(record, fixed=["member"])
        (changed,) = result.row.to_dict("records")
        assert result.label == label != result.rule.label == naive.mixed_labels(result.row)[0]
        assert naive.fires(result.rule, changed) and result.row.dtypes.equals(frame.dtypes)
        differing = {name for name in record if str(record[name]) != str(changed[name])}
        assert differing == set(result.changes) and "member" not in differing


def test_a_changed_image_is_an_image_with_few_pixels_changed():
    images = np.random.default_rng(0).integers(100, size=(40, 8, 8), dtype=np.uint8)
    images[20:] += 150
    explainer = Explainer(naive.Toy(lambda rows: (rows[:, 0].min(axis=1) > 120) * 1), images)
    rules = explainer.score([Rule([Condition("pixel[0, 0]", low=120)], 1)])
    result = explainer.contrast(images[0], rules)
    assert (result.row.shape, result.row.dtype) == ((1, 8, 8), np.uint8)
    assert set(result.changes) == {f"pixel[0, {column}]" for column in range(8)}
