"""The searches stay as good as they are: few and short rules that hold on new rows.

The models are plain arithmetic on seeded rows, so no library's version moves the figures. Each
floor leaves about a tenth of the rules, and one point of fidelity, to a search's own randomness.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from fidex_core import Explainer


def slanted(rng, n):
    X = pd.DataFrame(rng.normal(size=(n, 6)).round(2), columns=list("abcdef"))
    return X, lambda r: r.a + 0.7 * r.b - 0.5 * r.c + 0.2 * r.d + 0.1 * (r.e - r.f) > 0.2


def sectors(rng, n):
    X = pd.DataFrame(rng.integers(0, 40, (n, 5)), columns=list("abcde"))
    return X, lambda r: np.argmax([r.a + r.b, r.c + r.d, 2 * r.e, r.a + r.c], axis=0)


def mixed(rng, n):
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "pay": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n).round(2)),
            "job": rng.choice(list("pqrstuvw"), n),
            "town": rng.choice(list("xyz"), n),
        }
    )
    worth = dict(zip("pqrstuvwxyz", rng.normal(size=11), strict=True))
    return X, lambda r: r.age / 20 + r.pay.fillna(3) + r.job.map(worth) + r.town.map(worth) > 4


@cache
def problem(make):
    X, model = make(np.random.default_rng(0), 6000)
    return Explainer(model, X[:2000]), X[2000:]


SEARCHES = {"compact": {}, "paper": {"strategy": "paper"}, "list": {"max_rules": 10}}


@pytest.mark.parametrize(
    ("make", "search", "most_rules", "most_conditions", "least_fidelity"),
    [
        (slanted, "compact", 72, 4.4, 0.923),
        (slanted, "paper", 168, 3.0, 0.913),
        (slanted, "list", 10, 4.2, 0.899),
        (sectors, "compact", 106, 5.0, 0.896),
        (sectors, "paper", 245, 4.3, 0.877),
        (sectors, "list", 10, 4.8, 0.809),
        (mixed, "compact", 77, 3.6, 0.947),
        (mixed, "paper", 131, 3.1, 0.941),
        (mixed, "list", 10, 3.6, 0.926),
    ],
)
def test_a_rule_set_is_small_and_faithful(
    make, search, most_rules, most_conditions, least_fidelity
):
    explainer, held_out = problem(make)
    report = explainer.evaluate(explainer.extract(**SEARCHES[search]), held_out)
    assert report.n_rules <= most_rules
    assert report.mean_conditions <= most_conditions
    assert report.fidelity >= least_fidelity


@pytest.mark.parametrize(
    ("make", "least_support", "least_precision"),
    [(slanted, 293, 0.971), (sectors, 142, 0.964), (mixed, 365, 0.983)],
)
def test_local_rules_are_wide_and_hold_on_new_rows(make, least_support, least_precision):
    explainer, held_out = problem(make)
    rules = explainer.explain_rows(held_out[:60], "fidex")
    said = np.array(explainer.reference.classes)[explainer.reference.predict(conformed(make))]
    precisions = [(said[60:][r.covers(conformed(make))[60:]] == r.label).mean() for r in rules]
    assert np.mean([rule.support for rule in rules]) >= least_support
    assert np.mean(precisions) >= least_precision


@cache
def conformed(make):
    explainer, held_out = problem(make)
    return explainer.reference.rows.conform(held_out)
