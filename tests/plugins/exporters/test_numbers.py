"""Rules about a number, in every output: amounts that add up, and slices that have no model."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fidex_core import Basis, Condition, Rule, RuleError, RuleSet, Table
from tests.plugins.exporters.databases import in_duckdb, in_sqlite

X = pd.DataFrame({"rooms": [1.0, 4.0, 6.0, np.nan, 9.0], "town": list("abbab")})
SCHEMA = Table.from_data(X).schema
LARGE, IN_B = Condition("rooms", low=5), Condition("town", categories=["b"])


def amounts():
    basis = Basis(SCHEMA, (), "Forest", 5, mean=120_000.0)
    rules = [Rule([LARGE], 83_000, basis=basis, support=2), Rule([IN_B], -0.5, basis=basis)]
    return RuleSet(rules, basis, 100_000, vote="sum")


def slices():
    basis = Basis(SCHEMA, (), "", 5, question="Where <it> errs")
    rules = [
        Rule([test], mean, finding=f"error {mean:.0%}", notes=["2 of 5"], basis=basis, support=2)
        for test, mean in ((LARGE, 0.4), (IN_B, 0.3))
    ]
    return RuleSet(rules, basis, 0.02, vote="first")


@pytest.mark.parametrize(
    ("make", "numbers", "line"),
    [
        (amounts, [100_000, 99_999.5, 182_999.5, 100_000, 182_999.5], "town = b subtracts 0.5"),
        (slices, [0.02, 0.3, 0.4, 0.02, 0.4], "IF town = b THEN error 30%"),
    ],
)
def test_every_output_holds_the_numbers(make, numbers, line, tmp_path):
    rules = make()
    rules.save(tmp_path / "rules.json")
    loaded = RuleSet.load(tmp_path / "rules.json")
    assert loaded == rules
    assert loaded.predict(X).tolist() == numbers
    assert in_sqlite(rules.to_sql(), X) == in_duckdb(rules.to_sql(), X) == numbers
    assert f"2. {line}" in str(loaded).splitlines()
    table = pd.read_csv(io.StringIO(rules.to_csv()))
    assert (table.rule[1], table.label[1]) == (line, rules[1].label)
    for text in str(rules), rules.to_markdown(), rules._repr_html_():
        assert rules[0].conclusion in text
        assert not any(word in text.lower() for word in ("fidelity", "class<", "else", "no rule"))
    page = rules.to_html()
    assert rules[0].conclusion in page
    assert "<it>" not in page
    with pytest.raises(RuleError, match="these give numbers"):
        rules.to_dimlpfidex(tmp_path / "theirs.json")


def test_amounts_add_up_in_any_order():
    np.testing.assert_array_equal(amounts()[::-1].predict(X), amounts().predict(X))
    assert set(amounts().to_frame()["base"]) == {100_000}


def test_no_slices_print_their_heading_alone():
    assert str(slices()[:0]) == "Where <it> errs"
    assert "|" not in slices()[:0].to_markdown()


@pytest.mark.parametrize("change", [{"default": "high"}, {"default": np.inf}, {"vote": "support"}])
def test_what_cannot_add_up_is_refused(change):
    with pytest.raises(RuleError):
        replace(amounts(), **change)
