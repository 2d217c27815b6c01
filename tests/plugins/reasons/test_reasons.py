"""Reasons against the definition of a Shapley value, and against shap."""

import html
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fidex import (
    Bands,
    Disagreement,
    Explainer,
    FidexWarning,
    OptionError,
    Threshold,
    plot_importance,
    plot_reasons,
    to_shap,
)
from fidex_plugins.reasons import _trees

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "pay": RNG.normal(size=300),
        "late": RNG.integers(0, 6, 300),
        "age": RNG.normal(size=300),
        "job": RNG.choice(["a", "b", "c"], 300),
    },
    index=RNG.permutation(300) + 7,
)
AMOUNT = X.pay * (1 + (X.job == "b")) - X.late / 2 + X.age**2 + RNG.normal(size=300) / 2
TWO, THREE = (AMOUNT > 0).astype(int), np.digitize(AMOUNT, [-1, 0.5])
NUMBERS, GAPS = X.drop(columns="job"), X.assign(pay=X.pay.mask(X.late == 2))
ROWS, BACKGROUND = slice(5), slice(20, 45)


def piped(model, bins=False):
    binner = KBinsDiscretizer(5, encode="onehot-dense", strategy="uniform")
    steps = (OneHotEncoder(), ["job"]), (binner if bins else StandardScaler(), ["pay"])
    return make_pipeline(make_column_transformer(*steps, remainder="passthrough"), model)


def shapley(score, row, background):
    """Each column's value, by going through all coalitions, and then the base."""
    names, worth = list(row), {}
    for size in range(len(names) + 1):
        for own in itertools.combinations(names, size):
            mixed = background.assign(**{name: row[name].iloc[0] for name in own})
            worth[frozenset(own)] = np.mean(score(mixed.astype(background.dtypes)), dtype=float)
    return [
        sum(
            (worth[own | {name}] - worth[own]) / len(names) / math.comb(len(names) - 1, len(own))
            for own in worth
            if name not in own
        )
        for name in names
    ] + [worth[frozenset()]]


def found(table, index, names):
    own = table.loc[[index]].set_index("feature")
    return [*own.effect[list(names)], own.base.iloc[0]]


def probability(model, label):
    return lambda rows: model.predict_proba(rows)[:, label]


def log_odds(model, label):
    return lambda rows: logit(model.predict_proba(rows)[:, label].astype(float))


def margin(model, label):
    return lambda rows: model.predict(rows, raw_score=True)[:, label]


def decision(model, label):
    return lambda rows: model.decision_function(rows)[:, label]


FOREST = {"n_estimators": 4, "random_state": 0}
BOOSTED = {"n_estimators": 8, "n_jobs": 1, "verbosity": 0}
CODED = GAPS.astype({"job": "category"})
EXACT = {
    "deep forest": (piped(RandomForestClassifier(**FOREST)), GAPS, TWO, probability),
    "forest on bins": (piped(RandomForestClassifier(**FOREST), True), X, THREE, probability),
    "linear": (piped(LogisticRegression()), X, TWO, log_odds),
    "scorecard": (piped(LogisticRegression(), True), X, THREE, decision),
    "curved": (
        make_pipeline(SimpleImputer(add_indicator=True), PowerTransformer(), LogisticRegression()),
        GAPS.drop(columns="job"),
        TWO,
        log_odds,
    ),
    "xgboost": (XGBClassifier(**BOOSTED, enable_categorical=True), CODED, TWO, log_odds),
    "lightgbm": (LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1), CODED, THREE, margin),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_effects_are_those_of_all_coalitions(name):
    model, rows, y, score = EXACT[name]
    model.fit(rows, y)
    table = Explainer(model, rows).reasons(rows[ROWS], None, rows[BACKGROUND])
    scale = {
        probability: "probability",
        log_odds: "log odds",
    }.get(score, "raw score")
    assert set(table.scale) == {scale} and not table.error.any()
    for i, label in enumerate(model.predict(rows[ROWS])[:3]):
        expected = shapley(score(model, label), rows[i : i + 1], rows[BACKGROUND])
        assert found(table, rows.index[i], rows) == pytest.approx(expected, abs=2e-5)


