"""The default rule for a row, and what the bound of a robust rule is of."""

import numpy as np
import pandas as pd
import pytest

from fidex import Explainer, Recorded

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 4)).round(2)
X[:, 3] = X[:, 0] + X[:, 1] + RNG.normal(scale=0.05, size=500)
TEXTS = [" ".join(RNG.choice(list("abcdefghijklmnop"), 5).tolist()) for _ in range(150)]


def decide(rows):
    """The last feature tells nearly as much as the two that count."""
    return rows[:, 0] + rows[:, 1] + rows[:, 3] / 100 > 0.5


def counting(model, calls):
    return lambda rows: calls.append(rows) or model(rows)


def precision_of(rule):
    rng, columns = np.random.default_rng(1), list(X.T)
    for c in rule.conditions:
        column = columns[int(c.feature[1:])]
        columns[int(c.feature[1:])] = column[(c.low < column) & (column <= c.high)]
    moved = np.column_stack([rng.choice(column, 4000) for column in columns])
    return np.mean(decide(moved) == rule.label)


def test_the_default_is_pure_on_the_reference_rows_and_holds_on_others():
    explainer, rows = Explainer(decide, X), X[abs(X[:, 3] - 0.5) > 0.5][:6]
    plain, rules = explainer.explain_rows(rows, "fidex"), explainer.explain_rows(rows)
    assert max(map(precision_of, plain)) < 0.8 and "reference rows only" in str(plain[0])
    for rule, row in zip(rules, rows, strict=True):
        said = decide(X[rule.covers(X)])
        assert len(said) >= 2 and (said == rule.label).all() and rule.covers(row)[0]
        assert precision_of(rule) > 0.92 and not rule.missed


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"min_covering": 250}, lambda rule: rule.support >= 250 and rule.fidelity == 1),
        ({"min_fidelity": 0.9, "strategy": "paper"}, lambda rule: rule.fidelity >= 0.9),
        ({"max_iterations": 1}, lambda rule: len(rule.conditions) == 1),
        ({"exclude_features": ["x0"], "augment": 1}, lambda rule: "x0" not in rule.text),
    ],
)
def test_the_default_keeps_to_the_options_of_fidex(options, holds):
    rule = Explainer(decide, X).explain(X[X[:, 3].argmin()], **options)
    assert holds(rule)
    assert (rule.details["lower_bound"] < 0.95) <= ("min_precision=0.95" in rule.missed)


def test_the_default_keeps_categories_and_gaps():
    job = np.random.default_rng(1).choice(np.array(["a", "b", "c", None]), 500)
    frame = pd.DataFrame({"job": job, "pay": np.where(X[:, 2] > 1, np.nan, X[:, 0]), "x": X[:, 1]})
    explainer = Explainer(lambda f: (f.job.isna() | (f.job == "b")) & ~(f.pay < 0), frame)
    for i, rule in enumerate(explainer.explain_rows(frame[:12])):
        assert rule.covers(frame)[i] and rule.fidelity == 1 and not rule.missed


@pytest.mark.parametrize(
    ("rows", "model"),
    [(X, decide), (TEXTS, lambda texts: ["a" in text and "b" not in text for text in texts])],
)
def test_rows_share_batches_and_get_the_rules_that_they_would_alone(rows, model):
    calls = []
    explainer = Explainer(counting(model, calls), rows)
    explainer.explain(rows[0])
    calls.clear()
    alone = [explainer.explain(row) for row in rows[:10]]
    count = len(calls)
    assert list(explainer.explain_rows(rows[:10])) == alone and len(calls) - count < count / 3


def test_a_model_that_cannot_be_asked_gets_the_rule_of_fidex():
    explainer = Explainer(Recorded(decide(X)), X)
    assert explainer.explain(X[0]) == explainer.explain(X[0], "fidex")
    answers = dict(zip(map(tuple, X), decide(X), strict=True))
    rule = Explainer(lambda rows: [answers[tuple(row)] for row in rows], X).explain(X[0])
    assert rule.fidelity == 1 and rule.missed and "refused made-up rows" in str(rule)


