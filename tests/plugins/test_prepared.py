"""Models whose table was prepared by hand. The oracle is the preparation itself."""

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fidex_core import DataError, Explainer, FidexWarning, ModelError
from fidex_core.cli import main
from fidex_plugins.questions import Bands, Prepared, Threshold

JOBS = ["clerk", "cook", "nurse"]


def people(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(18, 70, count)),
            "income": rng.lognormal(10, 0.5, count),
            "debt": np.where(rng.random(count) < 0.1, -1, rng.uniform(0, 30_000, count)),
            "job": rng.choice(JOBS, count),
            "rooms": rng.integers(1, 6, count),
            "id": [f"{seed}-{i}" for i in range(count)],
        },
        index=rng.permutation(count) + 1000,
    )


def prepare(raw):
    return pd.DataFrame(
        {
            "a": (raw.age.fillna(40) - 44) / 15,
            "b": raw.age.isna(),
            "c": (10 - np.log(raw.income)).astype("float32"),
            "d": raw.debt.replace(-1, 15_000) / 1000,
            "e": raw.job.map({"clerk": 2, "cook": 0, "nurse": 1}),
            "f": (raw.job == "cook").astype(int),
            "g": (raw.rooms == 3).astype(int),
            "h": np.digitize(raw.age.fillna(0), [30, 50]),
        }
    )


RAW, NEW = people(400, 0), people(200, 1)
SCORE = (RAW.income > 22_000) * 2 + (RAW.job == "cook") + (RAW.debt < 9000) + RAW.age.isna()
MODEL = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(prepare(RAW), SCORE > 2)


def answers(explainer, rows):
    reference = explainer.reference
    return reference.ask(reference.rows.conform(rows))[1]


@pytest.mark.parametrize(
    "prepared",
    [prepare, prepare(RAW), prepare(RAW).sort_index(), prepare(RAW).to_numpy(float)],
    ids=["function", "rows", "rows in another order", "array"],
)
def test_new_raw_rows_get_the_models_answers_and_its_own_cuts(prepared):
    explainer = Explainer(Prepared(MODEL, prepared), RAW)
    np.testing.assert_allclose(answers(explainer, NEW), MODEL.predict_proba(prepare(NEW)))
    planes = explainer.reference.hyperplanes()
    trees = [tree.tree_ for tree in MODEL.estimators_.ravel()]
    own = np.unique(np.concatenate([tree.threshold[tree.feature == 2] for tree in trees]))
    np.testing.assert_allclose(planes.cuts[1], np.exp(10 - own)[::-1], 1e-5)
    assert planes.own and 5 in planes.ignored


def test_rules_reasons_and_contrasts_are_in_raw_units_and_nothing_is_proved():
    explainer = Explainer(Prepared(MODEL, prepare(RAW)), RAW)
    summary = explainer.summarize(made_up_rows=500)
    assert "income >" in str(summary) and "worked out from 400 prepared rows" in str(summary)
    assert np.mean(summary.predict(NEW) == MODEL.predict(prepare(NEW))) > 0.9
    assert explainer.importance(NEW[:5]).index[0] == "income"
    way = explainer.contrast(NEW.iloc[[0]])
    assert MODEL.predict(prepare(way.row)) == way.new_label != way.label
    assert "Proved" not in str(way)
    with pytest.raises(ModelError, match="known only on the rows"):
        explainer.prove(summary[0])


def test_what_no_reference_row_shows_is_refused_or_said():
    explainer = Explainer(Prepared(MODEL, prepare(RAW)), RAW)
    with pytest.raises(ModelError, match="'pilot' in 'job'"):
        answers(explainer, NEW.assign(job="pilot"))
    with pytest.raises(ModelError, match="a gap in 'income'"):
        answers(explainer, NEW.assign(income=np.nan))
    with pytest.raises(ModelError, match="-5 in 'income'"):
        answers(explainer, NEW.assign(income=-5.0))
    with pytest.warns(FidexWarning, match="'rooms' has a value"):
        answers(explainer, NEW.assign(rooms=9))
    cooks = RAW[RAW.job == "cook"]
    with pytest.raises(ModelError, match="in 'job'"):
        answers(Explainer(Prepared(MODEL, prepare(cooks)), cooks), NEW)


@pytest.mark.filterwarnings("error")
def test_a_clipped_scaling_or_logarithm_is_no_guess():
    def clipped(raw):
        debt = np.log(raw.debt.clip(lower=5000))
        return pd.DataFrame({"income": -raw.income.clip(15_000, 30_000) / 7e3, "debt": debt})

    model = LogisticRegression().fit(clipped(RAW), SCORE > 2)
    explainer = Explainer(Prepared(model, clipped(RAW)), RAW)
    new = NEW.assign(income=np.linspace(1, 99_000, len(NEW)))
    expected = model.predict_proba(clipped(new))
    np.testing.assert_allclose(answers(explainer, new), expected)