def test_dummies_are_one_player():
    def dummies(rows):
        return pd.get_dummies(rows.astype({"job": CODED.job.dtype}), drop_first=True)

    model = DecisionTreeClassifier(random_state=0).fit(dummies(X), TWO)
    table = Explainer(model, dummies(X)).reasons(dummies(X[ROWS]), top=None)
    for i, label in enumerate(TWO[ROWS]):
        expected = shapley(lambda r, k=label: model.predict(dummies(r)) == k, X[i : i + 1], X)
        assert found(table, X.index[i], X) == pytest.approx(expected)
    said = {"a": "job_b = False AND job_c = False", "b": "job_b = True", "c": "job_c = True"}
    assert table[table.feature == "job"].condition.tolist() == X.job[ROWS].map(said).tolist()


@pytest.mark.parametrize("name", [name for name in EXACT if name != "lightgbm"])
def test_a_condition_ends_where_the_feature_stops_pushing(name):
    model, rows, y, _ = EXACT[name]
    explainer = Explainer(model.fit(rows, y), rows)
    table = explainer.reasons(rows[:2], top=None).query("feature != 'job' and effect != 0")
    for index, reason in table.dropna().iterrows():
        # The same row with each value of the feature. With other answers, the score changes.
        values = np.unique(rows[reason.feature].dropna())
        moved = rows.loc[[index] * len(values)].assign(**{reason.feature: values})
        again = explainer.reasons(moved, top=None).query("feature == @reason.feature")
        is_same = again.label.to_numpy() == reason.label
        pushes = again.effect.to_numpy() * np.sign(reason.effect) * np.where(is_same, 1, -1) > 0
        is_known = is_same | (y is TWO)
        inside = np.flatnonzero(moved.eval(reason.condition.replace("is not missing", "< inf")))
        assert reason.value in values[inside] and pushes[inside][is_known[inside]].all()
        beside = [k for k in (inside[0] - 1, inside[-1] + 1) if 0 <= k < len(values)]
        assert not (pushes & is_known)[beside].any()


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_feature_that_turns_nowhere_is_told_by_its_value(is_exact):
    model = DecisionTreeClassifier().fit(NUMBERS, NUMBERS.pay > 0)
    row = NUMBERS[:1].assign(age=0.25, late=2)
    table = Explainer(model if is_exact else model.predict, NUMBERS).reasons(row, top=None)
    assert sorted(table.condition[1:]) == ["age = 0.25", "late = 2"]


def test_top_reasons_are_the_strongest_pushes_towards_the_answer():
    explainer = Explainer(piped(RandomForestClassifier(**FOREST)).fit(X, TWO), X)
    every, top = explainer.reasons(X, top=None), explainer.reasons(X, top=2)
    pd.testing.assert_frame_equal(top, every.query("effect > 0 and rank <= 2"))
    assert list(top)[:6] == ["rank", "feature", "value", "condition", "effect", "label"]
    assert top.value.tolist() == [X.loc[i, name] for i, name in top.feature.items()]
    means = every.effect.abs().groupby(every.feature).mean().sort_values(ascending=False)
    pd.testing.assert_series_equal(explainer.importance(X).effect, means)


def test_a_huge_forest_says_that_it_samples_the_background(monkeypatch):
    monkeypatch.setattr(_trees, "_LEAF_ROWS", 1)
    explainer = Explainer(DecisionTreeClassifier().fit(NUMBERS, TWO), NUMBERS)
    with pytest.warns(FidexWarning, match="100 of the 300 reference rows"):
        explainer.reasons(NUMBERS[:1])


def test_new_categories_of_rows_and_background_stay_apart():
    explainer = Explainer(lambda rows: rows.job.isin(["a", "new"]), X)
    table = explainer.reasons(X[:1].assign(job="new"), background=X.assign(job="other"))
    assert table[["condition", "effect", "base"]].values.tolist() == [["job = new", 1, 0]]


@pytest.mark.parametrize("has_probability", [True, False])
def test_sampled_effects_add_up_and_lie_within_their_errors(has_probability):
    svc = piped(SVC()).fit(X, TWO)

    def score(rows, label):
        number = svc.decision_function(rows) * (2 * label - 1)
        return 1 / (1 + np.exp(-number)) if has_probability else number

    model = (lambda rows: np.c_[score(rows, 0), score(rows, 1)]) if has_probability else svc
    table = Explainer(model, X).reasons(X[:3], top=None)
    for i, label in enumerate(svc.predict(X[:3])):
        own, row = found(table, X.index[i], X), X[i : i + 1]
        expected = shapley(lambda rows, label=label: score(rows, label), row, X)
        errors = table.loc[X.index[i]].set_index("feature").error[list(X)]
        assert sum(own) == pytest.approx(score(row, label)[0])
        assert (abs(np.subtract(own, expected)) < [*3 * errors, 1e-9]).all() and errors.max() < 0.1