def test_a_few_different_rows_give_no_high_bound_unless_they_are_all():
    rule = Explainer(decide, X[:5]).explain(X[0], "robust")
    assert rule.details["lower_bound"] < 0.9 and rule.missed and "different ones" in str(rule)
    flags = (X > 0).astype(int)
    assert not Explainer(lambda rows: rows.all(axis=1), flags).explain([1, 1, 1, 1]).missed


@pytest.mark.parametrize("extractor", ["robust", "robust-fidex"])
def test_a_bound_on_regions_is_of_the_conditions_and_not_of_one_image(extractor):
    images = np.random.default_rng(0).integers(0, 256, (200, 12, 12), dtype="uint8")
    explainer = Explainer(lambda x: x[:, 3, 3] % 2, images, representation="regions")
    rule = explainer.explain(images[0], extractor, max_model_calls=1500)
    assert rule.details["lower_bound"] < 0.95 and "min_precision=0.95" in rule.missed


def test_a_bound_on_regions_holds_on_new_images():
    def model(x):
        return x[:, 4, 4] > x[:, 5, 5]

    images = np.random.default_rng(0).integers(0, 256, (3200, 12, 12), dtype="uint8")
    rule = Explainer(model, images[:200], representation="regions").explain(images[0])
    new = images[200:][rule.covers(images[200:])]
    assert np.mean(model(new) == rule.label) >= rule.details["lower_bound"] - 0.02


def test_the_default_on_regions_drops_a_patch_that_only_goes_with_the_answer():
    images = np.random.default_rng(0).integers(0, 100, (300, 12, 12), dtype="uint8")
    images[::3, :4, :4], images[::3, 8:, 8:] = 250, 200

    def model(x):
        return x[:, 8:, 8:].mean(axis=(1, 2)) > 125

    rule = Explainer(model, images, representation="regions").explain(images[0])
    images[::3, 8:, 8:] = images[1::3, 8:, 8:]
    assert not rule.missed and rule.support == 100 and rule.covers(images).mean() < 0.02


@pytest.mark.parametrize(
    "model", [lambda text: text.endswith("!"), lambda text: len(text.split()) > 5]
)
def test_a_rule_on_words_gets_no_bound_from_what_its_few_texts_share_besides(model):
    texts = [*TEXTS, "q a b c d e!", "q f g h i j!"]
    rule = Explainer(lambda batch: list(map(model, batch)), texts).explain(texts[-1])
    assert "min_precision=0.95" in rule.missed


def test_the_default_on_words_is_short_where_the_widest_rule_is_long():
    texts = [f"{text} hello" if k % 9 == 0 else text for k, text in enumerate(TEXTS)]
    explainer = Explainer(
        lambda batch: ["hello" in t or not set("abcdf") & set(t) for t in batch], texts
    )
    rule = explainer.explain("k m hello")
    assert rule.text == 'IF contains "hello" THEN True' and not rule.missed


def test_a_rule_on_words_holds_in_other_texts_and_none_is_asked_about_twice():
    def model(texts):
        return [sum(word in text for word in "abc") >= 2 for text in texts]

    calls = []
    explainer = Explainer(counting(model, calls), TEXTS)
    calls.clear()
    rule = explainer.explain("d a e b", "robust")
    asked = [text for batch in calls[1:] for text in batch]
    assert len(asked) == len(set(asked)) == rule.details["model_calls"] - 1
    assert {c.feature for c in rule.conditions} == {'contains "a"', 'contains "b"'}
    assert rule.details["lower_bound"] > 0.95


def test_a_rule_on_words_names_those_that_the_text_must_lack():
    def model(texts):
        return ["a" in text and not set("bcde") & set(text) for text in texts]

    rule = Explainer(model, TEXTS).explain("a k m", "robust")
    assert {c.feature for c in rule.conditions} == {f'contains "{word}"' for word in "abcde"}
    assert rule.details["precision"] == 1


def test_a_rule_that_needs_many_conditions_takes_few_calls_of_the_model():
    rows, calls = np.random.default_rng(0).normal(size=(300, 20)), []
    rows += 2 * rows[:, :1]
    explainer = Explainer(counting(lambda x: x.sum(axis=1) > 45, calls), rows)
    row = rows[rows.sum(axis=1).argmax()]
    explainer.explain(row, "fidex")
    calls.clear()
    rule = explainer.explain(row)
    assert len(rule.conditions) > 12 and len(calls) <= 10 and not rule.missed
