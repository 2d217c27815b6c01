import numpy as np
import pandas as pd

from fidex_core import Condition, Rule


def test_an_unscored_rule_reads_a_lone_row():
    assert Rule([Condition("x1", low=2)], "a").covers(np.array([0.0, 3.0])).tolist() == [True]
    assert Rule([Condition("job", categories={"a"}, missing=True)], 1).covers({"job": None})[0]


def test_an_unscored_rule_takes_listed_numbers_as_categories():
    rule = Rule([Condition("floor", categories={1, 3})], "a")
    assert rule.covers(pd.DataFrame({"floor": [1, 2, 3]})).tolist() == [True, False, True]


def test_categories_that_would_blur_a_list_are_quoted():
    condition = Condition("home", categories={"Brooklyn, NY", "London", ""})
    assert str(condition) == 'home in {"", "Brooklyn, NY", London}'
    for options, text in [
        ({"categories": ["own"]}, "home = own"),
        ({"categories": ["<0"], "negated": True}, 'home != "<0"'),
        (
            {"categories": ["own"], "negated": True, "missing": True},
            "(home not in {own} or missing)",
        ),
    ]:
        assert str(Condition("home", **options)) == text