def test_causes_that_each_suffice_are_named_with_their_thresholds_in_few_calls():
    calls = []
    explainer = Explainer(lambda r: calls.append(1) or (r.pay > 0.5) | (r.late >= 4), NUMBERS)
    table = explainer.reasons(NUMBERS.query("pay > 0.5 and late >= 4"))
    late, pay = sorted(set(table.condition))
    assert late == "late > 3" and NUMBERS.eval(pay).equals((NUMBERS.pay > 0.5).rename("pay"))
    assert table.groupby(level=0).size().eq(2).all() and len(calls) < 15


def test_a_threshold_changes_only_the_answer_that_is_explained():
    model = XGBClassifier(**BOOSTED).fit(NUMBERS, TWO)
    table = Explainer(Threshold(model, 0.2), NUMBERS).reasons(NUMBERS, top=None)
    rows = table.groupby(level=0, sort=False)
    second = model.predict_proba(NUMBERS)[:, 1]
    expected = logit(np.where(second >= 0.2, second, 1 - second))
    assert np.allclose(rows.effect.sum() + rows.base.first(), expected, atol=1e-5)


@pytest.mark.parametrize("is_exact", [True, False])
def test_bands_give_signed_effects_in_the_units_of_the_prediction(is_exact):
    model = GradientBoostingRegressor(n_estimators=5).fit(NUMBERS, AMOUNT)
    explainer = Explainer(Bands(model if is_exact else model.predict, [0.0]), NUMBERS)
    table = explainer.reasons(NUMBERS[:20], top=None)
    rows = table.groupby(level=0, sort=False)
    assert np.allclose(rows.effect.sum() + rows.base.first(), model.predict(NUMBERS[:20]))
    assert set(table.scale) == {"prediction"} and table.error.any() != is_exact
    top = explainer.reasons(NUMBERS[:20])
    assert (top.effect > 0).equals(top.label == "over 0") and top.label.nunique() == 2


def test_a_disagreement_is_blamed_on_what_the_models_treat_differently():
    old, new = (DecisionTreeClassifier().fit(NUMBERS, NUMBERS.late > k) for k in (2, 4))
    table = Explainer(Disagreement(old, new), NUMBERS).reasons(NUMBERS.query("late == 3")[:4])
    assert set(table.condition) == {"2 < late <= 4"} and np.allclose(table.effect + table.base, 1)


def test_shap_finds_the_same_values_and_draws_them():
    import shap

    model = XGBClassifier(**BOOSTED).fit(NUMBERS, TWO)
    explainer = Explainer(model, NUMBERS[:100])
    ours, theirs = (
        to_shap(explainer.reasons(NUMBERS, None)),
        shap.TreeExplainer(model, NUMBERS[:100])(NUMBERS),
    )
    assert ours.feature_names == theirs.feature_names and (ours.data == theirs.data).all()
    assert np.allclose(ours.values, theirs.values, atol=1e-5)
    assert np.allclose(ours.base_values, theirs.base_values, atol=1e-5)
    ranking = to_shap(explainer.importance(NUMBERS))
    assert np.allclose(ranking.values, np.sort(theirs.abs.mean(0).values)[::-1], atol=1e-5)
    assert shap.plots.waterfall(ours[0], show=False).figure.axes[0].patches
    with pytest.raises(OptionError, match="top=None"):
        to_shap(explainer.reasons(NUMBERS))


def test_plots_and_the_page_show_conditions_as_text():
    rows = NUMBERS.rename(columns={"pay": "<b>$x^$"})
    explainer = Explainer(DecisionTreeClassifier(max_depth=3).fit(rows, TWO), rows)
    reasons, ranking = explainer.reasons(rows[:1], top=None), explainer.importance(rows)
    for plot, table, names in (
        (plot_reasons, reasons, reasons.condition),
        (plot_importance, ranking, ranking.index),
    ):
        (ax,) = plot(table).axes
        assert [bar.get_width() for bar in ax.patches][::-1] == table.effect.tolist()
        assert [text.get_text() for text in ax.get_yticklabels()][::-1] == list(names)
    with pytest.raises(OptionError, match="one row"):
        plot_reasons(explainer.reasons(rows))
    page = explainer.score([]).to_html(reasons=reasons, importance=ranking)
    assert all(html.escape(text) in page for text in reasons.condition) and "<b>$" not in page
    assert f">{ranking.effect.iloc[0]:.3g}<" in page
