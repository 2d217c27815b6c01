"""No rule cites what the model ignores, and what it reads for a few rows stays."""

import numpy as np
import pandas as pd
import pytest

from fidex_core import Explainer, OptionError
from fidex_plugins.search.binning.ignored import ignored_features
from tests.plugins.search.problems import mixed


def table(n_rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_rows, 3)), columns=["a", "b", "rare"])
    return X.assign(echo=X.a + X.b + rng.random(n_rows) / 20, kind=np.where(X.a > 0.5, "p", "q"))


def cited(rules):
    return {condition.feature for rule in rules for condition in rule.conditions}


def counting(function, asked):
    def model(rows):
        asked.append(len(rows))
        return function(rows)

    return model


@pytest.mark.parametrize("options", [{}, {"strategy": "paper"}, {"max_rules": 4}, {"augment": 1}])
def test_rules_cite_only_what_a_function_reads_and_a_note_names_the_rest(options):
    rules = Explainer(lambda r: r.a + r.b > 1, table()).extract(**options)
    assert cited(rules) == {"a", "b"}
    assert any("ignores 'rare', 'echo', 'kind'" in note for note in rules.notes)


@pytest.mark.parametrize(
    ("function", "read"),
    [
        (lambda r, odd: (r.a > 0.5) ^ (r.rare == odd), {"a", "rare"}),
        (lambda r, odd: (r.a > 0.5) ^ r.b.isna(), {"a", "b"}),
        (lambda r, odd: (r.a > 0.7) | (r.kind == "odd"), {"a", "kind"}),
    ],
)
def test_a_column_that_matters_for_one_row_stays_and_every_row_gets_a_pure_rule(function, read):
    X = table(3000)
    X.loc[X.a.idxmin(), ["b", "kind"]] = np.nan, "odd"
    odd = X.rare[7]
    explainer = Explainer(lambda rows: function(rows, odd), X)
    rules = explainer.extract()
    assert cited(rules) == read
    assert all(rule.fidelity == 1 for rule in rules) and rules.covers(X).all()


def test_two_flags_that_matter_only_together_stay():
    X = np.random.default_rng(0).integers(2, size=(200, 4))
    explainer = Explainer(lambda v: v[:, 1] != v[:, 2], X)
    assert ignored_features(explainer.reference) == {0, 3}


def test_a_new_row_may_cite_what_no_reference_row_hangs_on():
    X = table()
    explainer = Explainer(lambda r: (r.a > 0.5) ^ ((r.b > 5) & (r.rare > 0.5)), X)
    new = X[:4].assign(a=0.2, b=[0.5, 9, 9, 0.5], rare=[0.9, 0.9, 0.1, 0.1])
    rules = explainer.explain_rows(new)
    assert [cited([rule]) for rule in rules[::3]] == [{"a"}, {"a"}]
    assert not cited(rules) & {"echo", "kind"}
    assert not any("'b'" in note or "'rare'" in note for note in rules.notes)
    for i, rule in enumerate(rules):
        assert rule.covers(new)[i] and rule == explainer.explain(new.iloc[i])


@pytest.mark.parametrize("with_scores", [True, False])
def test_the_unread_part_of_an_image_is_found(with_scores):
    rng = np.random.default_rng(0)
    images, weights = rng.integers(0, 256, (300, 10, 10), np.uint8), rng.choice([-1, 1], (10, 6))

    def network(batch):
        margin = ((batch[:, :, :6] - 127.5) * weights).sum(axis=(1, 2))
        share = 1 / (1 + np.exp(-margin / 500))
        return np.column_stack([1 - share, share]) if with_scores else margin > 0

    explainer = Explainer(network, images)
    assert ignored_features(explainer.reference) == {j for j in range(100) if j % 10 >= 6}
    assert any("40 pixels of 100" in note for note in explainer.explain_rows(images[:1]).notes)


def test_a_model_that_reads_everything_is_asked_about_few_rows_and_once():
    X, asked = np.random.default_rng(0).normal(size=(4000, 30)), []
    scores = counting(lambda v: 1 / (1 + np.exp(np.outer(v.mean(axis=1), [1, -1]))), asked)
    explainer = Explainer(scores, X)
    asked.clear()
    assert not ignored_features(explainer.reference) | ignored_features(explainer.reference)
    assert len(asked) <= 3 and sum(asked) < 0.02 * len(X)


def test_a_model_that_refuses_made_up_rows_keeps_all_its_features():
    X = table(60)
    logged = dict(zip(X.echo + X.a, X.a > 0.5, strict=True))
    explainer = Explainer(lambda r: np.array([logged[key] for key in r.echo + r.a]), X)
    assert not ignored_features(explainer.reference)
    assert explainer.evaluate(explainer.extract()).fidelity == 1


def test_a_model_that_answers_made_up_rows_with_no_label_keeps_all_its_features():
    X = table(60)
    logged = dict(zip(X.echo + X.a, (X.a > 0.5).tolist(), strict=True))

    class Service:
        classes_ = (False, True)

        def predict(self, rows):
            return [logged.get(key, {"error": "unknown row"}) for key in rows.echo + rows.a]

    assert not ignored_features(Explainer(Service(), X).reference)


@pytest.mark.parametrize("strategy", ["compact", "paper"])
def test_classes_gives_just_the_rules_of_those_classes(strategy):
    explainer = mixed(0)[0]
    every = explainer.extract(strategy=strategy)
    rules = explainer.extract(strategy=strategy, classes=every.default)
    assert list(rules) == [rule for rule in every if rule.label == every.default]
    assert explainer.evaluate(rules).n_rules and rules.default != every.default
    assert any("sought only for" in note for note in rules.notes)
    assert any("summarize" in note for note in every.notes) == (len(every) > 50)


@pytest.mark.parametrize("classes", ["absent", [], [["c0"]]])
def test_classes_that_the_model_lacks_are_refused(classes):
    with pytest.raises(OptionError, match="classes is"):
        mixed(0)[0].extract(classes=classes)


def test_thinned_cuts_are_refined_where_they_do_not_part_two_classes(tmp_path, monkeypatch):
    X, path = np.random.default_rng(0).random((6000, 1)), tmp_path / "run.npz"

    def rules(**options):
        return Explainer(lambda v: np.sin(20 * v[:, 0]) > 0, X).extract(**options)

    assert len(rules()) == 7 and all(rule.fidelity == 1 for rule in rules())
    with monkeypatch.context() as patch:
        patch.setattr("fidex_plugins.search.binning.binned._THINNED", np.inf)
        earlier = rules(checkpoint=path)
    assert any(rule.missed for rule in earlier) and rules(checkpoint=path) == earlier