def binned(raw):
    return pd.DataFrame({"band": np.digitize(raw.income, [15_000, 22_000, 22_000.5, 41_000])})


@pytest.mark.filterwarnings("ignore:.*is a guess")
@pytest.mark.parametrize("step", [binned, lambda raw: raw[["income"]] ** 3 / 1e12])
def test_advice_from_rows_alone_holds_wherever_the_unknown_edge_lies(step):
    raw = RAW[::8]
    for edge in 15_000, 22_000, 41_000:
        model = DecisionTreeClassifier().fit(step(RAW), RAW.income >= edge)
        explainer = Explainer(Threshold(Prepared(model, step(raw)), 0.5), raw)
        for row in raw.nsmallest(1, "income"), raw.nlargest(1, "income"):
            way = explainer.contrast(row, timeout=600)
            assert model.predict(step(way.row)) == way.new_label != way.label


def test_a_function_gives_the_very_edges_of_its_bins():
    model = DecisionTreeClassifier().fit(binned(RAW), RAW.income >= 15_000)
    explainer = Explainer(Prepared(model, binned), RAW)
    edges = np.nextafter([15_000, 22_000, 22_000.5, 41_000], 0)
    np.testing.assert_array_equal(explainer.reference.hyperplanes().cuts[1], edges)
    assert explainer.contrast(RAW.nsmallest(1, "income")).changes["income"][1] == 15_000
    assert list(explainer.reasons(RAW.nsmallest(1, "income")).condition) == ["income < 15000"]


def test_a_column_of_two_is_named_or_else_run_by_its_function():
    def with_ratio(raw):
        return pd.get_dummies(raw[["job"]], drop_first=True).assign(dti=raw.debt / raw.income)

    model = DecisionTreeClassifier(max_depth=3).fit(with_ratio(RAW), SCORE > 2)
    with pytest.raises(DataError, match=r"cannot be traced.*dti"):
        Explainer(Prepared(model, with_ratio(RAW)), RAW)
    explainer, cooks = Explainer(Prepared(model, with_ratio), RAW), NEW.job == "cook"
    expected = model.predict_proba(with_ratio(NEW))[cooks]
    np.testing.assert_allclose(answers(explainer, NEW[cooks]), expected)
    assert "'dti'" in explainer.reference.hyperplanes().notes[0]


def test_a_function_that_scales_by_its_batch_is_traced_instead():
    def scale(raw):
        return (raw - raw.mean()) / raw.std()

    raw, new = RAW[["income", "debt"]], NEW[["income", "debt"]]
    model = DecisionTreeClassifier(max_depth=3).fit(scale(raw), SCORE > 2)
    expected = model.predict_proba((new - raw.mean()) / raw.std())
    np.testing.assert_allclose(answers(Explainer(Prepared(model, scale), raw), new), expected)


def test_two_raw_columns_that_fit_equally_are_settled_by_a_name_or_the_function():
    raw = RAW.assign(monthly=RAW.income / 12)
    model = DecisionTreeClassifier(max_depth=1).fit(raw[["income"]].to_numpy() / 9, SCORE > 2)
    with pytest.raises(DataError, match=r"income.*monthly.* equally"):
        Explainer(Prepared(model, raw[["income"]].to_numpy() / 9), raw)
    for prepared in raw[["income"]] / 9, lambda rows: rows[["income"]] / 9:
        planes = Explainer(Prepared(model, prepared), raw).reference.hyperplanes()
        assert len(planes.cuts[1]) == 1 and 6 in planes.ignored


def test_rows_that_do_not_match_are_refused():
    with pytest.raises(DataError, match="same rows"):
        Explainer(Prepared(MODEL, prepare(RAW).to_numpy(float)[::-1]), RAW)
    with pytest.raises(DataError, match="400 raw rows"):
        Explainer(Prepared(MODEL, prepare(RAW)[:50]), RAW)


def test_it_goes_inside_or_around_other_questions():
    made = prepare(RAW)
    regressor = GradientBoostingRegressor(n_estimators=10).fit(made, SCORE)
    for ask, model, edge, number in (
        (Threshold, MODEL, 0.3, MODEL.predict_proba(made)[:, 1]),
        (Bands, regressor, [2.0], regressor.predict(made)),
    ):
        for question in ask(Prepared(model, made), edge), Prepared(ask(model, edge), prepare):
            reference = Explainer(question, RAW, SCORE if ask is Bands else None).reference
            assert (reference.labels == (number > edge)).all() and reference.basis.question
            assert reference.hyperplanes().own


def test_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(MODEL, "model.pkl")
    RAW.assign(y=SCORE > 2).to_csv("raw.csv", index=False)
    prepare(RAW).assign(y=SCORE > 2).to_csv("made.csv", index=False)
    line = "rules model.pkl raw.csv --allow-pickle --threshold 0.3 --prepared made.csv --target y"
    printed = CliRunner().invoke(main, line.split(), catch_exceptions=False).output
    assert "income >" in printed and "at least 0.3" in printed and "Warning" not in printed
